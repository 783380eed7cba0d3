package drift

import (
	"cmp"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// pairSteps returns a pair for each managed object or output that either list has, so that none escapes the comparison.
func pairSteps(approved, fresh []planfile.Change) (pairs []pair) {
	byName := func(changes []planfile.Change) map[string]*planfile.Change {
		named := make(map[string]*planfile.Change, len(changes))
		for i, change := range changes {
			name := change.Name() + change.Trigger
			for named[name] != nil { // one event can invoke an action twice
				name += " again"
			}
			if !change.Data {
				named[name] = &changes[i]
			}
		}
		return named
	}
	a, f := byName(approved), byName(fresh)
	for _, name := range allKeys(a, f) {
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
