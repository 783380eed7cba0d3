package drift_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func TestMovedOn(t *testing.T) {
	first, second := fixture.EKSToken("20250101T120000Z"), fixture.EKSToken("20250101T130000Z")
	for name, c := range map[string]struct{ address, was, now, want string }{
		"nothing":                 {"x_y.z", `{"a": 1}`, `{"a": 1}`, ""},
		"an autoscaler":           {"aws_eks_node_group.z", `{"scaling": [{"desired": 1}]}`, `{"scaling": [{"desired": 5}]}`, "moved-on scaling[0].desired"},
		"bookkeeping":             {"kubernetes_service.z", `{"metadata": [{"generation": 1}], "status": [1]}`, `{"metadata": [{"generation": 2}], "status": [2]}`, ""},
		"a status that users set": {"aws_iam_access_key.z", `{"status": "Active"}`, `{"status": "Inactive"}`, "moved-on status"},
		"a label of that name":    {"kubernetes_service.z", `{"metadata": [{"labels": {"generation": 1}}]}`, `{"metadata": [{"labels": {"generation": 2}}]}`, "moved-on metadata[0].labels.generation"},
		"a rotated credential":    {"x_y.z", `{"a": "` + first + `"}`, `{"a": "` + second + `"}`, ""},
		"the keys of a secret":    {"x_y.z", `{"secret": {"a": 1, "b": 1}}`, `{"secret": {"a": 2, "b": 2}}`, "moved-on secret"},
		"two paths":               {"x_y.z", `{"a": 1, "b": 1}`, `{"a": 2, "b": 2}`, "moved-on a, moved-on b"},
	} {
		t.Run(name, func(t *testing.T) {
			plan := func(before, token string) *planfile.Plan {
				p := planOf(fixture.Change(c.address, planfile.Update, before, before), fixture.Change("x_y.untouched", planfile.NoOp, `"`+token[20:]+`"`, "{}"))
				if strings.Contains(before, "secret") {
					p.Changes[0].Sensitive = []planfile.Path{{"secret"}}
				}
				p.State.Objects = []planfile.Object{fixture.Object("data.aws_eks_cluster_auth.a", `{"token": "`+token+`"}`)}
				return p
			}
			verdict := drift.Judge(plan(c.was, first), plan(c.now, second), drift.Options{})
			moved := slices.DeleteFunc(verdict.Tolerated, func(d report.Difference) bool { return d.Kind == report.Rotated })
			if got := brief(moved); got != c.want || len(verdict.Differences) > 0 || (len(verdict.Follow) > 0) != (c.want != "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestConflictsOfAnObject(t *testing.T) {
	const before = `{"id": "1", "ami": "a", "scaling": [{"max": 1, "desired": 1}], "status": "ACTIVE"}`
	edit := func(text, from, to string) string { return strings.Replace(text, from, to, 1) }
	after := edit(before, `"max": 1`, `"max": 2`)
	ignore, _ := drift.ParsePattern("*:scaling")
	for name, c := range map[string]struct {
		approved, fresh planfile.Action
		now, planned    string
		ignore          []drift.Pattern
		want, tolerated string
	}{
		"nothing":                 {planfile.Update, planfile.Update, before, after, nil, "", ""},
		"a new AMI":               {planfile.Update, planfile.Update, before, edit(after, `"a"`, `"b"`), nil, "", "left-for-next-plan ami"},
		"now a replace":           {planfile.Update, planfile.DeleteThenCreate, before, after, nil, "", "left-for-next-plan"},
		"a step more":             {planfile.NoOp, planfile.Update, edit(before, `"1"`, `"2"`), after, nil, "", "left-for-next-plan"},
		"the written path":        {planfile.Update, planfile.Update, edit(before, `"max": 1`, `"max": 9`), after, nil, "old-value scaling[0].max", ""},
		"done by hand":            {planfile.Update, planfile.NoOp, after, after, nil, "old-value scaling[0].max", ""},
		"beside it":               {planfile.Update, planfile.Update, edit(before, `"desired": 1`, `"desired": 5`), edit(after, `"desired": 1`, `"desired": 5`), nil, "", "moved-on scaling[0].desired"},
		"which a plan would undo": {planfile.Update, planfile.Update, edit(before, `"a"`, `"b"`), after, nil, "old-value ami", ""},
		"ignored":                 {planfile.Update, planfile.Update, edit(before, `"max": 1`, `"max": 9`), after, []drift.Pattern{ignore}, "", "ignored scaling[0].max"},
		"in another attribute":    {planfile.Update, planfile.Update, edit(before, `"a"`, `"b"`), edit(after, `"a"`, `"b"`), nil, "", "moved-on ami"},
		"bookkeeping":             {planfile.Update, planfile.Update, edit(before, "ACTIVE", "BUSY"), edit(after, "ACTIVE", "BUSY"), nil, "", ""},
		"another object":          {planfile.Delete, planfile.Delete, edit(before, `"1"`, `"2"`), after, nil, "identity id", ""},
		"edited, to be deleted":   {planfile.Delete, planfile.Delete, after, after, nil, "", ""},
		"gone":                    {planfile.DeleteThenCreate, planfile.Create, "null", after, nil, "step-missing", ""},
	} {
		t.Run(name, func(t *testing.T) {
			approved := planOf(fixture.Change("aws_eks_node_group.z", c.approved, before, after))
			fresh := planOf(fixture.Change("aws_eks_node_group.z", c.fresh, c.now, c.planned))
			approved.SensitivityKnown, fresh.SensitivityKnown, fresh.Targets = true, true, []string{"aws_eks_node_group.z"}
			got := conflicts(approved, fresh, drift.Options{Ignore: c.ignore})
			if brief(got.Differences) != c.want || brief(got.Tolerated) != c.tolerated {
				t.Errorf("got %q and %q, want %q and %q", brief(got.Differences), brief(got.Tolerated), c.want, c.tolerated)
			}
			for _, d := range got.Tolerated {
				if d.Approved+d.Fresh != "" || d.Lines != nil {
					t.Errorf("what is left for the next plan shows values: %+v", d)
				}
			}
		})
	}
}

// kubectl_manifest shows an edit on the cluster only as another fingerprint, which no update names.
func TestConflictsOfAManifest(t *testing.T) {
	const before = `{"yaml_body": "old", "live_manifest_incluster": "print", "live_uid": "uid"}`
	for changed, want := range map[string]string{`"print"`: "old-value live_manifest_incluster", `"uid"`: "identity live_uid"} {
		plan := func(before string) *planfile.Plan {
			return planOf(fixture.Change("kubectl_manifest.z", planfile.Update, before, strings.Replace(before, "old", "new", 1)))
		}
		if got := brief(conflicts(plan(before), plan(strings.Replace(before, changed, `"another"`, 1)), drift.Options{}).Differences); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestConflictsNeedsEachObjectRefreshed(t *testing.T) {
	fresh := planOf()
	fresh.State.Objects = []planfile.Object{fixture.Object("x_y.z", `{"id": "1", "a": 1}`)}
	if got := brief(conflicts(planOf(changes("update")...), fresh, drift.Options{}).Differences); got != "step-missing" {
		t.Errorf("got %q", got)
	}
	if got := brief(conflicts(planOf(changes("delete")...), planOf(), drift.Options{}).Differences); got != "step-missing" {
		t.Errorf("of an object that is not in the state either, got %q", got)
	}
	fresh.Changes = changes("update")
	fresh.Changes[0].Provider.Address += ".other"
	if got := brief(conflicts(planOf(changes("update")...), fresh, drift.Options{}).Differences); got != "step-changed" {
		t.Errorf("through another provider, got %q", got)
	}
}

func TestWhatIsLeftForTheNextPlan(t *testing.T) {
	for name, want := range map[string]string{
		"new-value":   "terraform_data.app input would get another value in a new plan",
		"extra-step":  "terraform_data.extra[0]  has another step in a new plan (create)",
		"provisioner": "data.terraform_remote_state.inputs outputs.all.command changed, and flows into a provisioner or connection of terraform_data.job",
	} {
		got := conflicts(fixture.Plan(t, "pairs/approved"), fixture.Plan(t, "pairs/"+name), drift.Options{}).Tolerated
		if len(got) != 1 || got[0].Kind != report.LeftForNextPlan || got[0].Address+" "+got[0].Path+" "+got[0].Message != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestConflictsOfAProvider(t *testing.T) {
	for setting, want := range map[string]string{
		`region = data.x.d.v`:                          "hidden-input v",
		`default_tags { tags = { By = data.x.d.v } }`:  "",
		"region = data.x.d.v\nuser_agent = data.x.d.v": "hidden-input v",
	} {
		for _, action := range []planfile.Action{planfile.Update, planfile.DeleteThenCreate} {
			plan := func(v string, action planfile.Action) *planfile.Plan {
				p := planOf(changes(string(action))...)
				p.Modules = fixture.Modules("", "data \"x\" \"d\" {}\nresource \"x_y\" \"z\" {}\nprovider \"x\" {\n"+setting+"\n}")
				p.State.Objects = []planfile.Object{fixture.Object("data.x.d", `{"v": "`+v+`"}`)}
				return p
			}
			if got := brief(conflicts(plan("a", planfile.Update), plan("b", action), drift.Options{}).Differences); got != want {
				t.Errorf("%s, with a fresh %s: got %q, want %q", setting, action, got, want)
			}
		}
	}
}

func TestWhatIsSaidOfDriftThatIsNoConflict(t *testing.T) {
	edited, invoking := planOf(changes("update")...), planOf(changes("update")...)
	edited.Changes[0].Before, edited.Changes[0].After = fixture.Value(`{"id": "1", "a": 1, "b": 1}`), fixture.Value(`{"id": "1", "a": 2, "b": 1}`)
	invoking.Invocations = []planfile.Change{{Action: planfile.Invoke, Address: "action.x_y.z", Trigger: "a"}}
	for want, fresh := range map[string]*planfile.Plan{"has changed since the approval, and keeps its current value": edited, "has another step in a new plan (invoke on a)": invoking} {
		if got := conflicts(planOf(changes("update")...), fresh, drift.Options{}); len(got.Differences) > 0 || messages(got.Tolerated) != want {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestTheKeysOfOneSecretAreOneConflict(t *testing.T) {
	plan := func(before string) *planfile.Plan {
		p := planOf(fixture.Change("x_y.z", planfile.Update, before, `{"secret": {"a": 3, "b": 3}}`))
		p.SensitivityKnown, p.Changes[0].Sensitive = true, []planfile.Path{{"secret"}}
		return p
	}
	if got := brief(conflicts(plan(`{"secret": {"a": 1, "b": 1}}`), plan(`{"secret": {"a": 2, "b": 2}}`), drift.Options{}).Differences); got != "old-value secret" {
		t.Errorf("got %q", got)
	}
}

func conflicts(approved, fresh *planfile.Plan, opts drift.Options) report.Comparison {
	opts.Check = drift.Conflicts
	return drift.Compare(approved, fresh, opts)
}

func TestAChangeIsNotFollowedIfOtherWorkDependsOnIt(t *testing.T) {
	const object = "data \"x\" \"d\" {}\nresource \"x_y\" \"z\" {\nmax = 2\n"
	for name, c := range map[string]struct{ config, want string }{
		"nothing reads it":      {object + "}\nresource \"y_step\" \"s\" { input = x_y.z.max }", ""},
		"a step reads it":       {object + "}\nresource \"y_step\" \"s\" { input = x_y.z.size }", "moved-on size"},
		"a provider's host":     {object + "}\nprovider \"y\" { host = x_y.z.size }", "hidden-input size, moved-on size"},
		"a provider's login":    {object + "}\nprovider \"y\" { token = x_y.z.size }", ""},
		"it is configured anew": {object + "size = data.x.d.v\n}", "old-value size"},
		"but ignore_changes":    {object + "size = data.x.d.v\nlifecycle { ignore_changes = [size] }\n}", ""},
	} {
		plan := func(size string) *planfile.Plan {
			p := planOf(fixture.Change("x_y.z", planfile.Update, `{"max": 1, "size": `+size+`}`, `{"max": 2, "size": `+size+`}`), fixture.Change("y_step.s", planfile.Create, "null", `{}`))
			p.Modules, p.State.Objects = fixture.Modules("", c.config), []planfile.Object{fixture.Object("data.x.d", `{"v": `+size+`}`)}
			return p
		}
		if got := brief(conflicts(plan("1"), plan("5"), drift.Options{}).Differences); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFailedUpdatesOwnValueIsNoConflict(t *testing.T) {
	approved := planOf(fixture.Change("x_y.z", planfile.Update, `{"a": 1}`, `{"a": 2}`))
	for now, want := range map[string]string{`{"a": 2}`: "", `{"a": 3}`: "old-value a"} {
		fresh := planOf(fixture.Change("x_y.z", planfile.Update, now, `{"a": 2}`))
		if got := brief(conflicts(approved, fresh, drift.Options{Sent: []string{"x_y.z"}}).Differences); got != want {
			t.Errorf("%s: got %q, want %q", now, got, want)
		}
	}
}
