package planfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	ctymsgpack "github.com/zclconf/go-cty/cty/msgpack"

	"github.com/tfreplan/tfreplan/internal/config"
)

var errVariable = errors.New("a variable's value cannot be decoded")

// maxExponent bounds the digits of a number written out in full.
const maxExponent = 1 << 16

// variable decodes a variable with its type, which keeps large numbers numbers.
func (d *decoder) variable(packed []byte) (v Variable) {
	if d.unpack(packed) == nil {
		return Variable{JSON: []byte("null")}
	}
	defer func() {
		if recover() != nil { // go-cty panics where a value contradicts its type
			d.err = errVariable
		}
	}()
	typed, err := ctymsgpack.Unmarshal(packed, cty.DynamicPseudoType)
	if err != nil || v.set(typed) != nil {
		d.err = errVariable // without the cause, which can quote the value
	} else if losesType(typed) {
		v.Typed = withType(typed)
	}
	return v
}

func (v *Variable) set(typed cty.Value) (err error) {
	for _, part := range cty.DeepValues(typed) {
		if part.Type() == cty.Number && part.IsKnown() && !part.IsNull() && math.Abs(float64(part.AsBigFloat().MantExp(nil))) > maxExponent {
			return errVariable
		}
	}
	if v.JSON, err = (ctyjson.SimpleJSONValue{Value: typed}).MarshalJSON(); err != nil {
		return errVariable
	}
	decoder := json.NewDecoder(bytes.NewReader(v.JSON))
	decoder.UseNumber()
	return decoder.Decode(&v.Value)
}

// declareVariables completes the stored variables from the root module, since
// a plan leaves out those at their default and does not say which are secret.
func (p *Plan) declareVariables() error {
	sources := maps.Clone(p.Modules[""].Files)
	maps.DeleteFunc(sources, func(_ string, text []byte) bool { return !bytes.Contains(text, []byte("variable")) })
	declared, err := config.Arguments(sources, "variable")
	for name, arguments := range declared {
		v, stored := p.Variables[name]
		v.Sensitive, v.Ephemeral = isTrue(arguments["sensitive"]), isTrue(arguments["ephemeral"])
		v.Structured = arguments["type"] != nil && !slices.Contains([]string{"string", "number", "bool"}, hcl.ExprAsKeyword(arguments["type"].Expr))
		switch fallback, hasDefault := config.Constant(arguments["default"], cty.DynamicPseudoType); {
		case v.Ephemeral:
			v.Value, v.JSON = nil, nil
		case !stored && hasDefault:
			v.Default = true
			if err := v.set(fallback); err != nil {
				return fmt.Errorf("default of variable %q: %w", name, err)
			}
		}
		p.Variables[name] = v
	}
	return err
}

func isTrue(argument *hcl.Attribute) bool {
	v, isSet := config.Constant(argument, cty.Bool)
	return isSet && v.RawEquals(cty.True)
}
