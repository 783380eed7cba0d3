package drift

import (
	"slices"

	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/value"
)

func isEmpty(v value.Value) bool {
	return v == nil || v == value.Absent{} || value.Equal(v, "") || value.Equal(v, value.List{}) || value.Equal(v, value.Object{})
}

// delta is a smallest part in which two values differ.
type delta struct {
	path            value.Path
	approved, fresh value.Value
	rotated         bool // they differ only by a rotated credential
}

// deltas returns the parts in which two values differ.
func (r rotation) deltas(a, f value.Value) (all []delta) {
	r.differ(a, f, nil, func(d delta) { all = append(all, d) })
	return all
}

// differ calls found for each delta.
func (r rotation) differ(a, f value.Value, path value.Path, found func(delta)) {
	switch {
	case value.Equal(a, f):
	case sameShape(a, f):
		for _, key := range value.Keys(a, f) {
			r.differ(value.Element(a, key), value.Element(f, key), value.Extend(path, key), found)
		}
	default:
		found(delta{path: path, approved: a, fresh: f, rotated: r.rotates(value.Text(a), value.Text(f))})
	}
}

// sameShape reports whether all are objects, or all are lists of one length.
func sameShape(first value.Value, others ...value.Value) bool {
	list, isList := first.(value.List)
	_, isObject := first.(value.Object)
	return !slices.ContainsFunc(others, func(other value.Value) bool {
		if other, ok := other.(value.List); ok {
			return !isList || len(other) != len(list)
		}
		_, ok := other.(value.Object)
		return !ok || !isObject
	})
}

// rotation is the credentials that have another value in the fresh plan, and that compare equal all the same.
type rotation struct {
	all []credential.Rotation
	// Two sources can give one token in one plan, and a token each in the other. So one of these two directions has to fit.
	forward, back func(string) string
}

// rotations finds the credentials that have another value in the fresh plan: those that a step may be
// given for the old ones, and those that may log a provider in. See credential.Rotation.AllowsTheSame.
func (p plans) rotations() (written, logins rotation) {
	all := credential.Rotations(credential.Find(p.approved), credential.Find(p.fresh))
	for _, name := range p.opts.RefreshVars {
		if was, now := value.Text(p.approved.Variables[name].Value), value.Text(p.fresh.Variables[name].Value); was != now && now != "" {
			all = append(all, credential.Exchange("var."+name, was, now))
		}
	}
	return newRotation(slices.DeleteFunc(slices.Clone(all), func(r credential.Rotation) bool { return !r.AllowsTheSame() })), newRotation(all)
}

func newRotation(all []credential.Rotation) rotation {
	reversed := value.Convert(all, func(r credential.Rotation) credential.Rotation { return credential.Rotation{Old: r.New, New: r.Old} })
	return rotation{all, credential.Exchanger(all), credential.Exchanger(reversed)}
}

// rotates reports whether two strings are equal but for rotated credentials, also inside base64. An
// object may already have had the new one when the approved plan was made.
func (r rotation) rotates(was, now string) bool {
	return len(r.all) > 0 && now != "" && (r.forward(was) == now || r.back(now) == was || r.back(was) == now)
}

// same reports whether two values are equal but for rotated credentials.
func (r rotation) same(a, b value.Value) bool {
	return !slices.ContainsFunc(r.deltas(a, b), func(d delta) bool { return !d.rotated })
}
