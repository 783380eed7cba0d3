package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/files"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// checker makes fresh plans and compares them with what is left of the approved one.
type checker struct {
	*job
	pacer *pacer
}

// checked is a fresh plan and what a comparison found.
type checked struct {
	drift.Verdict
	fresh *planfile.Plan
	parts *wire.Fresh
	opts  drift.Options
}

// check plans again, and stops the run if the comparison refuses.
func (c checker) check(ctx context.Context, left rest, opts drift.Options) (checked, *stop) {
	request := narrowed(left, opts.Check)
	result, stop := c.replan(ctx, left, request)
	if request != left.Plan {
		switch {
		case stop != nil && stop.onlyUnknownErrors():
			// For example, Terraform demands a target for each data source that has moved, and no plan lists those.
			c.Out.Announce("the check could not be narrowed to the approved steps, so planning again in full")
			request = left.Plan
			result, stop = c.replan(ctx, left, request)
		case stop == nil && opts.AllowStateChange && result.fresh.State.Serial != left.State.Serial:
			c.Out.Announce("the state is newer, so planning again in full, and refusing any drift")
			opts.Check = drift.All
			result, stop = c.replan(ctx, left, left.Plan)
		}
	}
	imports := slices.ContainsFunc(left.Changes, func(step planfile.Change) bool { return step.Import != nil }) // a refresh leaves those out
	refreshes := stop == nil && opts.Check != drift.All && !imports && putOff(left, result.fresh) != ""
	if refreshes {
		c.Out.Announce("the new plan puts off reading " + putOff(left, result.fresh) + ", so checking with a refresh alone")
		opts.AllowStateChange = false // that takes a whole plan
		result, stop = c.refresh(ctx, left, *request)
	}
	if stop != nil {
		return result, stop
	}
	if result.Verdict, result.opts = drift.Judge(left.Plan, result.fresh, opts), opts; len(result.Differences) > 0 {
		return result, c.refuse(ctx, left, result)
	}
	if refreshes { // those steps are the approved ones, and so are evidence of nothing
		result.fresh.Changes, result.fresh.Invocations = nil, nil
	}
	if c.ledger.Saved() { // a plan on a half-applied state does not show what the next plan will do
		result.Tolerated = slices.DeleteFunc(result.Tolerated, func(d report.Difference) bool { return d.Kind == report.LeftForNextPlan })
	}
	c.journal.tolerate(result.Tolerated)
	if text := map[drift.Check]string{drift.All: "the new plan matches the approved one", drift.Conflicts: "nothing conflicts with the approved plan"}[opts.Check]; text != "" {
		c.Out.Announce(text)
	}
	return result, nil
}

// narrowed returns the request for a plan that covers just what a check needs: the credentials, and
// for conflicts also the steps. For a data source that it leaves out, it has the last apply's result.
func narrowed(left rest, check drift.Check) *planfile.Plan {
	if check == drift.All {
		return left.Plan
	}
	request := *left.Plan
	request.Targets, request.Excludes = left.survey.NeededSources(), nil
	if check == drift.None && len(request.Targets) > 0 {
		request.Mode, request.Invokes, request.Changes = planfile.Normal, nil, nil
		return &request
	}
	steps := len(request.Targets)
	for _, change := range left.Changes {
		if change.IsStep() {
			request.Targets = append(request.Targets, change.Address, cmp.Or(change.MovedFrom, change.Address))
		}
	}
	// In a destroy plan, a target on the token's data source would plan the delete of everything that uses the token.
	if len(request.Targets) == steps || left.Mode != planfile.Normal {
		return left.Plan
	}
	slices.Sort(request.Targets)
	request.Targets = slices.Compact(request.Targets)
	return &request
}

// putOff returns a data source that the approved plan has read, that a fresh one leaves for the apply, and without which
// a provider cannot connect, or "". With depends_on = [module.eks], a new AMI is enough for that.
func putOff(left rest, fresh *planfile.Plan) string {
	for _, read := range fresh.Changes {
		wasPutOff := func(step planfile.Change) bool { return step.Action == planfile.Read && step.Address == read.Address }
		if read.Action == planfile.Read && !slices.ContainsFunc(left.Changes, wasPutOff) && left.survey.Configures(read.Address) != nil {
			return read.Address
		}
	}
	return ""
}

// refresh makes a fresh plan with -refresh-only, in which no read waits for a change. That has no steps, so it is given the approved
// ones, on their objects as they are now. Nothing shows what a plan would undo, so any change to the object of an update conflicts.
func (c checker) refresh(ctx context.Context, left rest, request planfile.Plan) (checked, *stop) {
	request.Mode, request.Invokes, request.Changes = planfile.RefreshOnly, nil, nil
	result, stop := c.replan(ctx, left, &request)
	if stop != nil {
		return result, stop
	}
	fresh := result.fresh
	was, now := eval.InputsOf(&planfile.Plan{State: left.State}).Objects, eval.InputsOf(&planfile.Plan{State: fresh.State}).Objects
	fresh.Mode, fresh.Invokes, fresh.Invocations, fresh.Outputs, fresh.Changes = left.Mode, left.Invokes, left.Invocations, nil, nil
	for _, step := range left.Changes {
		changed := !step.Data && step.Deposed == "" && !value.Equal(was[step.Address], now[step.Address])
		if step.Sensitive = slices.Clip(step.Sensitive); changed {
			step.Before = now[step.Address]
		}
		if isGone := changed && step.Before == nil; step.Action != planfile.NoOp && !isGone {
			fresh.Changes = append(fresh.Changes, step)
		}
	}
	return result, nil
}

// replan makes a fresh plan with the options of request. It tries again as long as the cluster may be settling.
// One that has failed for a read that it put off is returned as far as it got, and no comparison lets that through.
func (c checker) replan(ctx context.Context, left rest, request *planfile.Plan) (checked, *stop) {
	if c.Renew {
		defer lendKubeconfigs(ctx, c.job, left)()
	}
	for {
		log := c.newLog(true)
		c.replanned = true
		fresh, parts, err := c.Engine.Replan(ctx, request, c.list.Kept(), log)
		// A plan in which Helm has taken an error for a release that is gone is no plan.
		log.Errors = append(log.Errors, log.Helm.Swallowed...)
		log.Close(err)
		problems := c.classify(log)
		switch {
		case ctx.Err() != nil:
			return checked{}, interrupted()
		case len(problems) == 0, fresh != nil && putOff(left, fresh) != "":
			fresh.Errored = fresh.Errored || len(problems) > 0
			c.Scrubber.Learn(fresh)
			return checked{fresh: fresh, parts: parts}, nil
		case slices.ContainsFunc(problems, func(p applylog.Problem) bool { return !p.Kind.Retryable() && !c.isNamedForRetry(p) }):
			// Files that no longer plan are still files that nobody approved.
			if edits := c.edits(c.Engine.OnDisk(c.approved)); len(edits) > 0 {
				return checked{}, c.drifted(edits)
			}
			return checked{}, c.diagnose("The new plan failed.", problems)
		case !c.pacer.wait(ctx, problems, "planning again"):
			return checked{}, interruptedOr(ctx, c.diagnose(c.pacer.outOfRetries(problems), problems))
		}
	}
}

// refuse returns the stop for a fresh plan with differences.
func (c checker) refuse(ctx context.Context, left rest, result checked) *stop {
	comparison := explain(ctx, c.Engine, left.Plan, result, c.Out)
	if ctx.Err() != nil {
		return interrupted()
	}
	c.Scrubber.Learn(left.Plan)
	c.Scrubber.Learn(result.fresh)
	c.journal.tolerate(comparison.Tolerated)
	if c.ledger.Saved() && result.fresh.State.Serial != left.State.Serial {
		c.ledger.End(ledger.OtherWriter)
	}
	source := putOff(left, result.fresh)
	if result.fresh.Errored { // it did not get as far as some steps, and Helm takes a release that it cannot read for gone
		blind := left.survey.Configures(source)
		comparison.Differences = slices.DeleteFunc(comparison.Differences, func(d report.Difference) bool {
			return d.Kind == report.StepMissing || strings.HasPrefix(d.Address, "output.") || slices.Contains(blind, left.survey.ProviderOf(d.Address))
		})
	}
	stop := c.drifted(comparison.Differences)
	stop.advice = slices.Concat(advice.Unignorable(result.opts, comparison.Differences), advice.PutOff(source, result.opts.Check), stop.advice)
	// A flag is offered only if it would let this very plan through.
	passes := func(opts drift.Options) bool {
		return len(drift.Compare(left.Plan, result.fresh, opts).Differences) == 0
	}
	looser, newer := result.opts, result.opts
	looser.Check, newer.AllowStateChange = drift.Conflicts, true
	if result.opts.Check == drift.All && passes(looser) && len(c.list.Verify(files.Evidence{Fresh: result.fresh})) == 0 {
		stop.advice = append(stop.advice, advice.CheckConflicts)
	} else if result.opts.Check == drift.All && !c.ledger.Saved() && passes(newer) {
		stop.advice = append(stop.advice, advice.AllowStateChange)
	}
	return stop
}

// edits returns how the directory's files and provider versions differ from the plan's.
func (j *job) edits(onDisk *planfile.Plan) []report.Difference {
	if j.approved.Partial {
		return nil
	}
	return drift.Compare(j.approved, onDisk, drift.Options{}).Differences
}

// Diff compares two plans, with values where they differ and it is safe to show them.
func Diff(ctx context.Context, masker Engine, approved, fresh *planfile.Plan, opts drift.Options, out Printer) report.Comparison {
	return explain(ctx, masker, approved, checked{Verdict: drift.Judge(approved, fresh, opts), fresh: fresh, opts: opts}, out)
}

// explain repeats a comparison with the sensitivity masks, if it has values to show.
func explain(ctx context.Context, masker Engine, approved *planfile.Plan, result checked, out Printer) report.Comparison {
	if !slices.ContainsFunc(result.Differences, hasValues) {
		return result.Comparison
	}
	var failures [2]error
	var wg sync.WaitGroup
	for i, plan := range []*planfile.Plan{approved, result.fresh} {
		wg.Go(func() { failures[i] = masker.AddSensitivity(ctx, plan) })
	}
	wg.Wait()
	if err := cmp.Or(failures[:]...); err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		out.Announce(fmt.Sprintf("showing paths only: it takes `show -json` in the plan's initialised directory to tell which values are sensitive (%s)", reason))
		return result.Comparison
	}
	return drift.Compare(approved, result.fresh, result.opts)
}

func hasValues(d report.Difference) bool {
	return d.Kind == report.NewValue || d.Kind == report.OldValue || d.Kind == report.Identity && d.Path != "" || d.Kind == report.MovedOn ||
		d.Kind == report.StepChanged && d.Approved == "" || len(d.Lines) > 0
}
