package ledger

import (
	"fmt"
	"slices"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Progress is a ledger as it is kept from one run to the next.
type Progress struct {
	// Lineage and Serial are those of the state that the last apply saved.
	Lineage string  `json:"lineage"`
	Serial  uint64  `json:"serial"`
	Steps   []Entry `json:"steps"`
}

// Progress returns what a later run needs to go on, or nil if there is nothing to go on from.
func (l *Ledger) Progress() *Progress {
	// An action, for one, is done without a write to the state, and Terraform would do it again.
	if l.ended != "" || l.state == nil && !slices.ContainsFunc(l.entries, func(e *Entry) bool { return e.Done && e.Op != planfile.Read }) {
		return nil
	}
	// A tainted object that is still there may take data before the next run, which has to ask again.
	steps := slices.DeleteFunc(l.Entries(), func(e Entry) bool { return e.Leftover && (e.Done || e.Now == "") })
	if l.state == nil {
		return &Progress{l.plan.State.Lineage, l.plan.State.Serial, steps}
	}
	return &Progress{l.state.Lineage, l.state.Serial, steps}
}

// Resume takes up where an earlier run ended. state is the one in the backend now. An error says
// why the progress does not count, and leaves the ledger ended.
func (l *Ledger) Resume(p Progress, state *wire.State) error {
	l.End("The progress of the earlier run does not hold.") // this stands after any error; on success, resumed replaces the whole ledger
	made := l.plan.State
	if state.Lineage != p.Lineage || state.Serial != p.Serial || made.Lineage != "" && made.Lineage != p.Lineage || p.Serial < made.Serial {
		return fmt.Errorf("was written after the earlier run, which left it at serial %d; it is at serial %d", p.Serial, state.Serial)
	}
	resumed := New(l.plan)
	for i, e := range p.Steps {
		switch {
		case i >= len(l.entries) && e.Leftover && e.Op == planfile.Delete && slices.ContainsFunc(l.at[e.Address], func(c *Entry) bool { return c.Op == planfile.Create }):
			resumed.add(e)
		case i < len(l.entries) && !e.Leftover && e.step() == l.entries[i].step():
			*resumed.entries[i] = e
		default:
			return fmt.Errorf("has progress that lists a %s of %s, which is not the plan's step", e.Op, e.Address)
		}
		resumed.begun = resumed.begun || e.Op != planfile.Read && (e.Done || e.Failed)
	}
	approved, err := wire.Open(l.plan.File)
	before, stateErr := wire.ParseState(approved.State)
	if err != nil || stateErr != nil || len(p.Steps) < len(l.entries) {
		return fmt.Errorf("has progress that does not list each of the plan's steps")
	}
	for _, e := range resumed.entries {
		if !resumed.agrees(*e, before, *state) {
			return fmt.Errorf("contradicts the progress, by which the %s of %s is %s", e.Op, e.Address, map[bool]string{true: "done", false: "not done"}[e.Done])
		}
	}
	*l = *resumed
	l.state, l.saved = state, true
	return nil
}

func (e Entry) step() Entry {
	return Entry{Address: e.Address, Deposed: e.Deposed, Trigger: e.Trigger, Op: e.Op}
}

// agrees reports whether a state can be the one that an entry says it is.
func (l *Ledger) agrees(e Entry, approved, state wire.State) bool {
	was, now := approved.Objects[wire.Key{Address: e.Address, Deposed: e.Deposed}], state.Objects[wire.Key{Address: e.Address, Deposed: e.Now}]
	has := func(wanted func(*Entry) bool) bool { return slices.ContainsFunc(l.at[e.Address], wanted) }
	isOld := has(func(other *Entry) bool { return other.Removes() && !other.Done && !other.Lost && other.Now == "" })
	isNew := has(func(other *Entry) bool {
		return other.Op == planfile.Create && (other.Done || other.Failed || other.Again)
	})
	switch {
	case e.Op == planfile.Create && e.Done:
		return now.Exists() && !now.Tainted() && !isOld
	case e.Op == planfile.Create:
		return !now.Exists() || isOld || e.Again || e.Failed && now.Tainted()
	case e.Removes() && e.Done:
		return !now.Exists() || e.Now == "" && isNew
	case e.Leftover:
		return now.Tainted()
	case e.Removes():
		return e.Lost && !now.Exists() || now.Exists() && wire.At(now.Attributes(), "id") == wire.At(was.Attributes(), "id")
	case e.Op == planfile.Update && e.Done:
		return now.Exists() && (!now.Same(was) || !l.writesKnownValue(e.Address))
	case e.Op == planfile.Update, e.Op == planfile.Read && e.Done:
		return now.Exists()
	default:
		return true
	}
}

// writesKnownValue reports whether an update is sure to change its object.
func (l *Ledger) writesKnownValue(address string) (writes bool) {
	change := l.plan.Changes[slices.IndexFunc(l.plan.Changes, func(c planfile.Change) bool { return c.Address == address && c.Deposed == "" })]
	value.Leaves(change.After, func(path value.Path, leaf value.Value) {
		writes = writes || value.Text(leaf) != "" && value.Text(leaf) != value.Text(change.Before, path...)
	})
	return writes
}
