package run

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// afterFailure returns nil if there is to be another round.
func (r *runner) afterFailure(ctx context.Context) *stop {
	this, untouched := r.last, !r.ledger.Begun() && !r.ledger.Saved()
	switch {
	case applylog.Only(this.problems, applylog.Stale):
		return r.preparer.stale()
	case applylog.Only(this.problems, applylog.PlanRejected) && len(this.Operations) == 0 && r.preparer.fallBack(this):
		return nil
	case untouched && applylog.Only(this.problems, applylog.NeedsInit):
		onDisk := r.Engine.OnDisk(r.approved)
		onDisk.Modules = r.approved.Modules // an apply reads the plan's own copy of the files
		if edits := r.edits(onDisk); len(edits) > 0 {
			return r.drifted(edits)
		}
	}
	if reason := whyItEnds(r.job, this); reason != "" {
		r.ledger.End(reason)
	}
	if reason := whyNotAgain(r.job, this); reason != "" {
		return r.diagnose(reason, this.problems)
	}
	if !r.pacer.wait(ctx, this.problems, "going on") {
		return interruptedOr(ctx, r.diagnose(r.pacer.outOfRetries(this.problems), this.problems))
	}
	return nil
}

// whyItEnds returns why the rest of the plan must not be applied, in this run or in any other, or "".
func whyItEnds(j *job, this *round) string {
	if !j.ledger.Begun() || j.ledger.Ended() != "" || j.approved.Partial {
		return ""
	}
	if this.Saved == nil && len(this.Operations) > 0 {
		return "The apply failed, and the state could not be read afterwards."
	}
	tainted := j.ledger.Tainted()
	for _, change := range this.plan.rest.Changes {
		mayExist := func(p applylog.Problem) bool { return p.Address == change.Address && p.MayHaveArrived() }
		failed := slices.ContainsFunc(j.ledger.At(change.Address), func(e ledger.Entry) bool { return e.Op == planfile.Create && e.Failed && !e.Done })
		if failed && provider.InMetadata(change.After, "name") == "" && !slices.Contains(tainted, change.Address) && slices.ContainsFunc(this.problems, mayExist) {
			return "The create of " + change.Address + " got no reply, and its name is chosen when it is made, so sending it again could make a second one. Check whether it exists, and import it if so."
		}
	}
	for _, e := range j.ledger.Pending() {
		_, trigger, _ := strings.Cut(e.Trigger, " of ")
		if entries := j.ledger.At(trigger); len(entries) > 0 && !slices.ContainsFunc(entries, func(step ledger.Entry) bool { return !step.Done && step.Op != planfile.Delete }) {
			return fmt.Sprintf("%s has not run, and %s cannot run it without its trigger, the step of %s, which is done.", e.Address, j.approved.Tool, trigger)
		}
	}
	return sharedValue(j, j.madeInEachApply, "to the next plan's apply, from the start")
}

// whyNotAgain returns why this run makes no further round, or "".
func whyNotAgain(j *job, this *round) string {
	switch {
	case j.ledger.Ended() != "":
		return j.ledger.Ended()
	case this.Signalled:
		return interrupted().reason
	case len(this.problems) == 0 || slices.ContainsFunc(this.problems, func(p applylog.Problem) bool { return !mayPass(j, this, p) }):
		return "The apply failed."
	}
	for _, e := range j.ledger.Pending() {
		failedNow := slices.ContainsFunc(this.Operations, func(op applylog.Operation) bool { return op.Address == e.Address })
		if e.Provisioned && failedNow {
			return fmt.Sprintf("The %s of %s failed after its provisioner ran, and that does not run twice in one run.", e.Op, e.Address)
		}
	}
	trouble := "The apply failed: " + troubleOf(this.problems) + ". "
	switch tainted := j.ledger.Tainted(); {
	case len(tainted) > 0:
		return trouble + "That has left " + tainted[0] + " tainted."
	case len(j.journal.Rounds) >= j.MaxRounds:
		return trouble + fmt.Sprintf("--max-rounds=%d allows no further round.", j.MaxRounds)
	case j.approved.Partial:
		return trouble + "There is no further round, because " + CannotBeEdited + "."
	default:
		return ""
	}
}

// mayPass reports whether a new login or a short wait can mend an error.
func mayPass(j *job, this *round, p applylog.Problem) bool {
	providers := failedProviders(j, this, p)
	anyLogin := func(is func(*login.Login) bool) bool {
		return slices.ContainsFunc(providers, func(used planfile.Provider) bool { return is(j.survey.LoginOf(used)) })
	}
	fetches := j.Renew || j.mayPlan()
	switch {
	case j.isNamedForRetry(p):
		return true
	case p.Kind == applylog.LoginRejected:
		return len(providers) > 0 && !anyLogin(func(l *login.Login) bool { return !l.Anew && (!fetches || !l.Renewable()) })
	default:
		return p.Kind.Retryable() && (fetches || !anyLogin(func(l *login.Login) bool { return !l.AliveUntil.IsZero() && l.AliveUntil.Before(j.Clock.Now()) }))
	}
}

func (o Options) isNamedForRetry(p applylog.Problem) bool {
	return slices.ContainsFunc(o.RetryOn, func(pattern *regexp.Regexp) bool { return pattern.MatchString(p.Text()) })
}

// failedProviders returns those that an error may be from. One about an object that has left the configuration has no address.
func failedProviders(j *job, this *round, p applylog.Problem) (providers []planfile.Provider) {
	if p.Address != "" {
		return []planfile.Provider{j.survey.ProviderOf(p.Address)}
	}
	for _, op := range this.Operations {
		if op.Status == applylog.Failed {
			providers = append(providers, j.survey.ProviderOf(op.Address))
		}
	}
	return providers
}

const (
	firstPause   = 2 * time.Second
	longestPause = 20 * time.Second
	// An access entry spreads in seconds. A denial that outlasts this, or a fifth of --settle-timeout, is a real lack of rights.
	longestDenial = time.Minute
)

var troubles = map[applylog.Kind]string{
	applylog.Unauthorized:  "the cluster rejected the token",
	applylog.Forbidden:     "the cluster denied access",
	applylog.Unreachable:   "the cluster did not answer",
	applylog.WebhookDown:   "an admission webhook did not answer",
	applylog.LoginRejected: "a provider's login was rejected",
}

func troubleOf(problems []applylog.Problem) string {
	return cmp.Or(troubles[problems[0].Kind], "there was an error that --retry-on names")
}

// pacer counts the tries after errors that a new login or a short wait can mend.
type pacer struct {
	*job
	// since is when this run last completed a change, or zero.
	since time.Time
	done  int
	tries int // since then
	pause time.Duration
}

// limit returns how long to go on trying without progress.
func (p *pacer) limit(problems []applylog.Problem) time.Duration {
	switch {
	case slices.ContainsFunc(problems, p.isNamedForRetry):
		return p.SettleTimeout
	case slices.ContainsFunc(problems, func(problem applylog.Problem) bool { return problem.Kind == applylog.LoginRejected }):
		return 0 // no wait mends a login
	case applylog.Only(problems, applylog.Forbidden):
		return min(p.SettleTimeout, max(longestDenial, p.SettleTimeout/5))
	default:
		return p.SettleTimeout
	}
}

// wait reports whether to try again after some errors, and lets the right time pass first. next says what that try is.
func (p *pacer) wait(ctx context.Context, problems []applylog.Problem, next string) bool {
	isDone := func(e ledger.Entry) bool { return e.Done && e.Op != planfile.Read && e.Op != ledger.Store || e.Again }
	count := func(entries []ledger.Entry) int {
		return len(entries) - len(slices.DeleteFunc(slices.Clone(entries), isDone))
	}
	if done := count(p.ledger.Entries()) - count(p.journal.earlier); done > p.done {
		*p = pacer{job: p.job, since: p.Clock.Now(), done: done}
	}
	// Only this run's own change can have left a cluster or an access entry settling. A busy API needs none.
	if p.since.IsZero() && slices.ContainsFunc(problems, p.isNamedForRetry) {
		p.since = p.Clock.Now()
	}
	kind := problems[0].Kind
	// A denial gets a new token even where there is to be no wait.
	isLogin := kind == applylog.Unauthorized || kind == applylog.LoginRejected || kind == applylog.Forbidden && p.SettleTimeout == 0
	if p.tries++; p.tries == 1 && (p.since.IsZero() || isLogin) {
		p.Out.Announce(troubleOf(problems) + "; " + next)
		return ctx.Err() == nil
	}
	left := p.limit(problems) - p.Clock.Now().Sub(p.since)
	if p.since.IsZero() || left <= 0 {
		return false
	}
	p.pause = min(max(firstPause, 2*p.pause), longestPause)
	p.Out.Announce(fmt.Sprintf("%s; it may still be settling, so trying again in %s (for up to %s more)",
		troubleOf(problems), min(p.pause, left).Round(time.Second), left.Round(time.Second)))
	p.Clock.Sleep(ctx, min(p.pause, left))
	return ctx.Err() == nil
}

func (p *pacer) outOfRetries(problems []applylog.Problem) string {
	switch limit := p.limit(problems); {
	case p.since.IsZero() || limit == 0 && p.SettleTimeout > 0:
		return "On a second try, " + troubleOf(problems) + " again."
	case limit < p.SettleTimeout:
		return fmt.Sprintf("After %s without progress, %s again.", limit, troubleOf(problems))
	default:
		return fmt.Sprintf("After --settle-timeout %s without progress, %s again.", limit, troubleOf(problems))
	}
}

// SystemClock is the Clock of a real run.
type SystemClock struct{}

// Now returns the time.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep waits for d, or until the context ends.
func (SystemClock) Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
