package run_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// script is a fake Engine that prints the given events in each apply, and has the same changes in each fresh plan.
// An apply fails if it prints an error.
type script struct {
	*files
	applies [][]string
	fresh   []planfile.Change
	// edited is another version of a provider on disk, and elsewhere the directory that fits the plan better.
	edited, elsewhere string
	// lineage is the state's, if that is not the plan's.
	lineage string
	// cancel is called during each apply, if it is set.
	cancel func()
}

func (s *script) Apply(_ context.Context, _ *planfile.Plan, out engine.Output) error {
	s.commands = append(s.commands, "apply")
	events := strings.Join(s.applies[0], "\n")
	s.applies = s.applies[min(1, len(s.applies)-1):]
	_, _ = fmt.Fprintln(out.Stdout(), events)
	if s.cancel != nil {
		s.cancel()
	}
	if strings.Contains(events, `"severity": "error"`) {
		return errors.New("exit status 1")
	}
	return nil
}

func (s *script) planOf(changes []planfile.Change) *planfile.Plan {
	plan := reality{token: "old", serial: s.today.serial}.plan(noon, nil)
	plan.Changes, plan.State.Objects = changes, plan.State.Objects[:1]
	for _, change := range changes {
		if change.Before != nil {
			plan.State.Objects = append(plan.State.Objects, planfile.Object{Address: change.Address, Provider: change.Provider, Attributes: change.Before})
		}
	}
	return s.add(plan)
}

func (s *script) Replan(context.Context, *planfile.Plan, []string, engine.Output) (*planfile.Plan, error) {
	s.commands = append(s.commands, "plan")
	return s.planOf(s.fresh), nil
}

func (s *script) AddSensitivity(_ context.Context, plan *planfile.Plan) error {
	plan.SensitivityKnown = true
	return nil
}

func (s *script) OnDisk(plan *planfile.Plan) *planfile.Plan {
	now := *plan
	if s.edited != "" {
		now.Providers = map[string]string{fixture.Provider("aws").Source: s.edited}
	}
	return &now
}

func (s *script) StateVersion(ctx context.Context, plan *planfile.Plan, out engine.Output) (string, uint64, error) {
	lineage, serial, err := s.files.StateVersion(ctx, plan, out)
	return lineage + s.lineage, serial, err
}

func (s *script) LikelierDir(*planfile.Plan, string) string { return s.elsewhere }
func (s *script) Bare() bool                                { return s.elsewhere != "" }

func TestWhenARunGoesOn(t *testing.T) {
	const a, b, release, deployment = "kubernetes_config_map.a", "kubernetes_config_map.b", "helm_release.a", "kubernetes_deployment.a"
	const action, lock = "action.x_y.z", "Inconsistent dependency lock file"
	type changes = []planfile.Change
	create := func(address string) planfile.Change {
		return fixture.Change(address, planfile.Create, "null", `{"v": "new"}`)
	}
	update := func(address, from, to string) planfile.Change {
		return fixture.Change(address, planfile.Update, `{"v": "`+from+`", "wait_for_rollout": true}`, `{"v": "`+to+`", "wait_for_rollout": true}`)
	}
	settled := func(address string) planfile.Change {
		change := update(address, "new", "new")
		change.Action = planfile.NoOp
		return change
	}
	done := func(address, action string) string { return logged(address, action, "apply_start", "apply_complete") }
	invoked := func(trigger string) (events string) {
		for _, phase := range []string{"action_start", "action_complete"} {
			events += fmt.Sprintf(`{"type": %q, "hook": {"action": {"addr": %q}, "lifecycle": {"resource": {"addr": %q}, "trigger_event": "AfterCreate"}}}`+"\n", phase, action, trigger)
		}
		return events
	}
	twoTriggers := func(p *planfile.Plan, _ *run.Options) {
		p.Invocations = []planfile.Invocation{{Address: action, Trigger: "after_create of " + a}, {Address: action, Trigger: "after_create of " + b}}
	}
	replan := func(_ *planfile.Plan, o *run.Options) { o.Freshness.Policy = freshness.Always }
	dryRun := func(_ *planfile.Plan, o *run.Options) { o.DryRun = true }
	for name, c := range map[string]struct {
		approved changes
		script   script
		adjust   func(*planfile.Plan, *run.Options)
		// saves says that the state has a new serial after an apply, and signal that a signal arrives during it.
		saves, signal bool
		// want is a regular expression for the commands, the outcome, the summary, what is not done, the differences and the advice.
		want string
	}{
		"a step with no end":         {approved: changes{create(a)}, script: script{applies: [][]string{{logged(a, "create", "apply_start"), errorAt(a, "Unauthorized")}}}, want: "^apply: incomplete.*no recorded end"},
		"a provisioner has run":      {approved: changes{create(a)}, script: script{applies: [][]string{{logged(a, "create", "apply_start", "provision_start", "apply_errored"), errorAt(a, "Unauthorized")}}}, want: "^apply: incomplete.*must not run twice"},
		"an update's wait is cut":    {approved: changes{update(deployment, "old", "new")}, script: script{applies: [][]string{{failed(deployment, "update", "Unauthorized")}}, fresh: changes{settled(deployment)}}, want: "^apply plan: incomplete The rest of.*not seen to finish"},
		"an update changes nothing":  {approved: changes{update(a, "old", "new")}, script: script{applies: [][]string{{}}}, want: "^apply: applied"},
		"or a signal has skipped it": {approved: changes{update(a, "old", "new")}, script: script{applies: [][]string{{}}}, signal: true, want: "^apply: incomplete.*logged no update"},
		"each invocation has run":    {approved: changes{create(a)}, adjust: twoTriggers, script: script{applies: [][]string{{done(a, "create"), invoked(a), invoked(b)}}}, want: "^apply: applied"},
		"one of two has":             {approved: changes{create(a)}, adjust: twoTriggers, script: script{applies: [][]string{{done(a, "create"), invoked(b), errorAt("", "invalid")}}}, want: "^apply: incomplete.*Done: 2 of 3"},
		"the only one has": {
			approved: changes{create(a)}, script: script{applies: [][]string{{done(a, "create"), invoked(a), errorAt("", "invalid")}}}, want: "had no step left",
			adjust: func(p *planfile.Plan, o *run.Options) { twoTriggers(p, o); p.Invocations = p.Invocations[:1] },
		},
		"a step that repeats is no progress": {
			approved: changes{create(a), create(b)}, adjust: func(_ *planfile.Plan, o *run.Options) { o.SettleTimeout = 0 },
			script: script{applies: [][]string{{done(a, "create"), failed(b, "create", "Unauthorized")}, {done(a, "update"), done(a, "create"), failed(b, "create", "Unauthorized")}}, fresh: changes{settled(a), create(b)}},
			want:   "^apply plan apply: incomplete After --settle-timeout",
		},

		"an output may have been saved": {
			approved: changes{create(a)}, script: script{applies: [][]string{{errorAt("", "invalid")}}}, saves: true, want: "^apply: incomplete",
			adjust: func(p *planfile.Plan, _ *run.Options) {
				p.Outputs = changes{{Address: "output.a", Action: planfile.Create}}
			},
		},
		"a copy that began a step was not rejected": {
			approved: changes{update(a, "old", "new")}, adjust: func(_ *planfile.Plan, o *run.Options) { o.Renew = true },
			script: script{applies: [][]string{{failed(a, "update", "invalid")}}}, want: "^apply: incomplete",
		},
		"init is missing":          {approved: changes{create(a)}, script: script{applies: [][]string{{errorAt("", lock)}}}, adjust: func(_ *planfile.Plan, o *run.Options) { o.Dir = "prod" }, want: "^apply: failed.*terraform -chdir=prod init"},
		"a provider was upgraded":  {approved: changes{create(a)}, script: script{applies: [][]string{{errorAt("", lock)}}, edited: "7.0.0"}, want: "^apply: refused The plan is"},
		"which is no refusal late": {approved: changes{create(a)}, script: script{applies: [][]string{{done(a, "create"), errorAt("", lock)}}, edited: "7.0.0"}, want: "^apply: incomplete The apply failed"},
		"the wrong directory":      {approved: changes{create(a)}, script: script{elsewhere: "prod"}, want: "^: failed.*--dir prod"},
		"another state":            {approved: changes{create(a)}, script: script{lineage: "other"}, adjust: dryRun, want: "^: refused"},
		"another workspace":        {approved: changes{create(a)}, adjust: func(_ *planfile.Plan, o *run.Options) { o.Workspace = "prod" }, want: "^: refused.*set TF_WORKSPACE"},

		"Helm loses a release":   {approved: changes{update(release, "old", "new")}, script: script{fresh: changes{create(release)}}, adjust: replan, want: "^plan plan: refused.*helm status"},
		"a config map is gone":   {approved: changes{update(a, "old", "new")}, script: script{fresh: changes{create(a)}}, adjust: replan, want: "^plan: refused"},
		"a release has appeared": {approved: changes{create(release)}, script: script{}, adjust: replan, want: "^plan: refused"},

		"an edited value is shown":    {approved: changes{update(a, "old", "new")}, script: script{fresh: changes{update(a, "edited", "new")}}, adjust: replan, want: `^plan: refused.*"edited"`},
		"so is another object's id":   {approved: changes{fixture.Change(a, planfile.Delete, `{"id": "first"}`, "null")}, script: script{fresh: changes{fixture.Change(a, planfile.Delete, `{"id": "second"}`, "null")}}, adjust: replan, want: `^plan: refused.*"second"`},
		"and what an added step does": {approved: changes{settled(a)}, script: script{fresh: changes{update(a, "new", "unapproved")}}, adjust: replan, want: `^plan: refused.*"unapproved"`},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			s := &c.script
			s.files = newFiles(t, noon)
			plan, opts := s.planOf(c.approved), s.options()
			opts.Engine, opts.Renew = s, false
			if c.adjust != nil {
				c.adjust(plan, &opts)
			}
			if c.saves {
				s.today.serial++
			}
			if c.signal {
				s.cancel = cancel
			}
			result := run.Apply(ctx, plan, opts)
			got := fmt.Sprint(strings.Join(s.commands, " "), ": ", result.Outcome, " ", result.Summary, result.NotDone, result.Differences, result.Advice)
			if !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("want %q in:\n%s", c.want, got)
			}
		})
	}
}
