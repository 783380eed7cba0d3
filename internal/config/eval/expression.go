package eval

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/value"
)

// maxDepth keeps the stack from overflowing. It is far above what the largest public modules take.
const maxDepth = 30_000

// eval takes apart the expressions that build or select from collections, so that a known
// element beside an unknown one stays known. It leaves all computing to HCL.
func (s scope) eval(e expression) *Term {
	if s.depth == 0 { // a new question
		s.outcome, s.spent = outcome{}, 0
	}
	if s.depth > maxDepth {
		s.stop(errors.New("the configuration's expressions are nested too deeply to evaluate"))
		return unknown("too deep")
	}
	s.depth, s.spent = s.depth+1, s.spent+partCost
	defer func() { s.depth-- }()
	switch e := e.(type) {
	case *hclsyntax.LiteralValueExpr:
		return constant(e.Val)
	case *hclsyntax.ParenthesesExpr:
		return s.eval(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return s.eval(e.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		return s.traverse(s.reference(e.Traversal))
	case *hclsyntax.RelativeTraversalExpr:
		return s.traverse(s.eval(e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return s.index(s.eval(e.Collection), s.eval(e.Key))
	case *hclsyntax.TupleConsExpr:
		return group(value.Convert(e.Exprs, s.eval)...)
	case *hclsyntax.ObjectConsExpr:
		return s.object(e)
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(e.Wrapped); name != "" && !e.ForceNonLiteral {
			return text(name)
		}
		return s.eval(e.Wrapped)
	case *hclsyntax.ConditionalExpr:
		return s.conditional(e)
	case *hclsyntax.ForExpr:
		return s.shared(e, func() *Term { return s.loop(e) })
	case *hclsyntax.SplatExpr:
		return s.shared(e, func() *Term { return s.splat(e) })
	case *hclsyntax.AnonSymbolExpr:
		return s.bound.find(splatItem)
	case *hclsyntax.FunctionCallExpr:
		return s.shared(e, func() *Term { return s.call(e) })
	case *hclsyntax.BinaryOpExpr:
		return s.binary(e)
	case *hclsyntax.UnaryOpExpr:
		operand := s.eval(e.Val)
		return s.operate(fmt.Sprintf("%p", e.Op), &hclsyntax.UnaryOpExpr{Op: e.Op, Val: literalOf(operand)}, operand)
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() {
			return s.eval(e.Parts[0])
		}
		parts := value.Convert(e.Parts, s.eval)
		return s.operate("template", &hclsyntax.TemplateExpr{Parts: value.Convert(parts, literalOf)}, parts...)
	case *hclsyntax.TemplateJoinExpr:
		parts := s.eval(e.Tuple)
		return s.operate("join template", &hclsyntax.TemplateJoinExpr{Tuple: literalOf(parts)}, parts)
	default:
		s.stop(fmt.Errorf("the configuration has an expression that tfreplan cannot read (%T)", e))
		return unknown("unknown kind")
	}
}

// operate has HCL compute an operator or a template, which e applies to the values of the operands.
func (w *World) operate(op string, e expression, operands ...*Term) *Term {
	all, v, ok := group(operands...), cty.DynamicVal, true
	if w.afford(all.size) {
		v, ok = run(e)
	}
	if ok && v.IsWhollyKnown() {
		return constant(v).because(operands...)
	}
	if !ok && all.known {
		return w.fail(unknown(op, operands...))
	}
	return w.mayFail(unknown(op, operands...))
}

func (s scope) binary(e *hclsyntax.BinaryOpExpr) *Term {
	op, evaluate := fmt.Sprintf("%p", e.Op), s.eval
	if e.Op == hclsyntax.OpLogicalAnd || e.Op == hclsyntax.OpLogicalOr {
		evaluate = s.perhaps // newer versions of Terraform overlook an error in the operand that does not decide
	}
	a, b := evaluate(e.LHS), evaluate(e.RHS)
	switch {
	case e.Op != hclsyntax.OpEqual && e.Op != hclsyntax.OpNotEqual:
	case a.isNull() || b.isNull():
		a, b = a.outline(), b.outline() // what is inside a value has no bearing on whether it is null
	case a.kind != scalar || b.kind != scalar || a.value.Type() != b.value.Type():
		return unknown(op, a, b) // values of different types are never equal, and we cannot be sure of the types
	}
	return s.operate(op, &hclsyntax.BinaryOpExpr{Op: e.Op, LHS: literalOf(a), RHS: literalOf(b)}, a, b)
}

func (s scope) traverse(t *Term, steps hcl.Traversal) *Term {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			t = s.index(t, text(step.Name))
		case hcl.TraverseIndex:
			t = s.index(t, constant(step.Key))
		}
	}
	return t
}

func (s scope) conditional(e *hclsyntax.ConditionalExpr) *Term {
	condition := s.eval(e.Condition)
	holds, decided := condition.as(cty.Bool)
	if !decided {
		return s.mayFail(choose(condition, group(s.perhaps(e.TrueResult), s.perhaps(e.FalseResult))))
	}
	taken, left := e.TrueResult, e.FalseResult
	if holds.False() {
		taken, left = left, taken
	}
	result := s.eval(taken)
	if s.caught && !result.isNull() {
		if other, _ := s.apart(func() *Term { return s.eval(left) }); !other.isNull() && other.kind != result.kind {
			s.mayFail(unknown("converts")) // the two may have no type in common
		}
	}
	return result.because(condition)
}

func (s scope) object(e *hclsyntax.ObjectConsExpr) *Term {
	var keys, values []*Term
	for _, item := range e.Items {
		keys, values = append(keys, s.eval(item.KeyExpr)), append(values, s.eval(item.ValueExpr))
	}
	if t := gather(keys, values, lastOf); t != nil {
		return t.because(keys...)
	}
	return s.mayFail(unknown("object", group(keys...), group(values...)))
}

func lastOf(all []*Term) *Term { return all[len(all)-1] }

// gather returns the object that has, under each key, what combine makes of its values. It is nil if a key is not known.
func gather(keys, values []*Term, combine func([]*Term) *Term) *Term {
	byKey := map[string][]*Term{}
	for i, key := range keys {
		name, known := key.as(cty.String)
		if !known {
			return nil
		}
		byKey[name.AsString()] = append(byKey[name.AsString()], values[i])
	}
	return objectTerm(value.Names(byKey), func(name string) *Term { return combine(byKey[name]) })
}

// shared evaluates an expression once for a module instance, if all instances of its block and all turns of
// the loops around it get the same from it. In jsondecode(local.all)[each.key], for example, the call is made once.
func (s scope) shared(e expression, evaluate func() *Term) *Term {
	invariant, known := s.invariant[e]
	if !known {
		invariant = true
		_ = hclsyntax.VisitAll(e, func(node hclsyntax.Node) hcl.Diagnostics {
			switch node := node.(type) {
			case *hclsyntax.ScopeTraversalExpr:
				root := node.Traversal.RootName()
				invariant = invariant && root != "each" && root != "count" && s.bound.find(root) == nil
			case *hclsyntax.AnonSymbolExpr:
				invariant = invariant && s.bound.find(splatItem) == nil
			case *hclsyntax.FunctionCallExpr:
				invariant = invariant && !madeAnew.MatchString(node.Name)
			}
			return nil
		})
		s.invariant[e] = invariant
	}
	if !invariant {
		return evaluate()
	}
	return s.once([2]any{e, s.instance}, "", evaluate)
}

func (s scope) loop(e *hclsyntax.ForExpr) *Term {
	collection := s.eval(e.CollExpr)
	// conditions are all that were evaluated, and open are those that did not rule their element out.
	var conditions, open, keys, values []*Term
	decided := collection.kind.isCollection() && s.affordSteps(len(collection.parts))
	visit := func(key, element *Term) {
		inner := s.bind(e.KeyVar, key).bind(e.ValVar, element)
		evaluate := inner.eval
		if !decided {
			evaluate = inner.perhaps
		}
		if e.CondExpr != nil {
			condition := evaluate(e.CondExpr)
			conditions = append(conditions, condition)
			keeps, known := condition.as(cty.Bool)
			if known && keeps.False() {
				return
			}
			if open = append(open, condition); !known {
				decided, evaluate = false, inner.perhaps
			}
		}
		if values = append(values, evaluate(e.ValExpr)); e.KeyExpr != nil {
			keys = append(keys, evaluate(e.KeyExpr))
		}
	}
	// The place in the configuration tells apart the elements of two loops over one collection.
	place := text(fmt.Sprintf("%p", e))
	if decided {
		for i, element := range collection.elements() {
			visit(keyAt(collection, i), element)
		}
	} else {
		open = append(open, collection.outline())
		visit(unknown("key", place, collection.anyKey()), choose(place, group(collection.anyElement())))
	}

	reasons := group(collection.outline(), group(conditions...), group(keys...))
	combine := lastOf
	if e.Group {
		combine = func(all []*Term) *Term { return group(all...) }
	}
	switch byKey := gather(keys, values, combine); {
	case decided && e.KeyExpr == nil:
		return group(values...).because(reasons)
	case decided && byKey != nil && (e.Group || len(byKey.keys) == len(keys)):
		return byKey.because(reasons)
	}
	decider, every := s.mayFail(group(place, group(open...), group(keys...))), choose(place, group(values...))
	switch {
	case e.KeyExpr == nil:
		return undecided(manyList, decider, every).because(reasons)
	case e.Group:
		every = undecided(manyList, decider, every)
	}
	return undecided(manyMap, decider, every).because(reasons)
}

// keyAt returns the key that a for expression gets with an element.
func keyAt(collection *Term, i int) *Term {
	switch element := collection.parts[i]; collection.kind {
	case object:
		return text(collection.keys[i]).because(collection.outline())
	case set:
		return element.because(collection.from)
	case listOrSet:
		return unknown("key", number(i), element).because(collection.from)
	default:
		return number(i)
	}
}

// splatItem is the name under which a splat binds each element. It is no identifier, so it hides none.
const splatItem = "[*]"

func (s scope) splat(e *hclsyntax.SplatExpr) *Term {
	source := s.eval(e.Source)
	each := func(element *Term) *Term { return s.bind(splatItem, element).eval(e.Each) }
	switch {
	case source.isNull():
		return group().because(source)
	case source.kind.isUnknown(), source.kind.isSequence() && !s.affordSteps(len(source.parts)):
		// It may turn out to be a list, or a single value that stands for a list of one.
		place := text(fmt.Sprintf("%p", e))
		item := choose(place, group(source.anyElement(), source))
		return undecided(manyList, s.mayFail(group(place, source.outline())), s.bind(splatItem, item).perhaps(e.Each))
	case source.kind.isSequence():
		return source.with(each)
	default:
		return group(each(source))
	}
}

func literalOf(t *Term) expression { return &hclsyntax.LiteralValueExpr{Val: t.cty()} }

// run has HCL evaluate an expression whose operands are literals. go-cty panics on some values that Terraform would have rejected.
func run(e expression) (v cty.Value, ok bool) {
	defer func() { _ = recover() }()
	v, diags := e.Value(library)
	return v, !diags.HasErrors()
}
