package run

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Inspect says what an apply would do with a plan now, without starting anything.
// It uses the Freshness, Check, Renew and Getenv of the options.
func Inspect(plan *planfile.Plan, opts Options) report.Inspection {
	inspection := choosePath(plan, opts)
	for _, login := range renew.New(plan, nil, renew.Options{Getenv: opts.Getenv, Providers: opts.Freshness.Providers}).Logins() {
		if login.KeptAlive && !opts.Renew {
			login.Login = report.Login{Provider: login.Provider, Reason: "--renew=false is set"}
		}
		inspection.Logins = append(inspection.Logins, login.Login)
	}
	for _, pending := range inspection.Plan.Pending {
		if plan.Partial && pending.Cluster {
			inspection.Logins = append(inspection.Logins, report.Login{Provider: path.Base(pending.Provider), Reason: cannotBeEdited})
		}
	}
	return inspection
}

const cannotBeEdited = "the plan is encrypted or of a newer format, so it cannot be edited"

// choosePath says whether to plan again, and finds what rules an apply out.
func choosePath(plan *planfile.Plan, opts Options) report.Inspection {
	skipsCheck := opts.Check == CheckNone && opts.Freshness.Policy != freshness.Never
	if skipsCheck {
		opts.Freshness.Policy = freshness.Expired
	}
	inspection := freshness.Decide(plan, opts.Freshness)
	// Any credential but the backend's can be renewed without a new plan.
	needsPlan := slices.ContainsFunc(inspection.Reasons, func(reason report.Reason) bool { return reason.Code == "backend-credential" })
	if skipsCheck && !needsPlan && !plan.Partial {
		inspection.Path, inspection.Reasons = report.Direct, []report.Reason{{Code: "policy", Text: "--check=none is set"}}
	}
	switch {
	case plan.Errored:
		inspection.Obstacle = "The plan is incomplete, because planning failed. Fix that error and make a new plan."
	case plan.Partial && inspection.Path == report.Replan:
		inspection.Obstacle = "The plan has to be made again, but a new one could not be verified: " + opaque
	}
	return inspection
}

const opaque = "this one is encrypted or of a newer format, and show -json leaves out its configuration, backend and options. " +
	"Apply it sooner, save it without plan encryption, or keep the token out of it with an exec block and pass --replan=expired."

// decide chooses the path, and checks all that can be checked before Terraform runs.
func (r *run) decide(ctx context.Context) *stop {
	r.decision = choosePath(r.approved, r.Options)
	r.report.Plan, r.report.Path, r.report.Reasons = &r.decision.Plan, r.decision.Path, r.decision.Reasons

	if r.Engine.Bare() && r.adviseDir() != nil {
		return &stop{reason: "This directory has no configuration and is not initialised."}
	}
	if made := r.approved.Backend.Workspace; made != "" && r.Workspace != made && r.Workspace != "default" {
		return r.drifted([]report.Difference{{
			Kind: report.Workspace, Address: "workspace", Message: "is not the one that the plan was made in", Approved: made, Fresh: r.Workspace,
		}})
	}
	if r.decision.Obstacle != "" {
		return &stop{reason: r.decision.Obstacle}
	}
	if err := r.Engine.Prepare(ctx, r.approved); err != nil {
		return interruptedOr(ctx, &stop{reason: Sentence(err)})
	}
	r.announcePath()
	if r.approved.Partial {
		r.Out.Announce("warning: this plan does not show its workspace, so it goes to the selected one, " + r.Workspace)
	}
	if r.Renew && r.approved.Partial && slices.ContainsFunc(r.decision.Plan.Pending, func(p report.Pending) bool { return p.Cluster }) {
		r.Out.Announce("no token will be kept alive during the apply: " + cannotBeEdited)
	}
	if r.DryRun && r.report.Path == report.Direct && !r.approved.Partial {
		return r.checkState(ctx)
	}
	return nil
}

func (r *run) announcePath() {
	var reasons []string
	for _, reason := range r.report.Reasons {
		reasons = append(reasons, reason.Text)
	}
	verb := "applying the saved plan"
	if r.report.Path == report.Replan {
		verb = "planning again"
	} else if r.DryRun {
		verb = "no need to plan again"
	}
	r.Out.Announce(fmt.Sprintf("%s: %s", verb, strings.Join(reasons, "; ")))
}

// checkState does for a dry run what Terraform does at the start of an apply.
func (r *run) checkState(ctx context.Context) *stop {
	lineage, serial, stop := r.stateVersion(ctx, r.approved)
	made := r.approved.State
	if stop != nil || serial == made.Serial && (made.Lineage == "" || lineage == made.Lineage) {
		return stop
	}
	return r.stale()
}

func (r *run) stateVersion(ctx context.Context, plan *planfile.Plan) (lineage string, serial uint64, _ *stop) {
	log := r.newLog(true)
	lineage, serial, err := r.Engine.StateVersion(ctx, plan, log)
	if log.Close(err); err != nil {
		return "", 0, interruptedOr(ctx, r.diagnose("The state could not be read.", r.classify(log)))
	}
	return lineage, serial, nil
}

// stale handles a state that was written after the plan was made.
func (r *run) stale() *stop {
	if !r.Drift.AllowStateChange || r.report.Path == report.Replan || r.stage == changing || r.approved.Partial || r.Freshness.Policy == freshness.Never {
		return r.drifted([]report.Difference{{
			Kind: report.State, Address: "state", Message: "was written after the plan was made, so the saved plan is stale",
			Cause: "another apply ran, or this plan was applied before",
		}})
	}
	r.replanBecause("stale", "the state was written after the plan was made, and --allow-state-change is set")
	return nil
}

// replanBecause leaves the direct path before any step has begun.
func (r *run) replanBecause(code, reason string) {
	r.report.Path, r.report.Reasons = report.Replan, []report.Reason{{Code: code, Text: reason}}
	r.announcePath()
}
