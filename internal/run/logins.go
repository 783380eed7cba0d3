package run

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
)

// clusterProviders returns the configurations of cluster providers that the approved plan uses.
func (r *run) clusterProviders() (providers []planfile.Provider) {
	for _, change := range r.approved.Changes {
		if !slices.Contains(providers, change.Provider) && r.Freshness.IsCluster(change.Provider.Source) {
			providers = append(providers, change.Provider)
		}
	}
	return providers
}

// loginOf returns how a provider logs in. If it could use a data source or a variable, and
// the variable holds a credential, we take that one for the login.
func (r *run) loginOf(provider planfile.Provider) freshness.Login {
	login := freshness.LoginOf(r.approved, provider)
	for _, c := range r.decision.Plan.Credentials {
		if name, isVariable := strings.CutPrefix(c.Source, "var."); isVariable && slices.Contains(login.Variables, name) {
			login.Renewed = false
		}
	}
	return login
}

// withNewToken returns the given words if planning again gives each cluster provider a new
// token. It does not if a provider reads a kubeconfig file, for example.
func (r *run) withNewToken(words string) string {
	for _, provider := range r.clusterProviders() {
		if !r.loginOf(provider).Renewed {
			return ""
		}
	}
	return words
}

// markOutlived finds the rejections of a token that was not kept alive, and whose time is up.
func (r *run) markOutlived(this *round) {
	outlived := map[planfile.Provider]bool{}
	for i, p := range this.problems {
		provider := r.providerOf(p.Address)
		if p.kind != applylog.Unauthorized || provider.Address == "" {
			continue
		}
		if _, known := outlived[provider]; !known {
			keptAlive := slices.ContainsFunc(this.plan.logins, func(l *renew.Login) bool { return l.Address == provider.Address })
			end := this.plan.edits.Lifetime(provider, this.reads()).AliveUntil
			outlived[provider] = !keptAlive && !end.IsZero() && !end.After(r.Clock.Now())
		}
		this.problems[i].outlived = outlived[provider]
	}
}

// adviseLogin explains an error by where the provider's login comes from. stale says that
// the login was not a new one, so that a rejection says nothing about the role's access.
func (r *run) adviseLogin(p problem) (advice []string, stale bool) {
	rejected, providers := p.kind == applylog.Unauthorized, []planfile.Provider{r.providerOf(p.Address)}
	switch {
	case r.approved.Partial || !rejected && (p.kind != applylog.Other && p.kind != applylog.Forbidden || providers[0].Source == ""):
		return nil, false
	case providers[0].Source == "":
		providers = r.clusterProviders()
	}
	stale = rejected && len(providers) > 0
	for _, provider := range providers {
		login, name := r.loginOf(provider), path.Base(provider.Source)
		for _, variable := range login.Variables {
			_, refreshed := r.Freshness.RefreshVars[variable]
			frozen, isText := r.approved.Variables[variable].Value.(string)
			switch today := r.Getenv("TF_VAR_" + variable); {
			case refreshed || r.approved.Variables[variable].Ephemeral:
				login.Renewed = true // the user has given today's
			case isText && today != "" && today != frozen:
				advice = append(advice, fmt.Sprintf("Provider %s logs in with var.%[2]s, and TF_VAR_%[2]s has changed since the plan was made. "+
					"The plan's value was used. To use today's, pass --refresh-var %[2]s.", name, variable))
			case isText && rejected && !login.Renewed:
				advice = append(advice, fmt.Sprintf("Provider %s logs in with var.%[2]s, which keeps the value that it had in the plan. "+
					"If that has expired, set TF_VAR_%[2]s to a new one and pass --refresh-var %[2]s.", name, variable))
			}
		}
		if rejected && !login.Renewed && len(advice) == 0 {
			advice = append(advice, fmt.Sprintf("Provider %s takes its login from a kubeconfig, another file or the environment, which planning again does not renew. "+
				"A token in there has probably expired. Write a new one in this step, before tfreplan; `aws eks update-kubeconfig` writes a kubeconfig that gets its own tokens.", name))
		}
		if p.outlived && len(advice) == 0 {
			advice = append(advice, fmt.Sprintf("The token of provider %s has probably expired, as it was not kept alive. "+
				"Leave out --renew=false if you pass it. Otherwise `tfreplan inspect` says why this token is not kept alive.", name))
		}
		stale = stale && (!login.Renewed || p.outlived)
	}
	return advice, stale
}
