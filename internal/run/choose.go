package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// This file chooses the plan file that a round applies. There are only two possibilities:
//
//   - the approved plan, perhaps with new credentials, which package renew checks to be all that differs;
//   - a fresh plan, which only freshPlan returns, and only if drift.Compare has found no difference in it.

// Check says what stops an apply.
type Check string

// The checks. The zero Check is CheckAll.
const (
	CheckAll       Check = "all"       // any drift
	CheckConflicts Check = "conflicts" // only drift in what the approved steps act on
	CheckNone      Check = "none"      // only what would stop `terraform apply PLAN`
)

// checksAll is also true where the approved plan cannot be renewed, since a fresh one is then applied.
func (r *run) checksAll() bool {
	return r.Check != CheckConflicts && r.Check != CheckNone || r.renewal == renewalOff
}

// nextPlan returns the plan file for the next round.
func (r *run) nextPlan(ctx context.Context) (plan roundPlan, stop *stop) {
	switch {
	case r.stage > notStarted:
		return r.resumedPlan(ctx)
	case r.report.Path == report.Direct:
		return r.withoutReplan(ctx)
	case r.checksAll():
		plan, stop = r.afterFullCheck(ctx)
	default:
		plan, stop = r.afterConflictCheck(ctx)
	}
	// A fresh plan is applied with the files that it wrote itself.
	if stop == nil && plan.kind != report.FreshPlan {
		stop = r.checkFiles()
	}
	return plan, stop
}

// checkFiles refuses the approved plan if a zip that it would upload is no longer the approved one.
func (r *run) checkFiles() *stop {
	if altered := drift.AlteredFiles(r.approved, r.Engine.HashOf); len(altered) > 0 {
		return r.drifted(altered)
	}
	return nil
}

func (r *run) withoutReplan(ctx context.Context) (roundPlan, *stop) {
	if stop := r.checkFiles(); stop != nil {
		if r.Freshness.Policy == freshness.Never || r.approved.Partial {
			return roundPlan{}, stop
		}
		// If its sources are unchanged, planning again writes the approved zip.
		r.replanBecause("altered-file", "the file of "+stop.differences[0].Address+" no longer has the approved content")
		return r.nextPlan(ctx)
	}
	if !r.Renew || r.approved.Partial {
		plan := r.unedited(r.approved, report.ApprovedPlan)
		for _, source := range plan.edits.Ending(r.Clock.Now()) {
			if r.hasExpired(source) {
				r.Out.Announce("warning: the credential from " + source.Address + " has expired and is not renewed, so the apply may fail half way")
			}
		}
		return plan, nil
	}
	plan, expired, err := r.renewedAlone(ctx)
	var drifted *driftError
	var failed *mintError
	switch {
	case err == nil:
		return plan, nil
	case ctx.Err() != nil:
		return plan, interrupted()
	case errors.As(err, &drifted):
		return plan, r.drifted(drifted.differences)
	case errors.As(err, &failed) && (only(r.classify(failed.log), applylog.NeedsVariable) || only(r.classify(failed.log), applylog.NeedsInit)):
		return plan, r.diagnose("No new credential could be minted.", r.classify(failed.log)) // a new plan would fail too
	case r.Freshness.Policy != freshness.Never:
		r.replanBecause("credential", "the approved plan cannot be renewed without that: "+r.Scrubber.MaskAll(err.Error()))
		return r.nextPlan(ctx)
	case expired:
		return plan, &stop{
			reason: "A credential that the plan needs has expired, and could not be renewed: " + strings.TrimSuffix(r.Scrubber.MaskAll(err.Error()), ".") + ".",
			advice: []string{"Run this again without --replan=never, so that a new plan can supply the credential."},
		}
	default:
		r.warn("the approved plan is applied with a credential that is about to end", err)
		return r.withPlugin(r.approved, report.ApprovedPlan), nil
	}
}

// afterFullCheck plans again, and goes on only if nothing has drifted.
func (r *run) afterFullCheck(ctx context.Context) (roundPlan, *stop) {
	opts := r.Drift
	opts.ApplyApproved = r.renewal != renewalOff
	checked, stop := r.replan(ctx, r.approved, drift.Compare, opts)
	if stop != nil {
		return roundPlan{}, stop
	}
	if len(checked.Differences) > 0 {
		return roundPlan{}, r.refuse(ctx, r.asWithIgnore(checked), r.offerConflictCheck(checked)...)
	}
	if r.renewal == renewalOff {
		return r.freshPlan(ctx, checked, matchesApproved)
	}
	obstacle := r.needForFresh(checked)
	if obstacle == nil {
		var plan roundPlan
		if plan, obstacle = r.renewedFrom(checked.fresh, true); obstacle == nil {
			r.accept(checked, matchesApproved)
			return plan, nil
		}
	}
	r.Out.Announce("only the new plan can be applied, not the approved one: " + r.Scrubber.MaskAll(obstacle.Error()))
	// What is harmless while the approved plan is applied, such as another plantimestamp(), now counts.
	opts.ApplyApproved = false
	return r.freshPlan(ctx, judge(r.approved, checked.fresh, drift.Compare, opts), matchesApproved)
}

// needForFresh says why the approved plan cannot be applied although a fresh one matches it, or is nil.
func (r *run) needForFresh(checked checkedPlan) error {
	switch moved := drift.MovedOn(r.approved, checked.fresh); {
	case checked.tolerates(report.State):
		return errStateChanged
	case checked.tolerates(report.Ignored):
		return errors.New("--ignore lets a value differ")
	case len(moved) > 0:
		return errors.New(moved[0].Address + " has changed at " + moved[0].Path + ", and the approved update could put the old value back")
	default:
		return nil
	}
}

var errStateChanged = errors.New("the state was written after the approved plan was made")

const matchesApproved = "the new plan matches the approved one"

// freshPlan returns a fresh plan as the one to apply, or refuses it if drift.Compare has found any difference.
func (r *run) freshPlan(ctx context.Context, checked checkedPlan, announcement string) (roundPlan, *stop) {
	if len(checked.Differences) > 0 {
		return roundPlan{}, r.refuse(ctx, checked)
	}
	r.accept(checked, announcement)
	return r.withPlugin(checked.fresh, report.FreshPlan), nil
}

// afterConflictCheck refreshes the objects of the approved steps, and goes on unless they are in conflict.
func (r *run) afterConflictCheck(ctx context.Context) (roundPlan, *stop) {
	compare := drift.Conflicts
	if r.Check == CheckNone {
		compare = foreignPlan
	}
	request := narrowed(r.approved, r.targetsOfCheck())
	checked, stop := r.replan(ctx, request, compare, r.Drift)
	if stop != nil && request != r.approved && stop.onlyUnknownErrors() {
		// For example, Terraform demands a target for each data source that has moved, and no plan lists those.
		r.Out.Announce("the check could not be narrowed to the approved steps, so planning again in full")
		checked, stop = r.replan(ctx, r.approved, compare, r.Drift)
	}
	if stop != nil {
		return roundPlan{}, stop
	}
	var obstacle error
	switch isOther := func(d report.Difference) bool { return d.Kind != report.MovedOn }; {
	case slices.ContainsFunc(checked.Differences, isOther):
		return roundPlan{}, r.refuse(ctx, checked, adviseDeferredReads(checked)...)
	case len(checked.Differences) > 0:
		obstacle = errors.New(checked.Differences[0].Address + " " + checked.Differences[0].Message)
	case checked.tolerates(report.State):
		obstacle = errStateChanged
	default:
		var plan roundPlan
		if plan, obstacle = r.renewedFrom(checked.fresh, false); obstacle == nil {
			// This fresh plan may lack approved steps, so it does not join those that matched.
			r.tolerate(checked.Tolerated)
			r.Out.Announce("nothing conflicts with the approved plan")
			return plan, nil
		}
	}
	r.Out.Announce("only a new plan can be applied, so planning again in full, and refusing any drift: " + r.Scrubber.MaskAll(obstacle.Error()))
	full, stop := r.replan(ctx, r.approved, drift.Compare, r.Drift)
	switch {
	case stop != nil:
		return roundPlan{}, stop
	case len(full.Differences) > 0 && len(checked.Differences) > 0: // the conflict says more than the other drift
		return roundPlan{}, r.refuse(ctx, checked)
	default:
		return r.freshPlan(ctx, full, matchesApproved)
	}
}

// targetsOfCheck returns what a plan has to cover to check the approved steps and to renew their
// credentials. For a data source that it leaves out, it would have the last apply's result.
// It returns nil for a destroy plan, which keeps its own targets. In that mode, a target on the
// token's data source would plan the delete of everything that uses the token.
func (r *run) targetsOfCheck() []string {
	targets := r.earlierRounds().Remaining(r.approved)
	if len(targets) == 0 || r.approved.Mode == planfile.Destroy {
		return nil
	}
	edits, _ := r.newCopy(r.approved) // the file is needed only to write a copy
	return slices.Concat(targets, edits.NeededSources())
}

// foreignPlan is the comparison of --check=none, which re-plans only to get a credential. It finds
// what would make that the credential of another state or configuration.
func foreignPlan(approved, fresh *planfile.Plan, opts drift.Options) report.Comparison {
	comparison := drift.Conflicts(approved, fresh, opts)
	aboutObjects := []report.Kind{report.StepMissing, report.Identity, report.OldValue, report.MovedOn, report.HiddenInput}
	comparison.Differences = slices.DeleteFunc(comparison.Differences, func(d report.Difference) bool { return slices.Contains(aboutObjects, d.Kind) })
	return comparison
}

// offerConflictCheck returns the advice to pass --check=conflicts, if that would let a refused plan through.
func (r *run) offerConflictCheck(refused checkedPlan) []string {
	if r.renewal == renewalOff {
		return nil
	}
	conflicts := judge(r.approved, refused.fresh, drift.Conflicts, r.Drift)
	if len(conflicts.Differences) > 0 || conflicts.tolerates(report.State) {
		return nil
	}
	if _, err := r.renewedFrom(refused.fresh, false); err != nil {
		return nil
	}
	return []string{"None of this conflicts with the approved steps. To apply just those, with the approved values, and leave the rest for the next plan, add to the apply step: --check=conflicts"}
}

// narrowed returns the request to plan again as the approved plan was made, but only for some addresses.
func narrowed(approved *planfile.Plan, targets []string) *planfile.Plan {
	if len(targets) == 0 || approved.Mode == planfile.RefreshOnly {
		return approved
	}
	request := *approved
	request.Targets, request.Excludes = targets, nil
	return &request
}
