package eval

import (
	"slices"
	"strconv"

	"github.com/tfreplan/tfreplan/internal/value"
)

// handle answers the functions that only pick or move the elements of collections, which then need not be known.
// For example, merge(local.tags, { id = aws_vpc.new.id }).Name has a value. It returns nil for any other call.
func (w *World) handle(name string, args []*Term) *Term {
	if len(args) == 0 {
		return nil
	}
	first, count := args[0], len(args[0].parts)
	switch call := name + "/" + strconv.Itoa(len(args)); {
	case call == "sensitive/1", call == "nonsensitive/1", call == "tomap/1" && first.kind == object, call == "tolist/1" && first.kind == list:
		return first
	case slices.Contains([]string{"concat", "element", "coalescelist", "slice", "zipmap"}, name) && slices.ContainsFunc(args, func(arg *Term) bool { return arg.kind == set }):
		return w.mayFail(unknown(name, args...)) // these take no set
	case name == "merge":
		return w.merge(args)
	case name == "concat":
		return w.concat(args)
	case call == "flatten/1" && first.kind.isSequence() && w.afford(first.size):
		return flatten(first)
	case call == "values/1" && first.kind == object, call == "tolist/1" && first.kind.isSequence():
		return group(first.elements()...).because(first.outline())
	case call == "reverse/1" && first.kind.isSequence() && w.affordSteps(count):
		elements := first.elements()
		slices.Reverse(elements)
		return group(elements...).because(first.outline())
	case call == "zipmap/2" && first.kind.isSequence() && args[1].kind.isSequence() && count == len(args[1].parts) && w.affordSteps(count):
		if zipped := gather(first.parts, args[1].elements(), lastOf); zipped != nil {
			return zipped.because(first, args[1].outline())
		}
	case call == "slice/3" && first.kind.isSequence() && w.affordSteps(count):
		from, badFrom := strconv.Atoi(args[1].text())
		if to, badTo := strconv.Atoi(args[2].text()); badFrom == nil && badTo == nil && 0 <= from && from <= to && to <= count {
			return group(first.elements()[from:to]...).because(first.outline(), args[1], args[2])
		}
	case name == "coalesce" || name == "coalescelist":
		return w.firstFilled(name, args)
	case call == "length/1" && first.kind.isCollection():
		return number(count).because(first.outline())
	case (call == "length/1" || call == "keys/1") && first.kind.isUnknown():
		return w.mayFail(unknown(name, first.outline()))
	case call == "keys/1" && first.kind == object:
		return group(first.outline().parts[1:]...).because(first.outline())
	case call == "contains/2" && first.kind.isSequence() && first.known && args[1].isText():
		// Many instances may each look for their key, and go-cty would copy the collection each time.
		return boolean(slices.ContainsFunc(first.parts, func(t *Term) bool { return Same(t, args[1]) })).because(args...)
	case call == "lookup/2":
		return w.index(first, args[1])
	case call == "lookup/3":
		return w.lookup(first, args[1], args[2])
	case call == "one/1" && first.kind.isSequence() && count > 1:
		return w.fail(unknown(name, first.outline()))
	case call == "one/1" && first.kind.isSequence():
		return append(first.elements(), null())[0].because(first.outline())
	case call == "element/2" && first.kind.isSequence() && count > 0 && args[1].known:
		if position, err := strconv.Atoi(args[1].text()); err == nil && position >= 0 {
			return first.parts[position%count].because(first.from, first.outline(), args[1])
		}
	case call == "element/2" || call == "one/1":
		decider := w.mayFail(group(text(name), first.outline(), group(args[1:]...)))
		return choose(decider, group(first.anyElement()))
	}
	return nil
}

func (w *World) merge(args []*Term) *Term {
	outlines, elements := group(value.Convert(args, (*Term).outline)...), map[string]*Term{}
	for _, arg := range args {
		if arg.kind != object && !arg.isNull() || !w.affordSteps(len(arg.keys)) {
			w.mayFail(outlines)
			return choose(text("merge"), group(args...)) // an attribute of the result is that attribute of one of the arguments
		}
		for i, key := range arg.keys {
			elements[key] = arg.parts[i].because(arg.from)
		}
	}
	return objectTerm(value.Names(elements), func(key string) *Term { return elements[key] }).because(outlines)
}

func (w *World) concat(args []*Term) *Term {
	outlines, elements := group(value.Convert(args, (*Term).outline)...), []*Term{}
	for _, arg := range args {
		if !arg.kind.isSequence() || !w.affordSteps(len(arg.parts)) {
			return undecided(manyList, w.mayFail(outlines), choose(outlines, group(value.Convert(args, (*Term).anyElement)...)))
		}
		elements = append(elements, arg.elements()...)
	}
	return group(elements...).because(outlines)
}

// flatten returns nil if an element is unknown, and so may be a list.
func flatten(t *Term) *Term {
	elements, reasons := []*Term{}, []*Term{t.outline()}
	for _, part := range t.elements() {
		if part.kind.isUnknown() && part.op != "template" {
			return nil
		} else if !part.kind.isSequence() {
			elements = append(elements, part)
		} else if inner := flatten(part); inner == nil {
			return nil
		} else {
			elements, reasons = append(elements, inner.parts...), append(reasons, inner.from)
		}
	}
	return group(elements...).because(reasons...)
}

func (w *World) lookup(table, key, fallback *Term) *Term {
	switch element, inside := w.apart(func() *Term { return w.index(table, key) }); {
	case len(inside.doubts) > 0:
		return w.mayFail(choose(text("lookup"), group(element, fallback)))
	case inside.failed && table.kind == object:
		return fallback.because(element)
	case inside.failed:
		return w.fail(element)
	default:
		return element
	}
}

// firstFilled is coalesce and coalescelist. The arguments after the one that is taken do not count.
func (w *World) firstFilled(name string, args []*Term) *Term {
	var skipped, options []*Term
	for _, arg := range args {
		if arg.isNull() || name == "coalesce" && arg.isText() && arg.value.AsString() == "" || name != "coalesce" && arg.kind.isSequence() && len(arg.parts) == 0 {
			skipped = append(skipped, arg)
		} else if options = append(options, arg); !arg.kind.isUnknown() {
			break
		}
	}
	switch {
	case len(options) == 0:
		return w.fail(unknown(name, args...))
	case len(options) == 1 && !options[0].kind.isUnknown():
		return options[0].because(skipped...)
	}
	outlines := value.Convert(options, (*Term).outline)
	return choose(w.mayFail(group(text(name), group(outlines...))), group(options...)).because(skipped...)
}
