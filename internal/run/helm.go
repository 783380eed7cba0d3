package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
)

// From version 3, the Helm provider takes any error in reading a release to mean that
// the release is gone. A refresh then drops it from the state, and a delete is called
// done while the release keeps running.

const releaseType = "helm_release"

// lostReleases returns the releases that should be in a fresh plan's state and are not.
func (r *run) lostReleases(fresh *planfile.Plan) (lost []string) {
	present := map[string]bool{}
	for _, object := range fresh.State.Objects {
		present[object.Address] = true
	}
	for _, change := range r.approved.Changes {
		work := r.progress.Work[change.Address]
		expected := work.Created || change.Before != nil && work.Deleted == 0
		if change.Type == releaseType && change.Deposed == "" && change.Action != planfile.Forget && expected && !present[change.Address] {
			lost = append(lost, change.Address)
		}
	}
	return lost
}

func (r *run) adviseLost(lost []string) []string {
	if len(lost) == 0 {
		return nil
	}
	return []string{r.Scrubber.MaskAll(fmt.Sprintf("The Helm provider also loses a release that it is not allowed to read. If `%s` finds it, check this step's access to the cluster.",
		r.subject(lost[0], true).Helm("status")))}
}

// doubtedDeletes returns the releases whose logged delete may have met a dead token. A delete
// counts only if its token is known to have been alive, or if something later shows that it was.
func (r *run) doubtedDeletes(ctx context.Context, this *round) (doubted []string) {
	if !slices.ContainsFunc(this.log.Operations, r.isUncheckedDelete) {
		return nil
	}
	reads := this.reads()
	known := map[planfile.Provider]renew.Lifetime{}
	lifetime := func(provider planfile.Provider) renew.Lifetime {
		if _, done := known[provider]; !done {
			known[provider] = this.plan.edits.Lifetime(provider, reads)
		}
		return known[provider]
	}
	revoked := map[planfile.Provider]bool{}
	isRevoked := func(provider planfile.Provider) bool {
		if _, asked := revoked[provider]; !asked {
			revoked[provider] = r.isRevoked(ctx, this, provider, lifetime(provider))
		}
		return revoked[provider]
	}
	for _, op := range this.log.Operations {
		if !r.isUncheckedDelete(op) {
			continue
		}
		alive, served := r.servedTokenWasAlive(this, op)
		if !served {
			life := lifetime(r.providerOf(op.Address))
			inTime := !life.Unknown && (life.AliveUntil.IsZero() || life.AliveUntil.After(op.Ended))
			alive = inTime && (r.isFollowed(this, op) || !isRevoked(r.providerOf(op.Address))) || r.acceptedLater(this, op, lifetime)
		}
		if !alive || r.deniedNext(this, op) {
			doubted = append(doubted, op.Address)
		}
	}
	return doubted
}

// isFollowed reports whether anything but Helm deletes was done after a delete began. If the cluster
// rejects the token afterwards, such a step may be the cause, as when it removes an access entry.
func (r *run) isFollowed(this *round, deleted applylog.Operation) bool {
	return slices.ContainsFunc(this.log.Operations, func(op applylog.Operation) bool {
		return op.Action != applylog.Read && !r.isUncheckedDelete(op) && !op.Ended.Before(deleted.Started)
	})
}

// isRevoked asks the cluster whether it rejects a provider's token, although that has not expired.
func (r *run) isRevoked(ctx context.Context, this *round, provider planfile.Provider, life renew.Lifetime) bool {
	access, known := this.plan.edits.Access(provider)
	return known && (life.AliveUntil.IsZero() || life.AliveUntil.After(r.Clock.Now())) && r.Rejects(context.WithoutCancel(ctx), access)
}

// servedTokenWasAlive asks the token server about a step. served is false if its provider does not use the server.
func (r *run) servedTokenWasAlive(this *round, op applylog.Operation) (alive, served bool) {
	var anyAsked, anyDead bool
	// OpenTofu's log does not say which instance of a provider a step went through.
	for _, login := range this.plan.logins {
		if login.Address == r.providerOf(op.Address).Address {
			alive, asked := this.tokens.WasAlive(login.Provider, op.Started, op.Ended)
			served, anyAsked, anyDead = true, anyAsked || asked, anyDead || asked && !alive
		}
	}
	return anyAsked && !anyDead, served
}

// acceptedLater reports whether the cluster took a request with a delete's token after that delete.
func (r *run) acceptedLater(this *round, deleted applylog.Operation, lifetime func(planfile.Provider) renew.Lifetime) bool {
	provider := r.providerOf(deleted.Address)
	return slices.ContainsFunc(this.log.Operations, func(op applylog.Operation) bool {
		// Some reads, such as of helm_template, do not reach the cluster.
		if op.Status != applylog.Succeeded || op.Action == applylog.Read || !op.Started.After(deleted.Ended) || r.isUncheckedDelete(op) || !r.isCluster(op.Address) {
			return false
		}
		other := r.providerOf(op.Address)
		_, served := r.servedTokenWasAlive(this, op)
		return other == provider || !served && lifetime(provider).Token != "" && lifetime(other).Token == lifetime(provider).Token
	})
}

// isUncheckedDelete reports whether an operation is a delete that Helm calls done whatever the cluster answers.
func (r *run) isUncheckedDelete(op applylog.Operation) bool {
	if op.Action != applylog.Delete || op.Status != applylog.Succeeded {
		return false
	}
	source := r.providerOf(op.Address).Source
	return strings.HasSuffix(source, "/helm") && !strings.HasPrefix(r.approved.Providers[source], "2.")
}

// If another provider is rejected this soon after a delete, we assume that the token had already expired.
const soonAfter = 2 * time.Second

// deniedNext reports whether the cluster turned away the next thing after a delete
// that would show a dead token. Another unchecked delete shows nothing.
func (r *run) deniedNext(this *round, deleted applylog.Operation) bool {
	denied := func(op applylog.Operation) bool {
		return op.Status == applylog.Failed && slices.ContainsFunc(this.problems, func(p problem) bool {
			return (p.Address == op.Address || p.Address == "") && (p.kind.Retryable() || p.kind == applylog.HelmPending)
		})
	}
	provider := r.providerOf(deleted.Address)
	var suspicious bool
	for _, op := range this.log.Operations { // in the order of their start
		same := r.providerOf(op.Address) == provider
		switch {
		case r.isUncheckedDelete(op) || !r.isCluster(op.Address):
		case same && op.Status == applylog.Succeeded && op.Started.After(deleted.Ended):
			return false
		case same && denied(op):
			return true
		case denied(op) && alias(r.providerOf(op.Address)) == alias(provider) && op.Started.Before(deleted.Ended.Add(soonAfter)):
			suspicious = true
		}
	}
	// A provider that could not even be configured, or plan a step, has errors and no operation.
	return suspicious || slices.ContainsFunc(this.problems, func(p problem) bool {
		return p.kind.Retryable() && r.providerOf(p.Address) == provider
	})
}

// alias is the best sign that two providers speak to one cluster.
func alias(p planfile.Provider) string {
	return p.Address[strings.LastIndex(p.Address, "]")+1:]
}

func (r *run) unconfirmed(this *round) *stop {
	s := r.diagnose("The Helm provider called a delete done that may have met a dead token, in which case the release is still running.",
		slices.DeleteFunc(slices.Clone(this.problems), func(p problem) bool { return p.kind.Retryable() }))
	s.errors = r.errors(this.problems)
	for _, address := range this.doubted {
		release := r.subject(address, true)
		r.notes[address] = "the delete is unconfirmed, and the release has left the state"
		s.advice = append(s.advice, r.Scrubber.MaskAll(fmt.Sprintf("If `%s` finds the release, remove it with `%s`.", release.Helm("status"), release.Helm("uninstall"))))
	}
	return s
}
