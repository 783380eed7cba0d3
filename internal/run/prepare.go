package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/edit"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// preparer proposes the copy that each round applies.
type preparer struct {
	*job
	checker checker
	later   *later
	// checkDue is set if the next round has to plan again first.
	checkDue bool
	// evidence is the last fresh plan, from which each copy takes logins and the backend's settings.
	evidence *checked
	// follow are the places at which updates keep a current value.
	follow []planfile.Place
	// plain is set once Terraform has rejected a copy. No later one has a plugin or an added read.
	// addsNoRead is set if it has rejected only a read.
	plain, addsNoRead bool
}

// proposal is a copy for the gate to judge.
type proposal struct {
	edit.Written
	rest rest
	kind report.PlanKind
	path report.Path
	// known are the credentials that were read before the apply, and socket is where its plugins ask for more.
	known  []credential.Credential
	socket string
}

// next returns the copy for the round after last, which is nil before the first.
func (p *preparer) next(ctx context.Context, last *round) (proposal, *stop) {
	// After a failure each credential is renewed, since one can be rejected before its time.
	renewal := renewal{preparer: p, all: last != nil && !applylog.Only(last.problems, applylog.Stale, applylog.PlanRejected)}
	if renewal.all || p.ledger.Saved() { // a later run may have another checkout
		p.writeFilesAgain()
	}
	for planDue := renewal.all && p.needsNewRead(last); ; planDue = true {
		left, stop := p.rest()
		if stop == nil && (p.checkDue || planDue && p.mayPlan()) {
			left, stop = p.plan(ctx, left)
			renewal.planned = true
		}
		if stop != nil {
			return proposal{}, stop
		}
		result, lack := renewal.propose(ctx, left)
		switch {
		case ctx.Err() != nil:
			return proposal{}, interrupted()
		case lack == nil:
			return result, nil
		case lack.code == "" || renewal.planned || !p.mayPlan() || p.approved.Partial:
			return proposal{}, &lack.stop
		case renewal.all:
			p.Out.Announce("planning again for a credential: " + lack.cause)
		default:
			p.replanBecause(lack.code, lack.cause)
		}
	}
}

// plan makes a fresh plan, for the check if that is due, and else only for its credentials.
func (p *preparer) plan(ctx context.Context, left rest) (rest, *stop) {
	opts := p.Drift
	switch {
	case !p.checkDue:
		opts.Check, opts.AllowStateChange = drift.None, false
	case p.ledger.Saved(): // the plan has passed its check once, and the state is its own work
		opts.AllowStateChange = false
		if opts.Check != drift.None || len(p.later.stillFailed) > 0 || p.later.record.Followed {
			opts.Check = drift.Conflicts
		}
	}
	for _, e := range p.ledger.Pending() {
		if e.Op == planfile.Update && e.Failed {
			opts.Sent = append(opts.Sent, e.Address)
		}
	}
	result, stop := p.checker.check(ctx, left, opts)
	if stop != nil {
		return left, stop
	}
	if !p.checkDue {
		if p.evidence != nil { // the values to follow are still those that the check has read
			result.parts = p.evidence.parts
		}
		p.evidence = &result
		return left, nil
	}
	p.evidence = &result
	if p.checkDue, p.follow = false, result.Follow; result.opts.Check != drift.None {
		p.journal.Checked = string(result.opts.Check)
	}
	if result.fresh.State.Serial != left.State.Serial {
		p.ledger.Adopt(result.parts)
		return p.rest()
	}
	return left, p.later.checkReleases(result.fresh)
}

// needsNewRead reports whether a rejected login comes from something that only a new plan reads again, such as a secret store.
// One that is denied counts too, since it may be that of a role that can only plan.
func (p *preparer) needsNewRead(last *round) bool {
	return slices.ContainsFunc(last.problems, func(problem applylog.Problem) bool {
		rejected := slices.Contains([]applylog.Kind{applylog.Unauthorized, applylog.Forbidden, applylog.LoginRejected}, problem.Kind)
		return rejected && slices.ContainsFunc(failedProviders(p.job, last, problem), func(used planfile.Provider) bool {
			l := p.survey.LoginOf(used)
			return l.Read && !l.Issued && !l.Anew
		})
	})
}

// writeFilesAgain has each finished file that holds a credential, such as a kubeconfig, written once more with the new one.
func (p *preparer) writeFilesAgain() {
	for _, step := range p.survey.Pending() {
		isIssued := func(c credential.Credential) bool { return !strings.HasPrefix(c.Address, "var.") }
		if strings.HasPrefix(step.Type, "local_") && !p.survey.Sets(step.Address, "provisioner") && slices.ContainsFunc(p.survey.IssuedTo(p.survey.SourcesOfStep(step)...), isIssued) {
			p.ledger.WriteAgain(step)
		}
	}
}

// fallBack reports whether there is a plainer copy to try after Terraform has rejected one.
func (p *preparer) fallBack(this *round) bool {
	if p.plain || len(this.plan.Logins)+len(this.plan.Edits.Reads) == 0 {
		return false
	}
	if len(this.plan.Edits.Reads) > 0 && strings.HasPrefix(this.problems[0].Summary, "Cycle") {
		p.addsNoRead = true
		p.Out.Announce("reading the token again makes a cycle; trying once more, without that")
		return true
	}
	p.plain = true
	p.Out.Announce(fmt.Sprintf("%s rejected the copy of the plan before any step began (%s); trying once more, with no token kept alive",
		p.approved.Tool, p.Scrubber.MaskAll(this.problems[0].Summary)))
	return true
}

// renewal gives one round's copy its credentials.
type renewal struct {
	*preparer
	// all is set if each credential is to be renewed, and not only those that are about to end.
	all bool
	// planned is set once a fresh plan has been made for this round.
	planned bool
}

// lack is why there is no copy. If it has a code, which is that of a report.Reason, a fresh plan may help.
type lack struct {
	stop
	code, cause string
}

func (r renewal) propose(ctx context.Context, left rest) (proposal, *lack) {
	result := proposal{rest: left, kind: report.ApprovedPlan, path: report.Direct}
	if r.planned {
		result.path = report.Replan
	}
	if r.approved.Partial {
		result.File = left.File
		return result, nil
	}
	edits := edit.New(left.Plan, left.survey, edit.Options{Approved: r.survey, Ignores: r.Drift.Ignores})
	if r.evidence != nil {
		edits.TakeFrom(r.evidence.fresh, r.evidence.parts, r.follow...)
	}
	for name, secret := range r.Freshness.RefreshVars {
		edits.SetVariable(name, secret)
	}
	for _, source := range left.survey.Issuers() {
		if lack := r.renew(ctx, edits, source); lack != nil {
			return result, lack
		}
	}
	var err error
	if result.Written, err = edits.Write(r.plugin(left, &result)); err != nil {
		cause := r.Scrubber.MaskAll(err.Error())
		return result, &lack{stop{reason: "The approved plan cannot be given its new credentials: " + cause + "."}, "credential", cause}
	}
	if result.known = edits.Credentials(); r.ledger.Saved() {
		result.kind = report.RestOfPlan
	} else if !bytes.Equal(result.File, r.ledger.Approved()) {
		result.kind = report.RenewedPlan
	}
	if !r.all {
		r.announceUncovered(left)
	}
	return result, nil
}

// renew gets a new credential from one source, unless this round's fresh plan has one.
func (r renewal) renew(ctx context.Context, edits *edit.Copy, source *login.Source) *lack {
	if r.planned && edits.IsRenewed(source, r.Clock.Now()) {
		return nil
	}
	// That is done for a young token too, which may be that of a role that can only plan.
	if r.Renew && !r.plain && !r.addsNoRead && edits.ReadAgain(source) {
		r.Out.Announce(source.Address + " will be read again at the start of the apply, for a new credential")
		return nil
	}
	if !r.all && !edits.IsEnding(source, r.Clock.Now()) {
		return nil
	}
	err := errors.New("--renew=false allows no mint")
	if r.Renew {
		err = r.mintInto(ctx, edits, source)
	}
	if err == nil {
		return nil
	}
	var failed *mintError
	expired := !source.Expires.IsZero() && !source.Expires.After(r.Clock.Now()) && !edits.IsRenewed(source, r.Clock.Now())
	cause := source.Address + " gave no new credential: " + strings.TrimSuffix(r.Scrubber.MaskAll(err.Error()), ".")
	dead := stop{reason: "A credential that the plan needs has expired, and could not be renewed: " + cause + "."}
	switch {
	case errors.As(err, &failed) && applylog.Only(r.classify(failed.log), applylog.NeedsVariable, applylog.NeedsInit): // a new plan would fail too
		return &lack{stop: *r.diagnose("No new credential could be minted.", r.classify(failed.log))}
	case r.mayPlan() && !r.planned, expired && r.planned:
		return &lack{dead, "credential", cause}
	case expired && r.Renew:
		dead.advice = []string{"Run this again without --replan=never, so that a new plan can supply the credential."}
		return &lack{stop: dead}
	case expired:
		r.Out.Announce("warning: the credential from " + source.Address + " has expired and is not renewed, so the apply may fail half way")
	default:
		r.Out.Announce("warning: the plan is applied with a credential that may be about to end: " + cause)
	}
	return nil
}

func (r renewal) mintInto(ctx context.Context, edits *edit.Copy, source *login.Source) error {
	// The source's provider may itself log in with a credential that the copy has renewed.
	from, err := edits.Write(nil)
	if err != nil {
		return err
	}
	minted, err := mint(ctx, r.job, from.File, source, nil)
	if err != nil {
		return err
	}
	var end time.Time
	for _, c := range minted {
		end = credential.Earlier(end, c.AliveUntil())
	}
	if !end.IsZero() && !end.After(r.Clock.Now()) {
		return errors.New("the credential that it returned has expired too")
	}
	if err := edits.Put(source, minted); err != nil {
		return err
	}
	r.noteRenewal(source, end)
	return nil
}

// plugin returns the program and the socket with which providers keep their tokens alive, or nil.
func (r renewal) plugin(left rest, result *proposal) []string {
	if !r.Renew || r.plain || !slices.ContainsFunc(left.survey.Logins(), func(l *login.Login) bool { return l.KeptAlive && l.Pending }) {
		return nil
	}
	dir, err := r.Engine.NewDir()
	if _, missing := os.Stat(r.Self); err == nil && missing != nil {
		err = fmt.Errorf("providers have to run tfreplan itself, whose program cannot be found: %w", missing)
	}
	if err != nil {
		r.warn("no token will be kept alive during the apply", err)
		return nil
	}
	result.socket = filepath.Join(dir, "tokens")
	return []string{r.Self, result.socket}
}

// announceUncovered says which providers have a token that will expire, and that is not kept alive.
// inspect may have said otherwise, since the environment of this step counts too.
func (r renewal) announceUncovered(left rest) {
	for _, l := range left.survey.Logins() {
		if r.Renew && !r.plain && l.Pending && !l.KeptAlive && !l.AliveUntil.IsZero() {
			r.Out.Announce("the token of provider " + l.Provider + " will not be kept alive, because " + l.Reason)
		}
	}
}
