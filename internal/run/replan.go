package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// matchingPlan plans again until it has a plan that matches what is left of the approved one.
func (r *run) matchingPlan(ctx context.Context) (*planfile.Plan, *stop) {
	opts := r.Drift
	opts.Progress = r.earlierRounds()
	for {
		log := r.newLog(true)
		fresh, err := r.Engine.Replan(ctx, r.approved, r.progress.Replacements(r.approved), log)
		if log.Close(err); err != nil || ctx.Err() != nil {
			if stop := r.afterFailedPlan(ctx, r.classify(log)); stop != nil {
				return nil, stop
			}
			continue
		}
		r.Scrubber.Learn(fresh)
		comparison := drift.Compare(r.approved, fresh, opts)
		if len(comparison.Differences) == 0 {
			r.accept(fresh, comparison)
			return fresh, nil
		}
		lost := r.lostReleases(fresh)
		if len(lost) > 0 {
			trouble := "the new plan lost " + strings.Join(lost, ", ") + ", as Helm does when it is denied"
			if r.wait(ctx, applylog.Unauthorized, trouble) {
				continue
			}
		}
		if comparison = explain(ctx, r.Engine, r.approved, fresh, opts, comparison, r.Out); ctx.Err() != nil {
			return nil, interrupted()
		}
		r.Scrubber.Learn(r.approved)
		r.Scrubber.Learn(fresh)
		r.tolerate(comparison.Tolerated)
		stop := r.drifted(comparison.Differences)
		stop.advice = append(adviseUnusedIgnore(opts, comparison), stop.advice...)
		if len(lost) > 0 {
			stop.advice = append(r.adviseLost(lost), stop.advice...)
		}
		return nil, stop
	}
}

func (r *run) accept(fresh *planfile.Plan, comparison report.Comparison) {
	r.tolerate(comparison.Tolerated)
	r.progress.Plans = append(r.progress.Plans, fresh)
	if r.stage == notStarted {
		r.Out.Announce("the new plan matches the approved one")
		return
	}
	r.Out.Announce("the new plan matches what is left of the approved one")
}

func (r *run) tolerate(differences []report.Difference) {
	type key struct{ kind, address, path string }
	known := map[key]bool{}
	for _, d := range r.report.Tolerated {
		known[key{string(d.Kind), d.Address, d.Path}] = true
	}
	for _, d := range differences {
		if k := (key{string(d.Kind), d.Address, d.Path}); !known[k] {
			known[k], r.report.Tolerated = true, append(r.report.Tolerated, d)
		}
	}
}

// afterFailedPlan returns nil if planning is worth another try.
func (r *run) afterFailedPlan(ctx context.Context, problems []problem) *stop {
	if ctx.Err() != nil {
		return interrupted()
	}
	if !passing(problems) {
		// Files that no longer plan are still files that nobody approved.
		if edits := r.edits(r.Engine.OnDisk(r.approved)); len(edits) > 0 {
			return r.drifted(edits)
		}
		return r.diagnose("The new plan failed.", problems)
	}
	if r.wait(ctx, problems[0].kind, troubles[problems[0].kind]) {
		return nil
	}
	return interruptedOr(ctx, r.diagnose(r.outOfRetries(problems[0].kind), problems))
}

// edits returns how the directory's files and provider versions differ from the plan's.
func (r *run) edits(onDisk *planfile.Plan) []report.Difference {
	if r.approved.Partial {
		return nil
	}
	return drift.Compare(r.approved, onDisk, drift.Options{}).Differences
}

// Masker is the part of an Engine that a comparison needs.
type Masker interface {
	AddSensitivity(ctx context.Context, plan *planfile.Plan) error
}

// Diff compares two plans, with values where they differ and it is safe to show them.
func Diff(ctx context.Context, masker Masker, approved, fresh *planfile.Plan, opts drift.Options, out Printer) report.Comparison {
	return explain(ctx, masker, approved, fresh, opts, drift.Compare(approved, fresh, opts), out)
}

// explain repeats a comparison with the sensitivity masks, if it has values to show.
func explain(ctx context.Context, masker Masker, approved, fresh *planfile.Plan, opts drift.Options, bare report.Comparison, out Printer) report.Comparison {
	if !slices.ContainsFunc(bare.Differences, hasValues) {
		return bare
	}
	var failures [2]error
	var wg sync.WaitGroup
	for i, plan := range []*planfile.Plan{approved, fresh} {
		wg.Go(func() { failures[i] = masker.AddSensitivity(ctx, plan) })
	}
	wg.Wait()
	for _, err := range failures {
		if err != nil {
			reason, _, _ := strings.Cut(err.Error(), "\n")
			out.Announce(fmt.Sprintf("showing paths only: it takes `show -json` in the plan's initialised directory to tell which values are sensitive (%s)", reason))
			return bare
		}
	}
	return drift.Compare(approved, fresh, opts)
}

func hasValues(d report.Difference) bool {
	return d.Kind == report.NewValue || d.Kind == report.OldValue || d.Kind == report.Identity ||
		d.Kind == report.StepChanged && d.Approved == "" || len(d.Lines) > 0
}
