package render

import (
	"fmt"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/report"
)

const (
	detailIndent = "      "
	// maxListed is how many of a kind are shown. The JSON report has them all.
	maxListed = 10
	// maxText leaves room for Terraform's output in a GitHub comment.
	maxText = 16_000
)

// Text is a run's result, with the verdict on the last line. Each section starts with an empty line.
func Text(r *report.Report) string {
	details := Comparison(r.Comparison) + section("Errors", listed(r.Errors, errorLine))
	if r.Outcome == report.Incomplete {
		// Terraform's output has shown what is done, so that gets one line.
		if len(r.Done) > 0 {
			details += "\nDone: " + SomeOf(value.Convert(r.Done, func(s report.Step) string { return s.Address })) + "\n"
		}
		details += section("Not done", listed(r.NotDone, stepLine))
	}
	advice := section("What to do", listed(r.Advice, func(line string) string { return "* " + oneLine(line) }))
	return shorten(details, maxText) + shorten(advice, maxText/4) + fmt.Sprintf("\ntfreplan: %s. %s\n", r.Outcome, oneLine(r.Summary))
}

// Comparison lists the differences, and what was let through.
func Comparison(c report.Comparison) string {
	letThrough, left := splitTolerated(c.Tolerated)
	line := func(d report.Difference) string {
		return strings.TrimSuffix(place(d)+" "+d.Message+"; likely cause: "+d.Cause, "; likely cause: ")
	}
	return section("Differences", listed(c.Differences, differenceLines)) + section("Let through", listed(letThrough, line)) + section("Not applied, and left for the next plan", listed(left, line))
}

func splitTolerated(all []report.Difference) (letThrough, left []report.Difference) {
	for _, d := range all {
		switch d.Kind {
		case report.Rotated: // the ordinary course of things, which would bury the rest
		case report.LeftForNextPlan:
			left = append(left, d)
		default:
			letThrough = append(letThrough, d)
		}
	}
	return letThrough, left
}

func section(title string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "\n" + title + ":\n  " + strings.Join(items, "\n  ") + "\n"
}

func listed[T any](items []T, line func(T) string) []string {
	lines := value.Convert(items[:min(len(items), maxListed)], line)
	if more := len(items) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("... and %d more; --report FILE has them all", more))
	}
	return lines
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:strings.LastIndex(text[:limit], "\n")+1] + "  ... cut short; --report FILE has it all\n"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func place(d report.Difference) string {
	if d.Path == "" {
		return d.Address
	}
	return d.Address + ": " + d.Path
}

func differenceLines(d report.Difference) string {
	lines := []string{place(d) + " " + d.Message}
	if d.Approved != "" {
		lines = append(lines, "approved: "+d.Approved, "now:      "+d.Fresh)
	}
	if len(d.Lines) > 0 && d.Approved == "" {
		lines = append(lines, "(- approved, + now)")
	}
	lines = append(lines, d.Lines...)
	if d.Cause != "" {
		lines = append(lines, "likely cause: "+d.Cause)
	}
	return strings.Join(lines, "\n"+detailIndent)
}

func stepLine(s report.Step) string {
	line := s.Address + ": " + s.Action
	if s.Note != "" {
		line += " (" + s.Note + ")"
	}
	return line
}

func errorLine(e report.Error) string {
	text := oneLine(e.Summary)
	if e.Detail != "" {
		text += ": " + oneLine(e.Detail)
	}
	if text = value.Shorten(text, 240); e.Address != "" {
		text = e.Address + ": " + text
	}
	return text
}

// Count writes a number with its noun, as in "2 steps".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// SomeOf names the first few of a list.
func SomeOf(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
