package wire

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfreplan/tfreplan/internal/value"
)

// With returns a plan file in which the given members are replaced or added. They are not
// compressed, since the file is read once and thrown away.
func (a Archive) With(members map[string][]byte) ([]byte, error) {
	var file bytes.Buffer
	var err error
	writer := zip.NewWriter(&file)
	for _, name := range value.Names(a) {
		if _, replaced := members[name]; !replaced {
			err = errors.Join(err, writer.Copy(a[name]))
		}
	}
	for _, name := range value.Names(members) {
		header := &zip.FileHeader{Name: name}
		if a[name] != nil { // up to Terraform 1.4, this time is the only record of when the plan was made
			header.Modified = a[name].Modified
		}
		content, failure := writer.CreateHeader(header)
		if failure == nil {
			_, failure = content.Write(members[name])
		}
		err = errors.Join(err, failure)
	}
	err = errors.Join(err, writer.Close())
	return file.Bytes(), err
}

// Bytes returns the message as protobuf.
func (m Message) Bytes() (data []byte) {
	for _, f := range m {
		data = append(data, f.Raw...)
	}
	return data
}

// BytesField returns a field that holds a string or bytes.
func BytesField[T string | []byte](number Number, content T) Field {
	data := []byte(content)
	return Field{Number: number, Bytes: data, Raw: protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), data)}
}

// NestedField returns a field that holds a message.
func NestedField(number Number, fields ...Field) Field {
	return BytesField(number, Message(fields).Bytes())
}

// Field is the reverse of ParseStep.
func (s Step) Field() Field {
	layout := layouts[s.Kind]
	fields := append(Message{BytesField(layout.name, strings.TrimPrefix(s.Address, layout.prefix))}, s.Outer...)
	if s.Deposed != "" {
		fields = append(fields, BytesField(ResourceDeposed, s.Deposed))
	}
	if layout.change == 0 {
		return NestedField(s.Kind, append(fields, NestedField(layout.value, BytesField(1, s.New)))...)
	}
	change := Message{{Raw: protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), s.Action)}}
	for _, packed := range [][]byte{s.Old, s.New} {
		if packed != nil {
			change = append(change, NestedField(2, BytesField(1, packed)))
		}
	}
	return NestedField(s.Kind, append(fields, NestedField(layout.change, append(change, s.Inner...)...))...)
}

// Pack is the reverse of Unpack.
func Pack(v Value) []byte {
	var data bytes.Buffer
	pack(msgpack.NewEncoder(&data), v)
	return data.Bytes()
}

// pack drops its errors, since a write to a buffer has none.
func pack(e *msgpack.Encoder, v Value) {
	inner, dynamicType := Unwrap(v)
	if raw, isPacked := dynamicType.(Raw); isPacked {
		v = []Value{raw, inner}
	}
	switch v := v.(type) {
	case Raw:
		_ = e.Encode(msgpack.RawMessage(v))
	case []Value:
		_ = e.EncodeArrayLen(len(v))
		for _, element := range v {
			pack(e, element)
		}
	case map[string]Value:
		_ = e.EncodeMapLen(len(v))
		for _, key := range value.Names(v) {
			_ = e.EncodeString(key)
			pack(e, v[key])
		}
	default: // a json.Number becomes a string, which is how Terraform writes a long number too
		_ = e.Encode(v)
	}
}

// Typed wraps a value in a dynamic type, which is given in go-cty's JSON notation, such as "string".
func Typed(dynamicType, v Value) Value {
	inJSON, _ := json.Marshal(dynamicType) // it came from JSON, or is a string
	packed, _ := msgpack.Marshal(inJSON)   // bytes always encode
	return map[string]Value{"type": Raw(packed), "value": v}
}

// FromState returns the attributes of a stored object as a step holds them.
func FromState(v Value) Value {
	if inner, dynamicType := Unwrap(v); dynamicType != nil {
		return Typed(dynamicType, inner)
	}
	return value.Map(v, func(_ string, element Value) Value { return FromState(element) })
}

// Put returns a copy of a value that has another part at a path. value.Absent takes a key out.
// A path that the value does not have, but for its last key, changes nothing.
func Put(v Value, path []string, part Value) Value {
	if inner, dynamicType := Unwrap(v); dynamicType != nil {
		return map[string]Value{"type": dynamicType, "value": Put(inner, path, part)}
	}
	if len(path) == 0 {
		return part
	}
	switch v := v.(type) {
	case map[string]Value:
		object := maps.Clone(v)
		if _, has := v[path[0]]; has || len(path) == 1 {
			object[path[0]] = Put(v[path[0]], path[1:], part)
		}
		if len(path) == 1 && part == (value.Absent{}) {
			delete(object, path[0])
		}
		return object
	case []Value:
		list := slices.Clone(v)
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(v) {
			list[i] = Put(v[i], path[1:], part)
		}
		return list
	default:
		return v
	}
}

// Bytes is the reverse of ParseState. It lists each object as a resource of its own, which Terraform merges.
func (s State) Bytes() ([]byte, error) {
	resources := []Value{}
	for _, key := range slices.SortedFunc(maps.Keys(s.Objects), func(a, b Key) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), strings.Compare(a.Deposed, b.Deposed))
	}) {
		resource, instance := maps.Clone(s.Objects[key].Resource), maps.Clone(s.Objects[key].Instance)
		if key.Deposed != "" {
			instance["deposed"] = key.Deposed
		}
		resource["instances"] = []Value{instance}
		resources = append(resources, resource)
	}
	file := map[string]Value{"resources": resources}
	maps.Copy(file, s.Header)
	return json.Marshal(file)
}
