package run

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/progress"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// later carries the ledger from one run to the next.
type later struct {
	*job
	// record is what an earlier run has left, if this run goes on from it.
	record *progress.Record
	// stillFailed are the tainted Helm releases that may be replaced once a refresh shows them to be failed.
	stillFailed []string
	applied     bool
}

// holdsNoData are the types whose tainted object a later run replaces unasked.
var holdsNoData = []string{"terraform_data", "null_resource", "kubernetes_job", "kubernetes_job_v1"}

// resume takes up an earlier run's progress, if there is any.
func (l *later) resume(ctx context.Context) *stop {
	record, err := l.Progress.Read()
	switch {
	case err != nil:
		l.Out.Announce(fmt.Sprintf("note: %s is ignored, because %s", l.Progress.Path, err))
		return nil
	case record == nil || l.approved.Partial:
		return nil
	case record.Ended != "":
		return l.drifted([]report.Difference{{Kind: report.State, Address: "plan", Message: "was applied in part by an earlier run, which ended its approval", Cause: record.Ended}})
	}
	state, unread := l.pullState(ctx)
	if unread != nil {
		return unread
	}
	if state.Lineage == "" && record.Lineage != "" {
		return &stop{reason: "There is no state here, although an earlier run saved one.", advice: []string{"Check the backend and the workspace, or put the state file back, and run this again."}}
	}
	if err := l.ledger.Resume(record.Progress, state); err != nil {
		return l.drifted([]report.Difference{{Kind: report.State, Address: "state", Message: err.Error(), Cause: "another apply ran, the state was edited, or this plan was finished before"}})
	}
	l.record, l.journal.earlier = record, l.ledger.Entries()
	l.Out.Announce("going on from an earlier run, by " + l.Progress.Path)
	if edits := l.edits(l.Engine.OnDisk(l.approved)); len(edits) > 0 {
		l.Out.Announce("warning: " + edits[0].Address + " " + edits[0].Message + ", which does not change the approved plan. To apply that, make a new plan")
	}
	if record.Followed && !l.mayPlan() {
		return &stop{reason: "An update that is left has to keep a value that changed after the approval, and only a new plan finds it.", advice: []string{"Run again without --replan=never and --check=none."}}
	}
	if reason := cmp.Or(sharedValue(l.job, l.madeInEachApply, "to this run too"), sharedValue(l.job, l.givenToEachRun, "to this run too")); reason != "" {
		return &stop{reason: reason}
	}
	return l.replaceTainted()
}

func (l *later) replaceTainted() *stop {
	for _, addr := range l.ledger.Tainted() {
		switch resourceType := address.Parse(addr).Type(); {
		case l.survey.PreventsDestroy(addr):
			return &stop{reason: addr + " is tainted, and prevent_destroy forbids replacing it.", advice: []string{l.adviser.Untaint(addr)}}
		case slices.Contains(l.ReplaceTainted, addr) || slices.Contains(holdsNoData, resourceType):
		case resourceType == gate.ReleaseType && l.mayPlan():
			l.stillFailed = append(l.stillFailed, addr)
		default:
			return l.needsLeave(addr)
		}
		l.ledger.ReplaceTainted(addr)
		l.Out.Announce(addr + " is tainted by its failed create, so it is replaced")
	}
	return nil
}

func (l *later) needsLeave(addr string) *stop {
	return &stop{reason: addr + " is tainted by its failed create, and may have taken data since.", advice: []string{advice.ReplaceTainted(addr), l.adviser.Untaint(addr)}}
}

// checkReleases stops if a tainted release is no longer failed, since someone has then mended it by hand.
func (l *later) checkReleases(fresh *planfile.Plan) *stop {
	for _, object := range fresh.State.Objects {
		status := value.Text(object.Attributes, "status")
		if slices.Contains(l.stillFailed, object.Address) && status != "failed" && status != "pending-install" {
			return l.needsLeave(object.Address)
		}
	}
	return nil
}

// beginRound voids the progress before the first apply of a later run. Should tfreplan be killed, it would no longer be true.
func (l *later) beginRound() *stop {
	if l.applied || l.record == nil {
		return nil
	}
	if err := l.Progress.Write(progress.Record{Ended: "A run was killed during its apply."}); err != nil {
		return &stop{reason: fmt.Sprintf("The progress cannot be written to %s: %v.", l.Progress.Path, err)}
	}
	l.applied = true
	return nil
}

// leave writes or removes the file at the end of a run. It returns the advice that says how to go on
// with the same command, or nil if that is not possible.
func (l *later) leave(stop *stop, last *round, followed bool) (goOn []string) {
	if last != nil && stop != nil && l.ledger.Ended() == "" && l.ledger.Saved() {
		if reason := sharedValue(l.job, l.givenToEachRun, "to the next plan's apply, from the start"); reason != "" {
			l.ledger.End(reason)
			stop.advice = append(stop.advice, reason)
		}
	}
	var err error
	switch kept := l.ledger.Progress(); {
	case last == nil || l.approved.Partial: // the file is as true as it was
		return nil
	case stop != nil && kept != nil:
		if err = l.Progress.Write(progress.Record{Progress: *kept, Files: l.list.Changed(), Followed: followed || l.record != nil && l.record.Followed}); err == nil && len(stop.differences) == 0 {
			return l.adviseGoingOn(stop)
		}
	case stop != nil && l.ledger.Ended() != "" && l.ledger.Begun():
		err = l.Progress.Write(progress.Record{Ended: l.ledger.Ended()})
	case l.record != nil:
		err = os.Remove(l.Progress.Path)
	case stop != nil && l.ledger.Ended() == "" && l.ledger.Begun(): // nothing was saved, so the plan is as good as new
		return l.adviseGoingOn(stop)
	}
	if err != nil {
		l.warn("the progress in "+l.Progress.Path+" is not up to date", err)
	}
	return nil
}

func (l *later) adviseGoingOn(stop *stop) []string {
	lines := []string{advice.SameCommand}
	for _, addr := range l.ledger.Tainted() {
		switch resourceType := address.Parse(addr).Type(); {
		case l.survey.PreventsDestroy(addr):
			stop.advice = append(stop.advice, "No later run can replace the tainted "+addr+", because it has prevent_destroy.")
			return nil
		case slices.Contains(holdsNoData, resourceType), resourceType == gate.ReleaseType && l.mayPlan(), slices.Contains(l.ReplaceTainted, addr):
			lines = append(lines, "That run will replace "+addr+", which its failed create has left tainted. Its provisioners, if it has any, run again.")
		default:
			lines = append(lines, advice.ReplaceTainted(addr), l.adviser.Untaint(addr))
		}
	}
	for _, e := range l.ledger.Pending() {
		if e.Provisioned && e.Op == planfile.Delete {
			lines = append(lines, "That run will start the destroy provisioners of "+e.Address+" again.")
		}
	}
	return lines
}
