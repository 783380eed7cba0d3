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

// comparer is drift.Compare, or a comparison that lets more through.
type comparer func(approved, fresh *planfile.Plan, opts drift.Options) report.Comparison

// checkedPlan is a fresh plan and what a comparison with the approved one found.
type checkedPlan struct {
	report.Comparison
	fresh   *planfile.Plan
	compare comparer
	opts    drift.Options
}

func judge(approved, fresh *planfile.Plan, compare comparer, opts drift.Options) checkedPlan {
	return checkedPlan{compare(approved, fresh, opts), fresh, compare, opts}
}

func (c checkedPlan) tolerates(kind report.Kind) bool {
	return slices.ContainsFunc(c.Tolerated, func(d report.Difference) bool { return d.Kind == kind })
}

// replan makes a fresh plan with the options of request, and compares it with the approved one.
// It tries again as long as the cluster may be settling.
func (r *run) replan(ctx context.Context, request *planfile.Plan, compare comparer, opts drift.Options) (checkedPlan, *stop) {
	for {
		log := r.newLog(true)
		fresh, err := r.Engine.Replan(ctx, request, r.progress.Replacements(r.approved), log)
		log.Close(err)
		if err != nil || ctx.Err() != nil {
			if stop := r.afterFailedPlan(ctx, r.classify(log)); stop != nil {
				return checkedPlan{}, stop
			}
			continue
		}
		r.Scrubber.Learn(fresh)
		checked := judge(r.approved, fresh, compare, opts)
		lost := r.lostReleases(fresh)
		if len(checked.Differences) == 0 || len(lost) == 0 ||
			!r.wait(ctx, applylog.Unauthorized, "the new plan lost "+strings.Join(lost, ", ")+", as Helm does when it is denied") {
			return checked, nil
		}
	}
}

// refuse returns the stop for a fresh plan with differences. ways are other ways out, to be advised last.
func (r *run) refuse(ctx context.Context, checked checkedPlan, ways ...string) *stop {
	comparison := explain(ctx, r.Engine, r.approved, checked, r.Out)
	if ctx.Err() != nil {
		return interrupted()
	}
	r.Scrubber.Learn(r.approved)
	r.Scrubber.Learn(checked.fresh)
	r.tolerate(comparison.Tolerated)
	stop := r.drifted(comparison.Differences)
	stop.advice = slices.Concat(r.adviseLost(r.lostReleases(checked.fresh)), adviseUnusedIgnore(checked.opts, comparison), stop.advice, ways)
	return stop
}

// accept records a fresh plan in which the comparison found no difference.
func (r *run) accept(checked checkedPlan, announcement string) {
	r.tolerate(checked.Tolerated)
	r.progress.Plans = append(r.progress.Plans, checked.fresh)
	r.Out.Announce(announcement)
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
	if !allRetryable(problems) {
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
	return explain(ctx, masker, approved, judge(approved, fresh, drift.Compare, opts), out)
}

// explain repeats a comparison with the sensitivity masks, if it has values to show.
func explain(ctx context.Context, masker Masker, approved *planfile.Plan, checked checkedPlan, out Printer) report.Comparison {
	bare, fresh := checked.Comparison, checked.fresh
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
	return checked.compare(approved, fresh, checked.opts)
}

func hasValues(d report.Difference) bool {
	return d.Kind == report.NewValue || d.Kind == report.OldValue || d.Kind == report.Identity || d.Kind == report.MovedOn ||
		d.Kind == report.StepChanged && d.Approved == "" || len(d.Lines) > 0
}
