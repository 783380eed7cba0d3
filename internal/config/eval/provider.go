package eval

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Provider follows the block's provider argument, and the providers arguments of the module calls above it, to the
// configuration that Terraform uses. Its Source is namespace/name. key chooses among its instances, as OpenTofu allows, or is nil.
func (b *Block) Provider() (used address.Provider, key *Term) {
	m := b.scope.instance
	localName, _, _ := strings.Cut(address.Instance{Resource: b.scope.block}.Type(), "_")
	used.Source = m.source(localName)
	if choice := m.blocks[b.scope.block.Name]["provider"]; choice != nil {
		used, key = b.scope.provider(choice)
	}
	isUsed := func(other address.Provider) bool { return other.Source == used.Source && other.Alias == used.Alias }
	for ; m.caller != nil; m = m.caller.instance {
		passed := m.caller.blocks[m.caller.block.Name]["providers"]
		inner := value.Keys(passed)
		if i := slices.IndexFunc(inner, func(name string) bool { return isUsed(m.providerNamed(config.Bare(name))) }); i >= 0 {
			outer, outerKey := m.caller.provider(value.At(passed, inner[i]))
			used, key = outer, cmp.Or(outerKey, key)
		} else if slices.ContainsFunc(m.providers, func(name string) bool { return isUsed(m.providerNamed(name)) }) {
			break
		}
	}
	used.Modules = address.ModuleOf(m.path.Key())
	return used, key
}

// provider reads a reference such as aws.east or aws.by_region[each.key].
func (s scope) provider(argument any) (_ address.Provider, key *Term) {
	e := s.expression("provider", value.Text(argument), func() expression { return bare(argument) })
	if indexed, ok := e.(*hclsyntax.IndexExpr); ok {
		e, key = indexed.Collection, s.eval(indexed.Key)
	}
	steps, _ := hcl.AbsTraversalForExpr(e) // Terraform has accepted it
	if len(steps) == 3 {
		steps, key = steps[:2], text(dottedName(steps[2:]))
	}
	return s.providerNamed(dottedName(steps)), key
}

func (m *module) providerNamed(name string) address.Provider {
	localName, alias, _ := strings.Cut(name, ".")
	return address.Provider{Source: m.source(localName), Alias: alias}
}

// Setting is an innermost argument of a provider block, such as assume_role.role_arn.
type Setting struct {
	Path value.Path
	Term *Term
	// Place tells apart the settings that have one Path, because they are in a list of blocks.
	Place string
	// Written is as much of Path as is written in the configuration. The rest comes from an input, and may be secret.
	Written value.Path
}

// Name returns the last name in the setting's path, such as role_arn.
func (s Setting) Name() string { return s.Path[len(s.Path)-1] }

// ProviderBlock names a provider block, which need not be written.
type ProviderBlock struct {
	Module           address.Module
	LocalName, Alias string
	// Source is namespace/name.
	Source string
}

// Name is that of the block among those of its module.
func (b ProviderBlock) Name() string { return "provider." + b.LocalName + "." + b.Alias }

// Reference is how the configuration refers to the provider, as in kubernetes.east.
func (b ProviderBlock) Reference() string { return strings.TrimSuffix(b.LocalName+"."+b.Alias, ".") }

func (b ProviderBlock) String() string { return b.Module.Prefix() + b.Reference() }

// ProviderBlocks returns those that are written in some modules.
func (c *Config) ProviderBlocks(modules ...address.Module) (all []ProviderBlock) {
	for _, path := range modules {
		for _, name := range c.module(path).providers {
			localName, alias, _ := strings.Cut(name, ".")
			all = append(all, ProviderBlock{path, localName, alias, c.module(path).source(localName)})
		}
	}
	return all
}

// ProviderBlock returns the block of a provider configuration. It finds the name by which the module knows the provider.
func (c *Config) ProviderBlock(at address.Provider) ProviderBlock {
	m, block := c.module(at.Modules), ProviderBlock{at.Modules, path.Base(at.Source), at.Alias, provider.Short(at.Source)}
	for _, name := range value.Keys(m.blocks["terraform"]) {
		if other := (ProviderBlock{at.Modules, name, at.Alias, m.source(name)}); other.Source == block.Source && (m.blocks[other.Name()] != nil || m.source(block.LocalName) != block.Source) {
			block = other
		}
	}
	return block
}

// Provider returns the settings of a provider configuration.
// With no Address, it returns those of every configuration of that source.
func (w *World) Provider(used planfile.Provider) (settings []Setting) {
	blocks := []ProviderBlock{w.ProviderBlock(address.ParseProvider(used.Address))}
	if used.Address == "" {
		blocks = slices.DeleteFunc(w.ProviderBlocks(w.ModulesWith("provider")...), func(b ProviderBlock) bool { return b.Source != provider.Short(used.Source) })
	}
	for _, block := range blocks {
		settings = append(settings, w.moduleAt(block.Module).settings(address.Part{Name: block.Name()})...)
	}
	return settings
}

// ProviderInstances returns the settings of each instance of a block. Unless
// OpenTofu's for_each is set and can be worked out, there is one, with no key.
func (w *World) ProviderInstances(block ProviderBlock) map[address.Part][]Setting {
	m, instances := w.moduleAt(block.Module), map[address.Part][]Setting{}
	m.instances(block.Name(), nil, func(one address.Part) *Term {
		instances[one] = m.settings(one)
		return null()
	})
	return instances
}

func (m *instance) settings(block address.Part) (settings []Setting) {
	s := scope{instance: m, block: block, unrecorded: true}
	for _, name := range namesIn(m.blocks[block.Name]) {
		whole := Setting{Path: value.Path{name}, Written: value.Path{name}, Term: s.argument(name), Place: m.prefix + block.Name + " " + name}
		settings = append(settings, whole.innermost()...)
	}
	return settings
}

// innermost takes apart an object, or a list of objects such as a dynamic block makes.
func (s Setting) innermost() (settings []Setting) {
	t := s.Term
	if t.size > budget || !t.kind.isCollection() || len(t.parts) == 0 || t.kind.isSequence() && !t.parts[0].kind.isCollection() {
		return []Setting{s}
	}
	for i, part := range t.elements() {
		inner := Setting{Path: s.Path, Written: s.Written, Term: part, Place: fmt.Sprint(s.Place, " ", i)}
		if t.kind == object {
			inner.Path, inner.Place = value.Extend(s.Path, t.keys[i]), fmt.Sprintf("%s %q", s.Place, t.keys[i])
			if len(s.Written) == len(s.Path) && t.source == nil && t.from == nil {
				inner.Written = inner.Path
			}
		}
		settings = append(settings, inner.innermost()...)
	}
	return settings
}
