package drift

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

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
type redactor struct {
	// everywhere returns the secrets that are hidden in any object.
	everywhere func() *secret.Scrubber
	// own caches the secrets of each object, which are hidden in that object's other attributes.
	own map[pair]*secret.Scrubber
}

func newRedactor(p plans) redactor {
	return redactor{own: map[pair]*secret.Scrubber{}, everywhere: sync.OnceValue(func() *secret.Scrubber {
		scrubber := &secret.Scrubber{}
		for _, plan := range []*planfile.Plan{p.approved, p.fresh} {
			scrubber.Learn(secretsThatTravel(plan))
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

// secretsThatTravel returns the parts of a plan whose secrets can turn up unmarked in other objects
// without anyone meaning them to. Those are the objects that make unmarked copies, the backend,
// and the sensitive variables of a configuration that never calls nonsensitive().
func secretsThatTravel(plan *planfile.Plan) *planfile.Plan {
	part := &planfile.Plan{Backend: plan.Backend, Variables: plan.Variables}
	for _, module := range plan.Modules {
		for _, text := range module.Files {
			if bytes.Contains(text, []byte("nonsensitive(")) {
				part.Variables = nil
			}
		}
	}
	for _, change := range plan.Changes {
		if unmarkedCopies[change.Type] != nil {
			part.Changes = append(part.Changes, change)
		}
	}
	return part
}

// holdsSecret reports whether a text from one of a pair's values has a secret in it.
func (r redactor) holdsSecret(p pair, text string) bool {
	if r.own[p] == nil {
		r.own[p] = &secret.Scrubber{}
		a, f := *p.approved, *p.fresh
		a.Sensitive, f.Sensitive = sensitivePaths(p), sensitivePaths(p)
		r.own[p].Learn(&planfile.Plan{Changes: []planfile.Change{a, f}})
	}
	return r.everywhere().MaskAll(text) != text || r.own[p].MaskAll(text) != text
}

// sensitivePaths returns the paths of a pair whose values and keys are not shown.
// A path that is sensitive in either plan is hidden in both.
func sensitivePaths(p pair) []value.Path {
	paths := slices.Concat(p.approved.Sensitive, p.fresh.Sensitive)
	if len(paths) > 0 {
		for _, name := range slices.Concat(unmarkedCopies[p.approved.Type], unmarkedCopies[p.fresh.Type]) {
			paths = append(paths, value.Path{name})
		}
	}
	return paths
}

// visible returns as much of a path into a pair's values as may be named, since keys can be secret too.
func (r redactor) visible(p pair, path value.Path) value.Path {
	return cutPath(path, sensitivePaths(p), func(key string) bool { return r.holdsSecret(p, key) })
}

// cut is visible for a path into an input, such as a data source's result.
func (r redactor) cut(path value.Path, sensitive []value.Path) value.Path {
	return cutPath(path, sensitive, func(key string) bool { return r.everywhere().MaskAll(key) != key })
}

func cutPath(path value.Path, sensitive []value.Path, isSecret func(key string) bool) value.Path {
	for _, prefix := range sensitive {
		if value.HasPrefix(path, prefix) {
			path = path[:len(prefix)]
		}
	}
	for i, key := range path {
		if len(key) >= credential.MinLength && isSecret(key) {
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
		return r.holdsSecret(p, value.Text(part)+number.String()) ||
			slices.ContainsFunc(value.Keys(part), func(key string) bool { return r.holdsSecret(p, key) || holds(value.At(part, key)) })
	}
	return !slices.ContainsFunc(sensitivePaths(p), overlaps) && !holds(d.approved) && !holds(d.fresh)
}
