package drift

import (
	"slices"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// question asks a world for a term. The answer is nil if the configuration has no expression for it.
type question func(*eval.World) *eval.Term

// valueAt asks for the part of a resource or output at a path into its planned value.
func valueAt(change *planfile.Change, path value.Path) question {
	return func(w *eval.World) *eval.Term { return w.Block(change.Address).At(change.After, path) }
}

// sources returns the changed inputs that make an expression differ, and then those that may.
func (c *hiddenInputs) sources(ask question) []*source {
	now := ask(c.now)
	if c.asApproved.met {
		return c.mayDiffer.In(now)
	}
	return slices.Concat(c.asApproved.changes.Between(ask(c.asApproved.World), now), c.mayDiffer.In(now))
}

// firstOf returns the first of some sources that is of one of some kinds, or nil.
func firstOf(sources []*source, kinds ...sourceKind) *source {
	if i := slices.IndexFunc(sources, func(s *source) bool { return slices.Contains(kinds, s.kind) }); i >= 0 {
		return sources[i]
	}
	return nil
}

// followsRotation reports whether a planned value is computed from a rotated credential, as by sha256,
// and from nothing else that differs or may.
func (c *hiddenInputs) followsRotation(change *planfile.Change, path value.Path) bool {
	ask := valueAt(change, path)
	return len(c.rotation.all) > 0 && len(c.rotated.In(ask(c.now))) > 0 && len(c.mayDiffer.In(ask(c.now))) == 0 && eval.Same(ask(c.asApproved.World), ask(c.now))
}

// isSetAnew reports whether the configuration gives another value at a path than it did at the approval.
// If the object already has that, no fresh plan writes it, and the approved update would put the old one back.
func (c *hiddenInputs) isSetAnew(update *planfile.Change, path value.Path) bool {
	return len(path) > 0 && !c.IgnoresChanges(update.Address, path[0]) && firstOf(c.sources(valueAt(update, path)), changedInput) != nil
}

// comesFromOutside reports whether only a file or the working directory can explain another planned
// value. The apply reads those anew, so it would fail half way on the approved value.
func (c *hiddenInputs) comesFromOutside(change *planfile.Change, path value.Path) bool {
	sources := c.sources(valueAt(change, path))
	return len(sources) > 0 && firstOf(sources, changedInput, changedVariable, planTime, deferredRead) == nil
}

// onlyIgnoredInputs reports whether an expression differs, and for no other reason than inputs that --ignore names.
func (c *hiddenInputs) onlyIgnoredInputs(ask question) bool {
	now := ask(c.now)
	return !eval.Same(ask(c.asApproved.World), now) && eval.Same(ask(c.asAllowed.World), now) && firstOf(c.mayDiffer.In(now), readFile, workingDir, changedVariable) == nil
}
