package edit

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

var (
	noon     = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	oldToken = fixture.EKSToken("20250101T120000Z")
	newToken = fixture.EKSToken("20250101T130000Z")
)

const (
	auth    = "data.aws_eks_cluster_auth.main"
	sources = `
data "aws_eks_cluster_auth" "main" { name = "prod" }
locals { token = data.aws_eks_cluster_auth.main.token }
`
	kubernetes = `provider "kubernetes" { token = local.token }` + "\n"
)

// stack returns a plan, made at noon, that creates a config map and has an EKS token.
func stack(token string, modules ...string) *planfile.Plan {
	plan := &planfile.Plan{
		Created: noon, Modules: fixture.Modules(modules...), Providers: map[string]string{},
		Changes: []planfile.Change{fixture.Change("kubernetes_config_map.a", planfile.Create, "null", `{"data": "x"}`)},
		State: planfile.State{Lineage: "l", Serial: 7, Objects: []planfile.Object{
			fixture.Object(auth, fmt.Sprintf(`{"id": "prod", "name": "prod", "token": %q}`, token)),
		}},
	}
	for _, name := range []string{"aws", "kubernetes", "helm", "kubectl", "flux", "argocd", "external", "vault", "google"} {
		plan.Providers[fixture.Provider(name).Source] = "3.0.0"
	}
	return plan
}

func addObject(plan *planfile.Plan, address, attributes string) {
	plan.State.Objects = append(plan.State.Objects, fixture.Object(address, attributes))
}

func addChange(plan *planfile.Plan, address string, action planfile.Action, before, after string) {
	plan.Changes = append(plan.Changes, fixture.Change(address, action, before, after))
}

func open(plan *planfile.Plan) *Copy {
	_, parsed := fixture.File(plan)
	survey := login.New(parsed, login.Options{})
	return New(parsed, survey, Options{Approved: survey, Ignores: func(_ string, path planfile.Path) bool { return slices.Contains(path, "ignored") }})
}

func takeFrom(c *Copy, fresh *planfile.Plan) {
	file, parsed := fixture.File(fresh)
	parts, _ := wire.OpenFresh(file)
	c.TakeFrom(parsed, parts)
}

func mustParse(t interface{ Fatal(...any) }, file []byte, err error) *planfile.Plan {
	if err != nil {
		t.Fatal(err)
	}
	plan, err := planfile.Parse(file)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// written returns the copy, which has to pass the gate.
func written(t *testing.T, c *Copy, plugin ...string) *planfile.Plan {
	t.Helper()
	w, err := c.Write(plugin)
	if err != nil {
		t.Fatal(err)
	}
	named := planfile.Named{Places: []planfile.Place{{Address: "var.a"}, {Address: "var.unset"}}}
	pass, err := gate.Gate{Ledger: ledger.New(c.plan), Self: "tfreplan", Named: named}.Admit(w.Edits, w.File)
	return mustParse(t, pass.File(), err)
}

// addedText returns the files that a copy adds to the root module.
func addedText(original, copied *planfile.Plan) (text string) {
	for name, content := range copied.Modules[""].Files {
		if original.Modules[""].Files[name] == nil {
			text += string(content)
		}
	}
	return text
}
