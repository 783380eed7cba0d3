package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Progress is what the applies of one run have done so far.
type Progress struct {
	// Work is keyed by the address of a resource or an action.
	Work map[string]Work
	// Triggers holds, by an action's address, the planfile.Invocation.Trigger of each invocation
	// that Work counts. It may be left out for an action that has only one trigger.
	Triggers map[string][]string
	// Plans are the fresh plans that matched, oldest first.
	Plans []*planfile.Plan
	// Lineage and Serial are those of the state as the last apply left it.
	Lineage string
	Serial  uint64
}

// Work is what Terraform logged at one address. Its log does not tell a deposed
// object from the current one, so deletes are counted.
type Work struct {
	Created, Updated bool
	UpdateFailed     bool
	Deleted, Invoked int
}

func (p *Progress) at(address string) Work {
	if p == nil {
		return Work{}
	}
	return p.Work[address]
}

// changed reports whether any step has succeeded.
func (p *Progress) changed() bool {
	if p != nil {
		for _, work := range p.Work {
			if work.Created || work.Updated || work.Deleted+work.Invoked > 0 {
				return true
			}
		}
	}
	return false
}

// Replacements returns the -replace requests of the approved plan that are still to begin.
func (p *Progress) Replacements(approved *planfile.Plan) (addresses []string) {
	for _, change := range approved.Changes {
		if change.ReplaceRequested && !p.at(change.Address).Created {
			addresses = append(addresses, change.Address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// Steps divides the approved steps into those that are known to be done and the
// rest. On a nil Progress, none is done.
func (p *Progress) Steps(approved *planfile.Plan) (done, notDone []report.Step) {
	done, notDone = []report.Step{}, []report.Step{}
	p.eachStep(approved, func(change *planfile.Change, finished bool, note string) {
		if finished {
			done = append(done, report.Step{Address: stepName(change), Action: describe(change)})
		} else {
			notDone = append(notDone, report.Step{Address: stepName(change), Action: describe(change), Note: note})
		}
	})
	invoked, left, _ := p.invocations(approved)
	for _, invocation := range invoked {
		done = append(done, report.Step{Address: invocation.Address, Action: string(invoke)})
	}
	for _, invocation := range left {
		notDone = append(notDone, report.Step{Address: invocation.Address, Action: string(invoke)})
	}
	return done, notDone
}

// Remaining returns the addresses to pass as -target for a plan of the approved steps that are not
// done, with both ends of a move. On a nil Progress, that is all steps. An action needs no target,
// as it comes with the step that triggers it. The result is empty if only outputs are left.
func (p *Progress) Remaining(approved *planfile.Plan) (addresses []string) {
	p.eachStep(approved, func(change *planfile.Change, finished bool, _ string) {
		if !finished {
			addresses = append(addresses, change.Address, cmp.Or(change.MovedFrom, change.Address))
		}
	})
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// eachStep visits the approved steps in the order of their addresses, and says how far each has got.
func (p *Progress) eachStep(approved *planfile.Plan, visit func(change *planfile.Change, finished bool, note string)) {
	groups, latest := byAddress(approved.Changes), byAddress(p.latest(approved).Changes)
	for _, address := range allKeys(groups) {
		deletes := 0
		for _, change := range groups[address] {
			if change.Action.Deletes() {
				deletes++
			}
		}
		for _, change := range groups[address] {
			if !change.IsStep() {
				continue
			}
			// Some steps are never logged. They are done once a matching plan is without them.
			stillPlanned := slices.ContainsFunc(latest[address], func(c *planfile.Change) bool {
				return c.IsStep() && (change.Deposed == "" || c.Deposed == change.Deposed)
			})
			finished, note := p.status(approved, change, p.at(address).Deleted >= deletes)
			visit(change, finished || !stillPlanned, note)
		}
	}
}

// invocations divides the approved invocations into those that have run and the rest. It also
// returns the actions for which it cannot tell: those that ran for a trigger that is not known.
func (p *Progress) invocations(approved *planfile.Plan) (done, left []planfile.Invocation, unsure []string) {
	byAction := map[string][]planfile.Invocation{}
	for _, invocation := range approved.Invocations {
		byAction[invocation.Address] = append(byAction[invocation.Address], invocation)
	}
	for _, address := range allKeys(byAction) {
		all, runs, ran := byAction[address], p.at(address).Invoked, map[string]int{}
		oneTrigger := !slices.ContainsFunc(all, func(other planfile.Invocation) bool { return other.Trigger != all[0].Trigger })
		switch {
		case runs == 0:
		case oneTrigger:
			ran[all[0].Trigger] = runs
		default:
			for _, trigger := range p.Triggers[address] {
				ran[trigger]++
			}
		}
		for _, invocation := range all {
			if ran[invocation.Trigger]--; ran[invocation.Trigger] >= 0 {
				done, runs = append(done, invocation), runs-1
			} else {
				left = append(left, invocation)
			}
		}
		if runs > 0 {
			unsure = append(unsure, address)
		}
	}
	return done, left, unsure
}

// status says what the log shows of a step. deleted is set if all deletes at its address are done.
func (p *Progress) status(approved *planfile.Plan, change *planfile.Change, deleted bool) (finished bool, note string) {
	work := p.at(change.Address)
	switch action := change.Action; {
	case action == planfile.Update:
		return work.Updated, ""
	case action == planfile.NoOp: // an import or a move, which is saved with the state
		return p != nil && p.Serial > p.latest(approved).State.Serial, ""
	case action == planfile.Forget && p != nil && p.Serial > p.latest(approved).State.Serial:
		return false, "a forget is not logged; it is done if `state list` no longer shows the object"
	case !action.Deletes():
		return action.Creates() && work.Created, ""
	case !action.Creates() || deleted == work.Created:
		return deleted, ""
	case deleted:
		return false, "the old object is deleted, the new one is not created"
	default:
		return false, "the new object is created, the old one is not deleted"
	}
}

// latest returns the last plan that was fit to apply.
func (p *Progress) latest(approved *planfile.Plan) *planfile.Plan {
	if p == nil || len(p.Plans) == 0 {
		return approved
	}
	return p.Plans[len(p.Plans)-1]
}

func stepName(change *planfile.Change) string {
	if change.Deposed != "" {
		return fmt.Sprintf("%s (deposed object %s)", change.Address, change.Deposed)
	}
	return change.Address
}

// describe says all that a step does, without values.
func describe(change *planfile.Change) string {
	var parts []string
	if change.Import != nil {
		parts = append(parts, "import")
	}
	if change.MovedFrom != "" {
		parts = append(parts, "move from "+change.MovedFrom)
	}
	if change.Action != planfile.NoOp || parts == nil {
		parts = append(parts, string(change.Action))
	}
	return strings.Join(parts, ", ")
}
