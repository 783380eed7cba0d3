package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/edit"
	"github.com/tfreplan/tfreplan/internal/ledger"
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
		if e.Op == ledger.Update && e.Failed {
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
