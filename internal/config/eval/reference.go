package eval

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/value"
)

// instance is one instance of a module.
type instance struct {
	*World
	*module
	path   address.Module
	caller *scope // the module block that made it, or nil for the root
	prefix string // of the addresses in it, such as module.a["x"].
	// general is set if it stands for every instance, because we do not know their keys.
	general  bool
	children map[address.Part]*instance
}

// scope is the place where an expression stands.
type scope struct {
	*instance
	// block is the enclosing block. Unless it is Keyed, each and count stand for every instance of it.
	block address.Part
	bound *binding
	// unrecorded is set in the blocks whose function calls leave no hash in a plan.
	unrecorded bool
	// caught is set inside try and can. Only there can an error lead to a value: elsewhere it ends the apply.
	caught bool
}

// binding is a name that a for expression, a splat or a provisioner defines.
type binding struct {
	name  string
	term  *Term
	outer *binding
}

func (s scope) bind(name string, t *Term) scope {
	s.bound = &binding{name, t, s.bound}
	return s
}

func (b *binding) find(name string) *Term {
	for ; b != nil; b = b.outer {
		if b.name == name {
			return b.term
		}
	}
	return nil
}

func (m *instance) in(block string) scope {
	return scope{instance: m, block: address.Part{Name: block}}
}

func (m *instance) child(call address.Part) *instance {
	if m.children[call] == nil {
		block := call
		block.Name = "module." + call.Name
		path := append(slices.Clip(m.path), call)
		m.children[call] = &instance{
			World: m.World, module: m.Config.module(path), path: path, caller: &scope{instance: m, block: block},
			prefix: m.address(block) + ".", general: m.general || !call.Keyed && repeats(m.blocks[block.Name]), children: map[address.Part]*instance{},
		}
	}
	return m.children[call]
}

func (m *instance) address(block address.Part) string {
	return m.prefix + m.InstanceName(m.path, block)
}

// symbol computes a named thing of the module instance once. An error in it is not one that try can catch.
func (m *instance) symbol(name string, compute func() *Term) *Term {
	t, _ := m.apart(func() *Term {
		return m.once(m, name, func() *Term {
			m.results[resultKey{m, name}] = result{} // until it is computed
			return compute()
		})
	})
	if t == nil {
		m.stop(fmt.Errorf("%s%s refers to itself", m.prefix, name))
		return unknown(name)
	}
	return t
}

// argument evaluates an argument of the scope's block, or all its nested blocks of one type. What is left out is null.
func (s scope) argument(name string) *Term {
	return s.eval(s.expression(s.block.Name, name, func() expression { return argumentIn(s.blocks[s.block.Name], name) }))
}

func (s scope) sets(name string) bool {
	_, isSet := written(s.blocks[s.block.Name], name)
	return isSet
}

// lifecycle evaluates an argument of the block's lifecycle, or returns nil if that is not set.
func (s scope) lifecycle(name string) *Term {
	part := lifecycle(s.blocks[s.block.Name], name)
	if part == nil {
		return nil
	}
	return s.eval(s.expression(s.block.Name, "lifecycle "+name, func() expression { return expressionOf(part) }))
}

// reference returns what a reference such as local.a.b starts with, and the steps that are left.
func (s scope) reference(reference hcl.Traversal) (*Term, hcl.Traversal) {
	root := reference.RootName()
	if t := s.bound.find(root); t != nil {
		return t, reference[1:]
	}
	length := 2
	if root == "data" || root == "ephemeral" || root == "resource" {
		length = 3
	}
	length = min(length, len(reference))
	name, rest := strings.TrimPrefix(dottedName(reference[:length]), "resource."), reference[length:]
	switch {
	case root == "each" || root == "count":
		t, _ := s.apart(func() *Term { return s.repetition(name) })
		return t, rest
	case root == "module":
		return s.moduleCall(name, rest), rest
	case root == "local":
		parse := func() expression { return expressionOf(s.blocks["locals"][strings.TrimPrefix(name, "local.")]) }
		return s.symbol(name, func() *Term { return s.in(name).eval(s.expression(name, "", parse)) }), rest
	case root == "var":
		return s.symbol(name, func() *Term { return s.variable(name) }), rest
	case name == "path.module":
		return text(s.dir), rest
	case name == "path.root":
		return text("."), rest
	case name == "path.cwd" && s.inputs.Cwd != "":
		return text(s.inputs.Cwd), rest
	case name == "path.cwd":
		return sourced(Source{Kind: WorkingDir, Address: name}), rest
	case (name == "terraform.workspace" || name == "tofu.workspace") && s.workspace != "":
		return text(s.workspace), rest
	default:
		return s.symbol(name, func() *Term { return s.resource(name) }), rest
	}
}

func (m *instance) output(name string) *Term {
	block := "output." + name
	return m.symbol(block, func() *Term { return m.typed(block, m.in(block).argument("value")) })
}

func (m *instance) variable(name string) *Term {
	declared, short := m.in(name), strings.TrimPrefix(name, "var.")
	var given *Term
	switch root, stored := m.inputs.Variables[short]; {
	case m.caller == nil && stored:
		given = fromPlan(root, Source{Kind: Variable, Address: name})
	case m.caller == nil:
		given = sourced(Source{Kind: Variable, Address: name})
	case m.caller.sets(short):
		given = m.caller.argument(short)
	default:
		given = declared.argument("default")
	}
	if nullable, isSet := declared.argument("nullable").as(cty.Bool); isSet && nullable.False() && given.isNull() {
		given = declared.argument("default").because(given)
	}
	return m.typed(name, given)
}

// repeatedBy returns a block's count or for_each.
func (m *instance) repeatedBy(block string) *Term {
	return m.symbol(block+" instances", func() *Term {
		if m.blocks[block]["count"] != nil {
			return m.in(block).argument("count")
		}
		return m.in(block).argument("for_each")
	})
}

// repetition returns count.index, each.key or each.value.
func (s scope) repetition(name string) *Term {
	key := text(s.block.Key)
	switch position, isNumber := key.as(cty.Number); {
	case !s.block.Keyed && name == "each.value":
		return s.repeatedBy(s.block.Name).anyElement()
	case !s.block.Keyed:
		return unknown(name, s.repeatedBy(s.block.Name).anyKey())
	case name == "count.index" && isNumber:
		return constant(position)
	case name != "each.value":
		return key
	}
	// for_each takes a map or a set, so what looks like a list is a set.
	if all := s.repeatedBy(s.block.Name); all.kind == object || all.kind.isUnknown() {
		return s.index(all, key)
	}
	return key
}

// instances returns what a reference to a block gives: its one instance, or a collection of them.
// keys are the instances that the plan has. Without any, they follow from count or for_each.
func (m *instance) instances(block string, keys []string, one func(address.Part) *Term) *Term {
	if !repeats(m.blocks[block]) {
		return m.ifEnabled(block, one(address.Part{Name: block}))
	}
	by, counted := m.repeatedBy(block), m.blocks[block]["count"] != nil
	count, known := 0, true
	switch n, isNumber := by.as(cty.Number); {
	case len(keys) > 0:
		for _, key := range keys {
			position, _ := strconv.Atoi(key)
			count = max(count, position+1)
		}
	case counted && isNumber:
		whole, _ := n.AsBigFloat().Int64()
		count = int(min(whole, budget))
	case by.kind == object:
		keys = by.keys
	case by.kind.isSequence() && by.known:
		keys = value.Convert(by.parts, func(element *Term) string { return value.Text(element.Value()) })
	default:
		known = false
	}
	keyed := func(key string) *Term { return one(address.Part{Name: block, Key: key, Keyed: true}) }
	switch {
	case counted && (!known || len(keys) == 0 && !m.affordSteps(count)):
		return undecided(manyList, by, one(address.Part{Name: block}))
	case !known:
		return undecided(manyMap, by.anyKey(), one(address.Part{Name: block}))
	case counted:
		var all []*Term
		for i := range count {
			all = append(all, keyed(strconv.Itoa(i)))
		}
		return group(all...).because(by)
	}
	return objectTerm(keys, keyed).because(by.anyKey())
}

// ifEnabled returns null for a block that is switched off by enabled in its lifecycle, which OpenTofu offers.
func (m *instance) ifEnabled(block string, t *Term) *Term {
	condition := m.in(block).lifecycle("enabled")
	if condition == nil {
		return t
	}
	switch enabled, known := condition.as(cty.Bool); {
	case !known:
		return choose(condition, group(t, null()))
	case enabled.True():
		return t.because(condition)
	default:
		return null().because(condition)
	}
}

// moduleCall returns the outputs of a module. If the steps that follow name one output, it evaluates
// only that one, as Terraform does: two modules may each take an output of the other.
func (m *instance) moduleCall(block string, steps hcl.Traversal) *Term {
	at, only := 0, ""
	if repeats(m.blocks[block]) {
		at = 1
	}
	if len(steps) > at {
		only = dottedName(steps[at : at+1])
	}
	return m.symbol(block+" "+only, func() *Term {
		return m.instances(block, nil, func(call address.Part) *Term {
			call.Name = strings.TrimPrefix(block, "module.")
			child := m.child(call)
			if child.blocks["output."+only] != nil {
				return objectTerm([]string{only}, child.output)
			}
			return objectTerm(child.named("output."), child.output)
		})
	})
}

// resource returns a resource, a data source or an ephemeral resource.
func (m *instance) resource(block string) *Term {
	at := func(shared string) *Term {
		var keys []string
		if repeats(m.blocks[block]) {
			m.listInstances()
			keys = m.repeated[shared]
		}
		return m.instances(block, keys, func(part address.Part) *Term {
			source := Source{Address: shared + strings.TrimPrefix(m.address(part), m.prefix+block)}
			if v, has := m.inputs.Objects[source.Address]; has && !value.IsUnknown(v) {
				return fromPlan(v, source)
			}
			if strings.HasPrefix(block, "data.") || strings.HasPrefix(block, "ephemeral.") {
				return sourced(source, objectTerm(namesIn(m.blocks[block]), scope{instance: m, block: part}.argument))
			}
			return sourced(source)
		})
	}
	if !m.general {
		return at(m.prefix + block)
	}
	m.listInstances()
	everywhere := m.byBlock[address.Instance{Modules: m.path, Resource: address.Part{Name: block}}.Block()]
	if len(everywhere) == 0 {
		return at(m.prefix + block)
	}
	return choose(null(), objectTerm(everywhere, at))
}
