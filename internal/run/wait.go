package run

import (
	"context"
	"fmt"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
)

const (
	firstPause   = 2 * time.Second
	longestPause = 20 * time.Second
)

var troubles = map[applylog.Kind]string{
	applylog.Unauthorized: "the cluster rejected the token",
	applylog.Forbidden:    "the cluster denied access",
	applylog.Unreachable:  "the cluster did not answer",
}

// retries counts the tries after errors that a new token or a short wait can mend.
type retries struct {
	lastChange time.Time // zero until this run has completed a change
	tries      int       // since then
	pause      time.Duration
}

func (p *retries) progressed(now time.Time) { *p = retries{lastChange: now} }

// wait reports whether to plan again after such an error, and lets the right time pass first.
func (r *run) wait(ctx context.Context, kind applylog.Kind, trouble string) bool {
	p := &r.retries
	p.tries++
	// Only this run's own change can have left a cluster or an access entry settling.
	settling := !p.lastChange.IsZero()
	if p.tries == 1 && (!settling || kind == applylog.Unauthorized) {
		r.Out.Announce(trouble + "; planning again" + r.withNewToken(" for a new token"))
		return ctx.Err() == nil
	}
	left := r.SettleTimeout - r.Clock.Now().Sub(p.lastChange)
	if !settling || left <= 0 {
		return false
	}
	p.pause = min(max(firstPause, 2*p.pause), longestPause)
	r.Out.Announce(fmt.Sprintf("%s; it may still be settling, so trying again in %s (for up to %s more)",
		trouble, min(p.pause, left).Round(time.Second), left.Round(time.Second)))
	r.Clock.Sleep(ctx, min(p.pause, left))
	return ctx.Err() == nil
}

func (r *run) outOfRetries(kind applylog.Kind) string {
	if r.retries.lastChange.IsZero() {
		return "On a second try" + r.withNewToken(" with a new token") + ", " + troubles[kind] + " again."
	}
	return fmt.Sprintf("After --settle-timeout %s without progress, %s again.", r.SettleTimeout, troubles[kind])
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
