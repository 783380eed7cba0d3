package drift_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// changes builds the changes at x_y.z from words such as "replace", "delete deposed",
// "no-op moved" and "update imported".
func changes(words ...string) (all []planfile.Change) {
	for _, text := range words {
		word, flags, _ := strings.Cut(text, " ")
		action := planfile.Action(word)
		change := fixture.Change("x_y.z", action, `{"id": "1", "a": 1}`, `{"id": "1", "a": 1}`)
		switch {
		case action == planfile.Create:
			change.Before, change.After = nil, fixture.Value(`{"id": "?", "a": 2}`)
		case action.Creates():
			change.After = fixture.Value(`{"id": "?", "a": 2}`)
		case action == planfile.Update:
			change.After = fixture.Value(`{"id": "1", "a": 2}`)
		case action != planfile.NoOp:
			change.After = nil
		}
		switch flags {
		case "deposed", "deposed2":
			change.Deposed = flags
		case "moved":
			change.MovedFrom = "x_y.old"
		case "imported":
			change.Import = map[string]planfile.Value{"id": "1"}
		case "imported2":
			change.Import = map[string]planfile.Value{"id": "2"}
		case "tainted":
			change.Tainted = true
		case "requested":
			change.ReplaceRequested = true
		}
		all = append(all, change)
	}
	return all
}

func progressOf(work drift.Work) *drift.Progress {
	return &drift.Progress{Work: map[string]drift.Work{"x_y.z": work}}
}

func TestWhatIsLeft(t *testing.T) {
	const cbd = "create-before-destroy"
	nothing, created, updated, deleted := drift.Work{}, drift.Work{Created: true}, drift.Work{Updated: true}, drift.Work{Deleted: 1}
	for _, c := range []struct {
		approved []planfile.Change
		work     drift.Work
		fresh    []planfile.Change
		want     string
	}{
		{changes("create"), nothing, changes("create"), ""},
		{changes("create"), nothing, changes("no-op"), "step-missing"},
		{changes("create"), created, changes("no-op"), ""},
		{changes("create"), created, changes("create"), "step-repeated"},
		{changes("create"), deleted, changes("create"), "step-repeated"},
		{changes("update"), updated, changes("no-op"), ""},
		{changes("update"), updated, changes("update"), "step-repeated"},
		{changes("update"), nothing, changes("no-op"), "new-value a"},
		{changes("update"), nothing, nil, "step-missing"},
		{changes("update"), nothing, changes("delete"), "step-changed"},
		{changes("delete"), deleted, nil, ""},
		{changes("delete"), nothing, nil, "step-missing"},
		{changes("delete"), deleted, changes("delete"), "step-repeated"},
		{changes("forget"), nothing, nil, ""},
		{changes("forget"), nothing, changes("no-op"), "step-missing"},
		{changes("replace"), deleted, changes("create"), ""},
		{changes("replace"), deleted, changes("replace"), "step-changed"},
		{changes("replace"), nothing, changes("create"), "step-changed"},
		{changes("replace"), nothing, changes("replace tainted"), "step-changed"},
		{changes("replace tainted"), nothing, changes("replace tainted"), ""},
		{changes(cbd), created, changes("no-op", "delete deposed"), ""},
		{changes(cbd), created, changes("no-op"), "step-missing"},
		{changes(cbd), created, changes("no-op", "delete deposed", "delete deposed2"), "step-added"},
		{changes(cbd), drift.Work{Created: true, Deleted: 1}, changes("no-op"), ""},
		{changes(cbd), drift.Work{Created: true, Deleted: 1}, changes("no-op", "delete deposed"), "step-added"},
		{changes("delete deposed"), nothing, changes("delete deposed"), ""},
		{changes("delete deposed"), nothing, nil, "step-missing"},
		{changes("delete deposed"), deleted, nil, ""},
		{changes("delete deposed", "delete deposed2"), deleted, nil, "step-missing"},
		{changes("delete deposed", "delete"), deleted, nil, "step-missing"},
		{changes("forget deposed"), nothing, nil, ""},
		{changes("no-op moved"), nothing, changes("no-op moved"), ""},
		{changes("no-op moved"), nothing, changes("no-op"), ""},
		{changes("no-op moved"), nothing, nil, "step-missing"},
		{changes("no-op"), nothing, changes("no-op moved"), "step-added"},
		{changes("replace moved"), deleted, changes("create"), ""},
		{changes("delete moved"), deleted, nil, ""},
		{changes("update imported"), nothing, changes("update"), ""},
		{changes("update imported"), nothing, changes("update imported"), ""},
		{changes("update imported"), nothing, changes("update imported2"), "step-changed"},
		{changes("create moved"), nothing, changes("create"), ""},
		{changes("delete"), created, nil, "step-missing"},
		{changes("delete"), updated, nil, "step-missing"},
		{changes("update"), deleted, changes("create"), "step-repeated, step-changed"},
		{changes("no-op"), nothing, changes("no-op", "delete"), "step-added"},
		{changes("no-op imported"), nothing, nil, "step-missing"},
		{changes("update"), nothing, changes("update imported"), "step-changed"},
	} {
		got := drift.Compare(planOf(c.approved...), planOf(c.fresh...), drift.Options{Progress: progressOf(c.work)}).Differences
		if brief(got) != c.want {
			t.Errorf("%+v\nafter %+v, then\n%+v:\ngot %q, want %q", c.approved, c.work, c.fresh, brief(got), c.want)
		}
	}
}

func TestBeforeTheFirstApplyNothingIsDone(t *testing.T) {
	for _, approved := range []string{"forget", "forget deposed", "no-op moved", "no-op imported", "update"} {
		if got := brief(drift.Compare(planOf(changes(approved)...), planOf(changes("no-op")...), drift.Options{}).Differences); got != "step-missing" {
			t.Errorf("%s: got %q", approved, got)
		}
	}
}

func TestStepsAndRemaining(t *testing.T) {
	saved, replanned := &drift.Progress{Serial: 1}, &drift.Progress{Plans: []*planfile.Plan{planOf(changes("no-op")...)}}
	for _, c := range []struct {
		approved []planfile.Change
		progress *drift.Progress
		want     string // done, not done, remaining
	}{
		{changes("no-op"), nil, "[] [] []"},
		{changes("create"), nil, "[] [{x_y.z create }] [x_y.z]"},
		{changes("create"), progressOf(drift.Work{Created: true}), "[{x_y.z create }] [] []"},
		{changes("update moved"), progressOf(drift.Work{UpdateFailed: true}), "[] [{x_y.z move from x_y.old, update }] [x_y.old x_y.z]"},
		{changes("update imported"), progressOf(drift.Work{Updated: true}), "[{x_y.z import, update }] [] []"},
		{changes("no-op moved"), &drift.Progress{}, "[] [{x_y.z move from x_y.old }] [x_y.old x_y.z]"},
		{changes("no-op moved"), saved, "[{x_y.z move from x_y.old }] [] []"},
		{changes("forget"), &drift.Progress{}, "[] [{x_y.z forget }] [x_y.z]"},
		{changes("forget"), saved, "[] [{x_y.z forget a forget is not logged; it is done if `state list` no longer shows the object}] [x_y.z]"},
		{changes("forget"), replanned, "[{x_y.z forget }] [] []"},
		{changes("replace"), nil, "[] [{x_y.z replace }] [x_y.z]"},
		{changes("replace"), progressOf(drift.Work{Deleted: 1}), "[] [{x_y.z replace the old object is deleted, the new one is not created}] [x_y.z]"},
		{changes("replace"), progressOf(drift.Work{Created: true}), "[] [{x_y.z replace the new object is created, the old one is not deleted}] [x_y.z]"},
		{changes("replace"), progressOf(drift.Work{Created: true, Deleted: 1}), "[{x_y.z replace }] [] []"},
		{changes("create"), saved, "[] [{x_y.z create }] [x_y.z]"},
		{changes("update", "delete deposed"), progressOf(drift.Work{Deleted: 1}), "[{x_y.z (deposed object deposed) delete }] [{x_y.z update }] [x_y.z]"},
		{changes("delete", "delete deposed"), &drift.Progress{Plans: []*planfile.Plan{planOf(changes("delete")...)}}, "[{x_y.z (deposed object deposed) delete }] [{x_y.z delete }] [x_y.z]"},
		{changes("create-before-destroy"), &drift.Progress{Plans: []*planfile.Plan{planOf(changes("no-op", "delete deposed")...)}}, "[] [{x_y.z create-before-destroy }] [x_y.z]"},
		{changes("delete", "delete deposed"), progressOf(drift.Work{Deleted: 1}), "[] [{x_y.z delete } {x_y.z (deposed object deposed) delete }] [x_y.z]"},
	} {
		done, notDone := c.progress.Steps(planOf(c.approved...))
		if got := fmt.Sprint(done, notDone, c.progress.Remaining(planOf(c.approved...))); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestReplacements(t *testing.T) {
	approved := planOf(changes("replace requested", "delete deposed")...)
	got := fmt.Sprint(progressOf(drift.Work{}).Replacements(approved), progressOf(drift.Work{Created: true}).Replacements(approved))
	if got != "[x_y.z] []" {
		t.Errorf("got %s", got)
	}
}

func TestANarrowedPlan(t *testing.T) {
	for name, c := range map[string]struct {
		approved, fresh []planfile.Change
		work            drift.Work
		want            string
	}{
		"lacks what is done":         {changes("create"), nil, drift.Work{Created: true}, ""},
		"lacks a move that is saved": {changes("no-op moved"), nil, drift.Work{}, ""},
		"lacks a step that is left":  {changes("update"), nil, drift.Work{}, "step-missing"},
		"lacks a forget that is due": {changes("forget"), nil, drift.Work{}, "step-missing"},
		"has another step":           {changes("no-op"), changes("update"), drift.Work{}, "step-added"},
	} {
		t.Run(name, func(t *testing.T) {
			approved, fresh := planOf(c.approved...), planOf(c.fresh...)
			approved.Outputs, approved.Excludes = []planfile.Change{fixture.Change("output.o", planfile.Create, "null", "1")}, []string{"x_y.excluded"}
			fresh.Targets, fresh.State.Objects = []string{"x_y.other"}, []planfile.Object{fixture.Object("x_y.z", `{"id": "1"}`)}
			opts := drift.Options{Progress: progressOf(c.work), Narrowed: true}
			if got := brief(drift.Compare(approved, fresh, opts).Differences); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			fresh.Outputs = []planfile.Change{fixture.Change("output.o", planfile.Create, "null", "2")}
			if got := brief(drift.Compare(approved, fresh, opts).Differences); !strings.Contains(got, "new-value") {
				t.Errorf("with an output that differs, got %q", got)
			}
		})
	}
}

func TestAFailedUpdateThatLooksDone(t *testing.T) {
	for name, c := range map[string]struct{ address, before, after, want string }{
		"read back":                       {"kubernetes_config_map_v1_data.a", `{"a": 1}`, `{"a": 2}`, ""},
		"not read back":                   {"kubectl_manifest.a", `{"a": 1}`, `{"a": 2}`, "step-missing a"},
		"a removal":                       {"kubernetes_config_map.a", `{"m": {"k": 1}}`, `{"m": {}}`, "step-missing m.k"},
		"an emptied text":                 {"kubernetes_config_map.a", `{"a": "b"}`, `{"a": ""}`, "step-missing a"},
		"no write-only value":             {"kubernetes_config_map.a", `{"a": 1, "data_wo": null}`, `{"a": 2, "data_wo": null}`, ""},
		"a write-only value":              {"kubernetes_secret.a", `{"a": 1, "data_wo": null}`, `{"a": 2, "data_wo": null}`, "step-missing a"},
		"a rollout":                       {"kubernetes_deployment_v1.a", `{"a": 1, "wait_for_rollout": true}`, `{"a": 2, "wait_for_rollout": true}`, "step-missing"},
		"no rollout":                      {"kubernetes_deployment_v1.a", `{"a": 1, "wait_for_rollout": false}`, `{"a": 2, "wait_for_rollout": false}`, ""},
		"a manifest's wait":               {"kubernetes_manifest.a", `{"a": 1, "wait": [{}]}`, `{"a": 2, "wait": [{}]}`, "step-missing"},
		"a manifest":                      {"kubernetes_manifest.a", `{"a": 1, "wait": []}`, `{"a": 2, "wait": []}`, ""},
		"a type of which we know nothing": {"kubernetes_resource_quota.a", `{"a": 1}`, `{"a": 2}`, "step-missing"},
	} {
		t.Run(name, func(t *testing.T) {
			approved := planOf(fixture.Change(c.address, planfile.Update, c.before, c.after))
			fresh := planOf(fixture.Change(c.address, planfile.NoOp, c.after, c.after))
			approved.Modules = fixture.Modules("", `resource "kubernetes_secret" "a" { data_wo = 1 }`)
			fresh.Modules = approved.Modules
			progress := &drift.Progress{Work: map[string]drift.Work{c.address: {UpdateFailed: true}}}
			if got := brief(drift.Compare(approved, fresh, drift.Options{Progress: progress}).Differences); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			progress.Work = map[string]drift.Work{"x_y.other": {Created: true}}
			if got := brief(drift.Compare(approved, fresh, drift.Options{Progress: progress}).Differences); got != "" {
				t.Errorf("where the update never began, got %q", got)
			}
		})
	}
}

func TestInvocationsCountByTrigger(t *testing.T) {
	const action = "action.x_y.z"
	plan := func(triggers string) *planfile.Plan {
		p := planOf()
		for _, trigger := range strings.Fields(triggers) {
			p.Invocations = append(p.Invocations, planfile.Invocation{Address: action, Trigger: trigger})
		}
		return p
	}
	for name, c := range map[string]struct {
		approved   string
		runs       int
		ran, fresh string
		want       string
		done       int
	}{
		"the other one is left":  {"a b", 1, "a", "b", "", 1},
		"the same one again":     {"a b", 1, "a", "a", "step-missing, step-repeated", 1},
		"one is lost":            {"a b", 1, "a", "", "step-missing", 1},
		"one more":               {"a", 0, "", "a b", "step-added", 0},
		"twice for one trigger":  {"a a", 1, "", "a", "", 1},
		"an unknown trigger":     {"a b", 1, "", "a b", "unverifiable", 0},
		"more runs than planned": {"a", 2, "a a", "", "unverifiable", 1},
	} {
		t.Run(name, func(t *testing.T) {
			progress := &drift.Progress{Work: map[string]drift.Work{action: {Invoked: c.runs}}, Triggers: map[string][]string{action: strings.Fields(c.ran)}}
			got := brief(drift.Compare(plan(c.approved), plan(c.fresh), drift.Options{Progress: progress}).Differences)
			if done, _ := progress.Steps(plan(c.approved)); got != c.want || len(done) != c.done {
				t.Errorf("got %q and %d done, want %q and %d", got, len(done), c.want, c.done)
			}
		})
	}
}

// Only what this run has changed can explain why an object is no longer as the reviewer saw it.
func TestAnotherOldValueInALaterRound(t *testing.T) {
	all, _ := drift.ParsePattern("*")
	for name, c := range map[string]struct {
		elsewhere, here drift.Work
		ignore          []drift.Pattern
		want            string
	}{
		"with nothing done":            {want: "old-value a"},
		"unless it is ignored":         {ignore: []drift.Pattern{all}},
		"after an update":              {elsewhere: drift.Work{Updated: true}},
		"after a delete":               {elsewhere: drift.Work{Deleted: 1}},
		"after an action":              {elsewhere: drift.Work{Invoked: 1}},
		"after a delete and an action": {elsewhere: drift.Work{Deleted: 1, Invoked: 1}},
		"after its own failed":         {here: drift.Work{UpdateFailed: true}},
	} {
		t.Run(name, func(t *testing.T) {
			fresh := changes("update")
			fresh[0].Before = fixture.Value(`{"id": "1", "a": 3}`)
			opts := drift.Options{Ignore: c.ignore, Progress: &drift.Progress{Work: map[string]drift.Work{"x_y.other": c.elsewhere, "x_y.z": c.here}}}
			if got := brief(drift.Compare(planOf(changes("update")...), planOf(fresh...), opts).Differences); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnImportOfAnotherObjectUnderTheSameID(t *testing.T) {
	fresh := changes("no-op imported")
	fresh[0].Before = fixture.Value(`{"id": "1", "uid": "new"}`)
	if got := brief(drift.Compare(planOf(changes("no-op imported")...), planOf(fresh...), drift.Options{}).Differences); got != "identity uid" {
		t.Errorf("got %q", got)
	}
}
