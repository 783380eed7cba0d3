package planfile

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	ctymsgpack "github.com/zclconf/go-cty/cty/msgpack"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
)

var errVariable = errors.New("a variable's value cannot be decoded")

// maxExponent bounds the digits of a number written out in full.
const maxExponent = 1 << 16

// variable decodes a variable with its type, which keeps large numbers numbers.
func (d *decoder) variable(packed []byte) (v Variable) {
	if d.unpack(packed) == nil {
		return Variable{Written: "null"}
	}
	defer func() {
		if recover() != nil { // go-cty panics where a value contradicts its type
			d.err = errVariable
		}
	}()
	typed, err := ctymsgpack.Unmarshal(packed, cty.DynamicPseudoType)
	if err != nil || v.set(typed) != nil {
		d.err = errVariable // without the cause, which can quote the value
	}
	return v
}

func (v *Variable) set(typed cty.Value) error {
	for _, part := range cty.DeepValues(typed) {
		if part.Type() == cty.Number && part.IsKnown() && !part.IsNull() && math.Abs(float64(part.AsBigFloat().MantExp(nil))) > maxExponent {
			return errVariable
		}
	}
	inJSON, err := ctyjson.SimpleJSONValue{Value: typed}.MarshalJSON()
	if err != nil {
		return errVariable
	}
	v.Written = withType(typed)
	return value.Decode(bytes.NewReader(inJSON), &v.Value)
}

// declareVariables completes the stored variables from the root module, since
// a plan leaves out those at their default and does not say which are secret.
func (p *Plan) declareVariables() error {
	sources := maps.Clone(p.Modules[""].Files)
	maps.DeleteFunc(sources, func(_ string, text []byte) bool { return !bytes.Contains(text, []byte("variable")) })
	blocks, err := config.Blocks(sources)
	for block, arguments := range blocks {
		name, isVariable := strings.CutPrefix(block, "var.")
		if !isVariable {
			continue
		}
		v, stored := p.Variables[name]
		v.Sensitive, v.Ephemeral = isTrue(arguments["sensitive"]), isTrue(arguments["ephemeral"])
		v.Structured = !slices.Contains([]string{"", "string", "number", "bool"}, config.Bare(arguments["type"]))
		if fallback, hasDefault := arguments["default"]; v.Ephemeral {
			v.Value, v.Written = nil, ""
		} else if !stored && hasDefault {
			_ = v.set(constant(fallback)) // one that is not a constant has no value here
		}
		p.Variables[name] = v
	}
	return err
}

// constant evaluates an argument that refers to nothing. Any other is unknown.
func constant(argument any) cty.Value {
	parsed, _ := hclsyntax.ParseExpression([]byte(config.NativeText(argument)), "", hcl.InitialPos)
	v, _ := parsed.Value(nil)
	return v
}

func isTrue(argument any) bool { return constant(argument).RawEquals(cty.True) || argument == "true" }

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
		return withType(cty.TupleVal(value.Convert(t.TupleElementTypes(), cty.NullVal)))
	default:
		return "null"
	}
}
