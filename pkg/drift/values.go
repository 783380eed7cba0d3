package drift

import (
	"slices"
	"strconv"

	"github.com/tfreplan/tfreplan/pkg/internal/provider"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// sides are a value before and after a change.
type sides struct{ before, after value.Value }

func sidesOf(change *planfile.Change) sides { return sides{change.Before, change.After} }

func (s sides) child(key string) sides { return sides{child(s.before, key), child(s.after, key)} }

func (s sides) leftAlone() bool { return value.Equal(s.before, s.after) }

// writes reports whether an update may change the value at a path.
func writes(update *planfile.Change, path value.Path) bool {
	at := sidesOf(update)
	for _, key := range path {
		if value.IsUnknown(at.after) {
			break
		}
		at = at.child(key)
	}
	return !at.leftAlone()
}

// compareUpdate compares the parts of an object that either update changes, both what they
// would write and what they would overwrite. A part that both leave alone may differ.
func (c comparer) compareUpdate(s step, path value.Path, a, f sides) (findings []finding) {
	whole := func(path value.Path, a, f sides) []finding {
		return append(c.compareNew(s, path, a.after, f.after), c.compareOld(s, path, a.before, f.before)...)
	}
	list, _ := a.after.(value.List)
	switch {
	case a.leftAlone() && f.leftAlone():
	case !sameShape(a.before, a.after, f.before, f.after):
		return whole(path, a, f)
	case len(list) > 1 && c.left.resumed && value.HasUnknown(list): // it may be a set, which is sorted anew
		return whole(path, a, f)
	case len(list) > 1:
		// A position means nothing by itself. Only the rest of the element says which of several
		// rules gets the approved verb, so the whole element has to be the same.
		for i := range list {
			if key := strconv.Itoa(i); !a.child(key).leftAlone() || !f.child(key).leftAlone() {
				findings = append(findings, whole(value.Extend(path, key), a.child(key), f.child(key))...)
			}
		}
	default:
		for _, key := range value.Keys(a.before, a.after, f.before, f.after) {
			findings = append(findings, c.compareUpdate(s, value.Extend(path, key), a.child(key), f.child(key))...)
		}
	}
	return findings
}

const (
	rotatedMessage  = "holds a rotated credential"
	ignoredMessage  = "differs, which --ignore accepts"
	oldValueMessage = "has another current value than the reviewer saw, which the update would overwrite"
)

// compareNew compares what the two plans would write under a path.
func (c comparer) compareNew(s step, path value.Path, approved, fresh value.Value) (findings []finding) {
	address := s.approved.Address
	c.rotation.differ(approved, fresh, path, c.left.resumed, func(d delta) {
		f := drifted(report.NewValue, address, "would get another value than was approved")
		switch {
		case d.rotated:
			f = tolerate(report.Rotated, address, rotatedMessage)
		case c.left.underWay && c.hidden.copiesOwnWork(s.pair, d):
			return
		case c.ignores(address, d.path):
			f = tolerate(report.Ignored, address, ignoredMessage)
		}
		findings = append(findings, f.at(s, d))
	})
	return findings
}

// compareOld compares what the two plans would overwrite under a path.
func (c comparer) compareOld(s step, path value.Path, approved, fresh value.Value) (findings []finding) {
	address := s.approved.Address
	c.rotation.differ(approved, fresh, path, c.left.resumed, func(d delta) {
		f := drifted(report.OldValue, address, oldValueMessage)
		switch {
		case isResourceVersion(d.path):
			return
		case d.rotated:
			f = tolerate(report.Rotated, address, rotatedMessage)
		case c.onlyLooksDone(s, d):
			f = drifted(report.StepMissing, address, "has an approved change that failed and that the new plan lacks").because(
				"the failed update left it in the state, and no refresh can show whether it took effect. No later plan will either: " +
					"check the object, and mend it there, with -replace or, for a write-only value, by raising its version")
		case c.ignores(address, d.path):
			f = tolerate(report.Ignored, address, ignoredMessage)
		case (c.left.underWay || s.work.UpdateFailed) && writes(s.approved, d.path):
			// EKS adds a node group's role to aws-auth, for example, before that map's own update.
			f = tolerate(report.OldValue, address, "changed during this run, before its turn, and gets the approved value")
		}
		findings = append(findings, f.at(s, d))
	})
	return findings
}

// onlyLooksDone reports whether a failed update has left a new value in the state that we cannot
// believe. A provider can save the new values although the write failed. We trust them only
// if its refresh reads the real object back, as the kubernetes provider's does.
func (c comparer) onlyLooksDone(s step, old delta) bool {
	if !s.work.UpdateFailed || !writes(s.approved, old.path) || writes(s.fresh, old.path) {
		return false
	}
	// A refresh may read only the keys that the state has, and so miss one that is still there.
	if removed := isEmpty(old.fresh); removed {
		return !isEmpty(old.approved)
	}
	// No refresh reads a write-only argument back.
	return !provider.ReadsBack(s.approved.Provider.Source) || slices.ContainsFunc(value.Keys(s.approved.After), func(name string) bool {
		return isWriteOnlyName(name) && c.hidden.sets(s.approved.Address, name)
	})
}
