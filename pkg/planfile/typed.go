package planfile

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// A file of variables can call no function, so its values are tuples and objects, as they are in JSON.
// But a conditional gives its result the type that both branches fit: true ? ["a"] : ["b", "c"] is a list.
// OpenTofu demands that very type again at the apply, so we write such a value in the same way.

// withType writes a value as an expression that gives it its type.
func withType(v cty.Value) string {
	t := v.Type()
	switch {
	case t == cty.DynamicPseudoType:
		return "null"
	case v.IsNull():
		return "(true ? null : " + sample(t) + ")"
	case t.IsPrimitiveType():
		return string(hclwrite.TokensForValue(v).Bytes())
	}
	keyed, elements := t.IsMapType() || t.IsObjectType(), []string{}
	for key, element := range v.Elements() {
		if elements = append(elements, withType(element)); keyed {
			elements[len(elements)-1] = withType(key) + " = " + elements[len(elements)-1]
		}
	}
	switch text := strings.Join(elements, ", "); {
	case t.IsCollectionType() && text == "":
		return "(false ? " + sample(t) + " : " + map[bool]string{true: "{}", false: "[]"}[keyed] + ")"
	case t.IsMapType():
		return "(true ? {" + text + "} : {})"
	case t.IsCollectionType():
		return "(true ? [" + text + "] : [])"
	case keyed:
		return "{" + text + "}"
	default:
		return "[" + text + "]"
	}
}

// sample writes some value of a type.
func sample(t cty.Type) string {
	switch {
	case t.IsPrimitiveType():
		return map[cty.Type]string{cty.String: `""`, cty.Number: "0", cty.Bool: "true"}[t]
	case t.IsMapType():
		return withType(cty.MapVal(map[string]cty.Value{"key": cty.NullVal(t.ElementType())}))
	case t.IsCollectionType():
		return withType(cty.ListVal([]cty.Value{cty.NullVal(t.ElementType())}))
	case t.IsObjectType():
		attributes := map[string]cty.Value{}
		for name, of := range t.AttributeTypes() {
			attributes[name] = cty.NullVal(of)
		}
		return withType(cty.ObjectVal(attributes))
	case t.IsTupleType():
		var elements []cty.Value
		for _, of := range t.TupleElementTypes() {
			elements = append(elements, cty.NullVal(of))
		}
		return withType(cty.TupleVal(elements))
	default:
		return "null"
	}
}
