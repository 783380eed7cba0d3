// Package run is the flow of `tfreplan apply`: decide, re-plan, compare, renew, apply, resume.
//
// Read it in this order. run.go has the loop. decide.go says whether to plan again. choose.go
// picks the plan file that a round applies, and is where "nothing unapproved" is kept. round.go
// applies it and records what was done. resume.go says whether a failed round may have another
// after it, and verdict.go words the result.
package run

import (
	"context"
	"sync"
	"time"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// Engine runs Terraform. See engine.Engine.
type Engine interface {
	Prepare(ctx context.Context, plan *planfile.Plan) error
	Replan(ctx context.Context, approved *planfile.Plan, replace []string, out engine.Output) (*planfile.Plan, error)
	Apply(ctx context.Context, plan *planfile.Plan, out engine.Output) error
	StateVersion(ctx context.Context, plan *planfile.Plan, out engine.Output) (lineage string, serial uint64, err error)
	States(ctx context.Context, plan *planfile.Plan, printed []byte) ([]planfile.State, error)
	AddSensitivity(ctx context.Context, plan *planfile.Plan) error
	OnDisk(plan *planfile.Plan) *planfile.Plan
	HashOf(path string) string
	LikelierDir(plan *planfile.Plan, planPath string) string
	Bare() bool
	Rescue(state []byte) (path string, err error)
	File(plan *planfile.Plan) ([]byte, error)
	Derive(original *planfile.Plan, renewed []byte) (*planfile.Plan, error)
	NewDir() (string, error)
	Mint(ctx context.Context, from *planfile.Plan, minting engine.MintingPlan, out engine.Output) (state []byte, err error)
}

// Clock tells the time and waits. Sleep ends early when the context does.
type Clock interface {
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration)
}

// Printer shows progress.
type Printer interface {
	// Print shows Terraform's progress, and Notice its errors and outputs.
	Print(text string)
	Notice(text string)
	// Announce shows a line of tfreplan's own.
	Announce(text string)
}

// Options are all that a run is given.
type Options struct {
	Engine   Engine
	Clock    Clock
	Out      Printer
	Scrubber *secret.Scrubber

	Freshness freshness.Options
	Drift     drift.Options
	Check     Check
	// Renew turns on renewed plans, and keeping tokens alive.
	Renew bool
	// Self is the path of tfreplan, which providers run as their exec plugin.
	Self string
	// Getenv reads the environment that Terraform runs in.
	Getenv func(name string) string
	// Rejects asks a cluster about a token. See cluster.Rejects.
	Rejects func(ctx context.Context, access renew.Access) bool

	Dir, PlanPath string
	// Workspace is the one that is selected.
	Workspace       string
	MaxRounds       int
	SettleTimeout   time.Duration
	DryRun          bool
	CompactWarnings bool
}

type run struct {
	Options
	approved *planfile.Plan
	report   *report.Report
	decision report.Inspection
	stage    stage
	progress drift.Progress
	retries  retries

	renewal renewal
	// hasFallenBack is set once Terraform has rejected a renewed plan.
	hasFallenBack bool
	// renewalsLock is held while the token server adds to report.Renewals or announces something.
	renewalsLock sync.Mutex

	// notes say how far a step that is not done got, by address.
	notes     map[string]string
	aftermath aftermath
	// providers is an index of the approved plan, built when first needed.
	providers map[string]planfile.Provider
}

// Apply applies an approved plan, or as much of it as still holds, and says how that went.
func Apply(ctx context.Context, approved *planfile.Plan, opts Options) *report.Report {
	r := &run{Options: opts, approved: approved, report: report.New(), notes: map[string]string{}}
	r.progress.Work = map[string]drift.Work{}
	if opts.Renew {
		r.renewal = renewalByRead
	}
	r.Scrubber.Learn(approved)
	r.conclude(r.loop(ctx))
	return r.report
}

// loop returns why the run stopped, or nil if it did all that was asked.
func (r *run) loop(ctx context.Context) *stop {
	if stop := r.decide(ctx); stop != nil {
		return stop
	}
	for {
		plan, stop := r.nextPlan(ctx)
		if stop != nil {
			return stop
		}
		r.announceUncovered(plan)
		if r.DryRun {
			return nil
		}
		round := r.apply(ctx, plan)
		if round.rejected {
			r.fallBack(round)
			continue
		}
		if stop = r.confirm(round); stop != nil || round.failure == nil {
			return stop
		}
		if stop = r.resume(ctx, round); stop != nil {
			return stop
		}
	}
}
