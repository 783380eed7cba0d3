package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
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
	return []string{r.Scrubber.MaskAll(fmt.Sprintf("The Helm provider also loses a release that it is not allowed to read. If `%s` finds it, check this step's access to the cluster.",
		r.subject(lost[0], true).Helm("status")))}
}

// doubtedDeletes returns the releases whose logged delete may have met a dead token.
func (r *run) doubtedDeletes(this *round) (doubted []string) {
	reads := map[string]time.Time{}
	for _, op := range this.log.Operations {
		if op.Action == applylog.Read && op.Status == applylog.Succeeded {
			reads[op.Address] = op.Started
		}
	}
	expiries := map[planfile.Provider]time.Time{}
	for _, op := range this.log.Operations {
		if !r.isBlindDelete(op) {
			continue
		}
		provider := r.providerOf(op.Address)
		expiry, known := expiries[provider]
		if !known {
			expiry = freshness.Expiry(this.plan.Plan, provider, reads)
			expiries[provider] = expiry
		}
		if !expiry.IsZero() && op.Ended.After(expiry) || r.deniedNext(this, op) {
			doubted = append(doubted, op.Address)
		}
	}
	return doubted
}

func (r *run) isBlindDelete(op applylog.Operation) bool {
	if op.Action != applylog.Delete || op.Status != applylog.Succeeded {
		return false
	}
	source := r.providerOf(op.Address).Source
	return strings.HasSuffix(source, "/helm") && !strings.HasPrefix(r.approved.Providers[source], "2.")
}

// moment is how soon after a delete another provider's rejection still tells of the token at the delete.
const moment = 2 * time.Second

// deniedNext reports whether the cluster turned away the next thing after a delete
// that would show a dead token. Another blind delete shows nothing.
func (r *run) deniedNext(this *round, deleted applylog.Operation) bool {
	denied := func(op applylog.Operation) bool {
		return op.Status == applylog.Failed && slices.ContainsFunc(this.problems, func(p problem) bool {
			return (p.Address == op.Address || p.Address == "") && (p.kind.Passing() || p.kind == applylog.HelmPending)
		})
	}
	provider := r.providerOf(deleted.Address)
	var suspicious bool
	for _, op := range this.log.Operations { // in the order of their start
		same := r.providerOf(op.Address) == provider
		switch {
		case r.isBlindDelete(op) || !r.isCluster(op.Address):
		case same && op.Status == applylog.Succeeded && op.Started.After(deleted.Ended):
			return false
		case same && denied(op):
			return true
		case denied(op) && alias(r.providerOf(op.Address)) == alias(provider) && op.Started.Before(deleted.Ended.Add(moment)):
			suspicious = true
		}
	}
	// A provider that could not even be configured, or plan a step, has errors and no operation.
	return suspicious || slices.ContainsFunc(this.problems, func(p problem) bool {
		return p.kind.Passing() && r.providerOf(p.Address) == provider
	})
}

// alias is the best sign that two providers speak to one cluster.
func alias(p planfile.Provider) string {
	return p.Address[strings.LastIndex(p.Address, "]")+1:]
}

func (r *run) unconfirmed(this *round) *stop {
	s := r.diagnose("The Helm provider called a delete done that may have met a dead token, in which case the release is still running.",
		slices.DeleteFunc(slices.Clone(this.problems), func(p problem) bool { return p.kind.Passing() }))
	s.errors = r.errors(this.problems)
	for _, address := range this.doubted {
		release := r.subject(address, true)
		r.notes[address] = "the delete is unconfirmed, and the release has left the state"
		s.advice = append(s.advice, r.Scrubber.MaskAll(fmt.Sprintf("If `%s` finds the release, remove it with `%s`.", release.Helm("status"), release.Helm("uninstall"))))
	}
	return s
}
