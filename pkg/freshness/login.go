package freshness

import (
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Login says where a provider gets the credential that it logs in with. If it is neither
// Renewed nor from Variables, it comes from a file, such as a kubeconfig, or from the environment.
type Login struct {
	// Renewed says that each plan gets it anew: from a data source, an ephemeral resource or an exec plugin.
	Renewed bool
	// Variables are the root variables that go into it, by name.
	Variables []string
}

// LoginOf returns how one configuration of a provider logs in.
func LoginOf(plan *planfile.Plan, p planfile.Provider) (login Login) {
	for _, setting := range trace.Load(plan).Tracer(func(string) bool { return true }, nil).Provider(p) {
		if slices.Contains(setting.Path, "exec") {
			login.Renewed = true
			continue
		}
		// Helm's settings for the cluster can be given as one object.
		if n := len(setting.Path); n == 0 || !credential.IsSetting(setting.Path[n-1]) && setting.Path[n-1] != "kubernetes" {
			continue
		}
		for _, in := range setting.Inputs {
			if name, isVariable := strings.CutPrefix(in.Block, "var."); isVariable {
				login.Variables = append(login.Variables, name)
			}
			login.Renewed = login.Renewed || strings.Contains("."+in.Block, ".data.") || strings.Contains("."+in.Block, ".ephemeral.")
		}
	}
	slices.Sort(login.Variables)
	login.Variables = slices.Compact(login.Variables)
	return login
}
