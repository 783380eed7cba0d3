package drift

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// redactor decides what may be shown. Values and paths get into a report.Difference through it
// alone, so that no renderer can leak one.
//
// What Terraform's own plan prints in clear is shown in clear, such as an AMI that a module has
// passed through nonsensitive(). The exceptions are credentials, which Terraform may not know
// as such, and the copies of a secret that a provider makes without marking them.
type redactor struct{ secrets func() *secret.Scrubber }

func newRedactor(p plans) redactor {
	return redactor{sync.OnceValue(func() *secret.Scrubber {
		scrubber := &secret.Scrubber{}
		for _, plan := range []*planfile.Plan{p.approved, p.fresh} {
			// A data source's secrets, and those of variables, turn up unmarked only where someone has called nonsensitive().
			marked := &planfile.Plan{Backend: plan.Backend, Changes: plan.Changes, Outputs: plan.Outputs}
			if eval.Load(plan).ModulesWith("nonsensitive(") == nil {
				marked.Variables = plan.Variables
			}
			scrubber.Learn(marked)
			for _, found := range credential.Find(plan) {
				scrubber.LearnCredential(found.Secret)
			}
			for _, name := range p.opts.RefreshVars {
				scrubber.LearnCredential(value.Text(plan.Variables[name].Value))
			}
		}
		return scrubber
	})}
}

func (r redactor) holdsSecret(text string) bool { return r.secrets().MaskAll(text) != text }

// sensitivePaths returns the paths of a pair whose values and keys are not shown.
// A path that is sensitive in either plan is hidden in both.
func sensitivePaths(p pair) []value.Path {
	if p.approved.Action == planfile.Invoke || p.fresh.Action == planfile.Invoke {
		return []value.Path{{}} // no mask says which arguments the action's schema marks
	}
	paths := slices.Concat(p.approved.Sensitive, p.fresh.Sensitive)
	if len(paths) > 0 {
		for _, name := range slices.Concat(unmarkedCopies[p.approved.Type], unmarkedCopies[p.fresh.Type]) {
			paths = append(paths, value.Path{name})
		}
	}
	return paths
}

// visible is cut for a path into a pair's values.
func (r redactor) visible(p pair, path value.Path) value.Path { return r.cut(path, sensitivePaths(p)) }

// cut returns as much of a path as may be named, since keys can be secret too.
func (r redactor) cut(path value.Path, sensitive []value.Path) value.Path {
	for i := range path {
		isInside := slices.ContainsFunc(sensitive, func(prefix value.Path) bool { return value.HasPrefix(path[:i], prefix) })
		if isInside || len(path[i]) >= credential.MinLength && r.holdsSecret(path[i]) {
			return path[:i]
		}
	}
	return path
}

// mayShow reports whether both sides of a delta are free of secrets.
func (r redactor) mayShow(p pair, d delta) bool {
	overlaps := func(other value.Path) bool { return value.Overlap(d.path, other) }
	var holds func(part value.Value) bool
	holds = func(part value.Value) bool {
		number, _ := part.(json.Number)
		return r.holdsSecret(value.Text(part)+number.String()) ||
			slices.ContainsFunc(value.Keys(part), func(key string) bool {
				return !value.IsIndex(key) && r.holdsSecret(key) || holds(value.At(part, key))
			})
	}
	return !slices.ContainsFunc(sensitivePaths(p), overlaps) && !holds(d.approved) && !holds(d.fresh)
}

const (
	maxWidth = 100
	maxLines = 12
)

// format writes a value on one line.
func format(v value.Value) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case value.Absent:
		return "(absent)"
	case planfile.Unknown:
		return "(known after apply)"
	case string:
		return strconv.Quote(v)
	case value.List:
		return "[" + strings.Join(value.Convert(v, format), ", ") + "]"
	case value.Object:
		parts := value.Convert(value.Keys(v), func(key string) string { return strconv.Quote(key) + " = " + format(v[key]) })
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return fmt.Sprint(v)
	}
}

func isShort(formatted string) bool {
	return len(formatted) <= maxWidth && !strings.Contains(formatted, `\n`)
}

// unfold writes a value on as many lines as it has parts.
func unfold(v value.Value) string {
	var b bytes.Buffer
	if text, ok := v.(string); ok {
		if json.Indent(&b, []byte(text), "", "  ") == nil { // policies come as one line
			return b.String() + "\n"
		}
		return text + "\n"
	}
	for _, key := range value.Keys(v) {
		if _, isObject := v.(value.Object); isObject {
			b.WriteString(key + " = ")
		}
		b.WriteString(format(value.Element(v, key)) + "\n")
	}
	if b.Len() == 0 {
		return format(v) + "\n"
	}
	return b.String()
}

// lineDiff returns the first lines in which two values differ, with a line of context.
func lineDiff(approved, fresh value.Value) (lines []string) {
	was, now := unfold(approved), unfold(fresh)
	if was == now { // they differ only in what unfolding evens out
		was, now = format(approved)+"\n", format(fresh)+"\n"
	}
	diff, _ := udiff.ToUnifiedDiff("", "", was, udiff.Lines(was, now), 1) // its own edits always fit
	marks := map[udiff.OpKind]string{udiff.Delete: "- ", udiff.Insert: "+ ", udiff.Equal: "  "}
	for _, hunk := range diff.Hunks {
		start := 0
		deleted := slices.IndexFunc(hunk.Lines, func(l udiff.Line) bool { return l.Kind == udiff.Delete })
		inserted := slices.IndexFunc(hunk.Lines, func(l udiff.Line) bool { return l.Kind == udiff.Insert })
		if deleted >= 0 && inserted >= 0 {
			start = commonPrefix(hunk.Lines[deleted].Content, hunk.Lines[inserted].Content)
		}
		for _, line := range hunk.Lines {
			if text := strings.TrimSuffix(line.Content, "\n"); text != "" || line.Kind != udiff.Equal {
				lines = append(lines, marks[line.Kind]+excerpt(text, start))
			}
		}
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("  ... %d more lines", len(lines)-maxLines))
	}
	return lines
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// excerpt cuts a long line down to the part around an offset.
func excerpt(line string, offset int) string {
	if len(line) <= maxWidth {
		return line
	}
	start := max(0, min(offset-maxWidth/4, len(line)-maxWidth))
	text := strings.ToValidUTF8(line[start:start+maxWidth], "")
	if start > 0 {
		text = "..." + text
	}
	if start+maxWidth < len(line) {
		text += "..."
	}
	return text
}
