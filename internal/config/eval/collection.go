package eval

import (
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/value"
)

// maxChoices is how deeply choices may nest before one becomes a plain formula. Taking an
// attribute of a choice takes it of each option, so this bounds the work.
const maxChoices = 10

// choose returns the term that is one of the elements of options, as decider says.
func choose(decider, options *Term) *Term { return undecided(choice, decider, options) }

func undecided(k kind, decider, inside *Term) *Term {
	if inside.choices >= maxChoices {
		return unknown(strconv.Itoa(int(k)), decider, inside)
	}
	return build(content{kind: k, parts: []*Term{decider, inside}})
}

// with returns an object of the same keys, or a list, with each element replaced.
func (t *Term) with(replace func(*Term) *Term) *Term {
	c := content{kind: list, keys: t.keys, parts: value.Convert(t.elements(), replace)}
	if t.kind == object {
		c.kind = object
	}
	return build(c).because(t.outline())
}

// withOptions returns a choice with each option replaced.
func (t *Term) withOptions(replace func(*Term) *Term) *Term {
	return choose(t.parts[0], t.parts[1].with(replace)).because(t.from)
}

// element returns the element of a collection under a key, or nil.
func (t *Term) element(key string) *Term {
	i, found := slices.BinarySearch(t.keys, key)
	if t.kind.isSequence() {
		position, err := strconv.Atoi(key)
		i, found = position, err == nil && position >= 0 && position < len(t.parts)
	}
	if !found {
		return nil
	}
	return t.parts[i].because(t.from)
}

// elements returns those of a collection.
func (t *Term) elements() []*Term {
	return value.Convert(t.parts, func(part *Term) *Term { return part.because(t.from) })
}

// outline returns what decides how many elements a collection has, and under which keys or positions.
func (t *Term) outline() *Term {
	if t.kind == scalar || t.kind == formula {
		return t
	}
	return t.derive("outline", func(t *Term) *Term {
		switch t.kind {
		case choice:
			return unknown("outline", t.withOptions((*Term).outline))
		case manyList, manyMap:
			return unknown("outline", t.parts[0])
		}
		c := content{kind: list, parts: append([]*Term{number(len(t.parts))}, value.Convert(t.keys, text)...)}
		if t.source != nil {
			keysOnly := *t.source
			keysOnly.KeysOnly, c.source = true, &keysOnly
		}
		return build(c)
	})
}

// anyKey returns what decides the keys of a collection. In a set, those are the elements.
func (t *Term) anyKey() *Term {
	switch t.kind {
	case set, listOrSet:
		return t
	case choice:
		return t.derive("key", func(t *Term) *Term { return t.withOptions((*Term).anyKey) })
	default:
		return t.outline()
	}
}

// anyElement stands for each element of a collection in turn.
func (t *Term) anyElement() *Term {
	switch {
	case t.kind.isCollection():
		return t.derive("element", func(t *Term) *Term { return choose(null(), t) })
	case t.kind == choice:
		return t.derive("element", func(t *Term) *Term { return t.withOptions((*Term).anyElement) })
	case t.kind.isUnknown() && t.kind != formula:
		return choose(t.parts[0], group(t.parts[1])).because(t.from)
	default:
		return unknown("element", t)
	}
}

// index returns t[key], which is also t.key.
func (w *World) index(t, key *Term) *Term {
	name, isKnown := key.as(cty.String)
	switch {
	case !isKnown || t.kind == manyList || t.kind == manyMap:
		return w.mayFail(choose(group(t.outline(), key), group(t.anyElement())))
	case t.kind == choice:
		return w.mayFail(t.derive("index "+name.AsString(), func(t *Term) *Term {
			return t.withOptions(func(option *Term) *Term {
				element, _ := w.apart(func() *Term { return w.index(option, constant(name)) })
				return element
			})
		}).because(key))
	case t.kind == formula && t.source != nil && t.source.Kind != File && t.source.Kind != MadeAnew:
		return w.mayFail(sourced(t.source.child(name.AsString()), t.parts...).because(t.from, key))
	case t.kind == formula:
		return w.mayFail(unknown("index", t, key))
	case t.kind == scalar || t.kind == set:
		return w.fail(unknown("index", t, key))
	}
	if position, isNumber := key.as(cty.Number); isNumber && t.kind.isSequence() {
		name = cty.StringVal(position.AsBigFloat().Text('f', -1)) // "01" is 1
	}
	if element := t.element(name.AsString()); element != nil {
		return element.because(key)
	}
	return w.fail(unknown("missing", key).because(t.outline()))
}

// attribute returns the argument or nested block of a name, in each of the blocks that t stands for.
// Unlike index it cannot fail: what is left out is null, and what cannot be taken apart counts whole.
func (t *Term) attribute(name string) *Term {
	inside := func(t *Term) *Term { return t.attribute(name) }
	switch {
	case t.kind == object:
		if element := t.element(name); element != nil {
			return element
		}
		return null().because(t.outline())
	case t.kind.isSequence():
		return t.derive("."+name, func(t *Term) *Term { return t.with(inside) })
	case t.kind == choice:
		return t.derive("."+name, func(t *Term) *Term { return t.withOptions(inside) })
	case t.kind == manyList:
		return undecided(manyList, t.parts[0], inside(t.parts[1])).because(t.from)
	default:
		return t
	}
}
