package wire

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/tfreplan/tfreplan/internal/value"
)

// Value is a Terraform value with nothing left out: nil, bool, string, json.Number, Raw, []Value
// or map[string]Value. A value of a dynamic type is wrapped in {"type": ..., "value": ...}.
type Value = any

// Raw is the msgpack of a number, of an unknown value, or of a dynamic value's type.
type Raw string

// Unknown is a value that is known only after the apply.
const Unknown Raw = "\xd4\x00\x00"

// MaxDepth is how deeply a value may nest.
const MaxDepth = 500

// ErrTooDeep means that one nests deeper.
var ErrTooDeep = errors.New("a value nests too deeply")

// Decode decodes msgpack.
func Decode(data []byte) (Value, error) { return unpack(msgpack.NewDecoder(bytes.NewReader(data)), 0) }

// Unpack is Decode for a plan that has been read once. What is not msgpack comes back as one Raw.
func Unpack(data []byte) Value {
	if v, err := Decode(data); err == nil {
		return v
	}
	return Raw(data)
}

func unpack(d *msgpack.Decoder, depth int) (Value, error) {
	switch code, _ := d.PeekCode(); { // at the end of the data, the last case fails
	case depth > MaxDepth:
		return nil, ErrTooDeep
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		n, err := d.DecodeArrayLen()
		first, _ := d.PeekCode()
		list := []Value{}
		for ; n > 0 && err == nil; n-- {
			list = append(list, nil)
			list[len(list)-1], err = unpack(d, depth+1)
		}
		if len(list) == 2 && msgpcode.IsBin(first) {
			return map[string]Value{"type": list[0], "value": list[1]}, err
		}
		return list, err
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		n, err := d.DecodeMapLen()
		object := map[string]Value{}
		for key := ""; n > 0 && err == nil; n-- {
			if key, err = d.DecodeString(); err == nil {
				object[key], err = unpack(d, depth+1)
			}
		}
		return object, err
	case msgpcode.IsString(code) || code == msgpcode.Nil || code == msgpcode.True || code == msgpcode.False:
		return d.DecodeInterface()
	default:
		raw, err := d.DecodeRaw()
		return Raw(raw), err
	}
}

// Unwrap returns what is inside a value of a dynamic type, and that type. For any other value it
// returns the value and nil. Without a provider's schema, a map that looks just like such a
// wrapper in a state cannot be told from one.
func Unwrap(v Value) (inner, dynamicType Value) {
	object, _ := v.(map[string]Value)
	inner, hasValue := object["value"]
	if len(object) != 2 || !hasValue {
		return v, nil
	}
	name, isPrimitive := object["type"].(string)
	if pair, isPair := object["type"].([]Value); isPair && len(pair) > 1 {
		name, _ = pair[0].(string)
	}
	isSequence, isKeyed := !isPrimitive && (name == "list" || name == "set" || name == "tuple"), !isPrimitive && (name == "map" || name == "object")
	raw, _ := object["type"].(Raw)
	fits := raw != "" && msgpcode.IsBin(raw[0])
	switch inner.(type) {
	case nil:
		fits = fits || isSequence || isKeyed || name == "string" || name == "number" || name == "bool"
	case string:
		fits = fits || name == "string"
	case json.Number:
		fits = fits || name == "number"
	case bool:
		fits = fits || name == "bool"
	case []Value:
		fits = fits || isSequence
	case map[string]Value:
		fits = fits || isKeyed
	}
	if !fits {
		return v, nil
	}
	return inner, object["type"]
}

// At returns the part of a value at a path, or value.Absent. The path leads through wrappers.
func At(v Value, path ...string) Value {
	v, _ = Unwrap(v)
	if len(path) == 0 {
		return v
	}
	return At(value.Element(v, path[0]), path[1:]...)
}

// IsUnknownAt reports whether the part of a value at a path is unknown, or lies in a part that is.
func IsUnknownAt(v Value, path []string) bool {
	raw, _ := At(v).(Raw)
	return raw != "" && msgpcode.IsExt(raw[0]) || len(path) > 0 && IsUnknownAt(At(v, path[0]), path[1:])
}
