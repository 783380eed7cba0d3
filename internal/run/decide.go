package run

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Inspect says what an apply would do with a plan now, without starting anything.
// It uses the Freshness, Drift, Renew and Getenv of the options.
func Inspect(plan *planfile.Plan, opts Options) report.Inspection {
	inspection := choosePath(plan, opts)
	j := newJob(plan, opts)
	inspection.Destroys = advice.Destroys(plan)
	mayBeChecked := opts.Freshness.Policy == freshness.Always || opts.mayPlan() && slices.ContainsFunc(inspection.Plan.Pending, func(p report.Pending) bool { return p.Cluster })
	if mayBeChecked && j.Drift.Check == drift.All {
		inspection.Warnings = append(inspection.Warnings, advice.Latest(plan, j.survey)...)
	}
	if warning := warnOfShared(j); warning != "" {
		inspection.Warnings = append(inspection.Warnings, warning)
	}
	for _, login := range j.survey.Logins() {
		if login.KeptAlive && !opts.Renew {
			login.Login = report.Login{Provider: login.Provider, Reason: "--renew=false is set"}
		}
		inspection.Logins = append(inspection.Logins, login.Login)
	}
	for _, pending := range inspection.Plan.Pending {
		if plan.Partial && pending.Cluster {
			inspection.Logins = append(inspection.Logins, report.Login{Provider: path.Base(pending.Provider), Reason: CannotBeEdited})
		}
	}
	return inspection
}

// CannotBeEdited is why a Partial plan can only be applied as it is.
const CannotBeEdited = "the plan is of a newer format, or is encrypted otherwise than with aes_gcm under OpenTofu 1.10 or later, so tfreplan cannot look inside it"

// choosePath says whether to plan again, and finds what rules an apply out.
func choosePath(plan *planfile.Plan, opts Options) report.Inspection {
	skipsCheck := opts.Drift.Check == drift.None && opts.mayPlan()
	if skipsCheck {
		opts.Freshness.Policy = freshness.Expired
	}
	opts.Freshness.Getenv = opts.Getenv
	inspection := freshness.Decide(plan, opts.Freshness)
	// Any credential but the backend's can be renewed without a new plan.
	needsPlan := slices.ContainsFunc(inspection.Reasons, func(reason report.Reason) bool { return reason.Code == "backend-credential" })
	if skipsCheck && !needsPlan && !plan.Partial && (opts.Renew || inspection.Path == report.Direct) {
		inspection.Path, inspection.Reasons = report.Direct, []report.Reason{{Code: "policy", Text: "--check=none is set"}}
	}
	switch {
	case plan.Errored:
		inspection.Obstacle = "The plan is incomplete, because planning failed. Fix that error and make a new plan."
	case plan.Partial && inspection.Path == report.Replan:
		inspection.Obstacle = "The plan has to be made again, but a new one could not be verified: " + CannotBeEdited +
			". Apply it sooner, upgrade, or keep the token out of it with an exec block and pass --replan=expired."
	}
	return inspection
}

// decide chooses the path, and checks all that can be checked before Terraform runs.
func (p *preparer) decide(ctx context.Context) *stop {
	decision := choosePath(p.approved, p.Options)
	described := decision.Plan
	p.journal.Plan, p.journal.Path, p.journal.Reasons = &described, decision.Path, decision.Reasons
	if p.Engine.Bare() && p.adviser.OtherDir(p.PlanPath) != nil {
		return &stop{reason: "This directory has no configuration and is not initialised."}
	}
	if made := p.approved.Backend.Workspace; made != "" && p.Workspace != made && p.Workspace != "default" {
		return p.drifted([]report.Difference{{
			Kind: report.Workspace, Address: "workspace", Message: "is not the one that the plan was made in", Approved: made, Fresh: p.Workspace,
		}})
	}
	if decision.Obstacle != "" {
		return &stop{reason: decision.Obstacle}
	}
	if err := p.Engine.Prepare(ctx, p.approved); err != nil {
		return interruptedOr(ctx, &stop{reason: Sentence(err)})
	}
	if stop := p.later.resume(ctx); stop != nil {
		return stop
	}
	if p.later.record != nil {
		left, stop := p.rest()
		if stop != nil {
			return stop
		}
		decision = choosePath(left.Plan, p.Options)
		if decision.Path == report.Direct && (p.later.record.Followed || len(p.later.stillFailed) > 0) {
			decision.Path, decision.Reasons = report.Replan, []report.Reason{{Code: "progress", Text: "a step that is left depends on how its object is now"}}
		}
	}
	p.take(decision.Path, decision.Reasons)
	if p.approved.Partial {
		p.Out.Announce("warning: this plan does not show its workspace, so it goes to the selected one, " + p.Workspace)
	}
	if p.Renew && p.approved.Partial && slices.ContainsFunc(described.Pending, func(p report.Pending) bool { return p.Cluster }) {
		p.Out.Announce("no token will be kept alive during the apply: " + CannotBeEdited)
	}
	if p.DryRun && !p.checkDue && !p.approved.Partial && p.later.record == nil {
		return p.checkState(ctx)
	}
	return nil
}

// take sets out on a path, and says so.
func (p *preparer) take(path report.Path, reasons []report.Reason) {
	p.checkDue, p.journal.Path, p.journal.Reasons = path == report.Replan, path, reasons
	texts := value.Convert(reasons, func(reason report.Reason) string { return reason.Text })
	verb := "applying the saved plan"
	if p.checkDue {
		verb = "planning again"
	} else if p.DryRun {
		verb = "no need to plan again"
	}
	p.Out.Announce(fmt.Sprintf("%s: %s", verb, strings.Join(texts, "; ")))
}

// replanBecause leaves the direct path before any step has begun.
func (p *preparer) replanBecause(code, reason string) {
	p.take(report.Replan, []report.Reason{{Code: code, Text: reason}})
}

// checkState does for a dry run what Terraform does at the start of an apply.
func (p *preparer) checkState(ctx context.Context) *stop {
	state, stop := p.pullState(ctx)
	if made := p.approved.State; stop != nil || state.Serial == made.Serial && (made.Lineage == "" || state.Lineage == made.Lineage) {
		return stop
	}
	return p.stale()
}

// stale handles a state that was written after the plan was made, or after its last round.
func (p *preparer) stale() *stop {
	switch {
	case p.ledger.Saved() || p.ledger.Begun():
		p.ledger.End(ledger.OtherWriter)
		return p.drifted([]report.Difference{{Kind: report.State, Address: "state", Message: "was written between two rounds", Cause: "another apply ran"}})
	case p.Drift.AllowStateChange && p.evidence == nil && !p.approved.Partial && p.mayPlan():
		p.replanBecause("stale", "the state was written after the plan was made, and --allow-state-change is set")
		return nil
	default:
		return p.drifted([]report.Difference{{
			Kind: report.State, Address: "state", Message: "was written after the plan was made, so the saved plan is stale",
			Cause: "another apply ran, or this plan was applied before",
		}})
	}
}
