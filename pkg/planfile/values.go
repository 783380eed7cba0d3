package planfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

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
