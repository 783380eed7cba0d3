package freshness

import (
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/eval"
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
	blocks := eval.Search[string]{Pick: func(source eval.Source) []string { return []string{address.Parse(source.Address).Block()} }}
	for _, setting := range eval.Load(plan).World(eval.InputsOf(plan)).Provider(p) {
		if slices.Contains(setting.Path, "exec") {
			login.Renewed = login.Renewed || setting.Term.Value() != nil
			continue
		}
		// Helm's settings for the cluster can be given as one object.
		if n := len(setting.Path); !credential.IsSetting(setting.Path[n-1]) && setting.Path[n-1] != "kubernetes" {
			continue
		}
		for _, block := range blocks.In(setting.Term) {
			if name, isVariable := strings.CutPrefix(block, "var."); isVariable {
				login.Variables = append(login.Variables, name)
			}
			login.Renewed = login.Renewed || strings.Contains("."+block, ".data.") || strings.Contains("."+block, ".ephemeral.")
		}
	}
	slices.Sort(login.Variables)
	login.Variables = slices.Compact(login.Variables)
	return login
}
