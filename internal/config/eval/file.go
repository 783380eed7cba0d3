package eval

import (
	"crypto/sha256"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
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
	return path.Join(mapAll(parts, (*Term).text)...)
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
	return hashOf(f.Function + "|" + strings.Join(mapAll(f.arguments.parts, func(part *Term) string { return part.cty().GoString() }), "|"))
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
