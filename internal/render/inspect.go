package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// Inspection is the text of `tfreplan inspect`. checksAll says that any drift would stop an apply. Only destroys and files are cut short: the other lists are brief, and their last line may matter.
func Inspection(i report.Inspection, now time.Time, checksAll bool) string {
	plan := i.Plan
	text := fmt.Sprintf("Plan by %s %s for workspace %s, made %s (age %s): %s.\n",
		plan.Tool, plan.Version, cmp.Or(plan.Workspace, "(not known)"), plan.Created.Format(time.RFC3339), time.Duration(plan.AgeSeconds)*time.Second, counts(plan))
	text += section("Destroyed or replaced", listed(byBlock(i.Destroys), stepLine))
	text += section("Pending changes", value.Convert(plan.Pending, func(p report.Pending) string {
		line := fmt.Sprintf("%s: %d", p.Provider, p.Changes)
		if p.Cluster {
			line += " (cluster)"
		}
		if p.Reads > 0 {
			line += fmt.Sprintf(", and %d to read during the apply", p.Reads)
		}
		return line
	}))
	text += section("Warnings", value.Convert(i.Warnings, func(line string) string { return "* " + oneLine(line) }))
	text += section("Frozen credentials", value.Convert(plan.Credentials, func(c report.Credential) string {
		return fmt.Sprintf("%s from %s, %s", c.Kind, c.Source, expiry(c.Expires, now))
	}))
	text += section("Cluster tokens during the apply", value.Convert(i.Logins, func(l report.Login) string {
		if l.KeptAlive {
			return fmt.Sprintf("%s: kept alive, with new ones from %s", l.Provider, l.Source)
		}
		if l.Safe {
			return fmt.Sprintf("%s: safe, because %s", l.Provider, l.Reason)
		}
		return fmt.Sprintf("%s: not kept alive, because %s", l.Provider, l.Reason)
	}))
	text += section("Files ("+sealState(plan)+")", listed(plan.Files, func(f report.PlanFile) string { return f.Path }))
	text += section("Advice", value.Convert(i.Advice, func(line string) string { return "* " + line }))
	text += section("Why", value.Convert(i.Reasons, func(r report.Reason) string { return r.Text }))
	replan := "plan again, and go ahead only if the new plan matches this one."
	if !checksAll {
		replan = "plan again, and go ahead unless that shows something that --check refuses."
	}
	switch {
	case i.Obstacle != "":
		return text + "\ntfreplan: an apply now would fail. " + i.Obstacle
	case i.Path == report.Replan:
		return text + "\ntfreplan: an apply now would " + replan
	case i.Reasons[0].Code == "young":
		return text + "\ntfreplan: an apply now would use this plan without planning again. Past --max-age it will " + replan
	default:
		return text + "\ntfreplan: an apply now would use this plan without planning again."
	}
}

func counts(plan report.Plan) string {
	text := fmt.Sprintf("%d to add, %d to change, %d to destroy", plan.Create, plan.Update, plan.Delete)
	if plan.Import > 0 {
		return fmt.Sprintf("%d to import, %s", plan.Import, text)
	}
	return text
}

// byBlock makes one line of the many instances of a block that have the same fate, so that they cannot bury another object.
func byBlock(steps []report.Step) (lines []report.Step) {
	fate := func(s report.Step) report.Step {
		s.Address = address.Parse(s.Address).Block()
		return s
	}
	sharing := map[report.Step]int{}
	for _, s := range steps {
		sharing[fate(s)]++
	}
	for _, s := range steps {
		switch shared := fate(s); {
		case sharing[shared] > maxUnfolded:
			lines = append(lines, report.Step{Address: shared.Address, Action: fmt.Sprintf("%d instances, %s", sharing[shared], s.Action), Note: s.Note})
			delete(sharing, shared)
		case sharing[shared] > 0:
			lines = append(lines, s)
		}
	}
	return lines
}

func sealState(plan report.Plan) string {
	switch {
	case !plan.Sealed:
		return "not sealed, so the approval does not cover them"
	case plan.Commit == "":
		return "sealed"
	default:
		return "sealed at commit " + plan.Commit
	}
}

// InspectionMarkdown is what a reviewer must not miss in a plan. It has lists and no tables, since Atlantis and GitLab show it as it is.
func InspectionMarkdown(i report.Inspection, directory string, scrubber *secret.Scrubber) string {
	m := markup{scrubber}
	item := func(line string) string { return "- " + m.prose(line) }
	atRisk := slices.DeleteFunc(slices.Clone(i.Logins), func(l report.Login) bool { return l.KeptAlive || l.Safe })
	refusals := slices.DeleteFunc(append([]string{i.Obstacle}, i.Warnings...), func(line string) bool { return line == "" })
	risks := part(fmt.Sprintf("Destroyed or replaced (%d)", len(i.Destroys)), rows(byBlock(i.Destroys), func(s report.Step) string {
		return "- " + m.code(s.Address) + ": " + m.prose(strings.TrimSuffix(s.Action+", "+s.Note, ", "))
	}), false) +
		part("May get this plan refused later", rows(refusals, item), false) +
		part("Logins at risk", rows(atRisk, func(l report.Login) string {
			return "- " + m.code(l.Provider) + " is not kept alive, because " + m.prose(l.Reason)
		}), false)
	files := rows(i.Plan.Files[:min(len(i.Plan.Files), maxUnfolded)], func(f report.PlanFile) string { return "- " + m.code(f.Path) })
	if more := len(i.Plan.Files) - maxUnfolded; more > 0 {
		files += fmt.Sprintf("- and %d more\n", more)
	}
	heading := "### tfreplan: " + counts(i.Plan)
	if directory != "." {
		heading += " · " + m.code(directory)
	}
	return heading + "\n" + cmp.Or(risks, "\nNothing is destroyed, and nothing shows that the plan may be refused.\n") +
		part(fmt.Sprintf("Files (%d), %s", len(i.Plan.Files), m.prose(sealState(i.Plan))), files, false)
}

func expiry(at, now time.Time) string {
	switch {
	case at.IsZero():
		return "expiry not known"
	case at.After(now):
		return fmt.Sprintf("expires %s (in %s)", at.Format(time.RFC3339), at.Sub(now).Round(time.Second))
	default:
		return fmt.Sprintf("expired %s (%s ago)", at.Format(time.RFC3339), now.Sub(at).Round(time.Second))
	}
}
