package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func (w *World) moduleAt(path address.Module) *instance {
	m := w.root
	for _, call := range path {
		m = m.child(call)
	}
	return m
}

// Block is one instance of a resource, a data source, an action or a root output.
type Block struct {
	address   string
	scope     scope
	arguments map[string]*Term
}

// Block returns the instance at an address. An address without its keys stands for every instance.
func (w *World) Block(addr string) *Block {
	if w.last == nil || w.last.address != addr { // questions about one block come together
		parsed := address.Parse(addr)
		w.last = &Block{addr, scope{instance: w.moduleAt(parsed.Modules), block: parsed.Resource}, map[string]*Term{}}
	}
	return w.last
}

// Argument returns one argument, or the nested blocks of one type. What is left out is null.
func (b *Block) Argument(name string) *Term {
	if b.arguments[name] == nil {
		b.arguments[name] = b.scope.argument(name)
	}
	return b.arguments[name]
}

// Names returns the names of the arguments and nested blocks, but for those that Terraform itself consumes.
func (b *Block) Names() []string { return namesIn(b.scope.blocks[b.scope.block.Name]) }

// Given returns the arguments that a step of the block is given. A delete has none. Under
// ignore_changes, an update keeps the stored value whatever the configuration says.
func (b *Block) Given(step planfile.Change) map[string]*Term {
	given := map[string]*Term{}
	for _, name := range b.Names() {
		kept := step.Action == planfile.Update && b.scope.IgnoresChanges(step.Address, name) && value.Equal(value.At(step.Before, name), value.At(step.After, name))
		if step.Action != planfile.Delete && step.Action != planfile.Forget && !kept {
			given[name] = b.Argument(name)
		}
	}
	return given
}

// At returns what the configuration gives for the part of a planned value at a path. Where the path runs
// through a list, it takes every element, because a plan orders a set otherwise than the configuration does.
// It returns nil where the block does not set the argument, so that the value is the provider's.
func (b *Block) At(planned value.Value, path value.Path) *Term {
	var t *Term
	switch name := b.scope.block.Name; {
	case strings.HasPrefix(name, "output."):
		t = b.Argument("value")
	case strings.HasPrefix(name, "action."):
		t = b.Argument("config")
	case len(path) == 0:
		return objectTerm(b.Names(), b.Argument)
	case !b.scope.sets(path[0]) || slices.Contains(metaArguments, path[0]):
		return nil
	default:
		t, planned, path = b.Argument(path[0]), value.At(planned, path[0]), path[1:]
	}
	for _, key := range path {
		if _, isList := planned.(value.List); !isList {
			t = t.attribute(key)
		}
		planned = value.At(planned, key)
	}
	return t
}

// CreateProvisioners returns the provisioners that run when the object is created, with their connection.
func (b *Block) CreateProvisioners() *Term { return b.provisioners(selection{}, b.self) }

func (b *Block) self() *Term {
	at := Source{Address: b.scope.address(b.scope.block)}
	if v, has := b.scope.inputs.Objects[at.Address]; has {
		return fromPlan(v, at)
	}
	return sourced(at)
}

// Commands returns the provisioners that a step runs, without the connections that log them in.
func (b *Block) Commands(step planfile.Change) *Term {
	var all []*Term
	if step.Action.Creates() {
		all = append(all, b.provisioners(selection{noConnection: true}, b.self))
	}
	if step.Action.Deletes() {
		all = append(all, b.provisioners(selection{destroy: true, noConnection: true}, func() *Term { return fromPlan(step.Before, Source{Kind: Self}) }))
	}
	return group(all...)
}

// selection says which parts of a block's provisioners are meant.
type selection struct{ destroy, noConnection bool }

// DestroyProvisioners is CreateProvisioners for when the object, which is self, is destroyed.
func (b *Block) DestroyProvisioners(self value.Value) *Term {
	return b.provisioners(selection{destroy: true}, func() *Term { return fromPlan(self, Source{Kind: Self, Address: b.address}) })
}

func (b *Block) provisioners(which selection, self func() *Term) *Term {
	running := b.scope.expression(b.scope.block.Name, fmt.Sprint(which), func() expression { return expressionOf(b.selected(which)) })
	if len(running.(*hclsyntax.TupleConsExpr).Exprs) == 0 {
		return group()
	}
	s := b.scope.bind("self", self())
	s.unrecorded = true
	return s.eval(running)
}

// selected returns the arguments of some of the block's provisioners.
func (b *Block) selected(which selection) (arguments []any) {
	block := b.scope.blocks[b.scope.block.Name]
	// The block may be a removed one, in any module above the resource.
	for m, name := b.scope.instance, b.scope.block.Name; block == nil; m, name = m.caller.instance, m.caller.block.Name+"."+name {
		if block = m.blocks["removed."+name]; m.caller == nil {
			break
		}
	}
	runs := false
	for _, byType := range config.List(block["provisioner"]) {
		for _, name := range value.Keys(byType) {
			for _, provisioner := range config.List(value.At(byType, name)) {
				if which.destroy != (firstName(value.At(provisioner, "when")) == "destroy") {
					continue
				}
				runs = true
				for _, argument := range value.Keys(provisioner) {
					if argument != "when" && argument != "on_failure" && (argument != "connection" || !which.noConnection) {
						arguments = append(arguments, value.At(provisioner, argument))
					}
				}
			}
		}
	}
	if runs && !which.noConnection {
		arguments = append(arguments, block["connection"])
	}
	return arguments
}

// Existence returns what decides whether the instance exists: its count or for_each, and those of the modules above it.
func (b *Block) Existence() *Term {
	var all []*Term
	for s := &b.scope; s != nil; s = s.caller {
		all = append(all, s.repeatedBy(s.block.Name).anyKey())
	}
	return group(all...)
}

// Lifecycle returns an argument of the block's lifecycle, or nil if it is not set.
func (b *Block) Lifecycle(name string) *Term { return b.scope.lifecycle(name) }
