package drift

import (
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// MovedOn returns, for each approved update, the paths at which the object's current value is no
// longer the one in the approved plan. It shows no values, and leaves out rotated credentials and
// what a server keeps up by itself, such as a resource version.
//
// Providers send whole blocks. If an autoscaler has raised desired_size since the approval, the
// approved plan would put the old desired_size back along with the new max_size. So the approved
// plan is safe to apply only if MovedOn returns nothing.
func MovedOn(approved, fresh *planfile.Plan) (moved []report.Difference) {
	c := &comparison{approved: approved, fresh: fresh, config: trace.Load(approved)}
	c.findRotations()
	current := byAddress(fresh.Changes)
	for i := range approved.Changes {
		a := &approved.Changes[i]
		if a.Action != planfile.Update {
			continue
		}
		f, _ := splitDeposed(a.Address, current[a.Address])
		c.differ(a.Before, f.Before, nil, false, func(change delta) {
			if !change.rotated && !isBookkeeping(a.Type, change.path) {
				path := value.FormatPath(c.visible(pair{a, f}, change.path))
				moved = append(moved, report.Difference{Kind: report.MovedOn, Address: a.Address, Path: path, Message: "has changed since the approval"})
			}
		})
	}
	sortDifferences(moved)
	return slices.CompactFunc(moved, func(a, b report.Difference) bool { return a.Address == b.Address && a.Path == b.Path })
}
