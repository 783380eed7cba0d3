package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

var headlines = map[report.Outcome]string{
	report.Applied:    "the approved plan is applied",
	report.DryRun:     "dry run, the approved plan would be applied",
	report.Failed:     "failed, nothing was changed",
	report.Refused:    "refused, nothing was changed",
	report.Incomplete: "incomplete, the apply did not finish",
}

// Markdown is a run's result as a pull request comment. The verdict and the project come
// first, then what stopped the run and what to do, and last the record of what was done.
func Markdown(r *report.Report, scrubber *secret.Scrubber) string {
	m := markup{scrubber}
	return m.heading(r) +
		m.differences(r.Differences) +
		m.errors(r.Errors) +
		part("What to do", rows(r.Advice, func(line string) string { return "- " + m.prose(line) }), false) +
		m.steps(r) +
		m.tolerated(r.Tolerated) +
		m.renewals(r) +
		m.rounds(r) +
		m.record(r)
}

func hostOf(r *report.Report) *report.Host { return cmp.Or(r.Host, &report.Host{}) }

func (m markup) heading(r *report.Report) string {
	heading := "### tfreplan: " + headlines[r.Outcome]
	names := []string{hostOf(r).Project, r.Directory}
	if r.Directory == "." {
		names[1] = hostOf(r).Repository
	}
	if name := cmp.Or(names...); name != "" {
		heading += " · " + m.code(name)
	}
	if r.Plan != nil && r.Plan.Workspace != "" && r.Plan.Workspace != "default" {
		heading += " (workspace " + m.code(r.Plan.Workspace) + ")"
	}
	return heading + "\n\n" + m.prose(r.Summary) + "\n"
}

func (m markup) place(d report.Difference) string {
	if d.Path == "" {
		return m.code(d.Address)
	}
	return m.code(d.Address) + "<br>" + m.code(d.Path)
}

func (m markup) differenceTable(differences []report.Difference) string {
	return table([]string{"Where", "What differs", "Approved", "Now"}, differences, func(d report.Difference) []string {
		what := m.prose(d.Message)
		if d.Cause != "" {
			what += "<br>Likely cause: " + m.prose(d.Cause)
		}
		return []string{m.place(d), what, m.code(d.Approved), m.code(d.Fresh)}
	})
}

func (m markup) differences(differences []report.Difference) string {
	// The reason for a refusal is never folded away.
	first, rest := differences[:min(len(differences), maxUnfolded)], differences[min(len(differences), maxUnfolded):]
	return part(fmt.Sprintf("Differences from the approved plan (%d)", len(differences)), m.differenceTable(first), false) +
		part(fmt.Sprintf("More differences (%d)", len(rest)), m.differenceTable(rest), true) +
		m.lineDiffs(differences)
}

// lineDiffs shows the values that have several lines, all in one fence that no line can close.
func (m markup) lineDiffs(differences []report.Difference) string {
	var lines []string
	count := 0
	for _, d := range differences {
		if len(d.Lines) > 0 {
			count += len(d.Lines)
			lines = append(append(lines, "@@ "+m.line(place(d), maxCode)+" @@"), Clean(strings.Join(d.Lines, "\n"), m.scrubber)...)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	body := "```diff\n" + shorten(strings.Join(lines, "\n")+"\n", maxSection) + "```\n"
	return part("Changed lines (- approved, + now)", body, count > 2*maxUnfolded)
}

func (m markup) errors(errors []report.Error) string {
	return countedPart("Errors", len(errors), table([]string{"Where", "Error"}, errors, func(e report.Error) []string {
		text := codeSpan(m.paragraph(e.Summary))
		if e.Detail != "" {
			text += "<br>" + codeSpan(m.paragraph(e.Detail))
		}
		return []string{m.code(e.Address), text}
	}))
}

func (m markup) steps(r *report.Report) string {
	roundOf := map[string]string{}
	for _, round := range r.Rounds {
		for _, step := range round.Finished {
			if len(r.Rounds) > 1 {
				roundOf[step.Address] = fmt.Sprint(round.Number)
			}
		}
	}
	done := table([]string{"Step", "Action", "Round"}, r.Done, func(s report.Step) []string {
		return []string{m.code(s.Address), m.prose(s.Action), roundOf[s.Address]}
	})
	notDone := table([]string{"Step", "Action", "Note"}, r.NotDone, func(s report.Step) []string {
		return []string{m.code(s.Address), m.prose(s.Action), m.prose(s.Note)}
	})
	switch r.Outcome {
	case report.DryRun:
		return countedPart("Would be applied", len(r.NotDone), notDone)
	case report.Refused, report.Failed:
		return part(fmt.Sprintf("Not applied (%d)", len(r.NotDone)), notDone, true)
	default:
		return countedPart("Not applied", len(r.NotDone), notDone) + countedPart("Applied", len(r.Done), done)
	}
}

func (m markup) tolerated(all []report.Difference) string {
	accepted, left := splitTolerated(all)
	return countedPart("Left for the next plan", len(left), m.differenceTable(left)) +
		countedPart("Differences that were accepted", len(accepted), m.differenceTable(accepted))
}

// renewals lists the credentials that were minted, and those that a fresh plan read again.
func (m markup) renewals(r *report.Report) string {
	var lines [][]string
	for _, d := range r.Tolerated {
		if d.Kind == report.Rotated && len(r.Rounds) > 0 {
			lines = append(lines, []string{m.place(d), "by planning again", ""})
		}
	}
	for _, renewal := range r.Renewals {
		lines = append(lines, []string{m.code(renewal.Source), clockTime(renewal.Time), clockTime(renewal.Expires)})
	}
	return countedPart("Renewed credentials", len(lines), table([]string{"Credential", "Renewed", "Valid until"}, lines, slices.Clone))
}

func clockTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.TimeOnly) + " UTC"
}

var planKinds = map[report.PlanKind]string{
	report.ApprovedPlan: "the approved plan",
	report.RenewedPlan:  "the approved plan, with renewed credentials",
	report.RestOfPlan:   "the rest of the approved plan",
}

// rounds says why there was more than one apply.
func (m markup) rounds(r *report.Report) string {
	if len(r.Rounds) < 2 {
		return ""
	}
	return countedPart("Rounds", len(r.Rounds), table([]string{"Round", "Plan", "Steps done", "Took", "Ended with"}, r.Rounds, func(round report.Round) []string {
		end := "no error"
		if len(round.Errors) > 0 {
			first := round.Errors[0]
			end = m.place(report.Difference{Address: cmp.Or(first.Address, first.Kind), Path: first.Summary})
			if first.Kind == "unauthorized" || first.Kind == "login-rejected" {
				end = "a rejected token: " + end
			}
		}
		took := time.Duration(round.Seconds * float64(time.Second)).Round(time.Second)
		return []string{fmt.Sprint(round.Number), planKinds[round.Plan], fmt.Sprint(len(round.Finished)), took.String(), end}
	}))
}

// record says which plan this was, who applied it, and why the run took its path.
func (m markup) record(r *report.Report) string {
	host := hostOf(r)
	facts := [][2]string{
		{"Repository", m.code(host.Repository)}, {"Directory", m.code(r.Directory)}, {"Commit", m.code(host.Commit)}, {"Started by", m.code(host.User)},
	}
	if plan := r.Plan; plan != nil {
		made := fmt.Sprintf("%s before this run, by %s", time.Duration(plan.AgeSeconds)*time.Second, m.prose(plan.Tool+" "+plan.Version))
		facts = append(facts, [2]string{"Plan's SHA-256", m.code(plan.SHA256)}, [2]string{"Planned", made})
		paths := value.Convert(plan.Files, func(f report.PlanFile) string { return f.Path })
		facts = append(facts, [2]string{"Files, " + m.prose(sealState(*plan)), m.code(SomeOf(paths))})
	}
	path := "Not planned again, because"
	if r.Path == report.Replan {
		path = "Planned again, because"
	}
	if len(r.Rounds) == 1 {
		facts = append(facts, [2]string{"Given to Terraform", planKinds[r.Rounds[0].Plan]})
	}
	for _, reason := range r.Reasons {
		facts = append(facts, [2]string{path, m.prose(reason.Text)})
	}
	facts = slices.DeleteFunc(facts, func(fact [2]string) bool { return fact[1] == "" })
	return part("About this run", rows(facts, func(fact [2]string) string { return "- " + fact[0] + ": " + fact[1] }), true)
}
