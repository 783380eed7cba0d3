// Package edit writes copies of the approved plan, and minting plans. It only proposes: nothing that
// it writes is applied unless package gate admits it.
//
// [Rest] cuts out what is done. A [Copy] of that can be given new credentials in three ways:
//
//   - [Copy.TakeFrom] takes them from a fresh plan of the same configuration.
//   - [Copy.ReadAgain] makes Terraform read a data source again when the apply starts.
//   - [Copy.Put] takes them from a minting plan, which reads one data source and does nothing else.
package edit

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// The fields of a resource's change that say why it is replaced.
var whyReplaced = []wire.Number{11, 12}

var null = wire.Pack(nil)

// Rest returns the approved plan with its finished steps cut, on the state that the ledger has, which must not be nil.
func Rest(l *ledger.Ledger) ([]byte, error) {
	plan, err := wire.Open(l.Approved())
	approved, stateErr := wire.ParseState(plan.State)
	if err = errors.Join(err, stateErr); err != nil {
		return nil, err
	}
	invocations := slices.DeleteFunc(l.Entries(), func(e ledger.Entry) bool { return e.Op != planfile.Invoke })
	var fields wire.Message
	for _, field := range plan.Fields {
		switch field.Number {
		case wire.PlanChange:
			fields = append(fields, whatIsLeft(field, l)...)
		case wire.PlanInvocation:
			if !invocations[0].Done {
				fields = append(fields, field)
			}
			invocations = invocations[1:]
		default:
			fields = append(fields, field)
		}
	}
	state, err := startingState(l, approved).Bytes()
	if err != nil {
		return nil, err
	}
	return plan.With(map[string][]byte{wire.PlanMember: fields.Bytes(), wire.StateMember: state})
}

// whatIsLeft returns the steps that finish one approved step.
func whatIsLeft(field wire.Field, l *ledger.Ledger) (left wire.Message) {
	step := wire.ParseStep(field)
	entries := l.At(step.Address)
	if !slices.ContainsFunc(entries, func(e ledger.Entry) bool { return e.Done && e.Op != ledger.Store || e.Leftover || e.Now != e.Deposed }) {
		return wire.Message{field}
	}
	half := func(action uint64) wire.Step {
		part := step
		part.Action, part.Outer = action, step.Outer.Without(whyReplaced...)
		return part
	}
	// The object at the address may have to be made, or written, and an older one there removed.
	var write, remove *wire.Step
	for _, e := range entries {
		if e.Done || e.Deposed != step.Deposed || e.Op == ledger.Store {
			continue
		}
		part := half(map[planfile.Action]uint64{planfile.Create: wire.Create, planfile.Delete: wire.Delete, planfile.Forget: wire.Forget}[e.Op])
		switch {
		case e.Op == planfile.Create:
			part.Old, write = nil, &part
		case !e.Removes():
			write = &step
		default:
			if part.New, part.Deposed = nil, e.Now; e.Leftover {
				part.Old = wire.Pack(wire.FromState(l.State().Objects[wire.Key{Address: e.Address, Deposed: e.Now}].Attributes()))
			}
			if e.Now == "" {
				remove = &part
			} else {
				left = append(left, part.Field())
			}
		}
	}
	switch {
	case write != nil && remove != nil && string(remove.Old) == string(step.Old):
		return append(left, field)
	case write != nil && remove != nil:
		// Terraform orders a replace by what the state says of the old object, whatever the step says.
		if write.Action, write.Old = wire.DeleteThenCreate, remove.Old; l.State().Objects[wire.Key{Address: step.Address}].Instance["create_before_destroy"] == true {
			write.Action = wire.CreateThenDelete
		}
		return append(left, write.Field())
	case write != nil || remove != nil:
		return append(left, cmp.Or(write, remove).Field())
	case step.Action == wire.Delete || step.Action == wire.Forget:
		return left
	default: // as a no-op, its conditions are still checked. Terraform takes its values from the state.
		return append(left, wire.Step{Kind: step.Kind, Address: step.Address, Old: null, Outer: step.Outer.Only(wire.ResourceProvider)}.Field())
	}
}

// startingState returns the ledger's state, with the approved results of the data sources. A failed
// update may have left its new values there, so each pending one gets its approved old values back.
func startingState(l *ledger.Ledger, approved wire.State) wire.State {
	state := *l.State()
	state.Objects = maps.Clone(state.Objects)
	maps.DeleteFunc(state.Objects, func(_ wire.Key, object wire.Object) bool { return object.IsData() })
	for key, object := range approved.Objects {
		if object.IsData() {
			state.Objects[key] = object
		}
	}
	for _, e := range l.Entries() {
		switch key := (wire.Key{Address: e.Address, Deposed: e.Now}); {
		case e.Done && e.Op == planfile.Read:
			state.Objects[key] = l.State().Objects[key]
		case e.Done:
		case e.Op == planfile.Update || e.Lost:
			state.Objects[key] = approved.Objects[wire.Key{Address: e.Address, Deposed: e.Deposed}]
		case e.Again:
			delete(state.Objects, key)
		}
	}
	maps.DeleteFunc(state.Objects, func(_ wire.Key, object wire.Object) bool { return !object.Exists() })
	return state
}
