package eval

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
)

// Package config gives each block the shape that JSON has. This file makes expressions of its parts: a
// nested block becomes an object. A path into a planned value then leads into a block as it does into any other value.

type expression = hclsyntax.Expression

// metaArguments are those that Terraform itself consumes.
var metaArguments = []string{"count", "for_each", "depends_on", "provider", "lifecycle", "provisioner", "connection"}

// namesIn returns the names of a resource's or provider's own arguments and nested blocks, dynamic or not.
func namesIn(block config.Block) []string {
	dynamic := config.Dynamic(block)
	return slices.DeleteFunc(value.Keys(append(config.List(block["_"]), block, dynamic)...), func(name string) bool {
		return name == "dynamic" && len(dynamic) > 0 || name == "_" || name == "//" || slices.Contains(metaArguments, name)
	})
}

// written returns what a block has under a name. Terraform offers the block _ for the names that it would take for its own.
func written(block config.Block, name string) (part any, isSet bool) {
	part, isSet = block[name]
	for _, escaped := range config.List(block["_"]) {
		if !isSet {
			part, isSet = value.Child(escaped, name)
		}
	}
	return part, isSet || config.Dynamic(block)[name] != nil
}

// argumentIn returns an argument, or a list of the nested blocks of one type. A dynamic one is an element of that list:
// dynamic "x" { for_each = c, content {...} } becomes [for x in [for key, value in c : {key = key, value = value}] : {...}].
func argumentIn(block config.Block, name string) expression {
	part, _ := written(block, name)
	dynamic := config.List(config.Dynamic(block)[name])
	if dynamic == nil {
		return expressionOf(part)
	}
	all := value.Convert(config.List(part), expressionOf)
	for _, one := range dynamic {
		pair := expressionOf(config.Block{"key": "${key}", "value": "${value}"})
		pairs := &hclsyntax.ForExpr{KeyVar: "key", ValVar: "value", CollExpr: expressionOf(value.At(one, "for_each")), ValExpr: pair}
		for _, content := range config.List(value.At(one, "content")) {
			all = append(all, &hclsyntax.ForExpr{ValVar: cmp.Or(value.Text(one, "iterator"), name), CollExpr: pairs, ValExpr: expressionOf(content)})
		}
	}
	if len(all) == 1 {
		return all[0]
	}
	return &hclsyntax.TupleConsExpr{Exprs: all}
}

// expressionOf parses a part of a block.
func expressionOf(part any) expression {
	switch part := part.(type) {
	case string:
		return checked(hclsyntax.ParseTemplate([]byte(part), "", hcl.InitialPos))
	case json.RawMessage:
		return bare(string(part))
	case []any:
		return &hclsyntax.TupleConsExpr{Exprs: value.Convert(part, expressionOf)}
	case config.Block:
		object, dynamic := &hclsyntax.ObjectConsExpr{}, config.Dynamic(part)
		for _, name := range value.Keys(part, dynamic) {
			if name == "//" || name == "dynamic" && len(dynamic) > 0 { // the first is a comment in JSON
				continue
			}
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: expressionOf(name), ValueExpr: argumentIn(part, name)})
		}
		return object
	default:
		return &hclsyntax.LiteralValueExpr{Val: cty.NullVal(cty.DynamicPseudoType)}
	}
}

// bare parses an argument that is no template in JSON, such as a type.
func bare(argument any) expression {
	return checked(hclsyntax.ParseExpression([]byte(config.Bare(argument)), "", hcl.InitialPos))
}

func checked(parsed expression, diags hcl.Diagnostics) expression {
	if diags.HasErrors() {
		return &hclsyntax.ExprSyntaxError{Placeholder: cty.DynamicVal, ParseDiags: diags}
	}
	return parsed
}

var identifier = regexp.MustCompile(`[\pL_][\pL\d_-]*`)

// firstName returns the name that a bare argument starts with, such as tags for tags["Name"].
func firstName(argument any) string { return identifier.FindString(value.Text(argument)) }

// lifecycle returns an argument of a block's lifecycle, or nil. That of an override file comes last, and counts.
func lifecycle(block config.Block, name string) (argument any) {
	for _, settings := range config.List(block["lifecycle"]) {
		if part, isSet := value.Child(settings, name); isSet {
			argument = part
		}
	}
	return argument
}

func repeats(block config.Block) bool { return block["count"] != nil || block["for_each"] != nil }

// dottedName returns the steps of a reference as text, such as module.m.t.n.
func dottedName(steps hcl.Traversal) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names[i] = step.Name
		case hcl.TraverseAttr:
			names[i] = step.Name
		case hcl.TraverseIndex:
			names[i] = constant(step.Key).text()
		}
	}
	return strings.Join(names, ".")
}
