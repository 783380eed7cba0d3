package drift_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestAnIdleObjectThatHoldsARotatedToken(t *testing.T) {
	first, second := fixture.EKSToken("20250101T120000Z"), fixture.EKSToken("20250101T130000Z")
	const plain, provisioned = "content = 1\nname = 1", "content = 1\nprovisioner \"local-exec\" {}"
	for name, c := range map[string]struct {
		resource, body string
		action         planfile.Action
		after          string
		tainted        bool
		want           string
	}{
		"is updated":                 {"x_y", plain, planfile.Update, `"name": "a"`, false, ""},
		"but in nothing else":        {"x_y", plain, planfile.Update, `"name": "b"`, false, "step-added"},
		"nor with an unknown":        {"x_y", plain, planfile.Update, `"name": "?"`, false, "step-added"},
		"is replaced if a file":      {"local_sensitive_file", plain, planfile.DeleteThenCreate, `"name": "a"`, false, ""},
		"but not under another name": {"local_sensitive_file", plain, planfile.DeleteThenCreate, `"name": "b"`, false, "step-added"},
		"nor with a provisioner":     {"local_sensitive_file", provisioned, planfile.DeleteThenCreate, `"name": "a"`, false, "step-added"},
		"nor if it is tainted":       {"local_sensitive_file", plain, planfile.DeleteThenCreate, `"name": "a"`, true, "step-added"},
		"nor if anything else":       {"x_y", plain, planfile.DeleteThenCreate, `"name": "a"`, false, "step-added"},
	} {
		t.Run(name, func(t *testing.T) {
			address := c.resource + ".z"
			plan := func(token string, change planfile.Change) *planfile.Plan {
				p := planOf(change)
				p.Modules = fixture.Modules("", fmt.Sprintf("resource %q \"z\" {\n%s\n}", c.resource, c.body))
				p.State.Objects = []planfile.Object{fixture.Object("data.aws_eks_cluster_auth.a", `{"token": "`+token+`"}`)}
				return p
			}
			approved := plan(first, fixture.Change(address, planfile.NoOp, `{"id": "1"}`, `{"id": "1"}`))
			fresh := plan(second, fixture.Change(address, c.action, `{"id": "1", "name": "a", "content": "`+first+`"}`, `{"id": "?", `+c.after+`, "content": "`+second+`"}`))
			fresh.Changes[0].Tainted = c.tainted
			got := drift.Compare(approved, fresh, drift.Options{}).Differences
			if brief(got) != c.want {
				t.Errorf("got %+v, want %q", got, c.want)
			}
		})
	}
}

// rotated returns two plans between which an EKS token has rotated. In their changes,
// OLD and NEW stand for its two values.
func rotated(config string, approved, fresh planfile.Change) (a, f *planfile.Plan) {
	tokens := strings.NewReplacer("OLD", fixture.EKSToken("20250101T120000Z"), "NEW", fixture.EKSToken("20250101T130000Z"))
	plan := func(token string, change planfile.Change) *planfile.Plan {
		for _, side := range []*planfile.Value{&change.Before, &change.After} {
			*side = fixture.Value(tokens.Replace((*side).(string)))
		}
		p := planOf(change)
		p.Modules = fixture.Modules("", config)
		p.State.Objects = []planfile.Object{fixture.Object("data.aws_eks_cluster_auth.a", tokens.Replace(`{"token": "`+token+`"}`))}
		return p
	}
	return plan("OLD", approved), plan("NEW", fresh)
}

func TestAStepThatOnlyWritesARotatedToken(t *testing.T) {
	const old, renewed = `{"t": "OLD", "id": "1", "c": 1}`, `{"t": "NEW", "id": "1", "c": 1}`
	step := func(action planfile.Action, before, after string, edits ...func(*planfile.Change)) planfile.Change {
		change := planfile.Change{Address: "local_file.z", Type: "local_file", Action: action, Before: before, After: after}
		for _, edit := range edits {
			edit(&change)
		}
		return change
	}
	idle, write := step(planfile.NoOp, old, old), step(planfile.Update, old, renewed)
	for name, c := range map[string]struct {
		approved, fresh planfile.Change
		want            string
	}{
		"is new":                          {idle, write, ""},
		"is no longer needed":             {step(planfile.Update, renewed, old), step(planfile.NoOp, renewed, renewed), ""},
		"overwrites another one":          {step(planfile.Update, old, "{}"), step(planfile.Update, renewed, "{}"), ""},
		"writes no token at all":          {idle, step(planfile.Update, old, `{"t": "OLD", "id": "1", "c": "?"}`), "step-added"},
		"leaves the whole object unknown": {idle, step(planfile.Update, old, `"?"`), "step-added"},
		"writes a computed attribute":     {idle, step(planfile.Update, old, `{"t": "NEW", "id": "1", "c": 2}`), "step-added"},
		"takes the place of a delete":     {step(planfile.Delete, old, "null"), write, "step-changed"},
		"deletes the file last":           {idle, step(planfile.CreateThenDelete, old, renewed), "step-added"},
		"is a requested replace":          {idle, step(planfile.DeleteThenCreate, old, renewed, func(c *planfile.Change) { c.ReplaceRequested = true }), "step-added"},
		"makes a file that is missing":    {step(planfile.DeleteThenCreate, old, old), step(planfile.Create, "null", renewed), ""},
		"makes it with something else":    {step(planfile.DeleteThenCreate, old, old), step(planfile.Create, "null", `{"t": "NEW", "id": "1", "c": 2}`), "new-value c"},
		"makes it with the same token":    {step(planfile.DeleteThenCreate, old, old), step(planfile.Create, "null", old), "step-changed"},
		"also moves":                      {idle, step(planfile.Update, old, renewed, func(c *planfile.Change) { c.MovedFrom = "a.b" }), "step-added"},
		"also imports":                    {idle, step(planfile.Update, old, renewed, func(c *planfile.Change) { c.Import = "1" }), "step-added"},
	} {
		t.Run(name, func(t *testing.T) {
			approved, fresh := rotated("", c.approved, c.fresh)
			if got := brief(drift.Compare(approved, fresh, drift.Options{}).Differences); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhereACredentialComesFrom(t *testing.T) {
	jwt := func(subject string, issued int) string {
		return fixture.JWT(fmt.Sprintf(`{"sub": %q, "iat": %d}`, subject, issued))
	}
	plan := func(written string, sourcesAndTokens ...string) *planfile.Plan {
		p := planOf(fixture.Change("x_y.z", planfile.Create, "null", `{"a": "`+written+`"}`))
		p.Variables = map[string]planfile.Variable{}
		for i := 0; i < len(sourcesAndTokens); i += 2 {
			source, token := sourcesAndTokens[i], sourcesAndTokens[i+1]
			if name, isVariable := strings.CutPrefix(source, "var."); isVariable {
				p.Variables[name] = planfile.Variable{Value: token}
			} else {
				p.State.Objects = append(p.State.Objects, fixture.Object(source, `{"v": "`+token+`"}`))
			}
		}
		return p
	}
	a1, a2, a3, b1, b2 := jwt("a", 1), jwt("a", 2), jwt("a", 3), jwt("b", 1), jwt("b", 2)
	const one, two, store = "data.http.one", "data.http.two", "data.aws_secretsmanager_secret_version.a"
	for name, c := range map[string]struct {
		approved, fresh *planfile.Plan
		want            string
	}{
		"a --refresh-var":                   {plan("abc", "var.token", "abc"), plan("def", "var.token", "def"), ""},
		"another variable":                  {plan("abc", "var.other", "abc"), plan("def", "var.other", "def"), "variable, new-value a"},
		"a --refresh-var that was emptied":  {plan("abc", "var.token", "abc"), plan("", "var.token", ""), "variable, new-value a"},
		"one of two sources":                {plan(a1, one, a1, two, a1), plan(a2, one, a2, two, a3), ""},
		"the other of two sources":          {plan(a1, one, a1, two, a1), plan(a3, one, a2, two, a3), ""},
		"another credential that rotates":   {plan(b1, "data.http.first", b1, one, a1, two, a1), plan(a2, "data.http.first", b2, one, a2, two, a3), "new-value a"},
		"a store, by way of another source": {plan(a1, store, a1, one, a1), plan(a2, store, a2, one, a2), "new-value a"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := brief(drift.Compare(c.approved, c.fresh, drift.Options{RefreshVars: []string{"token"}}).Differences); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOnlyACredentialThatChangedIsReportedAsRotated(t *testing.T) {
	idle := planfile.Change{Address: "x_y.z", Action: planfile.NoOp, Before: "{}", After: "{}"}
	approved, fresh := rotated("", idle, idle)
	if got := places(drift.Compare(approved, fresh, drift.Options{}).Tolerated); got != "rotated data.aws_eks_cluster_auth.a" {
		t.Errorf("with a new token, got %q", got)
	}
	if got := places(drift.Compare(approved, approved, drift.Options{}).Tolerated); got != "" {
		t.Errorf("with the same token, got %q", got)
	}
}

func TestAValueThatIsComputedFromARotatedToken(t *testing.T) {
	for expression, want := range map[string]string{
		`sha256(data.x.auth.token)`:                       "",
		`sha256("${data.x.auth.token}${data.x.other.v}")`: "new-value a",
		`sha256("${data.x.auth.token}${file("f")}")`:      "new-value a",
		`sha256(data.x.auth.name)`:                        "new-value a",
	} {
		plan := func(date string) *planfile.Plan {
			p := planOf(fixture.Change("x_y.z", planfile.Create, "null", `{"a": "hash of `+date+`"}`))
			p.Modules = fixture.Modules("", "data \"x\" \"auth\" {}\ndata \"x\" \"other\" {}\nresource \"x_y\" \"z\" { a = "+expression+" }")
			p.State.Objects = []planfile.Object{fixture.Object("data.x.auth", `{"name": "n", "token": "`+fixture.EKSToken(date)+`"}`), fixture.Object("data.x.other", `{"v": "`+date+`"}`)}
			return p
		}
		if got := brief(drift.Compare(plan("20250101T120000Z"), plan("20250101T130000Z"), drift.Options{}).Differences); got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}
