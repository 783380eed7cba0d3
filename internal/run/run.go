// Package run is the flow of `tfreplan apply`. This file has the loop, and is the only place that starts an apply:
//
//	approved plan ─▶ edit ─▶ copy ─▶ gate ─▶ apply ─▶ log + state ─▶ ledger ─▶ exit 0 when it is empty
//
// The other files can only propose a copy, or stop the run. decide.go says whether to plan again,
// check.go does so, and prepare.go gets the copy its credentials. files.go checks what the steps will read,
// and round.go applies it. again.go says whether a failed round may have another after it, later.go does the same for runs, and verdict.go words the result.
package run

import (
	"context"

	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Apply applies an approved plan, or what is left of it, and says how that went.
func Apply(ctx context.Context, approved *planfile.Plan, opts Options) *report.Report {
	opts.Scrubber.Learn(approved)
	j := newJob(approved, opts)
	pacer, later := &pacer{job: j}, &later{job: j}
	r := &runner{job: j, pacer: pacer, later: later, preparer: &preparer{job: j, checker: checker{j, pacer}, later: later}}
	r.keeper = &keeper{job: j, later: later, checker: r.preparer.checker}
	defer func() { r.keeper.close(r.last != nil) }()
	stop := r.loop(ctx)
	conclude(j, stop, r.last, r.later.leave(stop, r.last, len(r.preparer.follow) > 0))
	return j.journal.Report
}

type runner struct {
	*job
	preparer *preparer
	pacer    *pacer
	later    *later
	keeper   *keeper
	// last is the latest round, or nil.
	last *round
}

// loop returns why the run stopped, or nil if the ledger is empty. A dry run ends before its first apply.
func (r *runner) loop(ctx context.Context) *stop {
	if stop := r.preparer.decide(ctx); stop != nil {
		return stop
	}
	if stop := r.keeper.open(ctx); stop != nil {
		return stop
	}
	admission := gate.Gate{Ledger: r.ledger, Self: r.Self, Named: r.approved.Named}
	for {
		proposal, stop := r.preparer.next(ctx, r.last)
		if stop == nil {
			stop = r.keeper.settle(ctx, r.preparer.evidence, proposal.Edits.Swapped)
		}
		if stop != nil {
			return stop
		}
		pass, err := admission.Admit(proposal.Edits, proposal.File)
		if err != nil {
			return notAdmitted(err)
		}
		if r.DryRun {
			return nil
		}
		if stop := r.later.beginRound(); stop != nil {
			return stop
		}
		r.last = apply(ctx, r.job, proposal, pass)
		if r.last.Succeeded && r.ledger.Ended() == "" && len(r.ledger.Pending()) == 0 {
			return nil
		}
		if stop := r.afterFailure(ctx); stop != nil {
			return stop
		}
	}
}
