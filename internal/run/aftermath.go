package run

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// aftermath is what the last apply left for the user to mend, whatever then stops the run.
type aftermath struct {
	// state is advice about a state that is not saved, or is still locked.
	state []string
	// tainted are the objects that exist although their create failed.
	tainted []string
	// recorded are the objects whose update failed, and whose new values are in the state all the same.
	recorded []string
}

// closeApply ends an apply's log, which prints its errors. An error can quote a password that
// this very apply made and that no plan holds, so the scrubber first learns the new state.
func (r *run) closeApply(ctx context.Context, this *round) {
	r.aftermath = aftermath{}
	if log := this.log; len(log.Errors) > 0 && len(log.Operations) > 0 {
		states, err := r.Engine.States(context.WithoutCancel(ctx), this.plan.Plan, log.Unsaved)
		if err != nil && mayMakeSecrets(this.plan.Plan) {
			log.Withhold()
		}
		for _, state := range states {
			r.examine(this, state)
		}
	}
	this.log.Close(this.failure)
	r.aftermath.state = r.adviseState(this.log)
}

func mayMakeSecrets(plan *planfile.Plan) bool {
	return slices.ContainsFunc(plan.Changes, func(c planfile.Change) bool {
		return (c.Action.Creates() || c.Action == planfile.Read) && (len(c.Sensitive) > 0 || strings.HasPrefix(c.Type, "random_"))
	})
}

// examine looks at the objects that a round touched, as a state has them afterwards.
func (r *run) examine(this *round, state planfile.State) {
	last := map[string]applylog.Operation{}
	for _, op := range this.log.Operations {
		if op.Action != applylog.Delete {
			last[op.Address] = op
		}
	}
	changes := map[string]planfile.Change{}
	for _, change := range this.plan.Changes {
		if change.Deposed == "" {
			changes[change.Address] = change
		}
	}
	for _, object := range state.Objects {
		op, touched := last[object.Address]
		if !touched {
			continue
		}
		r.Scrubber.LearnObject(object)
		switch {
		case op.Status != applylog.Failed:
		// Untainting would skip a provisioner, and does not mend a Helm release.
		case op.Action == applylog.Create && object.Tainted && !op.Provisioned && object.Type != "helm_release":
			r.aftermath.tainted = append(r.aftermath.tainted, object.Address)
		case op.Action == applylog.Update && r.isCluster(object.Address) && holdsNewValues(object, changes[object.Address]):
			r.aftermath.recorded = append(r.aftermath.recorded, object.Address)
		}
	}
}

func holdsNewValues(object planfile.Object, change planfile.Change) bool {
	after, _ := change.After.(map[string]planfile.Value)
	for name, planned := range after {
		now := attribute(object.Attributes, name)
		if planned != nil && !reflect.DeepEqual(planned, attribute(change.Before, name)) && reflect.DeepEqual(planned, now) {
			return true
		}
	}
	return false
}

// adviseState says how to save a state that the backend did not take, and to release a lock
// that was left. A state that Terraform could only print is written to a file here.
func (r *run) adviseState(log *applylog.Log) (advice []string) {
	subject := applylog.Subject{Program: r.program()}
	if log.Unsaved != nil {
		subject.RescuedState, _ = r.Engine.Rescue(log.Unsaved) // without a file, the advice says that the state is lost
		advice = applylog.Advise(applylog.Unsaved, applylog.Diagnostic{}, subject)
	}
	for _, d := range log.Errors {
		if kind := applylog.Classify(d, false); concernsState(kind) {
			advice = append(advice, applylog.Advise(kind, d, subject)...)
		}
	}
	return slices.Compact(advice)
}

func concernsState(kind applylog.Kind) bool {
	return kind == applylog.Unsaved || kind == applylog.StillLocked
}

// adviseObjects says what to do about objects that a new plan would get wrong. lost counts
// the steps that are not done and that a new plan would not show.
func (r *run) adviseObjects(s *stop) (advice []string, lost int) {
	unreadable := func(address string) bool { // such an object has advice of its own
		return slices.ContainsFunc(s.errors, func(e report.Error) bool { return e.Address == address && e.Kind == string(applylog.Tainted) })
	}
	for _, step := range r.report.NotDone {
		quoted := applylog.ShellQuote(step.Address)
		// The kubernetes provider reads most values back, so there only a re-plan can tell.
		hidden := !strings.HasSuffix(r.providerOf(step.Address).Source, "/kubernetes") ||
			slices.ContainsFunc(s.differences, func(d report.Difference) bool { return d.Address == step.Address && d.Kind == report.StepMissing })
		switch {
		case slices.Contains(r.aftermath.tainted, step.Address) && !unreadable(step.Address):
			advice = append(advice, fmt.Sprintf("%s exists, but its create did not finish, so it is tainted and the next plan will replace it (a Job would run again). "+
				"If it is healthy, keep it with `%s untaint %s`.", step.Address, r.program(), quoted))
		case slices.Contains(r.aftermath.recorded, step.Address) && hidden:
			lost++
			advice = append(advice, fmt.Sprintf("The update of %s failed, but the state has its new values, so an ordinary plan may not show it. Check the object in the cluster. "+
				"If the change is missing, make it with `kubectl apply`, or have the object made again with `%s plan -replace=%s`.", step.Address, r.program(), quoted))
		}
	}
	return advice[:min(len(advice), 2*maxAdvised)], lost
}

// adviseNextPlan says how to go on once the approved plan is used up. lost is from adviseObjects.
func (r *run) adviseNextPlan(lost int) []string {
	switch left := len(r.report.NotDone); {
	case r.stage < stateSaved || r.stage == changing && left > 0 && left == lost:
		return nil
	case r.stage == stateSaved:
		return []string{fmt.Sprintf("Since the state was saved, %s would now call the approved plan stale. Make a new plan and have it reviewed.", r.approved.Tool)}
	case left == 0:
		return []string{"No step is left, but outputs may not have been saved. Once the cause is mended, make a new plan to see whether anything is pending."}
	default:
		return []string{"The saved plan cannot be applied a second time. For the rest, make a new plan and have it reviewed."}
	}
}
