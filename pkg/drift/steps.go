package drift

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// compareSteps holds each fresh step to the approved one for the same object.
func (c comparer) compareSteps() (findings []finding, matched []pair) {
	stored := objectsOf(c.fresh.State)
	for _, s := range slices.Concat(pairSteps(c.approved.Changes, c.fresh.Changes), pairSteps(c.approved.Invocations, c.fresh.Invocations)) {
		_, exists := stored[s.approved.Address]
		switch acts := s.approved.Action == planfile.Update || s.approved.Action.Deletes(); {
		case s.approved.Action == planfile.Read && s.fresh.Action == planfile.Read:
			findings, matched = append(findings, c.compareRead(s)...), append(matched, s)
		case !s.approved.IsStep() && !s.fresh.IsStep():
		case sameAction(s.approved, s.fresh):
			findings, matched = append(findings, c.compareSameAction(s)...), append(matched, s)
		case c.bothWriteCredential(s):
			findings, matched = append(findings, c.compareNew(s, nil, s.approved.After, s.fresh.After)...), append(matched, s)
		case c.sameButForRotation(s):
			findings = append(findings, tolerate(report.Rotated, s.fresh.Address, "has an update that writes nothing but a rotated credential"))
		case !s.approved.IsStep() || !c.opts.isNarrowed():
			findings = append(findings, otherAction(s))
		case acts && s.fresh.Before == nil && exists && s.approved.Deposed == "" && !s.fresh.IsStep():
			findings = append(findings, drifted(report.StepMissing, s.approved.Address, "has an approved step, and the new plan did not refresh it").weighing(conflict))
		case acts && s.fresh.Before == nil:
			gone := otherAction(s).weighing(conflict)
			gone.Kind, gone.Message = report.StepMissing, "is gone, and has an approved step"
			findings = append(findings, gone)
		default: // the approved step may be applied all the same, so its object and its provider count
			findings, matched = slices.Concat(findings, []finding{otherAction(s)}, c.compareObject(s)), append(matched, pair{s.approved, s.approved})
		}
	}
	return findings, matched
}

func sameAction(a, f *planfile.Change) bool {
	return a.Action == f.Action && a.MovedFrom == f.MovedFrom && (a.Import == nil) == (f.Import == nil)
}

// otherAction is the finding for a step that is added, missing or of another kind.
func otherAction(s pair) finding {
	f := drifted(report.StepChanged, s.approved.Name(), "would get another action").between(s.approved.Describe(), s.fresh.Describe())
	switch {
	case !s.fresh.IsStep():
		f.Kind, f.Message = report.StepMissing, "has an approved step that the new plan lacks"
	case !s.approved.IsStep():
		f.Kind, f.Address, f.Message = report.StepAdded, s.fresh.Name(), "has a step that nobody approved"
	}
	f.step = &s
	return f
}

// sameButForRotation reports whether one plan leaves an object alone, and the other writes
// nothing to it but a rotated credential.
func (c comparer) sameButForRotation(s pair) bool {
	idle, write := s.approved, s.fresh
	if idle.Action == planfile.Update {
		idle, write = write, idle
	}
	// A provisioner would run again with a replace, and nobody approved that.
	rewrite := write.Action == planfile.DeleteThenCreate && replacedLikeAnUpdate[write.Type] &&
		!write.Tainted && !write.ReplaceRequested && !c.hidden.Sets(write.Address, "provisioner")
	return idle.Action == planfile.NoOp && (write.Action == planfile.Update || rewrite) &&
		idle.MovedFrom == write.MovedFrom && value.Equal(idle.Import, write.Import) && c.onlyRotates(write)
}

// bothWriteCredential reports whether both plans write a file with a rotated credential, such as a kubeconfig. One has
// a replace and the other a create if the file on disk is not the last apply's, which makes no difference to what is written.
func (c comparer) bothWriteCredential(s pair) bool {
	return replacedLikeAnUpdate[s.approved.Type] && s.approved.Action.Creates() && s.fresh.Action.Creates() && s.approved.MovedFrom == s.fresh.MovedFrom &&
		slices.ContainsFunc(c.rotation.deltas(s.approved.After, s.fresh.After), func(d delta) bool { return d.rotated })
}

// onlyRotates reports whether a change writes a rotated credential and, beside it, nothing
// but attributes that the provider will compute.
func (c comparer) onlyRotates(change *planfile.Change) (rotates bool) {
	for _, d := range c.rotation.deltas(change.Before, change.After) {
		computed := value.IsUnknown(d.fresh) && len(d.path) > 0 && !c.hidden.Sets(change.Address, d.path[0])
		if d.rotated = d.rotated || !computed && c.hidden.followsRotation(change, d.path); !d.rotated && !computed {
			return false
		}
		rotates = rotates || d.rotated
	}
	return rotates
}

// compareSameAction compares all but the action of a step.
func (c comparer) compareSameAction(s pair) (findings []finding) {
	a, f := s.approved, s.fresh
	if !value.Equal(a.Import, f.Import) {
		id := delta{path: value.Path{"id"}, approved: a.Import, fresh: f.Import}
		return []finding{drifted(report.StepChanged, f.Address, "would import another object").at(s, id)}
	}
	switch findings = c.compareObject(s); a.Action {
	case planfile.NoOp, planfile.Delete, planfile.Forget: // these write no values
		return findings
	case planfile.Update:
		eachWritten(nil, sidesOf(a), sidesOf(f), func(path value.Path, a, f sides) {
			findings = append(findings, c.compareNew(s, path, a.after, f.after)...)
		})
		return findings
	default:
		return append(findings, c.compareNew(s, nil, a.After, f.After)...)
	}
}

// compareRead compares the arguments of a data source that both plans leave for the apply, like a step's values.
func (c comparer) compareRead(s pair) []finding {
	return slices.DeleteFunc(c.compareNew(s, nil, s.approved.After, s.fresh.After), func(f finding) bool {
		// The rest is the result, which a read in a check block already has.
		isArgument := len(f.delta.path) > 0 && c.hidden.Sets(s.approved.Address, f.delta.path[0])
		return !isArgument || !f.tolerated && c.hidden.onlyIgnoredInputs(valueAt(s.approved, f.delta.path))
	})
}

// compareObject judges the object of an approved step as the fresh plan has refreshed it.
func (c comparer) compareObject(s pair) (findings []finding) {
	a, f := s.approved, s.fresh
	if f.Provider.Address != "" && f.Provider.Address != a.Provider.Address {
		findings = append(findings, drifted(report.StepChanged, f.Name(), "would go through another provider").between(a.Provider.Address, f.Provider.Address).weighing(foreign))
	}
	if a.Before == nil || a.Action == planfile.NoOp && a.Import == nil {
		return findings
	}
	if other := c.compareIdentity(s); other != nil || a.Action != planfile.Update {
		return append(findings, other...)
	}
	return append(findings, c.compareCurrent(s)...)
}

// compareIdentity finds an object that has the approved address, but is not the approved object.
func (c comparer) compareIdentity(s pair) []finding {
	const message = "is another object than the one approved"
	for _, path := range identityPaths {
		was, now := value.At(s.approved.Before, path...), value.At(s.fresh.Before, path...)
		if !c.rotation.same(was, now) {
			return []finding{drifted(report.Identity, s.fresh.Name(), message).because("it was deleted and made again").at(s, delta{path: path, approved: was, fresh: now})}
		}
	}
	if c.fresh.State.Serial == c.approved.State.Serial || !c.opts.AllowStateChange || s.approved.Deposed != "" || s.approved.Action == planfile.NoOp {
		return nil
	}
	// Another apply has run, and it may have been this very plan's. A Helm release keeps its id when it is replaced.
	address := s.approved.Address
	stored := func(previous func() map[string]planfile.Object, change *planfile.Change) value.Value {
		return previous()[cmp.Or(change.MovedFrom, address)].Attributes
	}
	switch now := stored(c.storedNow, s.fresh); {
	case !value.Equal(now, stored(c.storedThen, s.approved)) && !value.Equal(now, s.approved.Before):
		return []finding{drifted(report.Identity, address, message).because("another apply has replaced or updated it since")}
	case s.approved.ReplaceRequested && !hasOwnIdentity(s.approved.Before):
		return []finding{drifted(report.Identity, address, "has a replace that -replace asked for, and nothing shows whether another apply has done it since")}
	default:
		return nil
	}
}

// hasOwnIdentity reports whether an object would have another identity after a replace. An id that is
// made of its other attributes, such as its name, comes out the same.
func hasOwnIdentity(object value.Value) bool {
	id, derived := value.Text(object, "id"), false
	value.Leaves(object, func(path value.Path, leaf value.Value) {
		derived = derived || path[0] != "id" && len(value.Text(leaf)) > 2 && strings.Contains(id, value.Text(leaf))
	})
	return id != "" && !derived || slices.ContainsFunc(identityPaths[1:], func(path value.Path) bool { return value.Text(object, path...) != "" })
}

// compareOutputs holds to its value each output that the approved plan changes.
func (c comparer) compareOutputs() (findings []finding, matched []pair) {
	for _, s := range pairSteps(c.approved.Outputs, c.fresh.Outputs) {
		switch a, f := s.approved, s.fresh; {
		case c.opts.isNarrowed() && f.Action == planfile.NoOp && f.After == nil: // it is outside the targets
		case a.Action != planfile.NoOp:
			findings, matched = append(findings, c.compareNew(s, nil, a.After, f.After)...), append(matched, s)
		case f.Action != planfile.NoOp:
			findings = append(findings, tolerate(report.Output, a.Address, "changes, and the approved plan left it alone"))
		}
	}
	return findings, matched
}

// compareRecorded compares what a refresh-only plan would write into the state.
func (c comparer) compareRecorded() (findings []finding) {
	if c.approved.Mode != planfile.RefreshOnly || len(c.approved.Invokes) > 0 {
		return nil
	}
	for _, s := range pairSteps(c.approved.Refreshed, c.fresh.Refreshed) {
		// A plan that records nothing keeps the value that the other one starts from.
		was, now := s.approved.After, s.fresh.After
		if s.approved.Type == "" {
			was = s.fresh.Before
		}
		if s.fresh.Type == "" {
			now = s.approved.Before
		}
		findings = append(findings, c.compareNew(s, nil, was, now)...)
		if s.approved.MovedFrom != s.fresh.MovedFrom {
			findings = append(findings, otherAction(s))
		}
	}
	return findings
}

// pairSteps returns a pair for each object or output that either list has, so that none escapes the comparison.
func pairSteps(approved, fresh []planfile.Change) (pairs []pair) {
	byName := func(changes []planfile.Change) map[string]*planfile.Change {
		named := make(map[string]*planfile.Change, len(changes))
		for i, change := range changes {
			name := change.Name() + change.Trigger
			for named[name] != nil { // one event can invoke an action twice
				name += " again"
			}
			named[name] = &changes[i]
		}
		return named
	}
	a, f := byName(approved), byName(fresh)
	for _, name := range value.Names(a, f) {
		missing := &planfile.Change{Address: cmp.Or(a[name], f[name]).Address, Action: planfile.NoOp}
		pairs = append(pairs, pair{cmp.Or(a[name], missing), cmp.Or(f[name], missing)})
	}
	return pairs
}

func objectsOf(state planfile.State) map[string]planfile.Object {
	objects := make(map[string]planfile.Object, len(state.Objects))
	for _, object := range state.Objects {
		objects[object.Address] = object
	}
	return objects
}
