package run

import (
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// stage is how far a run has got. It only ever moves forward.
type stage int

const (
	// notStarted means that no apply has run.
	notStarted stage = iota
	// attempted means that an apply has run, and failed before it wrote anything.
	attempted
	// stateSaved means that an apply began no step but saved the state, so that Terraform
	// would now call the approved plan stale.
	stateSaved
	// changing means that a step has begun, so something may have changed.
	changing
)

func (r *run) advance(to stage) { r.stage = max(r.stage, to) }

// earlierRounds returns what the applies so far have done, in the form that package drift
// takes: nil before the first one.
func (r *run) earlierRounds() *drift.Progress {
	if r.stage == notStarted {
		return nil
	}
	return &r.progress
}

// roundPlan is the plan file that one round applies.
type roundPlan struct {
	*planfile.Plan
	kind report.PlanKind
	// path says whether a re-plan came before the round.
	path report.Path
}
