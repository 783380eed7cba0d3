package run_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// generate makes the same world for the same seed, and approves its plan.
func generate(seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{now: time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC), serial: 1}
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
	w.approved = w.plan(replace)
	return w
}

func (w *world) apply(adjust func(*run.Options)) *report.Report {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w.cancel = cancel
	opts := run.Options{
		Engine: w, Clock: w, Out: w, Scrubber: &secret.Scrubber{}, Workspace: "default", MaxRounds: 20, SettleTimeout: 5 * time.Minute,
		Freshness: freshness.Options{Now: w.now, MaxAge: 5 * time.Minute},
	}
	if adjust != nil {
		adjust(&opts)
	}
	return run.Apply(ctx, w.approved, opts)
}

// meddlers change the world between two rounds.
var meddlers = map[string]func(*world, *resource){
	"nobody":           func(*world, *resource) {},
	"a data source":    func(_ *world, r *resource) { r.want = &object{value: "unapproved", trigger: "same"} },
	"a new trigger":    func(_ *world, r *resource) { r.want = &object{value: "new", trigger: "unapproved"} },
	"a removal":        func(_ *world, r *resource) { r.want = nil },
	"a delete":         func(_ *world, r *resource) { r.have = nil },
	"another apply":    func(w *world, _ *resource) { w.serial++ },
	"another object":   func(_ *world, r *resource) { r.have = &object{id: "foreign", value: "old", trigger: "old"} },
	"a deposed object": func(_ *world, r *resource) { r.deposed = []*object{{id: "foreign"}} },
}

// TestModel fails a run at each operation of generated plans, in each way, and once more later on.
func TestModel(t *testing.T) {
	outcomes := map[report.Outcome]int{}
	for seed := range uint64(60) {
		for at := range operations(generate(seed).approved) {
			for _, f := range []fault{unauthorized, forbidden, taints, invalid, killed, signalled, skipped} {
				for name, meddle := range meddlers {
					if name != "nobody" && f != unauthorized {
						continue
					}
					w := generate(seed)
					again := at + 2 + int(seed)%3
					w.fault = func(n int, _ operation) fault { return map[int]fault{at: f, again: unauthorized}[n] }
					w.beforePlan = func() fault {
						if w.plans == 1 {
							meddle(w, w.resources[(at+int(seed))%len(w.resources)])
						}
						return none
					}
					result := w.apply(nil)
					outcomes[result.Outcome]++
					if name == "another apply" && w.plans > 0 && len(result.Rounds) > 1 {
						t.Fatalf("seed %d, operation %d: it went on after another apply had written the state\n%+v", seed, at, result)
					}
					if problem := w.judge(result, f, name == "nobody"); problem != "" {
						t.Fatalf("seed %d, %q at operation %d, meddling by %s: %s\napproved:  %v\nsucceeded: %v\n%+v", seed, f, at, name, problem, operations(w.approved), w.succeeded, result)
					}
				}
			}
		}
	}
	if outcomes[report.Applied] < 300 || outcomes[report.Incomplete] < 300 {
		t.Errorf("the model says little with outcomes of %v", outcomes)
	}
}

func (w *world) judge(result *report.Report, f fault, undisturbed bool) (problem string) {
	left := operations(w.approved)
	for _, op := range w.succeeded {
		i := slices.Index(left, op)
		if i < 0 {
			return fmt.Sprint(op, " was not approved, or succeeded twice")
		}
		left = slices.Delete(left, i, i+1)
	}
	for _, step := range result.Done {
		if slices.ContainsFunc(left, func(op operation) bool {
			return op.address == step.Address && !strings.HasPrefix(op.subject, "deposed")
		}) {
			return step.Address + " is listed as done"
		}
	}
	resumable := f == unauthorized || f == forbidden
	volatile := slices.ContainsFunc(w.resources, func(r *resource) bool { return r.volatile })
	switch {
	case result.Outcome == report.Applied && len(left) > 0:
		return "exit 0 with work undone"
	case result.Outcome != report.Applied && result.Outcome != report.Incomplete:
		return "an apply began, and the outcome says that nothing changed"
	case result.Outcome != report.Applied && resumable && undisturbed && !volatile:
		return "a plan that still held was not finished"
	case !resumable && f != taints && len(result.Rounds) > 1:
		return "it resumed"
	}
	return ""
}

// twoCreates is a world whose second create meets a lasting fault, or with first set, its first.
func twoCreates(f fault, first bool) *world {
	w := &world{now: time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)}
	for _, address := range []string{"kubernetes_thing.a", "kubernetes_thing.b"} {
		w.resources = append(w.resources, &resource{address: address, want: &object{value: "new"}})
	}
	w.approved = w.plan(nil)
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
	failingPlans := twoCreates(forbidden, false)
	failingPlans.beforePlan = func() fault { return forbidden }
	for name, c := range map[string]struct {
		world  *world
		adjust func(*run.Options)
		rounds int
		slept  []int
	}{
		"backs off until the timeout":      {twoCreates(forbidden, false), minute, 7, []int{2, 4, 8, 16, 20, 10}},
		"a new token is tried at once":     {twoCreates(unauthorized, false), minute, 8, []int{2, 4, 8, 16, 20, 10}},
		"failing plans are waited for":     {failingPlans, minute, 1, []int{2, 4, 8, 16, 20, 10}},
		"no wait without a change":         {twoCreates(forbidden, true), nil, 2, nil},
		"--max-rounds":                     {twoCreates(forbidden, false), func(o *run.Options) { o.MaxRounds = 3 }, 3, []int{2, 4}},
		"--replan=never has no resumption": {twoCreates(unauthorized, false), func(o *run.Options) { o.Freshness.Policy = freshness.Never }, 1, nil},
	} {
		result := c.world.apply(c.adjust)
		if result.Outcome != report.Incomplete || len(result.Rounds) != c.rounds || !cmp.Equal(seconds(c.world.slept), c.slept) {
			t.Errorf("%s: %s after %d rounds and waits of %v", name, result.Outcome, len(result.Rounds), c.world.slept)
		}
	}
}

func TestOnlyAClusterProvidersErrorIsResumed(t *testing.T) {
	w := twoCreates(unauthorized, false)
	w.resources[1].address = "vault_thing.b"
	w.approved = w.plan(nil)
	if result := w.apply(nil); len(result.Rounds) != 1 || result.Errors[0].Kind != "other" {
		t.Errorf("got %+v", result)
	}
}

func TestShowRunsOnlyToExplainARefusal(t *testing.T) {
	always := func(o *run.Options) { o.Freshness.Policy = freshness.Always }
	young, same, drifted := twoCreates(none, false), twoCreates(none, false), twoCreates(none, false)
	drifted.resources[0].want.value = "unapproved"
	got := fmt.Sprintln(young.apply(nil).Outcome, young.plans, young.shows) +
		fmt.Sprintln(same.apply(always).Outcome, same.plans, same.shows) +
		fmt.Sprintln(drifted.apply(always).Outcome, drifted.plans, drifted.shows, drifted.attempts)
	if want := "applied 0 0\napplied 1 0\nrefused 1 1 0\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
