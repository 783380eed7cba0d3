package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/tokens"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// round is one apply and how it went.
type round struct {
	plan     roundPlan
	log      *applylog.Log
	failure  error
	problems []problem
	// signalled is set if tfreplan was told to stop during it.
	signalled bool
	// rejected is set if Terraform turned down our copy of the plan, and did nothing.
	rejected bool
	// tokens knows which tokens the providers were given.
	tokens *tokens.Server
	// doubted are the Helm releases whose delete cannot be believed.
	doubted []string
}

// reads returns when the round read each data source and opened each ephemeral resource.
func (ro *round) reads() map[string]time.Time {
	reads := map[string]time.Time{}
	for _, op := range ro.log.Operations {
		if op.Action == applylog.Read && op.Status == applylog.Succeeded {
			reads[op.Address] = op.Started
		}
	}
	return reads
}

func (r *run) newLog(planning bool) *applylog.Log {
	return applylog.New(applylog.Printer{Print: r.Out.Print, Notice: r.Out.Notice, Scrub: r.Scrubber.MaskAll, Planning: planning, CompactWarnings: r.CompactWarnings})
}

func (r *run) apply(ctx context.Context, plan roundPlan) *round {
	entry := report.Round{Number: len(r.report.Rounds) + 1, Path: r.report.Path, Plan: plan.kind, Started: r.Clock.Now().UTC(), Finished: []report.Step{}}
	if r.stage > notStarted {
		entry.Path = report.Replan
	}
	server, stopServing := r.serveTokens(plan)
	this := &round{plan: plan, log: r.newLog(false), tokens: server}
	this.failure = r.Engine.Apply(ctx, plan.Plan, this.log)
	stopServing()
	r.closeApply(ctx, this)
	this.signalled, this.problems = ctx.Err() != nil, r.classify(this.log)
	r.markOutlived(this)
	this.doubted = r.doubtedDeletes(ctx, this)

	entry.Seconds, entry.Errors = r.Clock.Now().Sub(entry.Started).Seconds(), r.errors(this.problems)
	this.rejected = r.wasRejected(ctx, this)
	if !this.rejected && !only(this.problems, applylog.Stale) {
		entry.Finished = r.record(this)
	}
	r.report.Rounds = append(r.report.Rounds, entry)
	return this
}

// record adds what a round finished to the progress, and returns it.
func (r *run) record(this *round) []report.Step {
	if r.stage == notStarted {
		r.progress.Lineage, r.progress.Serial = this.plan.State.Lineage, this.plan.State.Serial
		if len(r.progress.Plans) == 0 && this.plan.edits.Exchanged() {
			// A later round has to know the credentials of this one for rotations too.
			r.progress.Plans = append(r.progress.Plans, r.asIfPlanned(this.plan))
		}
	}
	r.advance(attempted)
	finished := []report.Step{}
	for _, op := range this.log.Operations {
		if op.Action == applylog.Read {
			continue
		}
		r.advance(changing)
		work := r.progress.Work[op.Address]
		// A credential that rotates is written in every round, which is no progress.
		repeated := op.Action == applylog.Update && (work.Updated || work.Created) || op.Action == applylog.Create && work.Created
		if op.Status != applylog.Succeeded || op.Action == applylog.Delete && slices.Contains(this.doubted, op.Address) {
			if op.Action == applylog.Create && op.Provisioned {
				r.notes[op.Address] = "it exists, but its provisioner did not finish, so it is tainted"
			}
			work.UpdateFailed = work.UpdateFailed || op.Action == applylog.Update
			r.progress.Work[op.Address] = work
			continue
		}
		switch op.Action {
		case applylog.Create:
			work.Created = true
		case applylog.Update:
			work.Updated = true
		case applylog.Delete:
			work.Deleted++
		default:
			work.Invoked++
			if r.progress.Triggers == nil {
				r.progress.Triggers = map[string][]string{}
			}
			r.progress.Triggers[op.Address] = append(r.progress.Triggers[op.Address], op.Trigger)
		}
		r.progress.Work[op.Address] = work
		finished = append(finished, report.Step{Address: op.Address, Action: string(op.Action)})
		if !repeated {
			r.retries.progressed(r.Clock.Now())
		}
	}
	return finished
}

// confirm checks that what Terraform called done is done.
func (r *run) confirm(this *round) *stop {
	if len(this.doubted) > 0 {
		return r.unconfirmed(this)
	}
	if this.failure != nil {
		return nil
	}
	r.advance(changing)
	logged := map[report.Step]int{}
	for _, step := range r.report.Rounds[len(r.report.Rounds)-1].Finished {
		logged[step]++
	}
	// With on_failure = continue, Terraform makes a warning of an action's error and reports success.
	for _, invocation := range this.plan.Invocations {
		step := report.Step{Address: invocation.Address, Action: string(applylog.Invoke)}
		if logged[step]--; logged[step] < 0 {
			return &stop{reason: fmt.Sprintf("%s reported success, but an invocation of %s failed or was not logged.", this.plan.Tool, invocation.Address)}
		}
	}
	for _, change := range this.plan.Changes {
		// An update goes unlogged if it turns out to change nothing.
		for action, due := range map[applylog.Action]bool{
			applylog.Create: change.Action.Creates(), applylog.Delete: change.Action.Deletes(),
			applylog.Update: change.Action == planfile.Update && this.signalled,
		} {
			step := report.Step{Address: change.Address, Action: string(action)}
			if !due || change.Data {
				continue
			}
			if logged[step]--; logged[step] < 0 {
				return &stop{reason: fmt.Sprintf("%s reported success, but logged no %s of %s.", this.plan.Tool, action, change.Address)}
			}
		}
	}
	return nil
}
