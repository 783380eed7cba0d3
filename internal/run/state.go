package run

import (
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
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
	// edits knows how the file differs from the plan that it is a copy of, and how long its credentials last.
	edits *renew.Plan
	// file is the bytes of the copy. It is nil for a plan that is applied as it is.
	file []byte
	// addsReads is set if the copy makes Terraform read a data source again.
	addsReads bool
	// logins are those of the providers that ask for their tokens at socket.
	logins []*renew.Login
	socket string
}
