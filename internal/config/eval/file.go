package eval

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/value"
)

// FileCall is a call of a function that reads a file.
type FileCall struct {
	Function string
	// Missing is set if the call was made, on a file that does not exist, and no try catches that.
	Missing bool

	arguments, result *Term
	// unrecorded is set in a place where a plan records no result.
	unrecorded bool
}

// Name returns the file's name, or the pattern of a fileset with its directory. It is "" if that is not known.
func (f *FileCall) Name() string {
	parts := f.arguments.parts
	if f.Function != "fileset" {
		parts = parts[:1]
	}
	if slices.ContainsFunc(parts, func(part *Term) bool { _, known := part.as(cty.String); return !known }) {
		return ""
	}
	return path.Join(value.Convert(parts, (*Term).text)...)
}

// Arguments returns the call's arguments.
func (f *FileCall) Arguments() *Term { return f.arguments }

// Record is what the hashes of function results in a plan say of a call that was made on today's file.
type Record int

// The records. Terraform 1.13 and later keep the hash of each result under the hash of its call.
const (
	NoRecord Record = iota
	SameResult
	OtherResult
	// The hash of a call of templatefile depends on types that we do not know, so its result is looked for under any call.
	ResultNotFound
	NotRendered // the template uses something that this package lacks
)

// Record compares a call's result with the hashes in a plan. results is the set of their values.
func (f *FileCall) Record(byCall map[string]string, results map[string]bool) Record {
	if len(byCall) == 0 || f.unrecorded || f.Missing || !f.arguments.known {
		return NoRecord
	}
	var today []string
	if f.result != nil && f.result.known {
		// The result is sensitive if any argument is.
		today = []string{hashOf(f.result.cty().GoString()), hashOf(f.result.cty().GoString() + ".Mark(marks.Sensitive)")}
	}
	switch recorded := byCall[f.Hash()]; {
	case f.Function == "templatefile" && today == nil:
		return NotRendered
	case f.Function == "templatefile" && !results[today[0]] && !results[today[1]]:
		return ResultNotFound
	case f.Function == "templatefile" || slices.Contains(today, recorded):
		return SameResult
	case today == nil || recorded == "":
		return NoRecord
	default:
		return OtherResult
	}
}

// Hash returns what Terraform records the call under, unless an argument is a collection.
func (f *FileCall) Hash() string {
	return hashOf(f.Function + "|" + strings.Join(value.Convert(f.arguments.parts, func(part *Term) string { return part.cty().GoString() }), "|"))
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:])
}

// callsAnew matches a template that may give another result in each apply, by itself or through another.
var callsAnew = regexp.MustCompile(`(?s)[$%]\{.*\b(uuid|timestamp|bcrypt|templatefile|templatestring)\s*\(`)

// mayMakeAnew looks at the template of a templatestring, as far as its text is known.
func mayMakeAnew(template *Term) bool {
	text, known := template.as(cty.String)
	return known && callsAnew.MatchString(text.AsString())
}

// MakesAnew reports whether a source is a call of templatefile whose file may give another result in
// each apply. That holds for a file that cannot be read, too.
func (s Source) MakesAnew(read func(name string) ([]byte, error)) bool {
	if s.Kind != File || s.Address != "templatefile" || read == nil {
		return s.Kind == MadeAnew
	}
	text, err := read(s.File.Name())
	return err != nil || callsAnew.Match(text)
}

// A plan does not hold the files that functions read, so their results are formulas. Only a World with
// Inputs.Dir makes those calls, on today's files, to see whether they still give what was planned.

// digests are the functions that hash a file.
var digests = map[string]struct {
	hash   func() hash.Hash
	encode func([]byte) string
}{
	"filemd5": {md5.New, hex.EncodeToString}, "filesha1": {sha1.New, hex.EncodeToString},
	"filesha256": {sha256.New, hex.EncodeToString}, "filebase64sha256": {sha256.New, base64.StdEncoding.EncodeToString},
	"filesha512": {sha512.New, hex.EncodeToString}, "filebase64sha512": {sha512.New, base64.StdEncoding.EncodeToString},
}

// read makes a call on today's files. It returns nil if the result cannot be worked out.
func (s scope) read(call *FileCall) *Term {
	if s.inputs.Dir == "" || call.Name() == "" {
		return nil
	}
	name := call.arguments.parts[0].text()
	if !filepath.IsAbs(name) {
		name = s.inputs.Dir + string(filepath.Separator) + name
	}
	last := call.arguments.parts[len(call.arguments.parts)-1]
	switch info, err := os.Stat(name); {
	case call.Function == "fileset" && last.isText():
		return s.once(nil, call.Function+call.arguments.hash(), func() *Term { return fileSet(name, last.text()) })
	case call.Function == "fileexists" && !strings.HasPrefix(call.Name(), "~"):
		return boolean(err == nil)
	case errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(call.Name(), "~"):
		call.Missing = !s.caught
		return s.fail(unknown("missing"))
	case err != nil || !info.Mode().IsRegular() || info.Size() > budget && digests[call.Function].hash == nil:
		return nil
	}
	content := s.once(nil, call.Function+" "+name, func() *Term { return readFile(call.Function, name) })
	if content == nil || call.Function != "templatefile" {
		return content
	}
	template, diags := hclsyntax.ParseTemplate([]byte(content.text()), name, hcl.InitialPos)
	if diags.HasErrors() || last.kind != object || s.bound.find(insideTemplate) != nil {
		return nil
	}
	s = s.bind(insideTemplate, last)
	for i, variable := range last.keys {
		s = s.bind(variable, last.parts[i])
	}
	return s.eval(template)
}

// insideTemplate is bound while a template is rendered, so that one which calls itself ends. It is no identifier.
const insideTemplate = "[template]"

func readFile(function, name string) *Term {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	if digest, isDigest := digests[function]; isDigest {
		sum := digest.hash()
		if _, err := io.Copy(sum, file); err != nil {
			return nil
		}
		return text(digest.encode(sum.Sum(nil)))
	}
	switch content, err := io.ReadAll(file); {
	case err != nil:
		return nil
	case function == "filebase64":
		return text(base64.StdEncoding.EncodeToString(content))
	default:
		return text(string(content))
	}
}

func fileSet(dir, pattern string) *Term {
	// Terraform cleans the two together, so a pattern may start with "./" or "../".
	base, pattern := doublestar.SplitPattern(path.Clean(pattern))
	matches, err := doublestar.Glob(os.DirFS(filepath.Join(dir, base)), pattern, doublestar.WithFilesOnly())
	if err != nil {
		return nil
	} else if len(matches) == 0 {
		return constant(cty.SetValEmpty(cty.String))
	}
	return constant(cty.SetVal(value.Convert(matches, func(match string) cty.Value { return cty.StringVal(path.Join(base, match)) })))
}

// Unplanned returns the calls of file functions behind a known part of a term that a planned value does not
// have, or nil if there is no such part. calls finds them. skip selects the paths that are not compared.
func (t *Term) Unplanned(planned value.Value, path value.Path, calls *Search[*FileCall], skip func(value.Path) bool) []*FileCall {
	found := calls.In(t)
	list, isList := planned.(value.List)
	// A plan orders a set otherwise than the configuration does, so any element will do.
	inAny := func(part *Term, first int) (unplanned []*FileCall) {
		for i := range list {
			at := (first + i) % len(list)
			if unplanned = part.Unplanned(list[at], value.Extend(path, strconv.Itoa(at)), calls, skip); unplanned == nil {
				return nil
			}
		}
		return unplanned
	}
	switch {
	case len(found) == 0 || t.isNull() || planned == nil || skip(path): // a write-only value is null
		return nil
	case t.kind.isUnknown() || value.IsUnknown(planned):
		// Of a template with an unknown part, a plan may have the start.
		if unknown, _ := planned.(value.Unknown); !strings.HasPrefix(t.start(), unknown.Prefix) && !strings.HasPrefix(unknown.Prefix, t.start()) {
			return found
		}
		return nil
	case t.kind == scalar && sameDocument(t.text(), fmt.Sprint(planned)):
		return nil
	case t.kind == scalar:
		return found
	case t.kind == object && isList: // a nested block
		return inAny(t, 0)
	}
	lost := func(key string) bool { return t.element(key) == nil && value.At(planned, key) != nil }
	if shaping := calls.In(t.outline()); len(shaping) > 0 && (slices.ContainsFunc(value.Keys(planned), lost) || isList && len(list) == 0 && len(t.parts) > 0) {
		return shaping
	}
	for i, part := range t.elements() {
		var unplanned []*FileCall
		if t.kind == object {
			unplanned = part.Unplanned(value.Element(planned, t.keys[i]), value.Extend(path, t.keys[i]), calls, skip)
		} else {
			unplanned = inAny(part, i)
		}
		if unplanned != nil {
			return unplanned
		}
	}
	return nil
}

// start returns the text that a term is known to start with.
func (t *Term) start() (known string) {
	if t.op != "template" {
		return t.text()
	}
	for _, part := range t.parts {
		if known += part.start(); !part.known {
			break
		}
	}
	return known
}

// sameDocument lets JSON differ in its layout, since providers rewrite policies.
func sameDocument(a, b string) bool {
	var first, second any
	return a == b || json.Unmarshal([]byte(a), &first) == nil && json.Unmarshal([]byte(b), &second) == nil && reflect.DeepEqual(first, second)
}

// Texts returns the strings that a term is known to hold or to be made of. In a template, a
// space stands for each part that is not known, as in "./deploy.sh ${aws_instance.web.id}".
func (t *Term) Texts() (texts []string) {
	seen := map[*content]bool{}
	var visit func(t *Term)
	visit = func(t *Term) {
		if seen[t.content] || t.kind == formula && t.source != nil {
			return
		}
		if seen[t.content] = true; t.isText() {
			texts = append(texts, t.text())
		} else if t.op == "template" {
			texts = append(texts, strings.Join(value.Convert(t.parts, func(part *Term) string { return cmp.Or(part.text(), " ") }), ""))
		}
		for _, part := range t.parts {
			if t.op != "template" || !part.known {
				visit(part)
			}
		}
	}
	visit(t)
	return texts
}
