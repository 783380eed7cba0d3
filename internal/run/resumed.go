package run

import (
	"context"
	"reflect"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

const matchesTheRest = "the new plan matches what is left of the approved one"

// resumedPlan returns a fresh plan that does just what is left of the approved one.
func (r *run) resumedPlan(ctx context.Context) (roundPlan, *stop) {
	opts := r.Drift
	opts.Progress = r.earlierRounds()
	full, stop := r.replan(ctx, r.approved, drift.Compare, opts)
	switch {
	case stop != nil:
		return roundPlan{}, stop
	case len(full.Differences) == 0 || r.Check != CheckConflicts && r.Check != CheckNone:
		return r.freshPlan(ctx, full, matchesTheRest)
	}
	// Steps that have appeared elsewhere are left out by -target. Terraform then records only the
	// outputs that depend on nothing else, so a second try also targets the finished steps.
	opts.Narrowed = true
	remaining, all := opts.Progress.Remaining(r.approved), (*drift.Progress)(nil).Remaining(r.approved)
	for _, targets := range slices.CompactFunc([][]string{remaining, all}, slices.Equal) {
		if len(targets) == 0 {
			continue
		}
		r.Out.Announce("other things have changed, so planning again for the approved steps alone")
		checked, stop := r.replan(ctx, narrowed(r.approved, targets), drift.Compare, opts)
		if stop != nil {
			return roundPlan{}, stop
		}
		if len(checked.Differences) > 0 {
			return roundPlan{}, r.refuse(ctx, checked)
		}
		if recordsAllOutputs(r.approved, full.fresh, checked.fresh) {
			r.tolerate(leftForNextPlan(full.Differences))
			return r.freshPlan(ctx, checked, matchesTheRest)
		}
	}
	return roundPlan{}, r.refuse(ctx, full)
}

// recordsAllOutputs reports whether each output that the approved plan changes is either in the
// state already, as a full plan shows, or in a narrowed plan.
func recordsAllOutputs(approved, full, narrowed *planfile.Plan) bool {
	byAddress := func(plan *planfile.Plan) map[string]planfile.Change {
		outputs := map[string]planfile.Change{}
		for _, output := range plan.Outputs {
			outputs[output.Address] = output
		}
		return outputs
	}
	inFull, inNarrowed := byAddress(full), byAddress(narrowed)
	return !slices.ContainsFunc(approved.Outputs, func(output planfile.Change) bool {
		now, listed := inFull[output.Address]
		_, willBeRecorded := inNarrowed[output.Address]
		// Only this run has written the state since the approval.
		isRecorded := !listed || now.Action == planfile.NoOp || !reflect.DeepEqual(now.Before, output.Before)
		return output.Action != planfile.NoOp && !isRecorded && !willBeRecorded
	})
}

func leftForNextPlan(differences []report.Difference) (notes []report.Difference) {
	for _, d := range differences {
		notes = append(notes, report.Difference{Kind: report.LeftForNextPlan, Address: d.Address, Path: d.Path, Message: "differs in a new plan"})
	}
	return notes
}
