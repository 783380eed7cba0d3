package planfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
)

// unpack decodes a value in msgpack. No schema is needed for that.
func (d *decoder) unpack(data []byte) Value {
	if len(data) == 0 {
		return nil
	}
	v, err := wire.Decode(data)
	if errors.Is(err, wire.ErrTooDeep) {
		err = overLimit(tooDeep, wire.MaxDepth)
	}
	if d.err = cmp.Or(d.err, err); err != nil {
		return nil
	}
	return fromWire(v)
}

// fromWire decodes what wire leaves raw, and drops the types of dynamic values.
func fromWire(v wire.Value) Value {
	switch v := v.(type) {
	case wire.Raw:
		return fromRaw(v)
	case map[string]Value:
		// Unlike wire.Unwrap, this leaves alone an object whose own attributes are named so.
		if dynamicType, isRaw := v["type"].(wire.Raw); isRaw && msgpcode.IsBin(dynamicType[0]) {
			return fromWire(v["value"])
		}
	}
	return replaceElements(v, fromWire)
}

// How go-cty writes an unknown with refinements: its extension type, the most
// bytes that they take, and the key of a string's prefix among them.
const (
	refinedUnknown = 12
	maxRefinements = 1024
	prefixKey      = 2
)

func fromRaw(raw wire.Raw) Value {
	d := msgpack.NewDecoder(strings.NewReader(string(raw)))
	if msgpcode.IsExt(raw[0]) {
		var unknown Unknown
		var refinements map[int]msgpack.RawMessage
		kind, n, _ := d.DecodeExtHeader() // wire has read it
		if kind == refinedUnknown && n > 0 && n <= maxRefinements && msgpcode.IsFixedMap(raw[len(raw)-n]) && d.Decode(&refinements) == nil {
			_ = msgpack.Unmarshal(refinements[prefixKey], &unknown.Prefix) // most have none
		}
		return unknown
	}
	switch v, _ := d.DecodeInterfaceLoose(); v := v.(type) {
	case float64:
		return json.Number(strconv.FormatFloat(v, 'f', -1, 64))
	case int64, uint64:
		return json.Number(fmt.Sprint(v))
	default:
		return v
	}
}

// replaceElements is value.Map in place, so that a large value is never held twice.
func replaceElements(v Value, replace func(Value) Value) Value {
	switch v := v.(type) {
	case []Value:
		for i, element := range v {
			v[i] = replace(element)
		}
	case map[string]Value:
		for key, element := range v {
			v[key] = replace(element)
		}
	}
	return v
}

// ParseState decodes a state, as `terraform state pull` prints it.
func ParseState(data []byte) (state State, _ error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return state, io.EOF
	}
	file, err := wire.ParseState(data)
	if err != nil {
		return state, err
	}
	state.Lineage, state.Serial = file.Lineage, file.Serial
	for _, key := range file.Order {
		if o := file.Objects[key]; o.Exists() && key.Deposed == "" && o.Resource["mode"] != "ephemeral" {
			state.Objects = append(state.Objects, Object{
				Address: key.Address, Type: value.Text(o.Resource, "type"), Data: o.IsData(), Provider: newProvider(value.Text(o.Resource, "provider")),
				Attributes: replaceElements(o.Attributes(), fromState), Sensitive: storedPaths(o.Instance["sensitive_attributes"]), Tainted: o.Tainted(),
			})
		}
	}
	return state, nil
}

// fromState takes the values of a dynamic type out of their wrappers. Inside one, no more are used.
func fromState(v Value) Value {
	if inner, dynamicType := wire.Unwrap(v); dynamicType != nil && inner != nil {
		return inner
	}
	return replaceElements(v, fromState)
}

func storedPaths(stored Value) (paths []Path) {
	all, _ := stored.([]Value)
	for _, entry := range all {
		steps, _ := entry.([]Value)
		path := Path{}
		for _, step := range steps {
			key := value.At(step, "value")
			if index, isTyped := key.(map[string]Value); isTyped {
				key = index["value"]
			}
			path = append(path, fmt.Sprint(key))
		}
		paths = append(paths, path)
	}
	return paths
}
