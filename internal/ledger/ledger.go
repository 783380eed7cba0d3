// Package ledger keeps the one account of what is done.
//
// It lists the approved steps, with the halves of a replace and each invocation of an action apart.
// Only Record strikes one off, on evidence from Terraform's log and from the state. tfreplan exits 0
// only when none is left.
package ledger

import (
	"cmp"
	"slices"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Store is what an Entry does for a move or an import. It is done once a state has been saved.
const Store planfile.Action = "store"

// Entry is one thing that the approved plan does. It holds no value.
type Entry struct {
	// Address and Deposed name the approved step, and Trigger tells an action's invocations apart.
	Address string          `json:"address"`
	Deposed string          `json:"deposed,omitempty"`
	Trigger string          `json:"trigger,omitempty"`
	Op      planfile.Action `json:"op"`
	Done    bool            `json:"done,omitempty"`
	// Now is the deposed key that the object to delete or forget has by now.
	Now string `json:"now,omitempty"`
	// Failed is set if it was begun and failed, and Provisioned if a provisioner had started by then.
	Failed      bool `json:"failed,omitempty"`
	Provisioned bool `json:"provisioned,omitempty"`
	// Lost is set if the object has left the state although its delete did not happen.
	Lost bool `json:"lost,omitempty"`
	// Leftover is set on the delete of a tainted object that this plan's own create has left.
	Leftover bool `json:"leftover,omitempty"`
	// Again is set on a generated file that is written once more, for a new credential.
	Again bool `json:"again,omitempty"`
}

// Removes reports whether the entry takes an object out of the state.
func (e Entry) Removes() bool { return e.Op == planfile.Delete || e.Op == planfile.Forget }

// Ledger is the account of one approved plan.
type Ledger struct {
	plan    *planfile.Plan
	entries []*Entry
	at      map[string][]*Entry
	// state is what the next round starts from. It is nil while that is the approved plan's own.
	state *wire.State
	// begun is set once a step has begun, and saved once an apply of this plan has written the state.
	begun, saved bool
	ended        string
}

// New returns the ledger of a plan of which nothing is done.
func New(approved *planfile.Plan) *Ledger {
	l := &Ledger{plan: approved, at: map[string][]*Entry{}}
	for _, c := range approved.Changes {
		for _, op := range operations(c) {
			l.add(Entry{Address: c.Address, Deposed: c.Deposed, Now: c.Deposed, Op: op})
		}
	}
	for _, invocation := range approved.Invocations {
		l.add(Entry{Address: invocation.Address, Trigger: invocation.Trigger, Op: planfile.Invoke})
	}
	return l
}

func operations(c planfile.Change) []planfile.Action {
	switch {
	case c.Action == planfile.Read:
		return []planfile.Action{planfile.Read}
	case !c.IsStep():
		return nil
	case c.Action == planfile.DeleteThenCreate, c.Action == planfile.CreateThenDelete:
		return []planfile.Action{planfile.Delete, planfile.Create}
	case c.Action == planfile.ForgetAndCreate:
		return []planfile.Action{planfile.Forget, planfile.Create}
	case c.Action == planfile.NoOp:
		return []planfile.Action{Store}
	default:
		return []planfile.Action{c.Action} // one that is not known here is done only by an apply that succeeds
	}
}

func (l *Ledger) add(e Entry) {
	l.entries, l.at[e.Address] = append(l.entries, &e), append(l.at[e.Address], &e)
}

func copies(entries []*Entry) []Entry {
	return value.Convert(entries, func(e *Entry) Entry { return *e })
}

// Approved returns the approved plan's file.
func (l *Ledger) Approved() []byte { return l.plan.File }

// Entries returns all entries, in the order of the plan.
func (l *Ledger) Entries() []Entry { return copies(l.entries) }

// At returns the entries of one address.
func (l *Ledger) At(address string) []Entry { return copies(l.at[address]) }

// Pending returns the entries that are not done.
func (l *Ledger) Pending() []Entry {
	return slices.DeleteFunc(l.Entries(), func(e Entry) bool { return e.Done })
}

// State returns the state that the next round starts from, or nil if that is the approved plan's own.
func (l *Ledger) State() *wire.State { return l.state }

// Begun reports whether anything may have changed.
func (l *Ledger) Begun() bool { return l.begun }

// Saved reports whether an apply of this plan has written the state, which makes the plan itself stale.
func (l *Ledger) Saved() bool { return l.saved }

// End ends the approval, for a reason that is given as a sentence. The gate then admits nothing more.
func (l *Ledger) End(reason string) { l.ended = cmp.Or(l.ended, reason) }

// Ended returns why the approval has ended, or "".
func (l *Ledger) Ended() string { return l.ended }

// Adopt starts from a newer state, as a fresh plan has refreshed it. It is for --allow-state-change,
// once the full comparison has passed, and does nothing once this plan has changed anything.
func (l *Ledger) Adopt(fresh *wire.Fresh) {
	if !l.begun && !l.saved {
		l.state = &fresh.State
	}
}

// Tainted returns the addresses at which a failed create has left an object that is not yet to be replaced.
func (l *Ledger) Tainted() (addresses []string) {
	for _, e := range l.entries {
		replaced := slices.ContainsFunc(l.at[e.Address], func(other *Entry) bool { return other.Removes() && !other.Done && other.Now == "" })
		if e.Op == planfile.Create && e.Failed && !e.Done && !replaced && l.state != nil && l.state.Objects[wire.Key{Address: e.Address}].Tainted() {
			addresses = append(addresses, e.Address)
		}
	}
	return addresses
}

// ReplaceTainted adds the delete of one of the Tainted objects, so that its create can run again.
func (l *Ledger) ReplaceTainted(address string) {
	if slices.Contains(l.Tainted(), address) {
		l.add(Entry{Address: address, Op: planfile.Delete, Leftover: true})
	}
}

// WriteAgain makes the finished create of a generated file pending, since a kubeconfig needs the
// token of each round. It is the one exception to "each step once", and does nothing for other types.
func (l *Ledger) WriteAgain(c planfile.Change) {
	isFile := c.Type == "local_file" || c.Type == "local_sensitive_file"
	if !isFile || slices.ContainsFunc(l.at[c.Address], func(e *Entry) bool { return !e.Done }) {
		return
	}
	for _, e := range l.at[c.Address] {
		if e.Op == planfile.Create {
			e.Done, e.Again = false, true
		}
	}
}
