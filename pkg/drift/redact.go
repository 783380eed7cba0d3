package drift

import (
	"encoding/json"
	"slices"
	"sync"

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
	overlaps := func(other value.Path) bool { return value.HasPrefix(d.path, other) || value.HasPrefix(other, d.path) }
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
