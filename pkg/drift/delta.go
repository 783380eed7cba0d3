package drift

import (
	"fmt"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
)

// absent stands for an element that one side does not have, which is not the same as null.
type absent struct{}

func child(v value.Value, key string) value.Value {
	if element, ok := value.Child(v, key); ok {
		return element
	}
	return absent{}
}

func isEmpty(v value.Value) bool {
	return v == nil || v == absent{} || value.Equal(v, "") || value.Equal(v, value.List{}) || value.Equal(v, value.Object{})
}

// walk visits each part of v, itself included. The path is valid only during the call.
func walk(v value.Value, path value.Path, visit func(value.Path, value.Value)) {
	visit(path, v)
	for _, key := range value.Keys(v) {
		walk(child(v, key), append(path, key), visit)
	}
}

// delta is a smallest part in which two values differ.
type delta struct {
	path            value.Path
	approved, fresh value.Value
	rotated         bool // they differ only by a rotated credential
}

// deltas returns the parts in which two values differ.
func (r rotation) deltas(a, f value.Value) (all []delta) {
	r.differ(a, f, nil, false, func(d delta) { all = append(all, d) })
	return all
}

// differ calls found for each delta. If resumed, what was unknown may have become anything.
func (r rotation) differ(a, f value.Value, path value.Path, resumed bool, found func(delta)) {
	switch {
	case value.Equal(a, f):
	case resumed && (value.IsUnknown(a) || r.matchesInAnyOrder(a, f)):
	case sameShape(a, f):
		for _, key := range value.Keys(a, f) {
			r.differ(child(a, key), child(f, key), value.Extend(path, key), resumed, found)
		}
	default:
		found(delta{path: path, approved: a, fresh: f, rotated: r.same(a, f)})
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

// fits reports whether an approved value can have become a fresh one as its unknowns became known.
func (r rotation) fits(a, f value.Value) bool {
	fits := true
	r.differ(a, f, nil, true, func(d delta) { fits = fits && d.rotated })
	return fits
}

// indexByLeaves returns a function that gives the positions in a list at which a value may fit:
// those of the elements that hold the rarest of its known leaves. That saves trying each one.
func (r rotation) indexByLeaves(list value.List) func(value.Value) []int {
	key := func(leaf value.Value) string {
		if len(r.placeholders) == 0 {
			return fmt.Sprint(leaf)
		}
		return r.canonical(fmt.Sprint(leaf))
	}
	all, holders := make([]int, len(list)), map[string][]int{}
	for j, element := range list {
		all[j] = j
		value.Leaves(element, func(_ value.Path, leaf value.Value) {
			if k := key(leaf); len(holders[k]) == 0 || holders[k][len(holders[k])-1] != j {
				holders[k] = append(holders[k], j)
			}
		})
	}
	return func(v value.Value) []int {
		fewest := all
		value.Leaves(v, func(_ value.Path, leaf value.Value) {
			if found := holders[key(leaf)]; !value.IsUnknown(leaf) && len(found) < len(fewest) {
				fewest = found
			}
		})
		return fewest
	}
}

// matchesInAnyOrder covers sets, which a plan writes as lists: once its unknowns are
// known a set is sorted anew, and elements that turn out equal become one.
func (r rotation) matchesInAnyOrder(a, f value.Value) bool {
	approved, _ := a.(value.List)
	fresh, _ := f.(value.List)
	if len(approved) < 2 || len(fresh) > len(approved) || !value.HasUnknown(approved) {
		return false
	}
	if slices.EqualFunc(approved, fresh, r.fits) {
		return true
	}
	candidates, likely := make([][]int, len(fresh)), r.indexByLeaves(fresh)
	for i, element := range approved {
		placed := false
		for _, j := range likely(element) {
			if r.fits(element, fresh[j]) {
				candidates[j], placed = append(candidates[j], i), true
			}
		}
		if !placed {
			return false
		}
	}
	// Each fresh element needs an approved one of its own: a bipartite matching.
	taken := map[int]int{}
	var assign func(j int, tried map[int]bool) bool
	assign = func(j int, tried map[int]bool) bool {
		for _, i := range candidates[j] {
			if tried[i] {
				continue
			}
			tried[i] = true
			if holder, held := taken[i]; !held || assign(holder, tried) {
				taken[i] = j
				return true
			}
		}
		return false
	}
	for j := range fresh {
		if !assign(j, map[int]bool{}) {
			return false
		}
	}
	return true
}
