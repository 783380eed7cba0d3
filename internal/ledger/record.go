package ledger

import (
	"fmt"
	"slices"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Round is the evidence of one apply.
type Round struct {
	Operations []applylog.Operation
	// Succeeded is set if Terraform ended without an error. After a signal it does so with steps undone.
	Succeeded, Signalled bool
	// Input is the state in the plan that was applied, and Saved the one in the backend afterwards.
	// Saved is nil if it was not read. Only a round that has finished the plan can do without it.
	Input, Saved *wire.State
	// Swallowed are the addresses whose delete was logged as done, and by the provider's own word was not.
	Swallowed []string
}

// OtherWriter is why an approval ends when the state is not as this plan's own apply left it.
const OtherWriter = "Someone else has written the state."

// lostKey is the deposed key of a lost object whose address has a new one. Any eight hex digits would do.
const lostKey = "00000000"

// Record strikes off what a round has done, and ends the approval if the evidence does not add up.
func (l *Ledger) Record(r Round) {
	logged := map[string][]applylog.Operation{}
	for _, op := range r.Operations {
		logged[op.Address] = append(logged[op.Address], op)
		if op.Action != planfile.Read {
			if l.begun = true; op.Status == applylog.Running {
				l.End(fmt.Sprintf("The %s of %s began and has no recorded end.", op.Action, op.Address))
			}
		}
	}
	for _, e := range l.Pending() {
		isLogged := slices.ContainsFunc(logged[e.Address], func(op applylog.Operation) bool { return op.Action == e.Op })
		if r.Succeeded && !r.Signalled && (e.Op == planfile.Create || e.Op == planfile.Delete) && !e.Lost && !isLogged {
			l.endUnlogged(e)
			r.Succeeded = false // so it vouches for no other step either
		}
	}
	wrote, deposed := l.takeState(&r, logged), map[string]string{}
	if wrote {
		for key := range r.Saved.Objects {
			if key.Deposed != "" && !r.Input.Objects[key].Exists() {
				deposed[key.Address] = key.Deposed
			}
		}
	}
	for address, entries := range l.at {
		at := &evidence{Round: r, address: address, logged: logged[address], wrote: wrote, deposed: deposed[address], entries: copies(entries)}
		for _, e := range entries {
			if !e.Done {
				at.settle(e)
				l.begun = l.begun || e.Done && e.Op != planfile.Read
			}
		}
		if slices.ContainsFunc(at.logged, func(op applylog.Operation) bool {
			return op.Action == planfile.Invoke && op.Status == applylog.Succeeded
		}) {
			l.End(address + " was invoked, and it is not known for which of its triggers.")
		}
	}
	for _, e := range l.Pending() {
		if r.Succeeded && !r.Signalled && !e.Lost {
			l.endUnlogged(e)
		}
	}
}

func (l *Ledger) endUnlogged(e Entry) {
	l.End(fmt.Sprintf("%s reported success, but logged no %s of %s.", l.plan.Tool, e.Op, e.Address))
}

// takeState checks the saved state, and reports whether the round wrote it. One that cannot be
// believed is taken out of the round, so that the log alone says what is done.
func (l *Ledger) takeState(r *Round, logged map[string][]applylog.Operation) (wrote bool) {
	if r.Saved == nil {
		return false
	}
	if r.Saved.Serial == r.Input.Serial && (r.Saved.Lineage == r.Input.Lineage || len(r.Saved.Objects) == 0) {
		r.Saved = r.Input // the backend still has the state from before the plan's refresh
		if slices.ContainsFunc(r.Operations, func(op applylog.Operation) bool {
			return op.Status == applylog.Succeeded && (op.Action == planfile.Create || op.Action == planfile.Delete) && !l.wasPutBack(op.Address)
		}) {
			l.End("The state was not saved.")
			r.Saved = nil
		}
		return false
	}
	ours := r.Saved.Serial >= r.Input.Serial && (r.Input.Lineage == "" || r.Saved.Lineage == r.Input.Lineage)
	for _, state := range []*wire.State{r.Input, r.Saved} {
		for key, object := range state.Objects {
			forgotten := slices.ContainsFunc(l.at[key.Address], func(e *Entry) bool { return e.Op == planfile.Forget && !e.Done })
			explained := forgotten || len(logged[key.Address]) > 0 && len(l.at[key.Address]) > 0
			ours = ours && (object.IsData() || explained || r.Input.Objects[key].Same(r.Saved.Objects[key]))
		}
	}
	if l.saved = true; !ours {
		l.End(OtherWriter)
		r.Saved = nil
		return false
	}
	l.state = r.Saved
	return true
}

// wasPutBack reports whether the copy had an object that the backend lacks, or the reverse. Its
// step can succeed and leave the backend's state as it is.
func (l *Ledger) wasPutBack(address string) bool {
	return slices.ContainsFunc(l.at[address], func(e *Entry) bool { return !e.Done && (e.Lost || e.Again) })
}

// evidence is what a round shows of one address.
type evidence struct {
	Round
	address string
	logged  []applylog.Operation
	wrote   bool
	// deposed is the key under which this round has set the address's old object aside, or "".
	deposed string
	// entries are those of the address, as they were before the round.
	entries []Entry
}

// count returns how often the log has an entry's operation, and how often that succeeded.
func (at *evidence) count(e Entry) (begun, succeeded int, provisioned bool) {
	for _, op := range at.logged {
		if op.Action == e.Op {
			begun, provisioned = begun+1, provisioned || op.Provisioned
			if op.Status == applylog.Succeeded {
				succeeded++
			}
		}
	}
	return begun, succeeded, provisioned
}

// takeInvocation strikes from the log an invocation that succeeded for an entry's trigger, if there is one.
func (at *evidence) takeInvocation(e Entry) bool {
	oneTrigger := !slices.ContainsFunc(at.entries, func(other Entry) bool { return other.Trigger != e.Trigger })
	i := slices.IndexFunc(at.logged, func(op applylog.Operation) bool {
		return op.Status == applylog.Succeeded && (op.Trigger == e.Trigger || oneTrigger)
	})
	if i >= 0 {
		at.logged = slices.Delete(at.logged, i, i+1)
	}
	return i >= 0
}

// settle decides whether one pending entry is done.
func (at *evidence) settle(e *Entry) {
	begun, succeeded, provisioned := at.count(*e)
	alike := len(slices.DeleteFunc(slices.Clone(at.entries), func(other Entry) bool { return other.Op != e.Op || other.Done }))
	finished := at.Succeeded && !at.Signalled
	switch byLog := at.Saved == nil || e.Lost && !at.wrote || e.Again; {
	case e.Op == planfile.Invoke:
		e.Done = at.takeInvocation(*e)
	case byLog && (e.Op == planfile.Create || e.Op == planfile.Delete):
		// The log does not tell a deposed object's delete from the current one's, so they are counted.
		e.Done = succeeded >= alike
	case e.Op == planfile.Create:
		e.Done = at.madeObject() && !at.Saved.Objects[wire.Key{Address: e.Address}].Tainted()
	case e.Removes() && !byLog:
		e.Done = at.isGone(e) && (begun > 0 || e.Op == planfile.Forget)
	case e.Op == planfile.Update:
		e.Done = succeeded > 0 || finished // it has no event if its unknown values turn out to be the old ones
	case e.Op == planfile.Read:
		e.Done = succeeded > 0 && at.wrote || finished
	default:
		e.Done = e.Op == Store && at.wrote || finished
	}
	if e.Done && e.Op == planfile.Delete && slices.Contains(at.Swallowed, e.Address) {
		e.Done, e.Lost = false, true
	}
	if e.Lost && e.Now == "" && at.Saved != nil && at.madeObject() {
		e.Now = lostKey
	}
	if begun > 0 && !e.Done {
		e.Failed, e.Provisioned = true, e.Provisioned || provisioned
	}
}

// madeObject reports whether the address's current object is one that this round's create has made.
func (at *evidence) madeObject() bool {
	key := wire.Key{Address: at.address}
	begun, succeeded, _ := at.count(Entry{Op: planfile.Create})
	return begun > 0 && at.Saved.Objects[key].Exists() && (succeeded > 0 || !at.Saved.Objects[key].Same(at.Input.Objects[key]) || at.deposed != "")
}

// isGone reports whether the object that an entry removes has left the state, and follows it if it was deposed.
func (at *evidence) isGone(e *Entry) bool {
	if e.Now == "" && at.madeObject() {
		if e.Now = at.deposed; e.Now == "" {
			return true
		}
	}
	return !at.Saved.Objects[wire.Key{Address: e.Address, Deposed: e.Now}].Exists()
}
