package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/pkg/drift"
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
	text := strings.TrimSpace(err.Error())
	if text == "" {
		return "An unnamed error occurred."
	}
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
	return &stop{
		reason:      fmt.Sprintf("%s is no longer what was approved (%s).", what, render.Count(len(differences), "difference")),
		differences: differences, advice: advice.Drift(differences),
	}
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
			slices.ContainsFunc(last.Operations, func(op applylog.Operation) bool { return op.Status == applylog.Running && op.Action != applylog.Read })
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
