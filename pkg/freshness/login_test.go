package freshness_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestLoginOf(t *testing.T) {
	const declarations = "variable \"host\" {}\nvariable \"login\" {}\ndata \"aws_eks_cluster_auth\" \"a\" {}\nlocals { token = var.login }\n"
	for settings, want := range map[string]freshness.Login{
		"token = data.aws_eks_cluster_auth.a.token": {Renewed: true},
		`exec { command = "aws" }`:                  {Renewed: true},
		"token = local.token":                       {Variables: []string{"login"}},
		"client_key = base64decode(var.login)":      {Variables: []string{"login"}},
		`config_path = "kubeconfig"`:                {},
		`token = file("token")`:                     {},
	} {
		t.Run(settings, func(t *testing.T) {
			plan := &planfile.Plan{Modules: fixture.Modules("", declarations+"provider \"kubernetes\" {\nhost = var.host\n"+settings+"\n}\n")}
			if diff := cmp.Diff(want, freshness.LoginOf(plan, fixture.Provider("kubernetes"))); diff != "" {
				t.Error(diff)
			}
		})
	}
}
