package drift

import (
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// remainder is what is left of the approved plan after the rounds so far.
type remainder struct {
	// steps has an entry for each object of either plan, so that no step escapes the comparison.
	steps []step
	// lineage and serial are those of the state that the fresh plan has to start from.
	lineage string
	serial  uint64
	// resumed is set once an apply has run, so that unknown values may have become known.
	// underWay is set once it has changed something, which can move other objects' values.
	resumed, underWay bool
}

// step is one object in both plans. Its approved change is the part that has not yet succeeded:
// a no-op if all of it has, or a create if only the delete of a replace has.
type step struct {
	pair
	// original is the approved change as the reviewer saw it.
	original *planfile.Change
	work     Work
	// strayDelete is set if Terraform logged a delete here that no approved step accounts for.
	strayDelete bool
}

// notBegun returns a step of which nothing is done.
func notBegun(approved, fresh *planfile.Change) step {
	return step{pair: pair{approved, fresh}, original: approved}
}

func whatIsLeft(p plans) remainder {
	progress := p.opts.Progress
	r := remainder{lineage: p.approved.State.Lineage, serial: p.approved.State.Serial, underWay: progress.changed()}
	if progress != nil {
		r.lineage, r.serial, r.resumed = progress.Lineage, progress.Serial, true
	}
	// A narrowed plan has no change for an object outside its targets, but its state has the object.
	var inState map[string]planfile.Object
	if p.opts.Narrowed {
		inState = objectsOf(p.fresh.State)
	}
	approved, fresh := byAddress(p.approved.Changes), byAddress(p.fresh.Changes)
	for _, address := range allKeys(approved, fresh) {
		_, stored := inState[address]
		r.steps = append(r.steps, r.stepsAt(address, approved[address], fresh[address], progress.at(address), stored)...)
	}
	return r
}

// stepsAt pairs the changes at one address: those of deposed objects, then that of the current one.
// A deposed object is the old one of a create-before-destroy, which is still to be deleted.
func (r remainder) stepsAt(address string, approved, fresh []*planfile.Change, work Work, stored bool) (steps []step) {
	a, f := current(address, approved), current(address, fresh)
	unpaired := deposed(fresh)
	for _, old := range deposed(approved) {
		i := slices.IndexFunc(unpaired, func(c *planfile.Change) bool { return c.Deposed == old.Deposed })
		switch {
		case i >= 0:
			steps = append(steps, notBegun(old, unpaired[i]))
			unpaired = slices.Delete(unpaired, i, i+1)
		case work.Deleted > 0:
			work.Deleted-- // the log does not say which object it deleted, so take it to be this one
		case !r.resumed || old.Action != planfile.Forget: // a forget is never logged
			steps = append(steps, notBegun(old, noOp(address)))
		}
	}
	// The create half of a replace leaves the old object deposed, under a key that no one could know.
	if a.Action == planfile.CreateThenDelete && work.Created && work.Deleted == 0 {
		old := &planfile.Change{Address: address, Type: a.Type, Provider: a.Provider, Action: planfile.Delete, Before: a.Before, Sensitive: a.Sensitive}
		if len(unpaired) == 0 {
			unpaired = append(unpaired, noOp(address))
		}
		steps, unpaired = append(steps, notBegun(old, unpaired[0])), unpaired[1:]
	}
	for _, extra := range unpaired {
		steps = append(steps, notBegun(noOp(address), extra))
	}
	s := step{pair: pair{a, f}, original: a, work: work}
	if r.resumed {
		s.approved = notYetDone(*a, f, work, stored || f.Before != nil)
		s.strayDelete = work.Deleted > 0 && !a.Action.Deletes() && !replacedLikeAnUpdate[a.Type]
	}
	return append(steps, s)
}

// notYetDone returns the part of an approved change that has not yet succeeded.
func notYetDone(left planfile.Change, fresh *planfile.Change, work Work, exists bool) *planfile.Change {
	switch action := left.Action; {
	case action.Creates() && work.Created,
		action == planfile.Update && work.Updated,
		action == planfile.Delete && work.Deleted > 0,
		action == planfile.Forget && !exists:
		left.Action = planfile.NoOp
	case action == planfile.DeleteThenCreate && work.Deleted > 0:
		left.Action, left.Before = planfile.Create, nil
	}
	// Terraform does not log imports and moves. It saves them with the first state that it writes.
	// So one is done if the object has arrived at its address, and the fresh plan does not repeat it.
	if arrived := exists || work.Deleted > 0 || left.Action == planfile.Create; arrived {
		if fresh.Import == nil {
			left.Import = nil
		}
		if fresh.MovedFrom == "" {
			left.MovedFrom = ""
		}
	}
	return &left
}

// byAddress groups the changes of managed objects: the current one, then deposed ones.
func byAddress(changes []planfile.Change) map[string][]*planfile.Change {
	grouped := make(map[string][]*planfile.Change, len(changes))
	for i := range changes {
		if change := &changes[i]; !change.Data {
			grouped[change.Address] = append(grouped[change.Address], change)
		}
	}
	for _, group := range grouped {
		slices.SortFunc(group, func(a, b *planfile.Change) int { return strings.Compare(a.Deposed, b.Deposed) })
	}
	return grouped
}

func noOp(address string) *planfile.Change {
	return &planfile.Change{Address: address, Action: planfile.NoOp}
}

// current returns the change of the current object in one of byAddress's groups.
func current(address string, group []*planfile.Change) *planfile.Change {
	if len(group) == 0 || group[0].Deposed != "" {
		return noOp(address)
	}
	return group[0]
}

// deposed returns all other steps of the group.
func deposed(group []*planfile.Change) (steps []*planfile.Change) {
	for i, change := range group {
		if (i > 0 || change.Deposed != "") && change.IsStep() {
			steps = append(steps, change)
		}
	}
	return steps
}

func objectsOf(state planfile.State) map[string]planfile.Object {
	objects := make(map[string]planfile.Object, len(state.Objects))
	for _, object := range state.Objects {
		objects[object.Address] = object
	}
	return objects
}
