package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// resume returns nil if the rest of the plan may be tried after a failed round.
func (r *run) resume(ctx context.Context, this *round) *stop {
	switch {
	case this.log.Unsaved != nil:
		return &stop{reason: "The state could not be saved, not even to errored.tfstate.", errors: r.errors(this.problems)}
	case only(this.problems, applylog.Stale):
		return r.stale()
	case r.stage < changing && only(this.problems, applylog.NeedsInit):
		onDisk := r.Engine.OnDisk(r.approved)
		onDisk.Modules = r.approved.Modules // an apply reads the plan's own copy of the files
		if edits := r.edits(onDisk); len(edits) > 0 {
			return r.drifted(edits)
		}
	}
	refusal := r.whyNotResume(this)
	// The serial shows whether what is not logged, such as a move or an output, was saved.
	unlogged := changesStateOnly(this.plan.Plan)
	if !slices.ContainsFunc(this.problems, keepsFromStarting) && (refusal == nil || unlogged || r.stage < changing) {
		lineage, serial, stop := r.stateVersion(context.WithoutCancel(ctx), this.plan.Plan)
		if stop != nil {
			return cmp.Or(refusal, stop)
		}
		if serial != r.progress.Serial && !r.approved.Partial {
			r.advance(stateSaved)
		}
		if r.stage == stateSaved && unlogged {
			r.advance(changing)
		}
		r.progress.Lineage, r.progress.Serial = lineage, serial
	}
	if refusal != nil {
		return refusal
	}
	kind := this.problems[0].kind
	if !r.wait(ctx, kind, troubles[kind]) {
		return interruptedOr(ctx, r.diagnose(r.outOfRetries(kind), this.problems))
	}
	return nil
}

func keepsFromStarting(p problem) bool {
	return p.kind == applylog.Locked || p.kind == applylog.CannotLock || p.kind == applylog.NeedsInit || p.kind == applylog.Stale
}

func changesStateOnly(plan *planfile.Plan) bool {
	return slices.ContainsFunc(plan.Outputs, func(c planfile.Change) bool { return c.Action != planfile.NoOp }) ||
		slices.ContainsFunc(plan.Changes, func(c planfile.Change) bool {
			return !c.Data && (c.Import != nil || c.MovedFrom != "" || c.Action == planfile.Forget)
		})
}

func (r *run) whyNotResume(this *round) *stop {
	switch {
	case this.signalled:
		return interrupted()
	case errors.Is(this.failure, engine.ErrKilled):
		stop := r.diagnose(Sentence(this.failure), nil)
		stop.advice = append(stop.advice, r.adviseUnsaved())
		return stop
	}
	for _, op := range this.log.Operations {
		if op.Status == applylog.Running && op.Action != applylog.Read {
			stop := r.diagnose(fmt.Sprintf("The %s of %s began and has no recorded end.", op.Action, op.Address), this.problems)
			stop.advice = append(stop.advice, r.adviseUnsaved())
			return stop
		}
	}
	if !allRetryable(this.problems) {
		return r.diagnose("The apply failed.", this.problems)
	}
	for _, op := range this.log.Operations {
		switch {
		case op.Status != applylog.Failed:
		case !r.isCluster(op.Address):
			return r.diagnose("The apply failed.", this.problems)
		case op.Provisioned:
			return r.diagnose(fmt.Sprintf("The %s of %s failed after its provisioner ran, and that must not run twice.", op.Action, op.Address), this.problems)
		}
	}
	trouble := "The apply failed: " + troubles[this.problems[0].kind] + ". "
	switch {
	case r.Freshness.Policy == freshness.Never:
		return r.diagnose(trouble+"--replan=never allows no further round.", this.problems)
	case len(r.report.Rounds) >= r.MaxRounds:
		return r.diagnose(trouble+fmt.Sprintf("--max-rounds=%d allows no further round.", r.MaxRounds), this.problems)
	case r.approved.Partial:
		return r.diagnose(trouble+"A new plan could not be verified: "+opaque, this.problems)
	}
	return nil
}
