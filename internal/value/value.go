// Package value walks and compares the values in a plan.
package value

import (
	"encoding/json"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Value is planfile.Value.
type Value = any

// Path leads into a Value. A list index is its decimal text.
type Path []string

// Unknown stands for a value that is known only after the apply.
type Unknown struct {
	// Prefix is how a string is known to start. Terraform 1.6 and later work out up to
	// 128 bytes of it, which most providers drop.
	Prefix string
}

// Absent stands for an element that a list or an object does not have, which is not the same as null.
type Absent struct{}

// List is a list, set or tuple.
type List = []Value

// Object is an object or a map.
type Object = map[string]Value

// IsUnknown reports whether v as a whole is known only after the apply.
func IsUnknown(v Value) bool {
	_, unknown := v.(Unknown)
	return unknown
}

// HasUnknown reports whether any part of v is unknown.
func HasUnknown(v Value) (found bool) {
	Leaves(v, func(_ Path, leaf Value) { found = found || IsUnknown(leaf) })
	return found
}

// Equal reports whether a and b are the same value. Unknown equals only unknown, whatever its prefix.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case List:
		b, ok := b.(List)
		return ok && slices.EqualFunc(a, b, Equal)
	case Object:
		b, ok := b.(Object)
		return ok && maps.EqualFunc(a, b, Equal)
	case Unknown:
		return IsUnknown(b)
	case json.Number:
		// A plan stores 0.1 as a float or as text, by where it was last parsed.
		if text, ok := b.(string); ok {
			_, err := a.Int64()
			return err != nil && text == a.String()
		}
	case string:
		if number, ok := b.(json.Number); ok {
			return Equal(number, a)
		}
	}
	return a == b
}

// Child returns the element of a list or object under a key.
func Child(v Value, key string) (child Value, found bool) {
	switch v := v.(type) {
	case Object:
		child, found = v[key]
	case List:
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(v) {
			child, found = v[i], true
		}
	}
	return child, found
}

// Element is Child with Absent for an element that is not found.
func Element(v Value, key string) Value {
	if element, found := Child(v, key); found {
		return element
	}
	return Absent{}
}

// At returns the value at a path, or nil if there is none.
func At(v Value, path ...string) Value {
	for _, key := range path {
		v, _ = Child(v, key)
	}
	return v
}

// Text returns the string at a path, or "" if there is none.
func Text(v Value, path ...string) string {
	text, _ := At(v, path...).(string)
	return text
}

// Keys returns, in order, the keys and indices that any of the values has.
func Keys(values ...Value) []string {
	var keys []string
	longest := 0
	for _, v := range values {
		switch v := v.(type) {
		case Object:
			keys = slices.AppendSeq(keys, maps.Keys(v))
		case List:
			longest = max(longest, len(v))
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	for i := range longest {
		keys = append(keys, strconv.Itoa(i))
	}
	return keys
}

// Leaves calls visit, in no fixed order, for each part of v that is neither a
// list nor an object. The path is valid only during the call.
func Leaves(v Value, visit func(Path, Value)) {
	leaves(v, make(Path, 0, 8), visit)
}

func leaves(v Value, at Path, visit func(Path, Value)) {
	switch v := v.(type) {
	case List:
		for i, element := range v {
			leaves(element, append(at, strconv.Itoa(i)), visit)
		}
	case Object:
		for key, element := range v {
			leaves(element, append(at, key), visit)
		}
	default:
		visit(at, v)
	}
}

// Map returns a copy of a list or object with each element replaced, and anything else as it is.
func Map(v Value, replace func(key string, element Value) Value) Value {
	switch v := v.(type) {
	case List:
		mapped := make(List, len(v))
		for i, element := range v {
			mapped[i] = replace(strconv.Itoa(i), element)
		}
		return mapped
	case Object:
		mapped := make(Object, len(v))
		for key, element := range v {
			mapped[key] = replace(key, element)
		}
		return mapped
	default:
		return v
	}
}

// Extend returns a new path, one key longer.
func Extend(path Path, key string) Path {
	return append(slices.Clip(path), key)
}

// HasPrefix reports whether path is prefix or lies inside it.
func HasPrefix(path, prefix Path) bool {
	return len(prefix) <= len(path) && slices.Equal(path[:len(prefix)], prefix)
}

// Overlap reports whether one of two paths is the other or lies inside it.
func Overlap(a, b Path) bool { return HasPrefix(a, b) || HasPrefix(b, a) }

var identifier = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// IsIndex reports whether a key of a path is a list index.
func IsIndex(key string) bool {
	return key != "" && strings.Trim(key, "0123456789") == ""
}

// FormatPath writes a path as in metadata[0].labels["a/b"].
func FormatPath(path Path) string {
	var b strings.Builder
	for _, key := range path {
		switch {
		case IsIndex(key):
			b.WriteString("[" + key + "]")
		case identifier.MatchString(key):
			b.WriteString("." + key)
		default:
			b.WriteString("[" + strconv.Quote(key) + "]")
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// Join writes an address and a path into its value as one reference.
func Join(address string, path Path) string {
	text := FormatPath(path)
	if text == "" || text[0] == '[' {
		return address + text
	}
	return address + "." + text
}

// MapText returns a copy of v with each string replaced.
func MapText(v Value, replace func(string) string) Value {
	if text, isText := v.(string); isText {
		return replace(text)
	}
	return Map(v, func(_ string, element Value) Value { return MapText(element, replace) })
}

// UpToList ends a path at the first list of several elements. That may be a set, which a plan
// orders otherwise than the configuration does.
func UpToList(v Value, path Path) Path {
	for i, key := range path {
		if list, _ := v.(List); len(list) > 1 {
			return path[:i]
		}
		v = At(v, key)
	}
	return path
}

// Decode reads JSON, and keeps its numbers exact.
func Decode[T any](from io.Reader, into *T) error {
	decoder := json.NewDecoder(from)
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Shorten cuts a text to a number of bytes, and marks the cut. Scrub it first, since a cut secret is no longer recognised.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// Names returns, in order, the keys that any of some maps has.
func Names[V any](all ...map[string]V) (keys []string) {
	for _, m := range all {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Convert returns what a function makes of each element of a slice.
func Convert[A, B any](all []A, convert func(A) B) []B {
	converted := make([]B, len(all))
	for i, a := range all {
		converted[i] = convert(a)
	}
	return converted
}
