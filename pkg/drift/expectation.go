package drift

import (
	"maps"
	"slices"
	"sync"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// hiddenInputs answers all questions that take reading the configuration. It evaluates an
// expression on the fresh plan's inputs, and again on the inputs that were expected.
type hiddenInputs struct {
	plans
	redactor
	// Survey is of the approved plan.
	*login.Survey
	now *eval.World
	// asApproved allows only for rotated credentials, and asAllowed also for --ignore. Both have the
	// time of the fresh plan, since an apply of the approved plan keeps its own plantimestamp().
	asApproved, asAllowed *expectation
	// mayDiffer finds the sources that evaluation cannot compare, and rotated the credentials that have rotated.
	mayDiffer eval.Search[*source]
	rotated   eval.Search[bool]
	sensitive func() map[string][]value.Path
}

// expectation is the configuration under the inputs that the fresh plan should have.
type expectation struct {
	*eval.World
	// met is set if the fresh plan has just those, so that no expression can differ.
	met bool
	// changes finds the changed inputs that make two terms differ.
	changes eval.Search[*source]
}

// planTimestamp is the address under which --ignore names that function.
const planTimestamp = "plantimestamp()"

func newHiddenInputs(p plans) *hiddenInputs {
	c := &hiddenInputs{plans: p, redactor: newRedactor(p), Survey: login.New(p.approved, login.Options{}), sensitive: sync.OnceValue(p.sensitiveByAddress)}
	inputs, changed := p.changedInputs()
	c.now = c.Config.World(inputs)
	c.asApproved = c.expect(inputs, changed, allowance{rotation: p.rotation})
	if c.asAllowed = c.asApproved; len(p.opts.Ignore) > 0 {
		c.asAllowed = c.expect(inputs, changed, allowance{p.rotation, p.opts})
	}
	c.mayDiffer = eval.Search[*source]{Pick: c.uncomparable(), Limit: maxNamed}
	c.rotated.Pick = eval.Only(func(used eval.Source) bool {
		return slices.ContainsFunc(p.rotation.all, func(r credential.Rotation) bool { return used.Reaches(r.Old.Address, r.Old.Path) })
	})
	return c
}

func (c *hiddenInputs) expect(inputs eval.Inputs, changed map[string]input, allow allowance) *expectation {
	differing := map[string]input{}
	for addr, in := range changed {
		if in.was = allow.expected(addr, in, nil); !value.Equal(in.was, in.now) {
			differing[addr] = in
		}
	}
	inputs.Objects = maps.Clone(inputs.Objects)
	for addr, in := range differing {
		if inputs.Objects[addr] = in.was; in.was == (value.Absent{}) {
			delete(inputs.Objects, addr)
		}
	}
	return &expectation{World: c.Config.World(inputs), met: len(differing) == 0, changes: c.searchFor(differing)}
}

// searchFor returns a search that finds the changed parts of some inputs.
func (c *hiddenInputs) searchFor(differing map[string]input) eval.Search[*source] {
	parts := map[string]*source{}
	return eval.Search[*source]{Limit: maxNamed, Pick: func(used eval.Source) (picked []*source) {
		in := differing[used.Address]
		for _, change := range changesUnder(in.was, in.now, used) {
			name := value.Join(used.Address, change.path)
			if parts[name] == nil {
				parts[name] = &source{kind: changedInput, address: used.Address, delta: change, sensitive: c.sensitive()[used.Address]}
			}
			picked = append(picked, parts[name])
		}
		return picked
	}}
}

// uncomparable picks the sources that may differ although they give the same term on both sides.
func (c *hiddenInputs) uncomparable() func(eval.Source) []*source {
	differing := map[string]sourceKind{planTimestamp: planTime, "path.cwd": workingDir, "abspath": workingDir}
	for name := range c.approved.Variables {
		if c.variableDiffers(name) {
			differing["var."+name] = changedVariable
		}
	}
	for _, change := range c.fresh.Changes {
		if change.Action == planfile.Read {
			differing[change.Address] = deferredRead
		}
	}
	return func(used eval.Source) []*source {
		if used.Kind == eval.File {
			return []*source{{kind: readFile, address: used.File.Name()}}
		} else if kind, differs := differing[used.Address]; differs {
			return []*source{{kind: kind, address: used.Address}}
		}
		return nil
	}
}

func (p plans) sensitiveByAddress() map[string][]value.Path {
	paths := map[string][]value.Path{}
	for _, plan := range []*planfile.Plan{p.approved, p.fresh} {
		for _, object := range plan.State.Objects {
			paths[object.Address] = append(paths[object.Address], object.Sensitive...)
		}
		for _, change := range plan.Changes {
			paths[change.Address] = append(paths[change.Address], change.Sensitive...)
		}
	}
	return paths
}
