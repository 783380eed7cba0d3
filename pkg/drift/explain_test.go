package drift_test

import (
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
	const stamp = "data.x.d.v changed, and each plan has the time at which it was made there (may recur)"
	planned := time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct{ own, defaults, was, now, want string }{
		"a data source":        {"data.x.d.v", "1", "a", "b", "data.x.d.v changed"},
		"the caller":           {"data.x.d.v", "1", planRole, applyRole, caller},
		"a default tag":        {"", "data.x.d.v", planRole, applyRole, caller},
		"beside another tag":   {"", "data.x.d.v, At = plantimestamp()", planRole, applyRole, caller},
		"the plan's time":      {"", "plantimestamp()", "a", "b", "it uses plantimestamp(), which differs in every plan (recurs)"},
		"a stamp":              {"", "data.x.d.v", "1735732801123456789", "1735819203123456789", stamp},
		"a date":               {"", "data.x.d.v", "build-2025-01-01T12:00:01Z", "build-2025-01-02T12:00:03Z", stamp},
		"a release's date":     {"", "data.x.d.v", "2024-12-01T12:00:01Z", "2025-01-02T12:00:03Z", "data.x.d.v changed"},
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
		progress        *drift.Progress
	}{
		"it was deleted outside Terraform": {changes("update"), changes("create"), nil},
		"it was created outside Terraform": {changes("create"), changes("no-op"), nil},
		"it was changed outside Terraform": {changes("no-op"), edited, nil},
		"it is tainted":                    {changes("create"), changes("replace tainted"), &drift.Progress{}},
		"it asks to be replaced":           {changes("create"), changes("replace"), progressOf(drift.Work{Created: true})},
		"what called for it is gone":       {changes("replace"), changes("no-op"), &drift.Progress{}},
	} {
		got := drift.Compare(planOf(c.approved...), planOf(c.fresh...), drift.Options{Progress: c.progress}).Differences
		if len(got) != 1 || !strings.HasPrefix(got[0].Cause, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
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
