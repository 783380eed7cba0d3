package eval

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/internal/value"
)

func (s scope) call(e *hclsyntax.FunctionCallExpr) *Term {
	name := strings.TrimPrefix(e.Name, "core::")
	s.caught = s.caught || name == "try" || name == "can"
	switch {
	case name == "try" && len(e.Args) > 0 && !e.ExpandFinal:
		return s.try(e.Args)
	case name == "can" && len(e.Args) == 1 && !e.ExpandFinal:
		t, inside := s.apart(func() *Term { return s.eval(e.Args[0]) })
		if !inside.failed && len(inside.doubts) > 0 {
			return unknown(name, inside.doubts...)
		}
		return boolean(!inside.failed).because(t)
	case name == "plantimestamp":
		return fromPlan(s.inputs.Time.UTC().Format(time.RFC3339), Source{Kind: PlanTime, Address: "plantimestamp()"})
	}
	args := value.Convert(e.Args, s.eval)
	var spread *Term
	if e.ExpandFinal {
		last := args[len(args)-1]
		if !last.kind.isSequence() {
			return s.mayFail(unknown(name+"...", args...))
		}
		args, spread = append(args[:len(args)-1], last.parts...), last.outline()
	}
	switch {
	case name == "uuid" || name == "timestamp" || name == "bcrypt", name == "templatestring" && len(args) > 0 && mayMakeAnew(args[0]):
		// A call in a local is made once for all who use it, and one in a resource's block once for each instance.
		return sourced(Source{Kind: MadeAnew, Address: name + "() in " + s.address(s.block), Path: []string{e.Range().String()}}, args...).because(spread)
	case name == "abspath" && s.inputs.Dir != "" && len(args) == 1 && args[0].isText():
		if filepath.IsAbs(args[0].text()) {
			return args[0]
		}
		return text(path.Join(filepath.ToSlash(s.inputs.Dir), args[0].text())).because(args[0])
	case name == "abspath":
		return sourced(Source{Kind: WorkingDir, Address: name}, args...).because(spread)
	case (strings.HasPrefix(name, "file") || name == "templatefile") && len(args) > 0:
		call := &FileCall{Function: name, arguments: group(args...), unrecorded: s.unrecorded}
		formula := sourced(Source{Kind: File, Address: name, File: call}, args...).because(spread)
		if call.result = s.read(call); call.result != nil {
			return call.result.because(formula)
		}
		return s.mayFail(formula)
	}
	if t := s.handle(name, args); t != nil {
		return t.because(spread)
	}
	return s.compute(name, args).because(spread)
}

// madeAnew matches the functions that may give each instance of a block a result of its own.
var madeAnew = regexp.MustCompile(`^(core::)?(uuid|timestamp|bcrypt|templatestring)$`)

// try gives its first argument that has no error. Where that is not sure, it is a choice.
func (s scope) try(args []expression) *Term {
	if len(args) == 1 {
		return s.eval(args[0])
	}
	t, inside := s.apart(func() *Term { return s.eval(args[0]) })
	switch {
	case inside.failed:
		return s.try(args[1:]).because(t)
	case len(inside.doubts) == 0:
		return t
	}
	decider := group(inside.doubts...)
	rest, after := s.apart(func() *Term { return s.try(args[1:]) })
	if after.failed || len(after.doubts) > 0 {
		s.mayFail(group(decider, group(after.doubts...), rest))
	}
	if Same(t, rest) {
		return t.because(rest)
	}
	return choose(decider, group(t, rest))
}

// yamlAlias finds the alias of an anchor, with which a few lines can stand for a billion values.
var yamlAlias = regexp.MustCompile(`(^|[\s\[{,:?])&[\w-](?s:.*)\*[\w-]`)

// compute has the library call a function, if its arguments are wholly known.
func (w *World) compute(name string, args []*Term) *Term {
	all := group(args...)
	if _, have := library.Functions[name]; !have || !all.known || !w.afford(all.size+growth(name, args)) {
		return w.mayFail(unknown(name, args...))
	}
	t := w.once(nil, name+all.hash(), func() *Term {
		if name == "yamldecode" && len(args) == 1 && yamlAlias.MatchString(args[0].text()) {
			return nil
		}
		switch v, ok := run(&hclsyntax.FunctionCallExpr{Name: name, Args: value.Convert(args, literalOf)}); {
		case ok && v.IsWhollyKnown():
			return constant(v)
		case !ok && !slices.ContainsFunc(args, func(arg *Term) bool { return arg.kind != scalar || arg.isNull() }):
			return w.fail(nil) // any other error may come from a type that we have got wrong
		default:
			return nil
		}
	})
	if t == nil {
		return w.mayFail(unknown(name, args...))
	}
	w.spent += t.size
	return t.because(all)
}
