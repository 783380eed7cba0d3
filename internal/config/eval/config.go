package eval

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Config is a plan's configuration. Each module is parsed when it is first needed.
type Config struct {
	files     map[string]planfile.Module
	workspace string
	parsed    map[string]*module
	err       error
	// invariant remembers which expressions can be shared.
	invariant map[expression]bool
}

// Load prepares the configuration of a plan.
func Load(plan *planfile.Plan) *Config {
	return &Config{files: plan.Modules, workspace: plan.Backend.Workspace, parsed: map[string]*module{}, invariant: map[expression]bool{}}
}

// Err reports whether an answer so far, from any World of this configuration, may be wrong.
func (c *Config) Err() error { return c.err }

func (c *Config) stop(err error) { c.err = cmp.Or(c.err, err) }

func (c *Config) module(path address.Module) *module {
	key := path.Key()
	if c.parsed[key] == nil {
		blocks, err := config.Blocks(c.files[key].Files)
		c.parsed[key] = &module{dir: c.files[key].Dir, blocks: blocks, parsed: map[[2]string]expression{}}
		c.parsed[key].providers = c.parsed[key].named("provider.")
		c.stop(err)
	}
	return c.parsed[key]
}

// ModulesWith returns, in order, the modules whose text contains a word. It parses nothing.
func (c *Config) ModulesWith(word string) (paths []address.Module) {
	for _, key := range value.Names(c.files) {
		if slices.ContainsFunc(slices.Collect(maps.Values(c.files[key].Files)), func(text []byte) bool { return bytes.Contains(text, []byte(word)) }) {
			paths = append(paths, address.ModuleOf(key))
		}
	}
	return paths
}

func (c *Config) bodyAt(addr string) config.Block {
	instance := address.Parse(addr)
	return c.module(instance.Modules).blocks[instance.Resource.Name]
}

// Sets reports whether a resource's block sets an argument or has such a nested block.
func (c *Config) Sets(addr, name string) bool {
	_, isSet := written(c.bodyAt(addr), name)
	return isSet
}

// IgnoresChanges reports whether ignore_changes names an argument, or a part of it.
func (c *Config) IgnoresChanges(addr, name string) bool {
	return slices.ContainsFunc(config.List(lifecycle(c.bodyAt(addr), "ignore_changes")), func(entry any) bool { return firstName(entry) == name })
}

// Pending returns all for which the apply of a plan will call on a provider: its steps, deferred
// reads, invocations and ephemeral blocks.
func (c *Config) Pending(plan *planfile.Plan) []planfile.Change {
	pending := make([]planfile.Change, 0, len(plan.Changes))
	for _, change := range plan.Changes {
		if change.Action != planfile.NoOp && (!change.Data || change.Action == planfile.Read) {
			pending = append(pending, change)
		}
	}
	return append(append(pending, plan.Invocations...), c.Ephemerals()...)
}

// Ephemerals returns each ephemeral block, as a read by a provider of which only the source is known.
func (c *Config) Ephemerals() (reads []planfile.Change) {
	for _, path := range c.ModulesWith("ephemeral") {
		m := c.module(path)
		for _, name := range m.named("ephemeral.") {
			instance := address.Instance{Modules: path, Resource: address.Part{Name: "ephemeral." + name}}
			localName, _, _ := strings.Cut(instance.Type(), "_")
			reads = append(reads, planfile.Change{
				Address: instance.Block(), Type: instance.Type(), Data: true, Action: planfile.Read,
				Provider: planfile.Provider{Source: m.source(cmp.Or(firstName(m.blocks["ephemeral."+name]["provider"]), localName))},
			})
		}
	}
	return reads
}

// module is the configuration of one module.
type module struct {
	dir    string
	blocks map[string]config.Block
	// providers are the names of the provider blocks, such as aws.east.
	providers []string
	// parsed holds each expression that has been asked for, by its block and its name.
	parsed map[[2]string]expression
}

// Blocks returns those of a module, as config.Blocks does.
func (c *Config) Blocks(path address.Module) map[string]config.Block { return c.module(path).blocks }

// InstanceName is how a module refers to one instance of a block, as in module.app["east"].
func (c *Config) InstanceName(in address.Module, block address.Part) string {
	if !block.Keyed {
		return block.Name
	}
	return block.Name + address.KeySuffix(block.Key, c.Blocks(in)[block.Name]["count"] != nil)
}

// expression parses a part of a block once.
func (m *module) expression(block, name string, parse func() expression) expression {
	key := [2]string{block, name}
	if m.parsed[key] == nil {
		m.parsed[key] = parse()
	}
	return m.parsed[key]
}

// named returns, in order, what follows a prefix such as "output." in the names of the module's blocks.
func (m *module) named(prefix string) (names []string) {
	for name := range m.blocks {
		if rest, has := strings.CutPrefix(name, prefix); has {
			names = append(names, rest)
		}
	}
	slices.Sort(names)
	return names
}

// source returns namespace/name of the provider with a local name.
func (m *module) source(localName string) string {
	parts := strings.Split(strings.ToLower(value.Text(m.blocks["terraform"], localName, "source")), "/")
	if len(parts) < 2 {
		return "hashicorp/" + cmp.Or(parts[0], localName)
	}
	return strings.Join(parts[len(parts)-2:], "/")
}
