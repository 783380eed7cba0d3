package login

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// World returns the configuration under the plan's own inputs.
func (p *Survey) World() *eval.World {
	if p.evaluator == nil {
		p.inputs = eval.InputsOf(p.plan)
		p.evaluator = p.Config.World(p.inputs)
	}
	return p.evaluator
}

// objects returns the value of each resource and data source, as far as the plan knows it.
func (p *Survey) objects() map[string]value.Value {
	if p.values == nil {
		p.values, p.providers = map[string]value.Value{}, map[string]planfile.Provider{}
		for _, object := range p.plan.State.Objects {
			p.values[object.Address], p.providers[object.Address] = object.Attributes, object.Provider
		}
		for _, change := range p.plan.Changes {
			if p.providers[change.Address] = change.Provider; change.After != nil && change.Action != planfile.NoOp {
				p.values[change.Address] = change.After
			}
		}
		for _, invocation := range p.plan.Invocations {
			p.providers[invocation.Address] = invocation.Provider
		}
	}
	return p.values
}

var (
	providerAddress = regexp.MustCompile(`provider\["([^"]+)"\]`)
	ephemeralType   = regexp.MustCompile(`(?:^|\.)ephemeral\.([a-z0-9]+)_`)
)

// ProviderOf returns the provider behind the address of a resource, an action or a provider. Unless
// the plan records it, only its Source is known.
func (p *Survey) ProviderOf(addr string) planfile.Provider {
	p.objects()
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
		for _, name := range slices.Sorted(maps.Keys(given)) {
			references = append(references, p.search.In(given[name])...)
		}
		return references
	}
}

// SourcesOfStep returns what can reach the arguments of a step, or the provisioners that it runs.
func (p *Survey) SourcesOfStep(change planfile.Change) []*eval.Source {
	return slices.Concat(p.SourcesOf(change)(nil), p.SourcesOfProvisioners(change))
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

// Pending returns each change for which the apply will call on a provider. Of an ephemeral block's
// provider, only namespace/name is known.
func (p *Survey) Pending() []planfile.Change {
	if p.pending == nil {
		p.pending = slices.Clip(p.Config.Pending(p.plan))
	}
	return p.pending
}

// WorldWith returns the configuration under the plan's inputs, but for some objects and variables (var.NAME).
func (p *Survey) WorldWith(values map[string]value.Value) *eval.World {
	if world := p.World(); len(values) == 0 {
		return world
	}
	inputs := p.inputs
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
