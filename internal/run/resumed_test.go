package run

import (
	"testing"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestANarrowedPlanMustLeaveNoApprovedOutputBehind(t *testing.T) {
	output := func(action planfile.Action, before string) *planfile.Plan {
		return &planfile.Plan{Outputs: []planfile.Change{{Address: "output.a", Action: action, Before: before}}}
	}
	pending, absent := output(planfile.Update, "old"), &planfile.Plan{}
	for name, c := range map[string]struct {
		approved, full, narrowed *planfile.Plan
		want                     bool
	}{
		"it is left out":                 {pending, pending, absent, false},
		"the narrowed plan has it":       {pending, pending, pending, true},
		"an earlier round recorded it":   {pending, output(planfile.NoOp, "old"), absent, true},
		"and it has changed again since": {pending, output(planfile.Update, "approved"), absent, true},
		"an earlier round removed it":    {output(planfile.Delete, "old"), absent, absent, true},
		"its change was never approved":  {output(planfile.NoOp, "old"), pending, absent, true},
	} {
		t.Run(name, func(t *testing.T) {
			if got := recordsAllOutputs(c.approved, c.full, c.narrowed); got != c.want {
				t.Errorf("got %v", got)
			}
		})
	}
}
