package renew

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/eval"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// origins answers the questions that renewal has about where values come from. No other file of
// the package knows how those are answered.
type origins struct {
	plan   *planfile.Plan
	config *eval.Config
	search eval.Search[reference]

	// These are built when first needed. values and providers are by address.
	inputs    eval.Inputs
	evaluator *eval.World
	values    map[string]value.Value
	providers map[string]planfile.Provider
}

func newOrigins(plan *planfile.Plan) *origins {
	o := &origins{plan: plan, config: eval.Load(plan)}
	distinct := map[string]reference{}
	o.search.Pick = func(source eval.Source) []reference {
		if source.Kind != eval.Object && source.Kind != eval.Variable || source.KeysOnly {
			return nil
		}
		key := fmt.Sprintf("%s %q", source.Address, source.Path)
		if _, seen := distinct[key]; !seen {
			distinct[key] = reference{&source}
		}
		return []reference{distinct[key]}
	}
	return o
}

// err reports whether an answer so far may be incomplete.
func (o *origins) err() error { return o.config.Err() }

func (o *origins) world() *eval.World {
	if o.evaluator == nil {
		o.inputs = eval.InputsOf(o.plan)
		o.inputs.NoSets = true
		o.evaluator = o.config.World(o.inputs)
	}
	return o.evaluator
}

// objects returns the value of each resource and data source, as far as the plan knows it.
func (o *origins) objects() map[string]value.Value {
	if o.values == nil {
		o.values, o.providers = map[string]value.Value{}, map[string]planfile.Provider{}
		for _, object := range o.plan.State.Objects {
			o.values[object.Address], o.providers[object.Address] = object.Attributes, object.Provider
		}
		for _, change := range o.plan.Changes {
			if change.After != nil && change.Action != planfile.NoOp {
				o.values[change.Address], o.providers[change.Address] = change.After, change.Provider
			}
		}
	}
	return o.values
}

// providerOf returns the provider that the plan records for a resource or data source.
func (o *origins) providerOf(addr string) (provider planfile.Provider, recorded bool) {
	o.objects()
	provider, recorded = o.providers[addr]
	return provider, recorded
}

// evaluate returns the value of an expression in a module instance, with unknown for what cannot
// be worked out. The results in marked take the place of the plan's own.
func (o *origins) evaluate(in modulePath, text string, marked map[string]value.Value) value.Value {
	e, world := parseExpression(text), o.world()
	if e == nil {
		return planfile.Unknown{}
	}
	if len(marked) > 0 {
		inputs := o.inputs
		inputs.Objects = maps.Clone(inputs.Objects)
		maps.Copy(inputs.Objects, marked)
		world = o.config.World(inputs)
	}
	return world.Expression(in, e).Value()
}

// arguments returns what the configuration gives a data source or ephemeral resource, as far as that is known.
func (o *origins) arguments(addr string) value.Value {
	return o.world().Block(addr).Arguments().Value()
}

// reference is a use of a part of a data source, resource or root variable. Equal uses are equal under ==.
type reference struct{ source *eval.Source }

// address is what is referred to. It lacks the instance keys that cannot be worked out.
func (r reference) address() string { return r.source.Address }

func (r reference) block() string { return blockOf(r.source.Address) }

// path leads to the part that is used.
func (r reference) path() value.Path { return r.source.Path }

// reaches reports whether the use may include a part of an instance. A nil path stands for any part.
func (r reference) reaches(addr string, path value.Path) bool { return r.source.Reaches(addr, path) }

// ofExpression returns what can reach an expression in a module instance.
func (o *origins) ofExpression(in modulePath, text string) []reference {
	e := parseExpression(text)
	if e == nil {
		return nil
	}
	return o.search.In(o.world().Expression(in, e))
}

// filesOf returns the names of the files that an expression reads, with "" for a name that is not known.
func (o *origins) filesOf(in modulePath, text string) []string {
	files := eval.Search[string]{Pick: func(source eval.Source) []string {
		if source.Kind != eval.File {
			return nil
		}
		return []string{source.File.Name()}
	}}
	return files.In(o.world().Expression(in, parseExpression(text)))
}

// ofValue returns a function that gives what can reach a part of the new value of a step or output.
func (o *origins) ofValue(change planfile.Change) func(value.Path) []reference {
	block := o.world().Block(change.Address)
	// Under ignore_changes, an update keeps the stored value whatever the configuration gives.
	isIgnored := func(name string) bool {
		return change.Action == planfile.Update && o.config.IgnoresChanges(change.Address, value.Path{name}) &&
			value.Equal(value.At(change.Before, name), value.At(change.After, name))
	}
	return func(path value.Path) (references []reference) {
		switch names := value.Keys(change.After); {
		case len(path) > 0 && isIgnored(path[0]):
		case len(path) > 0 || !slices.ContainsFunc(names, isIgnored):
			references = o.search.In(block.At(change.After, path))
		default:
			for _, name := range slices.DeleteFunc(names, isIgnored) {
				references = append(references, o.search.In(block.At(change.After, value.Path{name}))...)
			}
		}
		return references
	}
}

// ofStep returns what can reach the arguments of a step, or the provisioners that it runs.
func (o *origins) ofStep(change planfile.Change) (references []reference) {
	if change.Action != planfile.Delete && change.Action != planfile.Forget {
		references = o.ofValue(change)(nil)
	}
	if change.Action.Creates() {
		references = slices.Concat(references, o.search.In(o.world().Block(change.Address).CreateProvisioners()))
	}
	return references
}

// setting is an argument of a provider block, by its innermost name, and what can reach it.
type setting struct {
	name       string
	references []reference
}

func (o *origins) ofProvider(provider planfile.Provider) (settings []setting) {
	for _, s := range o.world().Provider(provider) {
		settings = append(settings, setting{s.Path[len(s.Path)-1], o.search.In(s.Term)})
	}
	return settings
}

// pending returns each change for which the apply will call on a provider. Of an ephemeral block's
// provider, only namespace/name is known.
func (o *origins) pending() []planfile.Change { return o.config.Pending(o.plan) }
