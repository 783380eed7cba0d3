package drift_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func causeOf(d report.Difference) string {
	return d.Cause + map[bool]string{true: " (recurs)"}[d.Recurs] + map[bool]string{true: " (may recur)"}[d.MayRecur]
}

func TestTheCauseOfAValue(t *testing.T) {
	const planRole, applyRole = "arn:aws:sts::1:assumed-role/a/plan", "arn:aws:sts::1:assumed-role/a/apply"
	const caller = "data.x.d.v says who is calling, and plan and apply run as different roles or sessions (recurs)"
	planned := time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct{ own, defaults, was, now, want string }{
		"a data source":        {"data.x.d.v", "1", "a", "b", "data.x.d.v changed"},
		"the caller":           {"data.x.d.v", "1", planRole, applyRole, caller},
		"a default tag":        {"", "data.x.d.v", planRole, applyRole, caller},
		"beside another tag":   {"", "data.x.d.v, At = plantimestamp()", planRole, applyRole, caller},
		"the plan's time":      {"", "plantimestamp()", "a", "b", "it uses plantimestamp(), which differs in every plan (recurs)"},
		"a file":               {`file("a.txt")`, "1", "a", "b", "it reads a.txt, which may have changed"},
		"the directory":        {"path.cwd", "1", "a", "b", "it uses the working directory. If you can, start tfreplan where the plan was started; --dir, like -chdir, does not change path.cwd (recurs)"},
		"nothing that we know": {`"a"`, "data.x.d.v", "a", "b", ""},
	} {
		t.Run(name, func(t *testing.T) {
			plan := func(v string, created time.Time) *planfile.Plan {
				tags, body := "null", ""
				if c.own != "" {
					tags, body = `{"By": "`+v+`"}`, "tags = { By = "+c.own+" }"
				}
				p := planOf(fixture.Change("x_y.z", planfile.Create, "null", `{"tags": `+tags+`, "tags_all": {"By": "`+v+`"}}`))
				p.Modules = fixture.Modules("", fmt.Sprintf("data \"x\" \"d\" {}\nresource \"x_y\" \"z\" {\n%s\n}\nprovider \"x\" {\ndefault_tags { tags = { By = %s } }\n}", body, c.defaults))
				p.Created, p.State.Objects = created, []planfile.Object{fixture.Object("data.x.d", `{"v": "`+v+`"}`)}
				return p
			}
			got := drift.Compare(plan(c.was, planned), plan(c.now, planned.Add(24*time.Hour)), drift.Options{}).Differences
			if last := got[len(got)-1]; last.Ignore != "x_y.z:tags_all.By" || causeOf(last) != c.want {
				t.Errorf("got %+v, want %q", got, c.want)
			}
		})
	}
}

func TestTheCauseOfAStep(t *testing.T) {
	edited := changes("update")
	edited[0].Before = fixture.Value(`{"id": "1", "a": 3}`)
	for want, c := range map[string]struct {
		approved, fresh []planfile.Change
	}{
		"it was deleted outside Terraform": {changes("update"), changes("create")},
		"it was created outside Terraform": {changes("create"), changes("no-op")},
		"it was changed outside Terraform": {changes("no-op"), edited},
		"it is tainted":                    {changes("create"), changes("replace tainted")},
	} {
		got := drift.Compare(planOf(c.approved...), planOf(c.fresh...), drift.Options{}).Differences
		if len(got) != 1 || !strings.HasPrefix(got[0].Cause, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

// Each row has more than one possible cause. Between the plans, data.x.d.v, data.x.d.caller and var.v have changed.
func TestTheLikeliestCauseIsNamed(t *testing.T) {
	const caller = "data.x.d.caller says who is calling, and plan and apply run as different roles or sessions (recurs)"
	step := func(action planfile.Action, before, after int) planfile.Change {
		return fixture.Change("x_y.z", action, fmt.Sprintf(`{"a": %d}`, before), fmt.Sprintf(`{"a": %d}`, after))
	}
	idle, update, another, edited := step(planfile.NoOp, 1, 1), step(planfile.Update, 1, 2), step(planfile.Update, 1, 3), step(planfile.Update, 4, 3)
	editCode := func(p *planfile.Plan) { p.Modules[""].Files["new.tf"] = nil }
	editFiles := func(p *planfile.Plan) {
		editCode(p)
		for call := range p.FunctionResults {
			p.FunctionResults[call] = "another hash"
		}
	}
	for name, c := range map[string]struct {
		expression      string
		approved, fresh planfile.Change
		edit            func(fresh *planfile.Plan)
		want            string
	}{
		"a value: a real change, not the caller":  {`[data.x.d.caller, data.x.d.v]`, update, another, nil, "data.x.d.v changed"},
		"a value: a variable":                     {`var.v`, update, another, nil, "var.v has another value"},
		"a value: its input, not an edit":         {`data.x.d.v`, update, another, editCode, "data.x.d.v changed"},
		"a value: the edited file that it reads":  {`file("a.txt")`, update, another, editFiles, "it reads a.txt, which may have changed"},
		"a step more: what it writes":             {`data.x.d.v`, idle, edited, nil, "data.x.d.v changed"},
		"a step more: the object, not a guess":    {`file("a.txt")`, idle, edited, nil, "it was changed outside Terraform"},
		"a step more: another apply":              {`1`, idle, edited, func(p *planfile.Plan) { p.State.Serial++ }, "it was changed by another apply"},
		"a step less: what it would have written": {`data.x.d.caller`, update, idle, nil, caller},
	} {
		t.Run(name, func(t *testing.T) {
			plan := func(v string, change planfile.Change) *planfile.Plan {
				p := planOf(change, fixture.Change("data.x.late", planfile.Read, "null", `{"v": "?"}`))
				p.Modules = fixture.Modules("", `
variable "v" {}
data "x" "d" {}
data "x" "late" {}
resource "x_y" "z" { a = `+c.expression+` }`)
				p.Variables = map[string]planfile.Variable{"v": {Value: v}}
				p.State.Objects = []planfile.Object{fixture.Object("data.x.d", `{"v": "`+v+`", "caller": "arn:aws:sts::1:assumed-role/a/`+v+`"}`)}
				call := sha256.Sum256([]byte(`file|cty.StringVal("a.txt")`))
				p.FunctionResults = map[string]string{string(call[:]): "a hash"}
				return p
			}
			approved, fresh := plan("a", c.approved), plan("b", c.fresh)
			if c.edit != nil {
				c.edit(fresh)
			}
			got := drift.Compare(approved, fresh, drift.Options{}).Differences
			if last := got[len(got)-1]; last.Address != "x_y.z" || causeOf(last) != c.want {
				t.Errorf("got %+v, want %q", got, c.want)
			}
		})
	}
}

func TestTheCauseOfWhatARefreshOnlyPlanRecords(t *testing.T) {
	plan := func(v string) *planfile.Plan {
		return &planfile.Plan{
			Mode:      planfile.RefreshOnly,
			Refreshed: []planfile.Change{fixture.Change("x_y.z", planfile.Update, `{"a": 1}`, `{"a": `+v+`}`)},
			Outputs:   []planfile.Change{{Address: "output.o", Action: planfile.Create, After: v}},
		}
	}
	got := drift.Compare(plan("2"), plan("3"), drift.Options{}).Differences
	if places(got) != "new-value output.o, new-value x_y.z a" || got[0].Cause != "" || got[1].Cause != "it was changed outside Terraform" {
		t.Errorf("got %+v", got)
	}
}

func TestAnUpdateThatNobodyApprovedShowsWhatItWrites(t *testing.T) {
	const before = `{"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, "secret": 1}`
	for name, c := range map[string]struct{ after, want string }{
		"a value":            {`{"a": 2, "b": 1, "c": 1, "d": 1, "e": 1, "secret": 1}`, "  a:|- 1|+ 2"},
		"but no unknown":     {`{"a": "?", "b": 2, "c": 1, "d": 1, "e": 1, "secret": 1}`, "  b:|- 1|+ 2"},
		"and no secret":      {`{"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, "secret": 2}`, "  secret:|- (sensitive)|+ (sensitive)"},
		"several lines":      {`{"a": "x\ny", "b": 1, "c": 1, "d": 1, "e": 1, "secret": 1}`, "  a:|- 1|+ x|+ y"},
		"only the first few": {`{"a": 2, "b": 2, "c": 2, "d": 2, "e": 2, "secret": 1}`, "  a:|- 1|+ 2|  b:|- 1|+ 2|  c:|- 1|+ 2|  d:|- 1|+ 2"},
	} {
		t.Run(name, func(t *testing.T) {
			approved, fresh := planOf(fixture.Change("x_y.z", planfile.NoOp, before, before)), planOf(fixture.Change("x_y.z", planfile.Update, before, c.after))
			approved.SensitivityKnown, fresh.SensitivityKnown, fresh.Changes[0].Sensitive = true, true, []planfile.Path{{"secret"}}
			if got := drift.Compare(approved, fresh, drift.Options{}).Differences; brief(got) != "step-added" || strings.Join(got[0].Lines, "|") != c.want {
				t.Errorf("got %+v, want %q", got, c.want)
			}
		})
	}
}

func TestAShortSecretIsNotNamedAsAKey(t *testing.T) {
	plan := func(v string) *planfile.Plan {
		p := planOf(fixture.Change("x_y.z", planfile.Create, "null", `{"secret": "s3s4m3", "users": {"s3s4m3": `+v+`}}`))
		p.SensitivityKnown, p.Changes[0].Sensitive = true, []planfile.Path{{"secret"}}
		return p
	}
	if got := brief(drift.Compare(plan("1"), plan("2"), drift.Options{}).Differences); got != "new-value users" {
		t.Errorf("got %q", got)
	}
}

func TestEachValueOfALongListHasACause(t *testing.T) {
	plan := func(element string) *planfile.Plan {
		list := "[" + strings.Repeat(element+",", 30) + element + "]"
		p := planOf(fixture.Change("x_y.z", planfile.Create, "null", `{"input": `+list+`}`))
		p.Modules = fixture.Modules("", "data \"x\" \"d\" {}\nresource \"x_y\" \"z\" { input = data.x.d.list }")
		p.State.Objects = []planfile.Object{fixture.Object("data.x.d", `{"list": `+list+`}`)}
		return p
	}
	got := drift.Compare(plan("1"), plan("2"), drift.Options{}).Differences
	if text := fmt.Sprint(got); len(got) != 31 || strings.Count(text, " data.x.d.list") != 31 {
		t.Errorf("got %s", text)
	}
}

func TestEachValueOfAnAttributeHasItsOwnCause(t *testing.T) {
	plan := func(v string) *planfile.Plan {
		tags := `{"` + strings.Join(strings.Split("abcdefghijk", ""), `": `+v+`, "`) + `": ` + v + `}`
		p := withInput(`resource "x_y" "z" { tags = data.x.d.tags }`, "", fixture.Change("x_y.z", planfile.Create, "null", `{"tags": `+tags+`}`))
		p.State.Objects[0].Attributes = fixture.Value(`{"tags": ` + tags + `}`)
		return p
	}
	got := drift.Compare(plan("1"), plan("2"), drift.Options{}).Differences
	if len(got) != 11 || got[9].Cause != "data.x.d.tags.j changed" || got[10].Cause != "data.x.d.tags.k changed" {
		t.Errorf("got %+v", got)
	}
}

// What Terraform prints in clear is shown, unless it holds a credential or a copy of a secret.
func TestASecretOfAnotherObject(t *testing.T) {
	const text = "ami-0123456789"
	marked := []planfile.Path{{"value"}}
	inVariable := func(p *planfile.Plan) {
		p.Variables = map[string]planfile.Variable{"v": {Value: text, Sensitive: true}}
	}
	for name, c := range map[string]struct {
		add   func(*planfile.Plan)
		shown bool
	}{
		"a data source's, which a module has unmarked": {func(p *planfile.Plan) {
			p.State.Objects = []planfile.Object{fixture.Object("data.aws_ssm_parameter.a", `{"value": "`+text+`"}`)}
			p.State.Objects[0].Sensitive = marked
		}, true},
		"one that comes through an unmarked copy": {func(p *planfile.Plan) {
			p.Changes = append(p.Changes, fixture.Change("terraform_data.a", planfile.NoOp, `{"value": "`+text+`"}`, "null"))
			p.Changes[1].Sensitive = marked
		}, false},
		"a credential": {func(p *planfile.Plan) {
			p.State.Objects = []planfile.Object{fixture.Object("data.aws_ecr_authorization_token.a", `{"password": "`+text+`"}`)}
		}, false},
		"a sensitive variable": {inVariable, false},
		"an unmarked variable": {func(p *planfile.Plan) {
			inVariable(p)
			p.Modules = fixture.Modules("", "locals { v = nonsensitive(var.v) }")
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			plan := func(after string) *planfile.Plan {
				p := planOf(fixture.Change("x_y.z", planfile.Create, "null", after))
				c.add(p)
				p.SensitivityKnown = true
				return p
			}
			for _, after := range []string{`{"a": "` + text + `"}`, `{"a": {"` + text + `": 1}}`, `{"a": 1, "` + text + `": 1}`} {
				got := fmt.Sprint(drift.Compare(plan(`{"a": 1}`), plan(after), drift.Options{}).Differences)
				if strings.Contains(got, text) != c.shown {
					t.Errorf("%s: shown should be %v; got %s", after, c.shown, got)
				}
			}
		})
	}
}

func TestASecretIsHiddenInItsObjectsOtherAttributes(t *testing.T) {
	plan := func(copied string) *planfile.Plan {
		p := planOf(fixture.Change("x_y.z", planfile.Create, "null", `{"secret": "open sesame", "copy": "`+copied+`"}`))
		p.SensitivityKnown, p.Changes[0].Sensitive = true, []planfile.Path{{"secret"}}
		return p
	}
	if got := drift.Compare(plan(""), plan("say open sesame"), drift.Options{}).Differences[0]; got.Fresh != "(sensitive)" {
		t.Errorf("got %+v", got)
	}
}

func TestAKnownCopyIsShownIfItsObjectHasNoSecret(t *testing.T) {
	plan := func(output string) *planfile.Plan {
		p := planOf(fixture.Change("terraform_data.z", planfile.Create, "null", `{"output": `+output+`}`))
		p.SensitivityKnown = true
		return p
	}
	if got := drift.Compare(plan("1"), plan("2"), drift.Options{}).Differences[0]; got.Fresh != "2" {
		t.Errorf("got %+v", got)
	}
}
