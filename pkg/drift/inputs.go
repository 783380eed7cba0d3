package drift

import (
	"slices"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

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
	for _, addr := range allKeys(was, fresh.Objects) {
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
