package login

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// object returns the value of a resource or data source, as far as the plan knows it. Of a deferred read, that is its arguments.
func (p *Survey) object(addr string) value.Value {
	if i := slices.IndexFunc(p.plan.Changes, func(c planfile.Change) bool { return c.Address == addr && c.Action == planfile.Read }); i >= 0 {
		return p.plan.Changes[i].After
	}
	return p.inputs().Objects[addr]
}

var (
	providerAddress = regexp.MustCompile(`provider\["([^"]+)"\]`)
	ephemeralType   = regexp.MustCompile(`(?:^|\.)ephemeral\.([a-z0-9]+)_`)
)

// ProviderOf returns the provider behind the address of a resource, an action or a provider. Unless
// the plan records it, only its Source is known.
func (p *Survey) ProviderOf(addr string) planfile.Provider {
	if p.providers == nil {
		p.providers = map[string]planfile.Provider{}
		for _, object := range p.plan.State.Objects {
			p.providers[object.Address] = object.Provider
		}
		for _, change := range slices.Concat(p.plan.Changes, p.plan.Invocations) {
			p.providers[change.Address] = change.Provider
		}
	}
	provider, recorded := p.providers[addr]
	for _, pattern := range []*regexp.Regexp{providerAddress, ephemeralType} {
		if match := pattern.FindStringSubmatch(addr); !recorded && match != nil {
			return planfile.Provider{Source: match[1]}
		}
	}
	return provider
}

// SourcesOf returns a function that gives what can reach a part of the new value of a step or output.
func (p *Survey) SourcesOf(change planfile.Change) func(value.Path) []*eval.Source {
	block := p.World().Block(change.Address)
	given := block.Given(change)
	return func(path value.Path) (references []*eval.Source) {
		// An output and an action have their value in one argument.
		if change.Type == "" || len(path) > 0 && given[path[0]] != nil {
			return p.search.In(block.At(change.After, path))
		} else if len(path) > 0 {
			return nil
		}
		for _, name := range value.Names(given) {
			references = append(references, p.search.In(given[name])...)
		}
		return references
	}
}

// SourcesOfStep returns what can reach the arguments of a step, or the provisioners that it runs.
func (p *Survey) SourcesOfStep(change planfile.Change) []*eval.Source {
	return slices.Concat(p.SourcesOf(change)(nil), p.SourcesOfProvisioners(change))
}

// MayUse returns the pending changes of each block that a wanted source can reach. It evaluates a block once, however many instances that has.
func (p *Survey) MayUse(isWanted func(*eval.Source) bool) []planfile.Change {
	reached := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(p.Pending()), func(step planfile.Change) bool {
		block := BlockOf(step.Address)
		if _, known := reached[block]; !known {
			reached[block] = slices.ContainsFunc(p.SourcesOfStep(planfile.Change{Address: block, Type: step.Type, Action: planfile.Create}), isWanted)
		}
		return !reached[block]
	})
}

// SourcesOfProvisioners returns what can reach the provisioners of a step. One that runs at destroy time can refer only to its own object.
func (p *Survey) SourcesOfProvisioners(change planfile.Change) []*eval.Source {
	if !change.Action.Creates() {
		return nil
	}
	return p.search.In(p.World().Block(change.Address).CreateProvisioners())
}

// PreventsDestroy reports whether a resource's lifecycle may have prevent_destroy set.
func (p *Survey) PreventsDestroy(addr string) bool {
	set := p.World().Block(addr).Lifecycle("prevent_destroy")
	return set != nil && set.Value() != false && set.Value() != "false"
}

// WorldWith returns the configuration under the plan's inputs, but for some objects and variables (var.NAME).
func (p *Survey) WorldWith(values map[string]value.Value) *eval.World {
	if len(values) == 0 {
		return p.World()
	}
	inputs := p.inputs()
	inputs.Objects, inputs.Variables = maps.Clone(inputs.Objects), maps.Clone(inputs.Variables)
	for addr, v := range values {
		if name, isVariable := strings.CutPrefix(addr, "var."); isVariable {
			inputs.Variables[name] = v
		} else {
			inputs.Objects[addr] = v
		}
	}
	return p.Config.World(inputs)
}

// BlockOf returns an address without its instance keys.
func BlockOf(addr string) string {
	if !strings.Contains(addr, "[") {
		return addr
	}
	return address.Parse(addr).Block()
}

// HasLooseVersion reports whether a step installs a chart from a repository, at a version that its configuration does not spell out.
func (p *Survey) HasLooseVersion(step planfile.Change) bool {
	planned := value.Text(step.After, "version")
	isRemote := value.Text(step.After, "repository") != "" || remoteChart.MatchString(value.Text(step.After, "chart"))
	return step.Type == gate.ReleaseType && planned != "" && isRemote &&
		strings.TrimPrefix(value.Text(p.World().Block(step.Address).Argument("version").Value()), "v") != strings.TrimPrefix(planned, "v")
}

// remoteChart matches a chart in a registry, or in a repository that `helm repo add` has named, such as bitnami/nginx.
// A local path can look the same. To pin that does no harm.
var remoteChart = regexp.MustCompile(`^(oci://|[\w-]+/[\w-]+$)`)
