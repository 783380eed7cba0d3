package drift

import (
	"slices"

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
