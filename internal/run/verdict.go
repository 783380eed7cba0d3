package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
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

func (r *run) drifted(differences []report.Difference) *stop {
	what := "The plan"
	if r.stage == changing {
		what = "The rest of the plan"
	}
	return &stop{
		reason:      fmt.Sprintf("%s is no longer what was approved (%s).", what, count(len(differences), "difference")),
		differences: differences, advice: adviseDrift(differences, r.stage == changing),
	}
}

func (r *run) adviseUnsaved() string {
	return fmt.Sprintf("The state may lack what was under way, and may still be locked. Compare `%[1]s state list` with what exists, "+
		"import what is missing, and use `%[1]s force-unlock` if the lock is left.", r.program())
}

func (r *run) conclude(s *stop) {
	result := r.report
	result.Done, result.NotDone = r.earlierRounds().Steps(r.approved)
	total := len(result.Done) + len(result.NotDone)
	switch {
	case s == nil && r.DryRun:
		result.Outcome, result.Summary = report.DryRun, fmt.Sprintf("The approved plan (%s) would be applied. Nothing was changed.", count(total, "step"))
	case s == nil:
		result.Done, result.NotDone = withoutNotes(append(result.Done, result.NotDone...)), []report.Step{}
		result.Outcome, result.Summary = report.Applied, r.appliedSummary(total)
	default:
		r.concludeStopped(s, total)
	}
}

func withoutNotes(steps []report.Step) []report.Step {
	for i := range steps {
		steps[i].Note = ""
	}
	slices.SortStableFunc(steps, func(a, b report.Step) int { return strings.Compare(a.Address, b.Address) })
	return steps
}

func (r *run) appliedSummary(total int) string {
	how := "from the saved plan"
	switch rounds := r.report.Rounds; {
	case len(rounds) > 1:
		how = fmt.Sprintf("in %d rounds", len(rounds))
	case rounds[0].Plan == report.FreshPlan:
		how = "from a new plan that matched it"
	case r.report.Path == report.Replan && r.checksAll():
		how += ", after a new plan matched it"
	case r.report.Path == report.Replan && r.Check == CheckConflicts:
		how += ", after a check found no conflict"
	}
	return fmt.Sprintf("The approved plan (%s) is done, %s.", count(total, "step"), how)
}

func (r *run) concludeStopped(s *stop, total int) {
	result := r.report
	result.Differences = append(result.Differences, s.differences...)
	result.Errors = append(result.Errors, s.errors...)
	objects, lost := r.adviseObjects(s)
	result.Advice = append(result.Advice, slices.Concat(r.aftermath.state, objects, s.advice, r.adviseNextPlan(lost))...)
	if r.stage < changing {
		result.Advice = slices.Insert(result.Advice, 0, r.adviseDir()...)
		result.Summary = s.reason + " Nothing was changed."
		if r.stage == stateSaved {
			result.Summary = s.reason + " No step had begun, but the refreshed state was saved."
		}
		if len(s.differences) > 0 {
			result.Outcome = report.Refused
		}
		return
	}
	result.Outcome = report.Incomplete
	result.Summary = fmt.Sprintf("%s Done: %d of %s.", s.reason, len(result.Done), count(total, "approved step"))
	if len(result.NotDone) == 0 {
		result.Summary = fmt.Sprintf("%s By then, the approved plan (%s) had no step left to run.", s.reason, count(total, "step"))
	}
	for i, step := range result.NotDone {
		if note := r.notes[step.Address]; note != "" {
			result.NotDone[i].Note = note
		}
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
