package drift

import (
	"slices"
	"strconv"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// sides are a value before and after a change.
type sides struct{ before, after value.Value }

func sidesOf(change *planfile.Change) sides { return sides{change.Before, change.After} }

func (s sides) child(key string) sides {
	return sides{value.Element(s.before, key), value.Element(s.after, key)}
}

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

// eachWritten visits the parts of an object that either of two updates changes.
func eachWritten(path value.Path, a, f sides, visit func(path value.Path, a, f sides)) {
	list, _ := a.after.(value.List)
	switch {
	case a.leftAlone() && f.leftAlone():
	case !sameShape(a.before, a.after, f.before, f.after):
		visit(path, a, f)
	case len(list) > 1:
		// A position means nothing by itself. Only the rest of the element says which of several
		// rules gets the approved verb, so the whole element counts.
		for i := range list {
			if key := strconv.Itoa(i); !a.child(key).leftAlone() || !f.child(key).leftAlone() {
				visit(value.Extend(path, key), a.child(key), f.child(key))
			}
		}
	default:
		for _, key := range value.Keys(a.before, a.after, f.before, f.after) {
			eachWritten(value.Extend(path, key), a.child(key), f.child(key), visit)
		}
	}
}

const (
	rotatedMessage  = "holds a rotated credential"
	ignoredMessage  = "differs, which --ignore accepts"
	oldValueMessage = "has another current value than the reviewer saw, which the update would overwrite"
)

// compareNew compares what the two plans would write under a path.
func (c comparer) compareNew(s pair, path value.Path, approved, fresh value.Value) (findings []finding) {
	address := s.approved.Address
	c.rotation.differ(approved, fresh, path, func(d delta) {
		f := drifted(report.NewValue, address, "would get another value than was approved")
		switch {
		case d.rotated || c.hidden.followsRotation(s.approved, d.path):
			f = tolerate(report.Rotated, address, rotatedMessage)
		case c.opts.Ignores(address, d.path):
			f = tolerate(report.Ignored, address, ignoredMessage)
		case c.opts.Check == Conflicts && c.hidden.comesFromOutside(s.approved, d.path):
			f.weight = conflict
		}
		findings = append(findings, f.at(s, d))
	})
	return findings
}

// compareCurrent judges each way in which the object of an approved update has changed since. Many
// updates send the whole object, so a change is either followed or would be undone.
func (c comparer) compareCurrent(s pair) (findings []finding) {
	a := s.approved
	var written []value.Path
	eachWritten(nil, sidesOf(a), sidesOf(a), func(path value.Path, _, _ sides) { written = append(written, path) })
	for _, d := range c.rotation.deltas(a.Before, s.fresh.Before) {
		overlaps := func(path value.Path) bool { return value.Overlap(d.path, path) }
		isWritten := slices.ContainsFunc(written, overlaps) || value.HasPrefix(d.path, value.Path{liveCopies[a.Type]})
		// Where the fresh plan leaves an attribute to the provider, it says nothing about undoing it.
		isComputed := len(d.path) > 0 && !c.hidden.Sets(a.Address, d.path[0]) && isUnknownAt(s.fresh.After, d.path)
		f := drifted(report.OldValue, a.Address, oldValueMessage)
		switch {
		case isBookkeeping(a.Type, d.path):
			continue
		case slices.Contains(c.opts.Sent, a.Address) && isWritten && isOwnWrite(a, d):
			continue
		case d.rotated:
			f = tolerate(report.Rotated, a.Address, rotatedMessage)
		case c.opts.Ignores(a.Address, d.path):
			f = tolerate(report.Ignored, a.Address, ignoredMessage)
		case isWritten, s.fresh.After != nil && writes(s.fresh, d.path) && !isComputed, c.hidden.isSetAnew(a, d.path):
		case c.hidden.IsRead(a.Address, d.path):
			f = drifted(report.MovedOn, a.Address, "has changed since the approval, and other approved work reads it")
		default:
			f = tolerate(report.MovedOn, a.Address, "has changed since the approval, and keeps its current value")
		}
		findings = append(findings, f.at(s, d))
	}
	return findings
}

// isOwnWrite reports whether a change to an object can be that of an update which was sent and failed.
func isOwnWrite(update *planfile.Change, d delta) bool {
	planned := value.At(update.After, d.path...)
	return value.Equal(planned, d.fresh) || isEmpty(planned) && isEmpty(d.fresh) || value.HasUnknown(planned) || isUnknownAt(update.After, d.path) ||
		value.HasPrefix(d.path, value.Path{liveCopies[update.Type]})
}

func isUnknownAt(v value.Value, path value.Path) bool {
	return value.IsUnknown(v) || len(path) > 0 && isUnknownAt(value.At(v, path[0]), path[1:])
}
