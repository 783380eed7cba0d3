package drift

import (
	"bytes"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// compareSteps holds each fresh step to what is left of the approved one for the same object.
// A step passes in just three ways, which are the middle cases below.
func (c comparer) compareSteps() (findings []finding, matched []pair) {
	for _, s := range c.left.steps {
		if s.strayDelete {
			findings = append(findings, drifted(report.StepRepeated, s.fresh.Address, "has a delete that was logged as done and is planned again"))
		}
		switch {
		case !s.approved.IsStep() && !s.fresh.IsStep():
		case sameAction(s.approved, s.fresh):
			findings, matched = append(findings, c.compareSameAction(s)...), append(matched, s.pair)
		case c.sameButForRotation(s):
			findings = append(findings, tolerate(report.Rotated, s.fresh.Address, "has an update that writes nothing but a rotated credential"))
			if s.fresh.Action != planfile.NoOp {
				matched = append(matched, pair{s.fresh, s.fresh})
			}
		case c.left.resumed && s.approved.Action == planfile.Update && s.fresh.Before != nil && !s.fresh.IsStep():
			findings, matched = append(findings, c.compareNeedlessUpdate(s)...), append(matched, s.pair)
		default:
			findings = append(findings, otherAction(s))
		}
	}
	return findings, matched
}

func sameAction(a, f *planfile.Change) bool {
	return a.Action == f.Action && a.MovedFrom == f.MovedFrom && (a.Import == nil) == (f.Import == nil)
}

// otherAction is the finding for a step that is added, missing, repeated or of another kind.
func otherAction(s step) finding {
	f := drifted(report.StepChanged, stepName(s.approved), "would get another action").between(describe(s.approved), describe(s.fresh))
	switch {
	case !s.fresh.IsStep():
		f.Kind, f.Message = report.StepMissing, "has an approved step that the new plan lacks"
	case !s.original.IsStep():
		f.Kind, f.Address, f.Message = report.StepAdded, stepName(s.fresh), "has a step that nobody approved"
	case !s.approved.IsStep():
		f.Kind, f.Message, f.Approved = report.StepRepeated, "is done and would be changed again", describe(s.original)+" (done)"
	}
	f.step = &s
	return f
}

// sameButForRotation reports whether one plan leaves an object alone, and the other writes
// nothing to it but a rotated credential.
func (c comparer) sameButForRotation(s step) bool {
	idle, write := s.approved, s.fresh
	if idle.Action == planfile.Update && !s.work.UpdateFailed { // one that failed is for compareNeedlessUpdate
		idle, write = write, idle
	}
	// A provisioner would run again with a replace, and nobody approved that.
	rewrite := write.Action == planfile.DeleteThenCreate && replacedLikeAnUpdate[write.Type] &&
		!write.Tainted && !write.ReplaceRequested && !c.hidden.sets(write.Address, "provisioner")
	return idle.Action == planfile.NoOp && (write.Action == planfile.Update || rewrite) &&
		idle.MovedFrom == write.MovedFrom && value.Equal(idle.Import, write.Import) && c.onlyRotates(write)
}

// onlyRotates reports whether a change writes a rotated credential and, beside it, nothing
// but attributes that the provider will compute.
func (c comparer) onlyRotates(change *planfile.Change) (rotates bool) {
	for _, d := range c.rotation.deltas(change.Before, change.After) {
		computed := value.IsUnknown(d.fresh) && len(d.path) > 0 && !c.hidden.sets(change.Address, d.path[0])
		if !d.rotated && !computed {
			return false
		}
		rotates = rotates || d.rotated
	}
	return rotates
}

// compareSameAction compares all but the action of a step.
func (c comparer) compareSameAction(s step) (findings []finding) {
	a, f := s.approved, s.fresh
	findings = compareProvider(s)
	if !bytes.Equal(a.Unrecognised, f.Unrecognised) {
		findings = append(findings, unrecognised(stepName(f), ""))
	}
	if !value.Equal(a.Import, f.Import) {
		id := delta{path: value.Path{"id"}, approved: a.Import, fresh: f.Import}
		return append(findings, drifted(report.StepChanged, f.Address, "would import another object").at(s, id))
	}
	if c.left.resumed && f.Tainted && !a.Tainted {
		findings = append(findings, drifted(report.StepChanged, f.Address, "would be replaced for another reason").because(taintedCause))
	}
	if a.Action != planfile.NoOp || a.Import != nil {
		findings = append(findings, c.compareIdentity(s)...)
	}
	switch a.Action {
	case planfile.NoOp, planfile.Delete, planfile.Forget: // these write no values
		return findings
	case planfile.Update:
		return append(findings, c.compareUpdate(s, nil, sidesOf(a), sidesOf(f))...)
	default:
		return append(findings, c.compareNew(s, nil, a.After, f.After)...)
	}
}

func compareProvider(s step) []finding {
	return compareText(report.StepChanged, stepName(s.fresh), "would go through another provider", s.approved.Provider.Address, s.fresh.Provider.Address)
}

// compareIdentity finds an object that has the approved address, but is not the approved object.
func (c comparer) compareIdentity(s step) []finding {
	for _, path := range identityPaths {
		was, now := value.At(s.approved.Before, path...), value.At(s.fresh.Before, path...)
		if !c.rotation.same(was, now) {
			f := drifted(report.Identity, stepName(s.fresh), "is another object than the one approved").because("it was deleted and made again")
			return []finding{f.at(s, delta{path: path, approved: was, fresh: now})}
		}
	}
	return nil
}

// compareNeedlessUpdate judges an approved update that a later round has no need for. That is fine
// if the object has the approved values: an unknown value may have turned out to be the old one,
// or the write may have arrived although Terraform saw an error.
//
// But many updates write first and then wait, as a Deployment's does for its rollout. If such an
// update failed, the values are there and the wait was cut off. No later plan will wait again.
func (c comparer) compareNeedlessUpdate(s step) []finding {
	findings := append(c.compareIdentity(s), c.compareUpdate(s, nil, sidesOf(s.approved), sidesOf(s.fresh))...)
	if s.work.UpdateFailed && mayWait(s.approved) && !slices.ContainsFunc(findings, isDrift) {
		f := drifted(report.StepMissing, s.approved.Address, "has an approved update that was written, but not seen to finish")
		return []finding{f.because("the update failed while it may have been waiting, as for a rollout. No later plan will wait again: " +
			"check that the object is ready (`kubectl rollout status` for a workload) before you apply what depends on it")}
	}
	return findings
}

// compareOutputs holds to its value each output that the approved plan changes.
func (c comparer) compareOutputs() (findings []finding, matched []pair) {
	approved, fresh := byAddress(c.approved.Outputs), byAddress(c.fresh.Outputs)
	for _, address := range allKeys(approved, fresh) {
		a, f := current(address, approved[address]), current(address, fresh[address])
		switch {
		case c.opts.Narrowed && fresh[address] == nil:
		case !bytes.Equal(a.Unrecognised, f.Unrecognised):
			findings = append(findings, unrecognised(address, ""))
		case a.Action != planfile.NoOp:
			findings, matched = append(findings, c.compareNew(notBegun(a, f), nil, a.After, f.After)...), append(matched, pair{a, f})
		case f.Action != planfile.NoOp:
			findings = append(findings, tolerate(report.Output, address, "changes, and the approved plan left it alone"))
		}
	}
	return findings, matched
}

// compareRecorded compares what a refresh-only plan would write into the state.
func (c comparer) compareRecorded() (findings []finding) {
	if c.approved.Mode != planfile.RefreshOnly || len(c.approved.Invokes) > 0 {
		return nil
	}
	approved, fresh := byAddress(c.approved.Refreshed), byAddress(c.fresh.Refreshed)
	for _, address := range allKeys(approved, fresh) {
		s := notBegun(current(address, approved[address]), current(address, fresh[address]))
		// A plan that records nothing keeps the value that the other one starts from.
		was, now := s.approved.After, s.fresh.After
		if approved[address] == nil {
			was = s.fresh.Before
		}
		if fresh[address] == nil {
			now = s.approved.Before
		}
		findings = append(findings, c.compareNew(s, nil, was, now)...)
		if s.approved.MovedFrom != s.fresh.MovedFrom {
			findings = append(findings, otherAction(s))
		}
	}
	return findings
}
