package gate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// index returns a plan's steps of one kind. Of two with one key, the later gets a key that nothing matches.
func index(plan *wire.Plan, kind wire.Number) map[wire.Key]wire.Step {
	steps := map[wire.Key]wire.Step{}
	for _, field := range plan.Fields.Only(kind) {
		step := wire.ParseStep(field)
		key := wire.Key{Address: step.Address, Deposed: step.Deposed}
		if _, twice := steps[key]; twice {
			key.Address += " (a second time)"
		}
		steps[key] = step
	}
	return steps
}

// halves lists what each action does. The two programs number a forget-and-create differently.
var halves = map[uint64][]planfile.Action{
	wire.Create: {planfile.Create}, wire.Read: {planfile.Read}, wire.Update: {planfile.Update}, wire.Delete: {planfile.Delete}, wire.Forget: {planfile.Forget},
	wire.DeleteThenCreate: {planfile.Delete, planfile.Create}, wire.CreateThenDelete: {planfile.Delete, planfile.Create},
	9: {planfile.Forget, planfile.Create}, 10: {planfile.Forget, planfile.Create},
}

// changes demands that the copy's steps do each pending entry of the ledger once, and nothing else.
func (j *judge) changes() error {
	approved, copied := index(j.approved, wire.PlanChange), index(j.copied, wire.PlanChange)
	for key, step := range copied {
		if err := j.change(key, step, approved); err != nil {
			return err
		}
	}
	for _, e := range j.Ledger.Pending() {
		step := copied[wire.Key{Address: e.Address, Deposed: e.Now}]
		if e.Op != planfile.Invoke && e.Op != ledger.Store && !slices.Contains(halves[step.Action], e.Op) && !same(step, approved[wire.Key{Address: e.Address}]) {
			return fmt.Errorf("the %s of %s is missing", e.Op, e.Address)
		}
	}
	// A finished step stays as a no-op, or Terraform would not check its conditions.
	for key, step := range approved {
		_, kept := copied[key]
		if removed := step.Action == wire.Delete || step.Action == wire.Forget; !kept && (!removed || len(j.Ledger.At(key.Address)) == 0) {
			return fmt.Errorf("the step of %s is missing", key.Address)
		}
	}
	return nil
}

func same(a, b wire.Step) bool { return sameButForNew(a, b) && string(a.New) == string(b.New) }

func sameButForNew(a, b wire.Step) bool {
	return a.Address == b.Address && a.Action == b.Action && string(a.Old) == string(b.Old) && a.Outer.Equal(b.Outer) && a.Inner.Equal(b.Inner)
}

// change judges one step of the copy.
func (j *judge) change(key wire.Key, step wire.Step, approved map[wire.Key]wire.Step) error {
	original, entries := approved[key], j.Ledger.At(key.Address)
	refusal := fmt.Errorf("the step of %s is not what is left of the approved one", key.Address)
	untouched := !slices.ContainsFunc(entries, func(e ledger.Entry) bool { return e.Done && e.Op != ledger.Store || e.Leftover || e.Now != e.Deposed })
	switch {
	case untouched && same(step, original):
		return nil
	case step.Action == wire.Read && slices.Contains(j.Reads, key.Address):
		// Terraform takes the arguments from the approved configuration.
		if instance := address.Parse(key.Address); instance.IsData() && credential.ReturnsOnlyCredential(instance.Type()) && string(step.New) == string(wire.Unknown) {
			return nil
		}
		return refusal
	case step.Action == wire.NoOp && len(entries) > 0 && wire.Unpack(step.Old) == nil && step.New == nil && len(step.Inner) == 0 && isPartOf(step, original):
		return nil
	case len(halves[step.Action]) == 0:
		return refusal
	}
	ordered := step.Action == original.Action || len(halves[step.Action]) == 1
	for _, op := range halves[step.Action] {
		i := slices.IndexFunc(entries, func(e ledger.Entry) bool { return e.Op == op && !e.Done && e.Now == key.Deposed })
		if i < 0 {
			return refusal
		}
		source := approved[wire.Key{Address: key.Address, Deposed: entries[i].Deposed}]
		switch ordered = ordered || entries[i].Leftover; {
		case !isPartOf(step, source), untouched && !sameButForNew(step, source):
			return refusal
		case entries[i].Leftover:
			if fmt.Sprint(plain(wire.Unpack(step.Old))) != fmt.Sprint(plain(j.Ledger.State().Objects[key].Attributes())) {
				return refusal
			}
		case op != planfile.Create && string(step.Old) != string(source.Old):
			return refusal
		case !entries[i].Removes():
			if err := j.newValue(source, step, j.followed(source, wire.Unpack(j.Fresh.Step(key.Address).Old))); err != nil {
				return err
			}
		}
	}
	if !ordered {
		return refusal
	}
	return nil
}

// isPartOf reports whether a step has the provider of an approved one, and no field that that lacks.
func isPartOf(step, approved wire.Step) bool {
	within := func(part, whole wire.Message) bool {
		return !slices.ContainsFunc(part, func(f wire.Field) bool {
			return !slices.ContainsFunc(whole, func(other wire.Field) bool { return string(f.Raw) == string(other.Raw) })
		})
	}
	return step.Address == approved.Address && step.Outer.Only(wire.ResourceProvider).Equal(approved.Outer.Only(wire.ResourceProvider)) &&
		within(step.Outer, approved.Outer) && within(step.Inner, approved.Inner)
}

func (j *judge) newValue(approved, step wire.Step, more ...rule) error {
	if string(approved.New) == string(step.New) {
		return nil
	}
	return compare(planfile.Place{Address: step.Address}, wire.Unpack(approved.New), wire.Unpack(step.New), append(more, j.swapped, j.left)...)
}

func (j *judge) outputs() error {
	return j.inOrder(j.approved.Fields.Only(wire.PlanOutput), j.copied.Fields.Only(wire.PlanOutput))
}

// invocations demands those that have not yet run. The ledger lists them in the order of the plan.
func (j *judge) invocations() error {
	var pending wire.Message
	entries := slices.DeleteFunc(j.Ledger.Entries(), func(e ledger.Entry) bool { return e.Op != planfile.Invoke })
	for i, field := range j.approved.Fields.Only(wire.PlanInvocation) {
		if i >= len(entries) || !entries[i].Done {
			pending = append(pending, field)
		}
	}
	return j.inOrder(pending, j.copied.Fields.Only(wire.PlanInvocation))
}

func (j *judge) inOrder(approved, copied wire.Message) error {
	if len(approved) != len(copied) {
		return errors.New("an output or an invocation was added or dropped")
	}
	for i := range approved {
		original, step := wire.ParseStep(approved[i]), wire.ParseStep(copied[i])
		if !sameButForNew(original, step) {
			return fmt.Errorf("%s is not as approved", original.Address)
		}
		if err := j.newValue(original, step); err != nil {
			return err
		}
	}
	return nil
}
