package eval

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

type kind byte

const (
	scalar kind = iota // a string, a number, a bool or null

	// Collections whose keys are known. Their elements need not be.
	list      // or a tuple
	set       // in go-cty's order
	listOrSet // a plan does not say
	object    // or a map

	// What is not known. Only a formula is needed to be right. The others let us take
	// one attribute of a value without counting the attributes beside it.
	formula  // an operation on its parts
	choice   // parts[0] decides which element of parts[1] this is
	manyList // a list whose length parts[0] decides, and whose every element is like parts[1]
	manyMap  // the same for a map and its keys
)

func (k kind) isSequence() bool   { return list <= k && k <= listOrSet }
func (k kind) isCollection() bool { return list <= k && k <= object }
func (k kind) isUnknown() bool    { return k >= formula }

// Term is what an expression stands for: a value, or a formula for one. It never changes.
type Term struct {
	*content
	// from is what computed or selected the content, such as a condition. It is nil for a constant.
	from *Term
}

type content struct {
	kind   kind
	op     string    // names a formula's operation
	value  cty.Value // of a collection, built when first needed
	keys   []string  // sorted, one for each part of a keyed collection
	parts  []*Term
	source *Source // set if this is a part of an input

	known   bool    // all of it
	varies  bool    // some part of it comes from a source
	size    float64 // roughly the work of walking it, which sharing can make far more than its memory
	choices int     // how deeply choices are nested in it

	digest  string
	derived map[string]*Term
}

func build(c content) *Term {
	c.known, c.varies, c.size = !c.kind.isUnknown(), c.source != nil, partCost
	for _, part := range c.parts {
		c.known, c.varies = c.known && part.known, c.varies || part.hasSource()
		c.size, c.choices = min(c.size+part.size, budget+1), max(c.choices, part.choices)
	}
	for _, key := range c.keys {
		c.size += float64(len(key))
	}
	switch {
	case c.kind == formula:
		c.size, c.choices = partCost, 0
	case c.kind.isUnknown():
		c.choices++
	case c.kind != scalar || c.value.IsNull():
	case c.value.Type() == cty.String:
		c.size += float64(len(c.value.AsString()))
	case c.value.Type() == cty.Number:
		c.size += math.Abs(float64(c.value.AsBigFloat().MantExp(nil))) // 1e99999999 is long when written out
	}
	return &Term{content: &c}
}

func (t *Term) hasSource() bool { return t != nil && (t.varies || t.from != nil) }

func text(s string) *Term { return constant(cty.StringVal(s)) }

func number(n int) *Term { return constant(cty.NumberIntVal(int64(n))) }

func boolean(b bool) *Term { return constant(cty.BoolVal(b)) }

func null() *Term { return constant(cty.NullVal(cty.DynamicPseudoType)) }

func group(parts ...*Term) *Term { return build(content{kind: list, parts: parts}) }

// objectTerm returns the object that has an element under each of some keys.
func objectTerm(keys []string, element func(key string) *Term) *Term {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	return build(content{kind: object, keys: keys, parts: value.Convert(keys, element)})
}

// unknown returns the formula for an operation on some operands.
func unknown(op string, operands ...*Term) *Term {
	return build(content{kind: formula, op: op, parts: operands})
}

// constant returns the term for a wholly known value.
func constant(v cty.Value) *Term {
	c := content{value: v, kind: list}
	switch t := v.Type(); {
	case v.IsNull() || t.IsPrimitiveType():
		return build(content{value: v})
	case t.IsSetType():
		c.kind = set
	case t.IsMapType() || t.IsObjectType():
		c.kind = object
	}
	for key, element := range v.Elements() {
		if c.parts = append(c.parts, constant(element)); c.kind == object {
			c.keys = append(c.keys, key.AsString())
		}
	}
	return build(c)
}

// fromPlan returns the term for a part of an input.
func fromPlan(v value.Value, at Source) *Term {
	c := content{source: &at}
	switch v := v.(type) {
	case nil:
		c.value = cty.NullVal(cty.DynamicPseudoType)
	case bool:
		c.value = cty.BoolVal(v)
	case string:
		c.value = cty.StringVal(v)
	case json.Number:
		var err error
		if c.value, err = cty.ParseNumberVal(v.String()); err != nil {
			return sourced(at, text(v.String()))
		}
	case value.List:
		if c.kind = listOrSet; at.Kind == Variable { // it is as it was written
			c.kind = list
		}
	case value.Object:
		c.kind, c.keys = object, value.Keys(v)
	default:
		return sourced(at)
	}
	for _, key := range value.Keys(v) {
		c.parts = append(c.parts, fromPlan(value.At(v, key), at.child(key)))
	}
	return build(c)
}

// sourced returns the formula for a part of an input that is not known.
func sourced(at Source, operands ...*Term) *Term {
	return build(content{kind: formula, op: fmt.Sprintf("%s%q", at.Address, at.Path), parts: operands, source: &at})
}

// because returns the same value, and remembers that the given terms computed or selected it.
func (t *Term) because(reasons ...*Term) *Term {
	if !slices.ContainsFunc(reasons, (*Term).hasSource) {
		return t
	}
	all := slices.DeleteFunc(slices.Clone(reasons), func(reason *Term) bool { return !reason.hasSource() })
	if t.from != nil {
		all = append(all, t.from)
	}
	if len(all) == 1 {
		return &Term{t.content, all[0]}
	}
	return &Term{t.content, group(all...)}
}

// derive computes something from a term's content once, however many expressions ask for it.
func (t *Term) derive(name string, compute func(t *Term) *Term) *Term {
	if t.derived[name] == nil {
		result := compute(&Term{content: t.content})
		if t.derived == nil {
			t.derived = map[string]*Term{}
		}
		t.derived[name] = result
	}
	return t.derived[name].because(t.from)
}

// Same reports whether two terms are sure to give the same value during the apply.
// They must come from worlds of one Config. A nil term is the same only as another.
func Same(a, b *Term) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.content == b.content || a.hash() == b.hash()
}

func (c *content) hash() string {
	if c.digest != "" {
		return c.digest
	}
	written := strconv.AppendQuote([]byte{byte(c.kind)}, c.op)
	switch {
	case c.kind != scalar || c.value.IsNull():
	case c.value.Type() == cty.String:
		written = append(append(written, '"'), c.value.AsString()...)
	case c.value.Type() == cty.Number:
		written = c.value.AsBigFloat().Append(written, 'p', 0)
	default:
		written = strconv.AppendBool(written, c.value.True())
	}
	for i, part := range c.parts {
		if written = append(written, part.hash()...); c.kind == object {
			written = strconv.AppendQuote(written, c.keys[i])
		}
	}
	sum := sha256.Sum256(written)
	c.digest = string(sum[:])
	return c.digest
}

// cty returns the value for go-cty, in which each formula is an unknown value.
func (t *Term) cty() cty.Value {
	if t.size > budget || t.kind.isUnknown() {
		return cty.DynamicVal
	} else if t.value != cty.NilVal {
		return t.value
	}
	elements, attributes := value.Convert(t.parts, (*Term).cty), map[string]cty.Value{}
	for i, key := range t.keys {
		attributes[key] = elements[i]
	}
	switch {
	case t.kind == object:
		t.value = cty.ObjectVal(attributes)
	case len(elements) > 0 && !slices.ContainsFunc(t.parts, func(part *Term) bool { return !part.isText() }):
		t.value = cty.ListVal(elements) // go-cty takes quadratic time to make a list of a tuple
	default:
		t.value = cty.TupleVal(elements)
	}
	return t.value
}

func (t *Term) isNull() bool { return t.kind == scalar && t.value.IsNull() }

func (t *Term) isText() bool { return t.kind == scalar && t.value.Type() == cty.String && !t.isNull() }

// as converts a known string, number or bool to another of those types.
func (t *Term) as(want cty.Type) (cty.Value, bool) {
	if t.kind != scalar || t.isNull() || t.size > budget {
		return cty.NilVal, false
	}
	v, err := convert.Convert(t.value, want)
	return v, err == nil
}

// text returns a known string, number or bool as a string, and "" for anything else.
func (t *Term) text() string {
	if v, ok := t.as(cty.String); ok {
		return v.AsString()
	}
	return ""
}

// Value returns as much of the term as is known, with planfile.Unknown for the rest.
func (t *Term) Value() value.Value {
	switch {
	case t.kind.isUnknown() || t.size > budget:
		return planfile.Unknown{}
	case t.kind == object:
		attributes := value.Object{}
		for i, part := range t.parts {
			attributes[t.keys[i]] = part.Value()
		}
		return attributes
	case t.kind.isSequence():
		return value.Convert(t.parts, (*Term).Value)
	case t.isNull():
		return nil
	case t.value.Type() == cty.String:
		return t.value.AsString()
	case t.value.Type() == cty.Number:
		return json.Number(t.value.AsBigFloat().Text('f', -1))
	default:
		return t.value.True()
	}
}
