package renew

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// During an apply, Terraform works out each step's arguments again, and fails half way if they
// are not the planned ones. So a plan can be given a new credential only if exchanging the text
// of the old one in its steps gives just what Terraform will work out. That is not so where the
// credential passes through sha256(), for example. This file finds such plans beforehand.

// exchanged is a part of a data source, variable or step in which a credential is exchanged.
type exchanged struct {
	address string
	path    value.Path
}

// checkSteps returns the recorded starts that may hold an old credential, or why the swaps cannot be made.
func (p *Plan) checkSteps() (outdatedStarts, error) {
	if !slices.ContainsFunc(p.edits.swaps, func(s swap) bool { return !s.local }) {
		return nil, nil
	}
	replace := replacer(p.edits.swaps, "")
	changed, changedSteps := p.findExchanged(replace)
	if len(changedSteps) > 0 {
		if err := p.checkStoredCopies(replace); err != nil {
			return nil, err
		}
	}
	outdated := outdatedStarts{}
	for _, step := range p.origins.pending() {
		originsOf := p.origins.ofValue(step)
		reached := func(path value.Path) bool {
			return slices.ContainsFunc(originsOf(path), func(ref reference) bool {
				return slices.ContainsFunc(changed[ref.block()], func(e exchanged) bool { return ref.reaches(e.address, e.path) })
			})
		}
		if step.After == nil || !changedSteps[step.Address] && !reached(nil) {
			continue
		}
		value.Leaves(step.After, func(path value.Path, leaf value.Value) {
			if unknown, _ := leaf.(planfile.Unknown); unknown.Prefix != "" && reached(path) {
				outdated[step.Address] = append(outdated[step.Address], unknown.Prefix)
			}
		})
		if !p.agreesWithMatched(step, replace) || p.matched == nil && hidesCredential(step.After, nil, replace, reached) {
			return nil, fmt.Errorf("%s has a value that is computed from a credential in a way that tfreplan cannot repeat, such as by a hash", step.Address)
		}
	}
	return outdated, p.origins.err()
}

// findExchanged returns, by block, where the swaps change something, and which steps that is in.
func (p *Plan) findExchanged(replace func(string) string) (byBlock map[string][]exchanged, steps map[string]bool) {
	byBlock, steps = map[string][]exchanged{}, map[string]bool{}
	search := func(addr string, v value.Value, replace func(string) string) (found bool) {
		value.Leaves(v, func(path value.Path, leaf value.Value) {
			if text := value.Text(leaf); replace(text) != text {
				byBlock[blockOf(addr)], found = append(byBlock[blockOf(addr)], exchanged{addr, slices.Clone(path)}), true
			}
		})
		return found
	}
	for name, variable := range p.original.Variables {
		search("var."+name, variable.Value, replacer(p.edits.swaps, "var."+name))
	}
	for _, object := range p.original.State.Objects {
		if object.Data {
			search(object.Address, object.Attributes, replacer(p.edits.swaps, object.Address))
		}
	}
	for _, step := range p.origins.pending() {
		if search(step.Address, step.After, replace) {
			steps[step.Address] = true
		}
	}
	return byBlock, steps
}

// checkStoredCopies finds an old credential that a resource keeps through the apply. A step that
// has it from there, or under ignore_changes, would still get the old one.
func (p *Plan) checkStoredCopies(replace func(string) string) error {
	for _, object := range p.original.State.Objects {
		if !object.Data && holds(object.Attributes, replace) {
			return fmt.Errorf("the state of %s holds the old credential, and a resource's stored values are never edited", object.Address)
		}
	}
	return nil
}

func holds(v value.Value, replace func(string) string) (found bool) {
	value.Leaves(v, func(_ value.Path, leaf value.Value) { found = found || replace(value.Text(leaf)) != value.Text(leaf) })
	return found
}

// agreesWithMatched reports whether each text that the swaps put into a step is also in the fresh plan's.
func (p *Plan) agreesWithMatched(step planfile.Change, replace func(string) string) bool {
	if p.matched == nil {
		return true
	}
	agrees, fresh := true, p.matched[step.Address]
	value.Leaves(step.After, func(_ value.Path, leaf value.Value) {
		text := value.Text(leaf)
		agrees = agrees && (replace(text) == text || fresh[replace(text)])
	})
	return agrees
}

// textsOfSteps returns the set of strings in the new values of each step.
func textsOfSteps(plan *planfile.Plan) map[string]map[string]bool {
	texts := map[string]map[string]bool{}
	add := func(addr string, v value.Value) {
		if texts[addr] == nil {
			texts[addr] = map[string]bool{}
		}
		value.Leaves(v, func(_ value.Path, leaf value.Value) { texts[addr][value.Text(leaf)] = true })
	}
	for _, change := range plan.Changes {
		if change.Action != planfile.NoOp {
			add(change.Address, change.After)
		}
	}
	for _, invocation := range plan.Invocations {
		add(invocation.Address, invocation.Config)
	}
	return texts
}

// hidesCredential reports whether a part of a step's new value is computed from a credential
// without holding its text. A list counts as one part, since a plan may order it otherwise
// than the configuration does.
func hidesCredential(v value.Value, path value.Path, replace func(string) string, reached func(value.Path) bool) bool {
	list, isList := v.(value.List)
	if _, isObject := v.(value.Object); isObject || len(list) == 1 {
		return slices.ContainsFunc(value.Keys(v), func(key string) bool {
			return hidesCredential(value.At(v, key), value.Extend(path, key), replace, reached)
		})
	}
	// A null is an argument that is not set, or a write-only one, which no plan holds.
	isKnown := v != nil && !value.HasUnknown(v) && (!isList || len(list) > 0)
	return isKnown && !holds(v, replace) && reached(path)
}

// blockOf returns an address without its instance keys.
func blockOf(addr string) string {
	if !strings.Contains(addr, "[") {
		return addr
	}
	return address.Parse(addr).Block()
}
