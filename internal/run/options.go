package run

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/edit"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/files"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/progress"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// Engine runs Terraform. See engine.Engine.
type Engine interface {
	Prepare(ctx context.Context, plan *planfile.Plan) error
	Replan(ctx context.Context, request *planfile.Plan, kept map[string]string, out *applylog.Log) (*planfile.Plan, *wire.Fresh, error)
	Apply(ctx context.Context, plan *planfile.Plan, pass gate.Pass, out *applylog.Log) error
	Mint(ctx context.Context, plan *planfile.Plan, minting engine.MintingPlan, out *applylog.Log) (state []byte, err error)
	State(ctx context.Context, plan *planfile.Plan, out *applylog.Log) ([]byte, error)
	Rescued(printed []byte) (path string)
	AddSensitivity(ctx context.Context, plan *planfile.Plan) error
	OnDisk(plan *planfile.Plan) *planfile.Plan
	Preserve(kept map[string]string) (putBack func() error, err error)
	Bare() bool
	NewDir() (string, error)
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
	// Renew turns on mints, and keeping tokens alive.
	Renew bool
	// Self is the path of tfreplan, which providers run as their exec plugin.
	Self string
	// Getenv reads the environment that Terraform runs in.
	Getenv func(name string) string

	Dir, PlanPath string
	Checkout      files.Checkout
	Progress      progress.File
	// Workspace is the one that is selected.
	Workspace string

	MaxRounds     int
	SettleTimeout time.Duration
	// RetryOn are more errors that start another round.
	RetryOn []*regexp.Regexp
	// ReplaceTainted are the addresses whose tainted object a later run may replace.
	ReplaceTainted  []string
	DryRun          bool
	CompactWarnings bool
}

// job is what all parts of a run share.
type job struct {
	Options
	approved *planfile.Plan
	survey   *login.Survey
	ledger   *ledger.Ledger
	adviser  advice.Adviser
	// list has the plan's files as they were before any re-plan, and replanned is set once one may have written some.
	list      *files.List
	replanned bool
	journal   *journal
}

func newJob(approved *planfile.Plan, opts Options) *job {
	opts.Drift.Check = cmp.Or(opts.Drift.Check, drift.All)
	j := &job{Options: opts, approved: approved, survey: opts.surveyOf(approved), ledger: ledger.New(approved), journal: &journal{Report: report.New()}}
	j.adviser = advice.Adviser{Plan: approved, Survey: j.survey, Dir: opts.Dir, Freshness: opts.Freshness, Getenv: opts.Getenv, Scrub: opts.Scrubber.MaskAll}
	return j
}

func (o Options) surveyOf(plan *planfile.Plan) *login.Survey {
	return login.New(plan, login.Options{Getenv: o.Getenv, Providers: o.Freshness.Providers})
}

func (o Options) mayPlan() bool { return o.Freshness.Policy != freshness.Never }

func (o Options) newLog(planning bool) *applylog.Log {
	return applylog.New(applylog.Printer{Print: o.Out.Print, Notice: o.Out.Notice, Scrub: o.Scrubber.MaskAll, Planning: planning, CompactWarnings: o.CompactWarnings})
}

func (o Options) warn(consequence string, cause error) {
	o.Out.Announce("warning: " + consequence + ": " + o.Scrubber.MaskAll(cause.Error()))
}

// rest is what is left of the approved plan.
type rest struct {
	*planfile.Plan
	survey *login.Survey
}

func (j *job) rest() (rest, *stop) {
	if j.ledger.State() == nil {
		return rest{j.approved, j.survey}, nil
	}
	file, err := edit.Rest(j.ledger)
	var plan *planfile.Plan
	if err == nil {
		plan, err = planfile.Parse(file)
	}
	if err != nil {
		return rest{}, &stop{reason: "The rest of the plan cannot be written: " + err.Error() + "."}
	}
	plan.Named = j.approved.Named
	j.Scrubber.Learn(plan)
	return rest{plan, j.surveyOf(plan)}, nil
}

// classify gives each error of a command its kind.
func (j *job) classify(log *applylog.Log) (problems []applylog.Problem) {
	// An object that has left the configuration has errors without an address. Whose they are is
	// then told by the operations that failed.
	othersFailed := slices.ContainsFunc(log.Operations, func(op applylog.Operation) bool {
		named := func(d applylog.Diagnostic) bool { return d.Address == op.Address }
		return op.Status == applylog.Failed && !j.isCluster(op.Address) && !slices.ContainsFunc(log.Errors, named)
	})
	for _, d := range log.Errors {
		problems = append(problems, applylog.Problem{Diagnostic: d, Kind: applylog.Classify(d, d.Address == "" && !othersFailed || j.isCluster(d.Address))})
	}
	return problems
}

func (j *job) isCluster(address string) bool {
	return address != "" && j.Freshness.IsCluster(j.survey.ProviderOf(address).Source)
}

// pullState returns the state as it is in the backend now.
func (j *job) pullState(ctx context.Context) (*wire.State, *stop) {
	log := j.newLog(true)
	data, err := j.Engine.State(ctx, j.approved, log)
	state, parseErr := wire.ParseState(data)
	if log.Close(cmp.Or(err, parseErr)); len(log.Errors) > 0 {
		return nil, interruptedOr(ctx, j.diagnose("The state could not be read.", j.classify(log)))
	}
	return &state, nil
}
