// Package login surveys how the providers of a plan log in: where each credential comes from, what
// pending work needs it for, when it ends, and whether it can be kept alive.
//
// Take this configuration, planned an hour ago:
//
//	data "aws_eks_cluster_auth" "main" { name = "prod" }
//	provider "kubernetes" { token = data.aws_eks_cluster_auth.main.token }
//
// The survey finds that the provider's token comes unchanged from one [Source], which can be read
// again. So the provider's [Login] can be given an exec plugin in place of its token argument, and
// [Survey.Overrides] writes the configuration that does so. Package edit puts that into a copy of the plan.
package login

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Options are the facts about the apply that no plan holds.
type Options struct {
	// Getenv reads the environment that Terraform will run in. Nil stands for an empty one.
	Getenv func(name string) string
	// Providers are more cluster providers, as in freshness.Options.
	Providers []string
}

// Survey answers questions about one plan. It is not safe for concurrent use.
type Survey struct {
	*eval.Config
	// Frozen are the credentials in the plan.
	Frozen []credential.Credential
	// World returns the configuration under the plan's own inputs.
	World func() *eval.World
	// Pending returns each change for which the apply will call on a provider. Of an ephemeral block's provider, only namespace/name is known.
	Pending func() []planfile.Change
	inputs  func() eval.Inputs

	plan   *planfile.Plan
	opts   Options
	search eval.Search[*eval.Source]

	// These are worked out when first needed.
	providers map[string]planfile.Provider
	sources   map[string]*Source
	logins    []*Login
	uses      map[string][]Use
}

// New begins the survey of a plan.
func New(plan *planfile.Plan, opts Options) *Survey {
	if opts.Getenv == nil {
		opts.Getenv = func(string) string { return "" }
	}
	p := &Survey{plan: plan, opts: opts, Config: eval.Load(plan), sources: map[string]*Source{}}
	p.inputs = sync.OnceValue(func() eval.Inputs { return eval.InputsOf(plan) })
	p.World = sync.OnceValue(func() *eval.World { return p.Config.World(p.inputs()) })
	p.Pending = sync.OnceValue(func() []planfile.Change { return slices.Clip(p.Config.Pending(plan)) })
	distinct := map[string]*eval.Source{}
	p.search.Pick = func(source eval.Source) []*eval.Source {
		key := fmt.Sprintf("%s %q %t", source.Address, source.Path, source.KeysOnly)
		if distinct[key] == nil || source.Kind == eval.File {
			distinct[key] = &source
		}
		return []*eval.Source{distinct[key]}
	}
	p.Frozen = p.CredentialsIn(plan)
	return p
}

// CredentialsIn returns those of a plan that has the surveyed configuration.
func (p *Survey) CredentialsIn(plan *planfile.Plan) []credential.Credential {
	return endLeases(credential.Find(plan), func(source string) time.Time { return plan.Created.Add(p.leaseLimit(p.ProviderOf(source))) })
}

// providerBlocks returns those of each module, and then the root's default for each provider that has none, as the environment can configure it.
func (p *Survey) providerBlocks() []eval.ProviderBlock {
	all := p.ProviderBlocks(p.ModulesWith("provider")...)
	for _, source := range value.Names(p.plan.Providers) {
		if c := p.ProviderBlock(address.Provider{Source: source}); p.block(c) == nil {
			all = append(all, c)
		}
	}
	return all
}

// SameDirectory returns the keys of the modules that are loaded from the same directory as one.
// Terraform reads the files of any one of those for all of them, so they must all get the same.
func SameDirectory(plan *planfile.Plan, key string) (keys []string) {
	for _, other := range value.Names(plan.Modules) {
		if directory(plan, other) == directory(plan, key) {
			keys = append(keys, other)
		}
	}
	return keys
}

func directory(plan *planfile.Plan, key string) string { return path.Clean(plan.Modules[key].Dir) }

func (p *Survey) block(c eval.ProviderBlock) config.Block { return p.Blocks(c.Module)[c.Name()] }

// provider returns a provider block in the form that a plan's changes have.
func (p *Survey) provider(c eval.ProviderBlock) planfile.Provider {
	source := c.Source
	for _, full := range value.Names(p.plan.Providers) {
		if provider.Short(full) == c.Source {
			source = full
		}
	}
	return planfile.Provider{Source: source, Address: strings.TrimSuffix(fmt.Sprintf("%sprovider[%q].%s", c.Module.Prefix(), source, c.Alias), ".")}
}
