package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/tokens"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// renewal is how far a run goes to give the approved plan new credentials. It takes a step
// back when Terraform rejects a renewed plan.
type renewal int

const (
	// renewalOff applies the approved plan or a fresh one, each as it is.
	renewalOff renewal = iota
	// renewalByMint gets credentials from a fresh plan or from minting plans.
	renewalByMint
	// renewalByRead may also add reads of data sources to the plan, which saves the time of a mint.
	renewalByRead
)

// newCopy starts a renewed copy of the approved plan or of a fresh one.
func (r *run) newCopy(plan *planfile.Plan) (*renew.Plan, error) {
	file, err := r.Engine.File(plan)
	return renew.New(plan, file, renew.Options{Getenv: r.Getenv, ReadFile: r.Drift.ReadFile, Providers: r.Freshness.Providers}), err
}

// unedited returns a plan to be applied as it is.
func (r *run) unedited(plan *planfile.Plan, kind report.PlanKind) roundPlan {
	edits, _ := r.newCopy(plan) // the file is needed only to write a copy
	return roundPlan{Plan: plan, kind: kind, edits: edits}
}

// written gives the providers in a copy their plugin, and returns the copy as a plan to apply.
func (r *run) written(original *planfile.Plan, edits *renew.Plan, kind report.PlanKind) (plan roundPlan, err error) {
	plan = roundPlan{Plan: original, kind: kind, edits: edits}
	if slices.ContainsFunc(edits.Logins(), func(l *renew.Login) bool { return l.KeptAlive && l.Pending }) {
		dir, err := r.Engine.NewDir()
		if err != nil {
			return plan, err
		}
		if _, err := os.Stat(r.Self); err != nil {
			return plan, fmt.Errorf("providers have to run tfreplan itself, whose program cannot be found: %w", err)
		}
		plan.socket = filepath.Join(dir, "tokens")
		plan.logins = edits.UsePlugin([]string{r.Self, tokens.PluginCommand, plan.socket})
	}
	if plan.file, err = edits.Bytes(); err != nil || plan.file == nil {
		return plan, err
	}
	if kind == report.ApprovedPlan {
		plan.kind = report.RenewedPlan
	}
	plan.Plan, err = r.Engine.Derive(original, plan.file)
	return plan, err
}

// withPlugin returns a plan whose credentials stay as they are, with its tokens kept alive if they can be.
func (r *run) withPlugin(original *planfile.Plan, kind report.PlanKind) roundPlan {
	if r.renewal == renewalOff || original.Partial {
		return r.unedited(original, kind)
	}
	edits, err := r.newCopy(original)
	if err == nil {
		var plan roundPlan
		if plan, err = r.written(original, edits, kind); err == nil {
			return plan
		}
	}
	r.warn("no token will be kept alive during the apply", err)
	return r.unedited(original, kind)
}

func (r *run) warn(consequence string, cause error) {
	r.Out.Announce("warning: " + consequence + ": " + r.Scrubber.MaskAll(cause.Error()))
}

// renewedFrom returns the approved plan with the credentials of a fresh one. matched says that the
// fresh plan has passed the full comparison.
func (r *run) renewedFrom(fresh *planfile.Plan, matched bool) (roundPlan, error) {
	edits, err := r.newCopy(r.approved)
	freshFile, fileErr := r.Engine.File(fresh)
	if err = errors.Join(err, fileErr); err != nil {
		return roundPlan{}, err
	}
	if err := errors.Join(edits.TakeFrom(fresh, freshFile, matched), r.refreshVariables(edits)); err != nil {
		return roundPlan{}, err
	}
	plan, err := r.written(r.approved, edits, report.ApprovedPlan)
	if err == nil && !matched {
		err = r.checkExchange(plan)
	}
	return plan, err
}

func (r *run) refreshVariables(edits *renew.Plan) (err error) {
	for _, name := range slices.Sorted(maps.Keys(r.Freshness.RefreshVars)) {
		err = errors.Join(err, edits.SetVariable(name, r.Freshness.RefreshVars[name]))
	}
	return err
}

// renewedAlone returns the approved plan with its ending credentials renewed, without a re-plan.
// If that cannot be done, expired says whether one that the plan needs is known to be dead.
func (r *run) renewedAlone(ctx context.Context) (plan roundPlan, expired bool, err error) {
	edits, err := r.newCopy(r.approved)
	ending := edits.Ending(r.Clock.Now())
	expired = slices.ContainsFunc(ending, r.hasExpired)
	if r.renewal == renewalOff && len(ending) > 0 {
		err = errors.New(string(r.approved.Tool) + " rejected the renewed plan")
	}
	if err = errors.Join(err, r.refreshVariables(edits)); err != nil {
		return plan, expired, err
	}
	if len(ending) == 0 && !edits.Exchanged() {
		return r.withPlugin(r.approved, report.ApprovedPlan), false, nil
	}
	var addsReads bool
	for _, source := range ending {
		if r.renewal == renewalByRead && edits.ReadAgain(source) {
			r.Out.Announce(source.Address + " will be read again at the start of the apply, for a new credential")
			addsReads = true
		} else if err := r.mintInto(ctx, edits, source); err != nil {
			return plan, expired, fmt.Errorf("%s gave no new credential: %w", source.Address, err)
		}
	}
	if plan, err = r.written(r.approved, edits, report.ApprovedPlan); err == nil {
		err = r.checkExchange(plan)
	}
	plan.addsReads = addsReads
	return plan, expired, err
}

func (r *run) hasExpired(s *renew.Source) bool {
	return !s.Expires.IsZero() && !s.Expires.After(r.Clock.Now())
}

// mintInto puts new credentials from a source into a copy of the approved plan.
func (r *run) mintInto(ctx context.Context, edits *renew.Plan, source *renew.Source) error {
	// The source's provider may itself log in with a variable that has just been refreshed.
	from := r.approved
	file, err := edits.Bytes()
	switch {
	case err != nil:
	case file == nil:
		file, err = r.Engine.File(r.approved)
	default:
		from, err = r.Engine.Derive(r.approved, file)
	}
	if err != nil {
		return err
	}
	minted, err := r.mint(ctx, roundPlan{Plan: from, file: file}, source, nil)
	if err != nil {
		return err
	}
	if end := minted.AliveUntil(); !end.IsZero() && !end.After(r.Clock.Now()) {
		return errors.New("the credential that it returned has expired too")
	}
	if err := edits.Put(minted); err != nil {
		return err
	}
	r.noteRenewal(source, minted.AliveUntil())
	return nil
}

// checkExchange compares a renewed plan with the approved one, as if it were a fresh plan. That
// finds what package renew cannot see. Terraform records the result of templatefile under its
// arguments, so it would not notice an edit to a template that is now given another token.
func (r *run) checkExchange(plan roundPlan) error {
	if !plan.edits.Exchanged() {
		return nil
	}
	r.Scrubber.Learn(plan.Plan)
	opts := r.Drift
	opts.ApplyApproved = true
	if differences := drift.Compare(r.approved, r.asIfPlanned(plan), opts).Differences; len(differences) > 0 {
		return &driftError{differences}
	}
	return nil
}

// asIfPlanned returns the approved plan with the values of its renewed copy.
func (r *run) asIfPlanned(plan roundPlan) *planfile.Plan {
	renewed := *plan.Plan
	renewed.Modules, renewed.FunctionResults = r.approved.Modules, nil
	renewed.Changes = renewed.Changes[:len(r.approved.Changes)] // the added reads come last
	return &renewed
}

// driftError means that exchanging a credential would change more than the credential.
type driftError struct{ differences []report.Difference }

func (e *driftError) Error() string { return e.differences[0].Address + " " + e.differences[0].Message }

// wasRejected reports whether Terraform turned down a copy that we edited, before it did anything.
func (r *run) wasRejected(ctx context.Context, this *round) bool {
	isStep := func(op applylog.Operation) bool { return op.Action != applylog.Read }
	if this.plan.file == nil || r.hasFallenBack || this.signalled || !only(this.problems, applylog.Other) || slices.ContainsFunc(this.log.Operations, isStep) {
		return false
	}
	_, serial, stop := r.stateVersion(ctx, this.plan.Plan)
	return stop == nil && serial == this.plan.State.Serial
}

// fallBack chooses the next way after Terraform has rejected a copy. That happens once in a run.
func (r *run) fallBack(this *round) {
	next := "going on as with --renew=false"
	r.renewal, r.hasFallenBack = renewalOff, true
	if this.plan.addsReads {
		r.renewal, next = renewalByMint, "minting the credential instead"
	}
	r.Out.Announce(fmt.Sprintf("%s rejected the renewed plan before any step began (%s); %s",
		r.approved.Tool, r.Scrubber.MaskAll(this.problems[0].Summary), next))
}
