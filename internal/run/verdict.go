package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// stop is why a run ends before the plan is finished.
type stop struct {
	reason      string // whole sentences
	differences []report.Difference
	errors      []report.Error
	advice      []string
}

// onlyUnknownErrors reports whether Terraform failed, and with no error that tfreplan knows the cause of.
func (s *stop) onlyUnknownErrors() bool {
	return len(s.errors) > 0 && !slices.ContainsFunc(s.errors, func(e report.Error) bool { return e.Kind != string(applylog.Other) })
}

func interrupted() *stop { return &stop{reason: "A signal stopped the run."} }

// interruptedOr prefers the signal as a reason, since it makes other things fail.
func interruptedOr(ctx context.Context, other *stop) *stop {
	if ctx.Err() != nil {
		return interrupted()
	}
	return other
}

// Sentence writes an error as a sentence.
func Sentence(err error) string {
	text := cmp.Or(strings.TrimSpace(err.Error()), "an unnamed error occurred")
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

func notAdmitted(err error) *stop {
	return &stop{reason: "The copy of the plan did not pass the gate: " + err.Error() + ".", advice: []string{advice.GateRefused}}
}

func (j *job) drifted(differences []report.Difference) *stop {
	what := "The plan"
	if j.ledger.Begun() {
		what = "The rest of the plan"
	}
	isStale := func(d report.Difference) bool { return d.Address == "state" }
	s := &stop{reason: fmt.Sprintf("%s is no longer what was approved (%s).", what, render.Count(len(differences), "difference")), differences: differences}
	if s.advice = advice.Drift(differences); j.ledger.Ended() == "" && !j.ledger.Saved() && slices.ContainsFunc(differences, isStale) {
		s.advice = append(s.advice, "If this plan's own apply failed half way, put its "+j.Progress.Path+" back (in CI, check the cache) and run this again.")
	}
	return s
}

// diagnose returns a stop with the errors and what mends each of them.
func (j *job) diagnose(reason string, problems []applylog.Problem) *stop {
	return &stop{reason: reason, errors: j.adviser.Errors(problems), advice: j.adviser.Problems(problems, j.Clock.Now(), j.Renew)}
}

// conclude completes the report. goOn is the advice for finishing the plan in a later run, if that is possible.
func conclude(j *job, s *stop, last *round, goOn []string) {
	result := j.journal
	result.listSteps(j.approved, j.ledger)
	total := len(result.Done) + len(result.NotDone)
	switch {
	case s == nil && j.DryRun && result.earlier != nil:
		result.Outcome, result.Summary = report.DryRun, fmt.Sprintf("The rest of the approved plan (%d of %s) would be applied. Nothing was changed. %s", len(result.NotDone), render.Count(total, "step"), checkedText(j))
	case s == nil && j.DryRun:
		result.Outcome, result.Summary = report.DryRun, fmt.Sprintf("The approved plan (%s) would be applied. Nothing was changed. %s", render.Count(total, "step"), checkedText(j))
	case s == nil:
		result.Outcome, result.Summary = report.Applied, fmt.Sprintf("The approved plan (%s) is done%s. %s", render.Count(total, "step"), howDone(result), checkedText(j))
	default:
		concludeStopped(j, s, last, goOn)
	}
}

func howDone(result *journal) (how string) {
	if len(result.Rounds) > 1 {
		how = fmt.Sprintf(", in %d rounds", len(result.Rounds))
	}
	if own := len(slices.DeleteFunc(slices.Clone(result.Done), func(s report.Step) bool { return s.Earlier })); result.earlier != nil {
		how += fmt.Sprintf(": %d by an earlier run, and %d by this one", len(result.Done)-own, own)
	}
	return how
}

// checkedText says whether drift was checked and, if not, why and how to have it checked.
func checkedText(j *job) string {
	switch checked := drift.Check(j.journal.Checked); {
	case checked == drift.All:
		return "A new plan showed no drift."
	case checked == drift.Conflicts:
		return "A check showed no conflict with its steps."
	case j.approved.Partial:
		return "Drift was not checked, because " + CannotBeEdited + "."
	case j.Drift.Check == drift.None:
		return "Drift was not checked, because --check=none is set; leave that out to have it checked."
	default:
		return "Drift was not checked, because " + j.journal.Reasons[0].Text + "; --replan=always has it checked."
	}
}

func concludeStopped(j *job, s *stop, last *round, goOn []string) {
	result := j.journal
	result.Differences, result.Errors = append(result.Differences, s.differences...), append(result.Errors, s.errors...)
	aftermath := advice.Aftermath{Ledger: j.ledger, GoesOn: goOn != nil || last == nil}
	if last != nil {
		aftermath.Problems, aftermath.Rescued, aftermath.Cut = last.problems, last.rescued, errors.Is(last.failure, engine.ErrKilled) ||
			slices.ContainsFunc(last.Operations, func(op applylog.Operation) bool { return op.Status == applylog.Running && op.Action != planfile.Read })
	}
	first, later := j.adviser.Aftermath(aftermath)
	result.Advice = append(result.Advice, slices.Compact(slices.Concat(goOn, first, s.advice, later))...)
	total := len(result.Done) + len(result.NotDone)
	switch {
	case result.changed && len(result.NotDone) == 0:
		result.Outcome, result.Summary = report.Incomplete, fmt.Sprintf("%s By then, the approved plan (%s) had no step left to run.", s.reason, render.Count(total, "step"))
	case result.changed:
		result.Outcome, result.Summary = report.Incomplete, fmt.Sprintf("%s Done: %d of %s.", s.reason, len(result.Done), render.Count(total, "approved step"))
	case result.earlier != nil:
		result.Summary = fmt.Sprintf("%s This run changed nothing. Done earlier: %d of %s.", s.reason, len(result.Done), render.Count(total, "approved step"))
	case j.ledger.Saved():
		result.Summary = s.reason + " No step had begun, but the refreshed state was saved."
	default:
		result.Summary = s.reason + " Nothing was changed."
	}
	switch {
	case goOn == nil || !result.changed:
	case slices.ContainsFunc(j.ledger.Tainted(), func(addr string) bool { return slices.Contains(goOn, advice.ReplaceTainted(addr)) }):
		result.Summary += " With --replace-tainted, the same command will finish it, once the cause is mended."
	default:
		result.Summary += " The same command will finish it, once the cause is mended."
	}
	if !result.changed {
		result.Advice = slices.Insert(result.Advice, 0, j.adviser.OtherDir(j.PlanPath)...)
		if len(s.differences) > 0 {
			result.Outcome = report.Refused
		}
	}
}

// journal gathers the report as the run goes. The run writes it, and steers by none of it.
type journal struct {
	*report.Report
	// mu is held while the token server adds a renewal or announces something.
	mu sync.Mutex
	// changed is set once this run has begun a step, or saved one that has no event.
	changed bool
	// earlier is the ledger as an earlier run has left it, or nil.
	earlier []ledger.Entry
}

func (j *journal) addRound(entry report.Round, this *round, of *job) {
	entry.Number, entry.Finished = len(j.Rounds)+1, []report.Step{}
	entry.Seconds, entry.Errors = of.Clock.Now().Sub(entry.Started).Seconds(), of.adviser.Errors(this.problems)
	for _, op := range this.Operations {
		j.changed = j.changed || op.Action != planfile.Read
		if op.Status == applylog.Succeeded && op.Action != planfile.Read && (op.Action != planfile.Delete || !slices.Contains(this.Swallowed, op.Address)) {
			entry.Finished = append(entry.Finished, report.Step{Address: op.Address, Action: string(op.Action)})
		}
	}
	savesOutputs := of.ledger.Saved() && slices.ContainsFunc(of.approved.Outputs, func(c planfile.Change) bool { return c.Action != planfile.NoOp })
	j.changed = j.changed || j.earlier == nil && (of.ledger.Begun() || savesOutputs)
	j.Rounds = append(j.Rounds, entry)
}

// tolerate adds what a comparison has let through. Several in one run may find the same.
func (j *journal) tolerate(differences []report.Difference) {
	known := map[[3]string]bool{}
	j.Tolerated = slices.DeleteFunc(append(j.Tolerated, differences...), func(d report.Difference) (isRepeated bool) {
		key := [3]string{string(d.Kind), d.Address, d.Path}
		isRepeated, known[key] = known[key], true
		return isRepeated
	})
}

func (j *job) noteRenewal(source *login.Source, aliveUntil time.Time) {
	j.journal.mu.Lock()
	defer j.journal.mu.Unlock()
	j.journal.Renewals = append(j.journal.Renewals, report.Renewal{Source: source.Address, Time: j.Clock.Now().UTC().Truncate(time.Second), Expires: aliveUntil.UTC()})
	j.Out.Announce("minted a new credential from " + source.Address)
}

// listSteps divides the approved steps into those that the ledger has struck off and the rest.
func (j *journal) listSteps(approved *planfile.Plan, l *ledger.Ledger) {
	doneEarlier, tainted := map[ledger.Entry]bool{}, l.Tainted()
	for _, e := range j.earlier {
		doneEarlier[e] = e.Done
	}
	list := func(step report.Step, entries []ledger.Entry) {
		pending := slices.DeleteFunc(slices.Clone(entries), func(e ledger.Entry) bool { return e.Done || e.Again })
		if len(pending) > 0 {
			step.Note = noteOn(pending, len(entries), slices.Contains(tainted, step.Address))
			j.NotDone = append(j.NotDone, step)
			return
		}
		step.Earlier = !slices.ContainsFunc(entries, func(e ledger.Entry) bool { return !doneEarlier[e] })
		j.Done = append(j.Done, step)
	}
	changes := slices.DeleteFunc(slices.Clone(approved.Changes), func(c planfile.Change) bool { return !c.IsStep() })
	slices.SortFunc(changes, func(a, b planfile.Change) int { return strings.Compare(a.Name(), b.Name()) })
	for _, change := range changes {
		list(report.Step{Address: change.Name(), Action: change.Describe()},
			slices.DeleteFunc(l.At(change.Address), func(e ledger.Entry) bool { return e.Deposed != change.Deposed || e.Leftover }))
	}
	for _, e := range l.Entries() {
		if e.Op == planfile.Invoke {
			list(report.Step{Address: e.Address, Action: string(e.Op)}, []ledger.Entry{e})
		}
	}
}

// noteOn says how far a step got, given those of its halves that are pending.
func noteOn(pending []ledger.Entry, halves int, tainted bool) string {
	switch e := pending[0]; {
	case e.Lost:
		return "the delete did not happen, and the release has left the state"
	case tainted && pending[len(pending)-1].Provisioned:
		return "it exists, but its provisioner did not finish, so it is tainted"
	case tainted:
		return "it exists, but its create did not finish, so it is tainted"
	case len(pending) == halves:
		return ""
	case e.Op == planfile.Create:
		return "the old object is deleted, the new one is not created"
	default:
		return "the new object is created, the old one is not deleted"
	}
}
