package files

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

var (
	// commandWord matches a word of a shell command. Before it may stand what overwrites that file, or what only appends to it or removes it.
	commandWord = regexp.MustCompile(`(?:(>> *|\b(?:tee +-a|touch|rm(?: +-\w+)*) +)|(> *|(?:\btee|--output) +))?` +
		`(?:"([^"\n]*)"|'([^'\n]*)'|((?:\\ |[^\s"'` + "`" + `;&|()<>=,@])+))`)
	// outputFlag matches a command up to its output file, so that "curl URL -o x" can be read as "curl URL > x". To others, such as unzip, -o names no output.
	outputFlag = regexp.MustCompile(`(?m)(\b(?:curl|go build|g?cc|gpg|sort)\b(?:[^;&|\n]|\\\n)*? )-\w*o |(^|[;&|(]) *zip(?: +-\w+)* `)
	changesDir = regexp.MustCompile(`\b(cd|pushd) `)
	// unknownStart matches a directory that only the shell or format knows, as in $DIR/run.sh, $(pwd)/run.sh and %s/run.sh, and the slashes of file://run.sh.
	unknownStart = regexp.MustCompile(`^(//?)?([^/]*[$%][^/]*/)?`)
	// shellPattern matches a pattern that is more than a lone star, such as hooks/*.sh.
	shellPattern = regexp.MustCompile(`^[\w./-]*(/\*|\*\.\w|\w\*)[\w.*/-]*$`)
)

// addCommands lists the files that the texts of a step's provisioners name. Each directory among their
// words may be the one that the others are relative to, as with working_dir or "cd scripts && ./run.sh".
func (l *List) addCommands(step planfile.Change, texts []string) {
	words, dirs := map[string]bool{}, []string{"."}
	isDir := func(name string) bool { return l.mayExist(name) && stat(l.Resolve(name)).IsDir() }
	// An overwritten file is left out of the seal, so we must be sure of it. We are not after a cd or a working_dir, nor in quotes, as in echo "==> run.sh".
	unquoted, leavesRoot := len(texts), slices.ContainsFunc(texts, func(text string) bool { return changesDir.MatchString(text) || text != "." && isDir(text) })
	for i := 0; i < len(texts); i++ {
		for _, part := range append(strings.Split(texts[i], ":"), texts[i]) { // as in docker run -v ./init.sql:/init.sql
			words[part], words[unknownStart.ReplaceAllString(part, "")] = true, true
		}
		for _, match := range commandWord.FindAllStringSubmatch(outputFlag.ReplaceAllString(texts[i], "$1$2> "), -1) {
			switch word := match[3] + match[4] + strings.ReplaceAll(match[5], `\ `, " "); {
			case match[2] != "" && i < unquoted && !leavesRoot:
				l.written[l.relative(word)] = true
			case match[1]+match[2] == "" && !words[word]:
				texts = append(texts, word) // what is in quotes may be a command itself
			}
		}
	}
	for word := range words {
		if isDir(word) {
			dirs = append(dirs, word)
		}
	}
	for word := range words {
		for _, dir := range dirs {
			name := word
			if !filepath.IsAbs(word) {
				name = path.Join(dir, word)
			}
			if shellPattern.MatchString(word) && l.relative(name) != "" && len(l.matching(name)) > 0 {
				l.add(step.Address, name, Glob)
			} else if l.mayExist(name) && word != "" {
				l.addNamed(step, name)
			}
		}
	}
}

// matching returns the files that match a pattern.
func (l *List) matching(pattern string) (names []string) {
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(pattern))
	matches, _ := doublestar.Glob(os.DirFS(l.Resolve(base)), pattern, doublestar.WithFilesOnly()) // a bad pattern matches nothing
	for _, match := range matches {
		if name := path.Join(base, match); !l.isTerraforms(name) && !strings.HasPrefix(match, ".terraform/") && !strings.HasPrefix(match, ".git/") {
			names = append(names, name)
		}
	}
	return names
}
