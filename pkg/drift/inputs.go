package drift

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/eval"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// input is a data source's result, or a managed object, that differs between the plans.
type input struct {
	was, now value.Value // absent{} where a plan has none
	managed  bool
	// finished is set if this run has created or updated it. Then was is what that apply left.
	finished bool
}

// changedInputs returns the inputs of the fresh plan, and by address those that are not as approved.
func (p plans) changedInputs() (fresh eval.Inputs, changed map[string]input) {
	was, fresh := eval.InputsOf(p.approved).Objects, eval.InputsOf(p.fresh)
	readLater, finished := p.readSinceApproval(was), p.leftByThisRun()
	for _, change := range p.approved.Changes {
		if change.Action.Creates() {
			delete(was, change.Address) // a new object's values are all compared as a step's
		}
	}
	maps.Copy(was, finished)
	changed = map[string]input{}
	for _, addr := range allKeys(was, fresh.Objects) {
		in := input{was: child(was, addr), now: child(fresh.Objects, addr)}
		if first, read := readLater[addr]; read && p.rotation.same(first, in.now) {
			// The reviewer saw no result, so what it is asked still has to be compared.
			fresh.Objects[addr] = planfile.Unknown{}
			continue
		} else if read {
			in.was = first
		}
		if value.Equal(in.was, in.now) {
			continue
		}
		_, in.finished = finished[addr]
		// A managed object that came or went is a step.
		if in.managed = !address.Parse(addr).IsData(); !in.managed || in.was != (absent{}) && in.now != (absent{}) {
			changed[addr] = in
		}
	}
	return fresh, changed
}

// readSinceApproval returns the first result of each data source that the approved plan left for the apply.
func (p plans) readSinceApproval(approved map[string]value.Value) map[string]value.Value {
	first := map[string]value.Value{}
	if p.opts.Progress == nil && !p.opts.Narrowed {
		return first
	}
	for _, plan := range p.history()[1:] {
		for addr, result := range eval.InputsOf(plan).Objects {
			if _, seen := first[addr]; !seen && value.IsUnknown(approved[addr]) && !value.IsUnknown(result) {
				first[addr] = result
			}
		}
	}
	return first
}

// leftByThisRun returns the objects that this run has created or updated, each as the last apply
// left it. What the approved plan left unknown stays so, since it may have become anything.
func (p plans) leftByThisRun() map[string]value.Value {
	objects := map[string]value.Value{}
	if !p.opts.Progress.changed() {
		return objects
	}
	previous, _ := p.fresh.PreviousState() // without it, we take the planned values
	applied := objectsOf(previous)
	for _, change := range p.approved.Changes {
		if work := p.opts.Progress.at(change.Address); change.Data || change.Deposed != "" || !work.Created && !work.Updated {
			continue
		}
		objects[change.Address] = change.After
		if object, ok := applied[change.Address]; ok {
			objects[change.Address] = withUnknownsOf(change.After, object.Attributes)
		}
	}
	return objects
}

// withUnknownsOf returns v with each part unknown that is so in planned.
func withUnknownsOf(planned, v value.Value) value.Value {
	if value.IsUnknown(planned) {
		return planned
	}
	return value.Map(v, func(key string, part value.Value) value.Value { return withUnknownsOf(value.At(planned, key), part) })
}

// withoutRefreshNoise leaves out of a value what a mere refresh changes: the resource
// version, and whether what is not set is null or empty.
func withoutRefreshNoise(v value.Value, path value.Path) value.Value {
	v = value.Map(v, func(key string, part value.Value) value.Value {
		return withoutRefreshNoise(part, value.Extend(path, key))
	})
	if isEmpty(v) || v == false || v == json.Number("0") || isResourceVersion(path) {
		return nil
	}
	return v
}

// allowance says which changes to an input are no drift.
type allowance struct {
	rotation rotation
	ignores  func(address string, path value.Path) bool
}

// expected returns what the fresh plan should have for an input: the approved value, with each
// change that is allowed. An expression is then evaluated on the same token on both sides, for example.
func (allow allowance) expected(addr string, in input, path value.Path) value.Value {
	was, now := in.was, in.now
	_, wasList := was.(value.List)
	_, nowList := now.(value.List)
	switch {
	case value.Equal(was, now), allow.ignores(addr, path):
		return now
	case in.managed && (value.IsUnknown(was) || value.IsUnknown(now) || allow.rotation.matchesInAnyOrder(was, now)):
		return now // what feeds an unknown value is compared at the step that has it
	case in.finished && was != (absent{}) && now != (absent{}) && value.Equal(withoutRefreshNoise(was, path), withoutRefreshNoise(now, path)):
		return now
	case wasList && nowList:
		return value.Map(was, func(key string, element value.Value) value.Value {
			if in.was, in.now = element, child(now, key); in.now == (absent{}) {
				return element
			}
			return allow.expected(addr, in, value.Extend(path, key))
		})
	case sameShape(was, now):
		object := value.Object{}
		for _, key := range value.Keys(was, now) {
			in.was, in.now = child(was, key), child(now, key)
			if part := allow.expected(addr, in, value.Extend(path, key)); part != (absent{}) {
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
		a, f := child(d.approved, key), child(d.fresh, key)
		if (a == absent{} || f == absent{}) && !sameShape(d.approved, d.fresh) {
			break // the whole list, or what is no collection on one side, is what changed
		}
		d = delta{path: value.Extend(d.path, key), approved: a, fresh: f}
	}
	rotation{}.differ(d.approved, d.fresh, d.path, false, func(part delta) {
		keyCameOrWent := len(part.path) == len(d.path)+1 && (part.approved == absent{} || part.fresh == absent{})
		if !used.KeysOnly || len(part.path) == len(d.path) || keyCameOrWent {
			changes = append(changes, part)
		}
	})
	if len(changes) > maxNamed {
		return []delta{d}
	}
	return slices.Clip(changes)
}
