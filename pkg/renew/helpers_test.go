package renew

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override.
	_, _, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "150"), flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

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

func open(plan *planfile.Plan, extra ...[]byte) *Plan {
	file, parsed := fixture.File(plan, extra...)
	return New(parsed, file, Options{})
}

func takeFrom(p *Plan, fresh *planfile.Plan) error {
	file, parsed := fixture.File(fresh)
	return p.TakeFrom(parsed, file, true)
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

func written(t interface{ Fatal(...any) }, p *Plan) *planfile.Plan {
	file, err := p.Bytes()
	return mustParse(t, file, err)
}
