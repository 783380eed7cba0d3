package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// round is one apply and how it went.
type round struct {
	ledger.Round
	plan     proposal
	log      *applylog.Log
	failure  error
	problems []applylog.Problem
	// rescued is the file with a state that the backend did not take.
	rescued string
}

// apply runs one round, and records it in the ledger.
func apply(ctx context.Context, j *job, plan proposal, pass gate.Pass) *round {
	entry := report.Round{Path: plan.path, Plan: plan.kind, Started: j.Clock.Now().UTC()}
	this := &round{plan: plan, log: j.newLog(false)}
	stopServing := serveTokens(j, plan, pass)
	this.failure = j.Engine.Apply(ctx, j.approved, pass, this.log)
	stopServing()
	this.Succeeded, this.Signalled, this.Swallowed = this.failure == nil, ctx.Err() != nil || this.log.Interrupted, doubtedDeletes(j, this)

	// Terraform does not get as far as the state if it cannot start, and another run may hold the lock.
	started := len(this.log.Operations) > 0 || !slices.ContainsFunc(j.classify(this.log), keepsFromStarting)
	if started && (!this.Succeeded || this.Signalled || len(this.Swallowed) > 0) {
		readState(context.WithoutCancel(ctx), j, this, pass)
	}
	this.log.Close(this.failure)
	this.Operations, this.problems = this.log.Operations, withSwallowed(j.classify(this.log), this)
	switch {
	case this.log.Unsaved != nil || slices.ContainsFunc(this.problems, func(p applylog.Problem) bool { return p.Kind == applylog.Unsaved }):
		this.Saved, this.rescued = nil, j.Engine.Rescued(this.log.Unsaved)
		j.ledger.End("The state could not be saved.")
	case errors.Is(this.failure, engine.ErrKilled):
		j.ledger.End(Sentence(this.failure))
	case len(this.log.Helm.Swallowed) == 0 && slices.ContainsFunc(this.Operations, func(op applylog.Operation) bool {
		return op.Action == planfile.Delete && op.Status == applylog.Succeeded && slices.Contains(this.Swallowed, op.Address)
	}):
		j.ledger.End("The Helm provider's log did not reach tfreplan or shows no uninstall, and only that log shows whether a delete was done.")
	}
	reopenReads(j, this)
	j.ledger.Record(this.Round)
	j.journal.addRound(entry, this, j)
	return this
}

// reopenReads takes back this round's reads if a condition has failed, as far as nothing else that has
// begun uses them. With its result kept, a data source that was not ready would fail every later run too.
func reopenReads(j *job, this *round) {
	if !slices.ContainsFunc(this.problems, func(p applylog.Problem) bool { return p.Kind == applylog.Condition }) {
		return
	}
	begun := map[string]bool{}
	for _, op := range this.Operations {
		begun[op.Address] = true
	}
	var used []*eval.Source
	for _, step := range j.approved.Changes {
		if begun[step.Address] {
			used = append(used, j.survey.SourcesOfStep(step)...)
		}
	}
	for i, op := range this.Operations {
		isUsed := func(source *eval.Source) bool { return source.Kind == eval.Object && source.Reaches(op.Address, nil) }
		if op.Action == planfile.Read && j.survey.Err() == nil && !slices.ContainsFunc(used, isUsed) {
			this.Operations[i].Status = applylog.Failed
		}
	}
}

func keepsFromStarting(p applylog.Problem) bool {
	return slices.Contains([]applylog.Kind{applylog.Locked, applylog.CannotLock, applylog.NeedsInit, applylog.Stale}, p.Kind)
}

// readState gets the evidence of a round that has not finished the plan. It comes before the errors are
// shown, since one can quote a password that this very apply made, and that only the new state holds.
func readState(ctx context.Context, j *job, this *round, pass gate.Pass) {
	pulled, err := j.Engine.State(ctx, j.approved, quietLog())
	learned := false
	for _, data := range [][]byte{pulled, this.log.Unsaved} {
		state, parseErr := planfile.ParseState(data)
		for _, object := range state.Objects {
			if len(j.ledger.At(object.Address)) > 0 {
				j.Scrubber.LearnObject(object)
			}
		}
		learned = learned || parseErr == nil
	}
	if err != nil && !learned && len(this.log.Operations) > 0 && mayMakeSecrets(j.approved) {
		this.log.Withhold = true
	}
	saved, parseErr := wire.ParseState(pulled)
	applied, openErr := wire.Open(pass.File())
	input, inputErr := wire.ParseState(applied.State)
	if errors.Join(err, parseErr, openErr, inputErr) == nil {
		this.Input, this.Saved = &input, &saved
	}
}

func quietLog() *applylog.Log {
	discard := func(string) {}
	return applylog.New(applylog.Printer{Print: discard, Notice: discard, Scrub: func(string) string { return "" }})
}

func mayMakeSecrets(plan *planfile.Plan) bool {
	return slices.ContainsFunc(plan.Changes, func(c planfile.Change) bool {
		return (c.Action.Creates() || c.Action == planfile.Read) && (len(c.Sensitive) > 0 || strings.HasPrefix(c.Type, "random_"))
	})
}

// doubtedDeletes returns the Helm releases whose logged delete may not have happened. The provider's
// error does not name its release, so it counts against each one whose uninstall did not begin.
// If that one was in fact gone, deleting it once more does nothing.
func doubtedDeletes(j *job, this *round) (doubted []string) {
	helm, byName, deleted := this.log.Helm, map[string][]string{}, map[string]bool{}
	if helm.NotFound && len(helm.Swallowed) == 0 {
		return nil
	}
	for _, op := range this.log.Operations {
		deleted[op.Address] = deleted[op.Address] || op.Action == planfile.Delete
	}
	for _, change := range this.plan.rest.Changes {
		if change.Action.Deletes() && deleted[change.Address] && provider.HidesErrors(change.Provider.Source, j.approved.Providers) {
			name := value.Text(change.Before, "name")
			byName[name] = append(byName[name], change.Address)
		}
	}
	for _, name := range value.Names(byName) {
		if helm.Uninstalled[name] < len(byName[name]) {
			doubted = append(doubted, byName[name]...)
		}
	}
	return doubted
}

// withSwallowed adds the errors that Helm has kept to itself. A create that then found the old release's name taken is only their effect.
func withSwallowed(problems []applylog.Problem, this *round) []applylog.Problem {
	for i, address := range this.Swallowed {
		problems = slices.DeleteFunc(problems, func(p applylog.Problem) bool { return p.Address == address && p.Kind == applylog.HelmPending })
		if all := this.log.Helm.Swallowed; len(all) > 0 {
			d := all[min(i, len(all)-1)]
			kind := applylog.Classify(d, true)
			d.Address = address
			problems = append(problems, applylog.Problem{Diagnostic: d, Kind: kind})
		}
	}
	return problems
}
