package run_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tfreplan/tfreplan/internal/progress"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// generate makes the same world for the same seed, and approves its plan.
func generate(seed uint64, dir string) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{now: time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC), serial: 1, dir: dir}
	var replace []string
	for i := range 1 + random.IntN(6) {
		r := &resource{
			address: fmt.Sprint("kubernetes_thing.r", i), createFirst: random.IntN(2) == 0,
			want: &object{value: "new", trigger: "same"}, have: &object{id: fmt.Sprint("old", i), value: "new", trigger: "same"},
		}
		switch random.IntN(8) {
		case 0:
			r.have = nil
		case 1:
			r.want = nil
		case 2:
			r.have.value = "old"
		case 3:
			r.have.trigger = "old"
		case 4:
			replace = append(replace, r.address)
		case 5:
			r.have.tainted = true
		case 6:
			r.volatile = random.IntN(2) == 0
		}
		if random.IntN(5) == 0 {
			r.deposed = []*object{{id: fmt.Sprint("deposed", i)}}
		}
		w.resources = append(w.resources, r)
	}
	w.file, w.approved = w.plan(replace)
	return w
}

func (w *world) options() run.Options {
	return run.Options{
		Engine: w, Clock: w, Out: w, Scrubber: &secret.Scrubber{}, Workspace: "default", MaxRounds: 20, SettleTimeout: 5 * time.Minute,
		Freshness: freshness.Options{Now: w.now, MaxAge: 5 * time.Minute}, Renew: true, Self: os.Args[0], Getenv: func(string) string { return "" },
		Progress: progress.File{Path: filepath.Join(w.dir, "progress"), Plan: "checksum"},
	}
}

func (w *world) apply(adjust func(*run.Options)) *report.Report {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w.cancel = cancel
	opts := w.options()
	if adjust != nil {
		adjust(&opts)
	}
	return run.Apply(ctx, w.approved, opts)
}

// meddlers change the world after the first round. All but the first two write the state.
var meddlers = map[string]func(*world, *resource){
	"nobody":        func(*world, *resource) {},
	"a data source": func(_ *world, r *resource) { r.want = &object{value: "unapproved", trigger: "unapproved"} },
	"another apply": func(w *world, _ *resource) {
		w.serial++
		w.resources = append(w.resources, &resource{address: "kubernetes_thing.foreign", have: &object{id: "foreign"}})
	},
}

// TestModel fails a run at each operation of generated plans, in each way, and once more later on.
// It then runs the same command twice more.
func TestModel(t *testing.T) {
	outcomes, dir := map[report.Outcome]int{}, t.TempDir()
	for seed := range uint64(25) {
		for at := range operations(generate(seed, dir).approved) {
			for _, f := range []fault{unauthorized, forbidden, taints, invalid, killed, signalled, skipped} {
				for name, meddle := range meddlers {
					if name != "nobody" && f != unauthorized {
						continue
					}
					_ = os.Remove(filepath.Join(dir, "progress"))
					w := generate(seed, dir)
					again := at + 2 + int(seed)%3
					w.fault = func(n int, _ operation) fault { return map[int]fault{at: f, again: unauthorized}[n] }
					w.afterApply = func() {
						if len(w.applied) == 1 {
							meddle(w, w.resources[(at+int(seed))%len(w.resources)])
						}
					}
					results := []*report.Report{w.apply(nil), w.apply(nil), w.apply(nil)}
					outcomes[results[0].Outcome]++
					if problem := w.judge(results, f, name == "another apply"); problem != "" {
						t.Fatalf("seed %d, %q at operation %d, meddling by %s: %s\napproved:  %v\nsucceeded: %v\n%+v\n%+v", seed, f, at, name, problem, operations(w.approved), w.succeeded, results[0], results[1])
					}
				}
			}
		}
	}
	if outcomes[report.Applied] < 150 || outcomes[report.Incomplete] < 150 {
		t.Errorf("the model says little with outcomes of %v", outcomes)
	}
}

func (w *world) judge(results []*report.Report, f fault, foreign bool) (problem string) {
	left := operations(w.approved)
	for _, op := range w.succeeded {
		i := slices.Index(left, op)
		if i < 0 {
			return fmt.Sprint(op, " was not approved, or succeeded twice")
		}
		left = slices.Delete(left, i, i+1)
	}
	finished := slices.IndexFunc(results, func(r *report.Report) bool { return r.Outcome == report.Applied })
	for _, step := range slices.Concat(results[0].Done, results[1].Done) {
		if slices.ContainsFunc(left, func(op operation) bool {
			return op.address == step.Address && !strings.HasPrefix(op.subject, "deposed")
		}) {
			return step.Address + " is listed as done"
		}
	}
	mustEnd := foreign || f == killed
	switch resumable := f == unauthorized || f == forbidden; {
	case finished >= 0 && len(left) > 0:
		return "exit 0 with work undone"
	case results[0].Outcome != report.Applied && results[0].Outcome != report.Incomplete && f != skipped:
		return "an apply began, and the outcome says that nothing changed"
	case mustEnd && (finished >= 0 || results[1].Outcome != report.Refused):
		return "it went on after the approval had ended"
	case !mustEnd && resumable && finished != 0, (f == invalid || f == signalled) && finished != 1:
		return "a plan that still held was not finished"
	case finished >= 0 && results[2].Outcome != report.Refused:
		return "a finished plan was not refused"
	case !resumable && f != taints && len(results[0].Rounds) > 1:
		return "it resumed"
	}
	return ""
}

// twoCreates is a world whose second create meets a lasting fault, or with first set, its first.
func twoCreates(t *testing.T, f fault, first bool) *world {
	w := &world{now: time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC), dir: t.TempDir()}
	for _, address := range []string{"kubernetes_thing.a", "kubernetes_thing.b"} {
		w.resources = append(w.resources, &resource{address: address, want: &object{value: "new"}})
	}
	w.file, w.approved = w.plan(nil)
	w.fault = func(n int, _ operation) fault { return map[bool]fault{true: f}[first || n > 0] }
	return w
}

func seconds(durations []time.Duration) (all []int) {
	for _, d := range durations {
		all = append(all, int(d.Seconds()))
	}
	return all
}

func TestRetries(t *testing.T) {
	minute := func(o *run.Options) { o.SettleTimeout = time.Minute }
	for name, c := range map[string]struct {
		world  *world
		adjust func(*run.Options)
		rounds int
		slept  []int
	}{
		"backs off until the timeout":                 {twoCreates(t, forbidden, false), minute, 7, []int{2, 4, 8, 16, 20, 10}},
		"a new token is tried at once":                {twoCreates(t, unauthorized, false), minute, 8, []int{2, 4, 8, 16, 20, 10}},
		"no wait without a change":                    {twoCreates(t, forbidden, true), nil, 2, nil},
		"--max-rounds":                                {twoCreates(t, forbidden, false), func(o *run.Options) { o.MaxRounds = 3 }, 3, []int{2, 4}},
		"a denial is not retried for long":            {twoCreates(t, forbidden, false), nil, 7, []int{2, 4, 8, 16, 20, 10}},
		"--replan=never resumes too":                  {twoCreates(t, unauthorized, true), func(o *run.Options) { o.Freshness.Policy = freshness.Never }, 2, nil},
		"--retry-on needs no change":                  {twoCreates(t, invalid, true), func(o *run.Options) { minute(o); o.RetryOn = []*regexp.Regexp{regexp.MustCompile("is invalid")} }, 7, []int{2, 4, 8, 16, 20, 10}},
		"a create of no known name that got no reply": {twoCreates(t, cutOff, false), nil, 1, nil},
	} {
		result := c.world.apply(c.adjust)
		if result.Outcome != report.Incomplete || len(result.Rounds) != c.rounds || !cmp.Equal(seconds(c.world.slept), c.slept) {
			t.Errorf("%s: %s after %d rounds and waits of %v", name, result.Outcome, len(result.Rounds), c.world.slept)
		}
	}
}

func TestOnlyAClusterProvidersErrorIsResumed(t *testing.T) {
	w := twoCreates(t, unauthorized, false)
	w.resources[1].address = "vault_thing.b"
	w.file, w.approved = w.plan(nil)
	if result := w.apply(nil); len(result.Rounds) != 1 || result.Errors[0].Kind != "other" {
		t.Errorf("got %+v", result)
	}
}

func TestShowRunsOnlyToExplainARefusal(t *testing.T) {
	always := func(o *run.Options) { o.Freshness.Policy = freshness.Always }
	young, same, drifted := twoCreates(t, none, false), twoCreates(t, none, false), twoCreates(t, none, false)
	drifted.resources[0].want.value = "unapproved"
	got := fmt.Sprintln(young.apply(nil).Outcome, young.plans, young.shows) +
		fmt.Sprintln(same.apply(always).Outcome, same.plans, same.shows) +
		fmt.Sprintln(drifted.apply(always).Outcome, drifted.plans, drifted.shows, drifted.attempts)
	if want := "applied 0 0\napplied 1 0\nrefused 1 1 0\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAValueThatIsMadeAnewEndsTheApprovalOnlyIfItIsShared(t *testing.T) {
	const sources = "ephemeral \"random_password\" \"p\" {}\nephemeral \"aws_eks_cluster_auth\" \"login\" {}\nlocals { id = uuid() }\n"
	for name, c := range map[string]struct {
		finished, pending, ignore string
		ends, warns               bool
	}{
		"a local":            {finished: "local.id", pending: "upper(local.id)", ends: true},
		"a password":         {finished: "ephemeral.random_password.p.result", pending: "ephemeral.random_password.p.result", ends: true},
		"which is ignored":   {finished: "local.id", pending: "local.id", ignore: "kubernetes_thing.b:value", warns: true}, // the other could come second
		"in both steps":      {finished: "local.id", pending: "local.id", ignore: "*:value"},
		"a call each":        {finished: "timestamp()", pending: "timestamp()"},
		"read from the step": {finished: "local.id", pending: "kubernetes_thing.a.value"},
		"a login":            {finished: "ephemeral.aws_eks_cluster_auth.login.token", pending: "ephemeral.aws_eks_cluster_auth.login.token"},
	} {
		w := twoCreates(t, none, false)
		w.more = sources + fmt.Sprintf("resource \"kubernetes_thing\" \"a\" { value = %s }\nresource \"kubernetes_thing\" \"b\" { value = %s }", c.finished, c.pending)
		w.file, w.approved = w.plan(nil)
		w.fault = func(n int, _ operation) fault { return map[int]fault{1: unauthorized}[n] }
		var ignores drift.Options
		if pattern, err := drift.ParsePattern(c.ignore); err == nil {
			ignores.Ignore = []drift.Pattern{pattern}
		}
		if warnings := run.Inspect(w.approved, run.Options{Drift: ignores}).Warnings; strings.Contains(fmt.Sprint(warnings), "another value in each apply") != (c.ends || c.warns) {
			t.Errorf("%s: the reviewer is told %q", name, warnings)
		}
		result := w.apply(func(o *run.Options) { o.Drift.Ignore = ignores.Ignore })
		if ended := strings.Contains(result.Summary, "another value in each apply"); ended != c.ends || (result.Outcome == report.Applied) == c.ends {
			t.Errorf("%s: %s", name, result.Summary)
		}
	}
}

func TestOnlyAnErrorAboutTheCopyTurnsThePluginOff(t *testing.T) {
	hasPlugin := func(plan *planfile.Plan) bool { return len(plan.Modules[""].Files) > 1 }
	for f, want := range map[fault]string{"Invalid plan file": "applied 2 false", invalid: "failed 1 true"} {
		w := twoCreates(t, none, false)
		w.rejects = func(plan *planfile.Plan) fault { return map[bool]fault{true: f}[hasPlugin(plan)] }
		if got := fmt.Sprint(w.apply(nil).Outcome, " ", len(w.applied), " ", hasPlugin(w.applied[len(w.applied)-1])); got != want {
			t.Errorf("%s: got %s, want %s", f, got, want)
		}
	}
}

func TestAYoungTokenIsReadAgainUnlessThatMakesACycle(t *testing.T) {
	reads := func(plan *planfile.Plan) bool { return plan.Changes[len(plan.Changes)-1].Action == planfile.Read }
	w := twoCreates(t, none, false)
	w.rejects = func(plan *planfile.Plan) fault { return map[bool]fault{true: "Cycle: a, b"}[reads(plan)] }
	result := w.apply(nil)
	if len(w.applied) != 2 || result.Outcome != report.Applied || len(w.applied[1].Modules[""].Files) < 2 || w.mints > 0 {
		t.Errorf("after %d applies and %d mints, the last of which should have the plugin: %s", len(w.applied), w.mints, result.Summary)
	}
}

func TestWhereALaterRoundGetsItsToken(t *testing.T) {
	for name, c := range map[string]struct {
		more  string
		renew bool
		want  string
	}{
		"it is read again": {"", true, "plans 0, mints 0"},
		"it is minted":     {`resource "kubernetes_thing" "b" { value = data.aws_eks_cluster_auth.main.token }`, true, "plans 0, mints 1"},
		"--renew=false":    {"", false, "plans 1, mints 0"},
	} {
		w := twoCreates(t, none, false)
		w.more = c.more
		w.file, w.approved = w.plan(nil)
		w.fault = func(n int, _ operation) fault { return map[int]fault{1: unauthorized}[n] }
		result := w.apply(func(o *run.Options) { o.Renew = c.renew })
		if got := fmt.Sprintf("plans %d, mints %d", w.plans, w.mints); got != c.want || result.Outcome != report.Applied {
			t.Errorf("%s: got %s: %s", name, got, result.Summary)
		}
	}
}

func TestProgressNeverWidensAnApproval(t *testing.T) {
	replace := func(old, now string) func(string) string {
		return func(text string) string { return strings.Replace(text, old, now, 1) }
	}
	for name, c := range map[string]struct {
		edit func(string) string
		want string
	}{
		"as it was written":         {replace("", ""), "^applied.*1 by an earlier run, and 1 by this one"},
		"a finished step is undone": {replace(`"done": true`, `"done": false`), "^refused.*contradicts the progress"},
		"a pending step is done":    {replace(`"failed": true`, `"done": true`), "^refused.*contradicts the progress"},
		"another step":              {replace(`"op": "create"`, `"op": "delete"`), "^refused.*not the plan's step"},
		"another serial":            {replace(`"serial": 1`, `"serial": 2`), "^refused.*was written after the earlier run"},
		"another plan":              {replace("checksum", "other"), "^refused.*stale"},
		"a later format":            {replace(`"format": 1`, `"format": 2`), "^refused.*stale"},
		"cut short":                 {func(text string) string { return text[:len(text)/2] }, "^refused.*stale"},
	} {
		w := twoCreates(t, invalid, false)
		w.apply(nil)
		path := w.options().Progress.Path
		written, err := os.ReadFile(path)
		if err = errors.Join(err, os.WriteFile(path, []byte(c.edit(string(written))), 0o600)); err != nil || strings.Contains(string(written), "new") {
			t.Fatalf("%v in %s", err, written)
		}
		w.fault = func(int, operation) fault { return none }
		dry, result := w.apply(func(o *run.Options) { o.DryRun = true }), w.apply(nil)
		if got := fmt.Sprint(result.Outcome, result.Summary, result.Differences); !regexp.MustCompile(c.want).MatchString(got) || (dry.Outcome == report.DryRun) != (result.Outcome == report.Applied) {
			t.Errorf("%s: got %s, after a dry run that said %s", name, got, dry.Summary)
		}
	}
}

func TestATaintedObjectThatMayHoldDataIsReplacedOnlyIfAsked(t *testing.T) {
	w := twoCreates(t, taints, false)
	first := w.apply(nil)
	w.fault = func(int, operation) fault { return none }
	second, third := w.apply(nil), w.apply(func(o *run.Options) { o.ReplaceTainted = []string{"kubernetes_thing.b"} })
	got := fmt.Sprint(first.Outcome, " ", second.Outcome, " ", third.Outcome, w.succeeded)
	if want := "incomplete failed applied[{kubernetes_thing.a create new} {kubernetes_thing.b delete new2} {kubernetes_thing.b create new}]"; got != want || !strings.Contains(first.Advice[1], "--replace-tainted kubernetes_thing.b") {
		t.Errorf("got %s, and %q", got, first.Advice)
	}
}
