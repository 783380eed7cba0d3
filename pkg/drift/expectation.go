package drift

import (
	"maps"
	"slices"
	"sync"

	"github.com/tfreplan/tfreplan/internal/address"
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
	// asLogin is asApproved for a provider's settings, where more credentials may rotate.
	asApproved, asAllowed, asLogin *expectation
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
	if c.asLogin = c.asApproved; len(p.logins.all) > len(p.rotation.all) {
		c.asLogin = c.expect(inputs, changed, allowance{rotation: p.logins})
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

// question asks a world for a term. The answer is nil if the configuration has no expression for it.
type question func(*eval.World) *eval.Term

// valueAt asks for the part of a resource or output at a path into its planned value.
func valueAt(change *planfile.Change, path value.Path) question {
	return func(w *eval.World) *eval.Term { return w.Block(change.Address).At(change.After, path) }
}

// sources returns the changed inputs that make an expression differ, and then those that may.
func (c *hiddenInputs) sources(ask question) []*source {
	now := ask(c.now)
	if c.asApproved.met {
		return c.mayDiffer.In(now)
	}
	return slices.Concat(c.asApproved.changes.Between(ask(c.asApproved.World), now), c.mayDiffer.In(now))
}

// firstOf returns the first of some sources that is of one of some kinds, or nil.
func firstOf(sources []*source, kinds ...sourceKind) *source {
	if i := slices.IndexFunc(sources, func(s *source) bool { return slices.Contains(kinds, s.kind) }); i >= 0 {
		return sources[i]
	}
	return nil
}

// followsRotation reports whether a planned value is computed from a rotated credential, as by sha256,
// and from nothing else that differs or may.
func (c *hiddenInputs) followsRotation(change *planfile.Change, path value.Path) bool {
	ask := valueAt(change, path)
	return len(c.rotation.all) > 0 && len(c.rotated.In(ask(c.now))) > 0 && len(c.mayDiffer.In(ask(c.now))) == 0 && eval.Same(ask(c.asApproved.World), ask(c.now))
}

// isSetAnew reports whether the configuration gives another value at a path than it did at the approval.
// If the object already has that, no fresh plan writes it, and the approved update would put the old one back.
func (c *hiddenInputs) isSetAnew(update *planfile.Change, path value.Path) bool {
	return len(path) > 0 && !c.IgnoresChanges(update.Address, path[0]) && firstOf(c.sources(valueAt(update, path)), changedInput) != nil
}

// comesFromOutside reports whether only a file or the working directory can explain another planned
// value. The apply reads those anew, so it would fail half way on the approved value.
func (c *hiddenInputs) comesFromOutside(change *planfile.Change, path value.Path) bool {
	sources := c.sources(valueAt(change, path))
	return len(sources) > 0 && firstOf(sources, changedInput, changedVariable, planTime, deferredRead) == nil
}

// onlyIgnoredInputs reports whether an expression differs, and for no other reason than inputs that --ignore names.
func (c *hiddenInputs) onlyIgnoredInputs(ask question) bool {
	now := ask(c.now)
	return !eval.Same(ask(c.asApproved.World), now) && eval.Same(ask(c.asAllowed.World), now) && firstOf(c.mayDiffer.In(now), readFile, workingDir, changedVariable) == nil
}

// input is a data source's result, or a managed object, that differs between the plans.
type input struct {
	was, now value.Value // value.Absent{} where a plan has none
	managed  bool
}

// changedInputs returns the inputs of the fresh plan, and by address those that are not as approved.
func (p plans) changedInputs() (fresh eval.Inputs, changed map[string]input) {
	was, fresh := eval.InputsOf(p.approved).Objects, eval.InputsOf(p.fresh)
	for _, change := range p.approved.Changes {
		if change.Action.Creates() {
			delete(was, change.Address) // a new object's values are all compared as a step's
		}
	}
	changed = map[string]input{}
	for _, addr := range value.Names(was, fresh.Objects) {
		in := input{was: value.Element(was, addr), now: value.Element(fresh.Objects, addr)}
		if p.opts.isNarrowed() && value.IsUnknown(in.was) && in.now != (value.Absent{}) {
			// The reviewer saw no result, so what it is asked still has to be compared.
			fresh.Objects[addr] = planfile.Unknown{}
			continue
		}
		if value.Equal(in.was, in.now) {
			continue
		}
		// A managed object that came or went is a step.
		if in.managed = !address.Parse(addr).IsData(); !in.managed || in.was != (value.Absent{}) && in.now != (value.Absent{}) {
			changed[addr] = in
		}
	}
	return fresh, changed
}

// allowance says which changes to an input are no drift.
type allowance struct {
	rotation rotation
	// opts has the patterns of --ignore, if they count.
	opts Options
}

// expected returns what the fresh plan should have for an input: the approved value, with each
// change that is allowed. An expression is then evaluated on the same token on both sides, for example.
func (allow allowance) expected(addr string, in input, path value.Path) value.Value {
	was, now := in.was, in.now
	_, wasList := was.(value.List)
	_, nowList := now.(value.List)
	switch {
	case value.Equal(was, now), allow.opts.Ignores(addr, path):
		return now
	case in.managed && (value.IsUnknown(was) || value.IsUnknown(now)):
		return now // what feeds an unknown value is compared at the step that has it
	case wasList && nowList:
		return value.Map(was, func(key string, element value.Value) value.Value {
			if in.was, in.now = element, value.Element(now, key); in.now == (value.Absent{}) {
				return element
			}
			return allow.expected(addr, in, value.Extend(path, key))
		})
	case sameShape(was, now):
		object := value.Object{}
		for _, key := range value.Keys(was, now) {
			in.was, in.now = value.Element(was, key), value.Element(now, key)
			if part := allow.expected(addr, in, value.Extend(path, key)); part != (value.Absent{}) {
				object[key] = part
			}
		}
		return object
	case allow.rotation.same(was, now):
		return now
	default:
		return was
	}
}

// maxNamed is how many changed parts are named for one value.
const maxNamed = 32

// changesUnder returns the parts of an input that differ and that a source covers.
func changesUnder(was, now value.Value, used eval.Source) (changes []delta) {
	d := delta{approved: was, fresh: now}
	for _, key := range used.Path {
		a, f := value.Element(d.approved, key), value.Element(d.fresh, key)
		if (a == value.Absent{} || f == value.Absent{}) && !sameShape(d.approved, d.fresh) {
			break // the whole list, or what is no collection on one side, is what changed
		}
		d = delta{path: value.Extend(d.path, key), approved: a, fresh: f}
	}
	rotation{}.differ(d.approved, d.fresh, d.path, func(part delta) {
		keyCameOrWent := len(part.path) == len(d.path)+1 && (part.approved == value.Absent{} || part.fresh == value.Absent{})
		if !used.KeysOnly || len(part.path) == len(d.path) || keyCameOrWent {
			changes = append(changes, part)
		}
	})
	if len(changes) > maxNamed {
		return []delta{d}
	}
	return slices.Clip(changes)
}
