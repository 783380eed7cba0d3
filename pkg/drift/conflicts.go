package drift

import (
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Conflicts returns the reasons why the approved plan itself is no longer safe to apply. The fresh
// plan serves as a refresh: it needs to cover the approved steps ([Progress.Remaining] gives its
// targets), and it does not matter which steps it has. There is a conflict if
//
//   - an object that an approved step updates, replaces or deletes is gone, or is another object;
//   - its current value has changed at a path that the update writes (report.OldValue), or beside
//     such a path in the same block or map (report.MovedOn), which a provider sends as a whole;
//   - the state, workspace, backend, configuration, a variable or a provider's version differs,
//     or a provider now points somewhere else.
//
// All other drift, such as a new AMI, is in Tolerated as report.LeftForNextPlan, without values.
// Conflicts is for the first round. Later ones apply a fresh plan, and so need [Compare].
func Conflicts(approved, fresh *planfile.Plan, opts Options) report.Comparison {
	if approved.Partial || fresh.Partial {
		return unreadable()
	}
	opts.Narrowed, opts.ApplyApproved = true, true
	c := newComparer(approved, fresh, opts)
	others, matched := c.compare()
	var findings []finding
	stored, refused := objectsOf(fresh.State), map[string]bool{}
	for _, s := range c.left.steps {
		if !s.approved.IsStep() {
			continue
		}
		ofStep := c.conflictsOf(s, stored)
		findings, refused[stepName(s.approved)] = append(findings, ofStep...), slices.ContainsFunc(ofStep, isDrift)
		if !sameAction(s.approved, s.fresh) { // it will be applied all the same, so its provider counts
			matched = append(matched, pair{s.approved, s.approved})
		}
	}
	for _, f := range append(others, c.hidden.compare(matched)...) {
		switch {
		case f.tolerated, f.redirects, slices.Contains(alwaysConflicts, f.Kind):
			findings = append(findings, f)
		case f.Kind == report.OldValue, f.Kind == report.Identity, refused[f.Address]: // conflictsOf has said it all
		default:
			findings = append(findings, leftForNextPlan(f))
		}
	}
	result := explain(c.plans, c.hidden, findings)
	result.Differences, result.Tolerated = slices.CompactFunc(result.Differences, isRepeated), slices.CompactFunc(result.Tolerated, samePlace)
	return result
}

var alwaysConflicts = []report.Kind{report.State, report.Workspace, report.Backend, report.Config, report.Variable, report.Options, report.Unverifiable}

// conflictsOf judges one approved step by the object as the fresh plan has refreshed it.
func (c comparer) conflictsOf(s step, stored map[string]planfile.Object) (findings []finding) {
	a, f := s.approved, s.fresh
	if f.Provider.Address != "" {
		findings = compareProvider(s)
	}
	if a.Action != planfile.Update && !a.Action.Deletes() {
		return findings
	}
	if f.Before == nil {
		if _, unread := stored[a.Address]; unread && a.Deposed == "" && !f.IsStep() {
			return append(findings, drifted(report.Unverifiable, a.Address, "has an approved step, and the new plan did not refresh it"))
		}
		gone := drifted(report.StepMissing, stepName(a), "is gone, and has an approved step").between(describe(a), describe(f))
		gone.step = &s
		return append(findings, gone)
	}
	if other := c.compareIdentity(s); other != nil || a.Action != planfile.Update {
		return append(findings, other...)
	}
	for _, d := range c.movedOn(s) {
		found := leftForNextPlan(drifted(report.MovedOn, a.Address, ""))
		switch {
		case c.ignores(a.Address, d.path):
			found = tolerate(report.Ignored, a.Address, ignoredMessage)
		case writes(a, d.path), value.HasPrefix(d.path, value.Path{liveCopies[a.Type]}):
			found = drifted(report.OldValue, a.Address, oldValueMessage)
		case writes(a, d.path[:min(1, len(d.path))]):
			found = drifted(report.MovedOn, a.Address, "has changed in a block that the approved update writes, which could put the old value back")
		}
		findings = append(findings, found.at(s, d))
	}
	return findings
}

// leftForNextPlan turns drift that is no conflict into a note.
func leftForNextPlan(f finding) finding {
	message := "has changed since the approval"
	switch {
	case f.Kind == report.HiddenInput:
		message = f.Message
	case f.Kind == report.NewValue:
		message = "would get another value in a new plan"
	case f.step != nil && f.delta == nil:
		message = "would get the action " + describe(f.step.fresh) + " in a new plan"
	case f.Kind != report.MovedOn:
		message = "differs in a new plan"
	}
	note := tolerate(report.LeftForNextPlan, f.Address, message)
	note.Path, note.step, note.delta = f.Path, f.step, f.delta
	return note
}

// MovedOn returns, for each approved update, the paths at which the object's current value is no
// longer the one in the approved plan. It shows no values, and leaves out rotated credentials and
// what a server keeps up by itself, such as a resource version.
//
// Providers send whole blocks. If an autoscaler has raised desired_size since the approval, the
// approved plan would put the old desired_size back along with the new max_size. So the approved
// plan is safe to apply only if MovedOn returns nothing.
func MovedOn(approved, fresh *planfile.Plan) (moved []report.Difference) {
	p := newPlans(approved, fresh, Options{})
	redactor := newRedactor(p)
	for _, s := range whatIsLeft(p).steps {
		if s.approved.Action != planfile.Update {
			continue
		}
		for _, d := range p.movedOn(s) {
			moved = append(moved, redactor.locate(drifted(report.MovedOn, s.approved.Address, "has changed since the approval").at(s, d)))
		}
	}
	return slices.CompactFunc(moved, samePlace) // the paths into one secret are all cut to the same
}

func (p plans) movedOn(s step) []delta {
	return slices.DeleteFunc(p.rotation.deltas(s.approved.Before, s.fresh.Before), func(d delta) bool {
		return d.rotated || isResourceVersion(d.path) || isBookkeeping(s.approved.Type, d.path)
	})
}

// isRepeated finds the differences inside one secret, whose paths are all cut to the same.
func isRepeated(a, b report.Difference) bool {
	return samePlace(a, b) && a.Message == b.Message && a.Approved == b.Approved
}

func samePlace(a, b report.Difference) bool {
	return a.Kind == b.Kind && a.Address == b.Address && a.Path == b.Path
}
