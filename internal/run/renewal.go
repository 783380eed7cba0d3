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
	"github.com/tfreplan/tfreplan/pkg/report"
)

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
