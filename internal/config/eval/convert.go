package eval

import (
	"cmp"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
)

// typed converts the value of a variable or an output to the type that its block declares.
func (m *instance) typed(block string, t *Term) *Term {
	declared := m.blocks[block]["type"]
	if declared == nil {
		return t
	}
	// Instances of a module that are given the same value share the result.
	return t.derive("as "+config.Bare(declared), func(t *Term) *Term {
		want, defaults, _ := typeexpr.TypeConstraintWithDefaults(m.expression(block, "type", func() expression { return bare(declared) })) // what it cannot read is any
		return m.convert(t, want, defaults)
	})
}

// convert gives a value a type, part by part, and fills in the defaults of optional attributes.
func (w *World) convert(t *Term, want cty.Type, defaults *typeexpr.Defaults) *Term {
	defaults = cmp.Or(defaults, &typeexpr.Defaults{})
	switch scalarValue, converts := t.as(want); {
	case want == cty.DynamicPseudoType || t.isNull() || t.kind == formula || t.kind == scalar && t.value.Type() == want:
		return t
	case converts:
		return constant(scalarValue).because(t)
	case t.size > budget || !t.kind.isCollection() || want.IsPrimitiveType() || want.IsTupleType():
		return unknown("as "+want.GoString(), t)
	case want.IsObjectType():
		return objectTerm(value.Names(want.AttributeTypes()), func(name string) *Term {
			given := t.attribute(name)
			if fallback, has := defaults.DefaultValues[name]; has && given.isNull() {
				given = constant(fallback).because(given)
			}
			return w.convert(given, want.AttributeType(name), defaults.Children[name])
		})
	}
	converted := t.with(func(element *Term) *Term { return w.convert(element, want.ElementType(), defaults.Children[""]) })
	if want.IsSetType() { // its order, and which elements are duplicates, depends on every part of every element
		return w.compute("toset", []*Term{converted})
	}
	return converted
}
