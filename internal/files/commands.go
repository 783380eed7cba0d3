package files

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

var (
	// commandWord matches a word of a shell command. Before it may stand what overwrites that
	// file, or what only appends to it or removes it. The -o of unzip and rsync names no output.
	commandWord = regexp.MustCompile(`(?:\b(?:unzip|rsync)(?:\s+-\w+)*\s+|(>>\s*|\b(?:tee\s+-a|touch|rm(?:\s+-\w+)*)\s+)|(>\s*|(?:\btee|\s-o|--output|\bzip(?:\s+-\w+)*)\s+))?` +
		`(?:"([^"\n]*)"|'([^'\n]*)'|((?:\\ |[^\s"'` + "`" + `;&|()<>=,@])+))`)
	// unknownStart matches a directory that only the shell or format knows, as in $DIR/run.sh, $(pwd)/run.sh and %s/run.sh.
	unknownStart = regexp.MustCompile(`^([^/]*[$%][^/]*)?/`)
	// shellPattern matches a pattern that is more than a lone star, such as hooks/*.sh.
	shellPattern = regexp.MustCompile(`^[\w./-]*(/\*|\*\.\w|\w\*)[\w.*/-]*$`)
)

// addCommands lists the files that the texts of a step's provisioners name. Each directory among their
// words may be the one that the others are relative to, as with working_dir or "cd scripts && ./run.sh".
func (l *List) addCommands(step planfile.Change, texts []string) {
	words, dirs := map[string]bool{}, []string{"."}
	for len(texts) > 0 {
		text := texts[0]
		texts, words[text], words[unknownStart.ReplaceAllString(text, "")] = texts[1:], true, true
		for _, match := range commandWord.FindAllStringSubmatch(text, -1) {
			switch word := match[3] + match[4] + strings.ReplaceAll(match[5], `\ `, " "); {
			case match[2] != "":
				l.written[l.relative(word)] = true
			case match[1] == "" && !words[word]:
				texts = append(texts, word) // what is in quotes may be a command itself
			}
		}
	}
	for word := range words {
		if l.mayExist(word) && stat(l.Resolve(word)).IsDir() {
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
