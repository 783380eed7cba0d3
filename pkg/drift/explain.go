package drift

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// explainer words findings for people. It decides nothing.
type explainer struct {
	comparer
	redactor
}

// explain gives one Difference for each finding.
func explain(c comparer, findings []finding) report.Comparison {
	e := explainer{comparer: c, redactor: c.hidden.redactor}
	result := report.Comparison{Differences: []report.Difference{}, Tolerated: []report.Difference{}}
	for _, f := range findings {
		switch {
		case f.tolerated:
			result.Tolerated = append(result.Tolerated, e.locate(f))
		case f.left:
			result.Tolerated = append(result.Tolerated, e.leftForNextPlan(f))
		default:
			result.Differences = append(result.Differences, e.describeDrift(f))
		}
	}
	return report.Comparison{Differences: inOrderOnce(result.Differences), Tolerated: inOrderOnce(result.Tolerated)}
}

// leftForNextPlan words drift that is no conflict. It has a cause, and no values.
func (e explainer) leftForNextPlan(f finding) report.Difference {
	d := e.describeDrift(f)
	note := report.Difference{Kind: report.LeftForNextPlan, Address: d.Address, Path: d.Path, Message: "differs in a new plan", Cause: d.Cause}
	switch {
	case f.Kind == report.HiddenInput:
		note.Message = f.Message
	case f.Kind == report.NewValue:
		note.Message = "would get another value in a new plan"
	case f.step != nil && f.delta == nil:
		note.Message = "has another step in a new plan (" + f.step.fresh.Describe() + ")"
	}
	return note
}

// locate says where a finding is, and no more.
func (r redactor) locate(f finding) report.Difference {
	if f.delta != nil {
		f.Path = value.FormatPath(r.visible(*f.step, f.delta.path))
	}
	return f.Difference
}

// describeDrift adds a finding's values, its likely cause, and the --ignore that would accept it.
func (e explainer) describeDrift(f finding) report.Difference {
	d := e.locate(f)
	why := cause{text: f.Cause, outlook: once}
	switch {
	case f.Kind == report.HiddenInput && f.sources != nil:
		if recurring := e.sourcesCause(f.sources); recurring.outlook != once { // else the message says it all
			why = recurring
		}
	case f.step == nil, f.delta != nil && f.Kind == report.StepMissing:
		return d
	case f.delta == nil:
		why = e.stepCause(*f.step)
		if f.step.fresh.Action == planfile.Update && !f.step.approved.IsStep() {
			d.Lines = e.summarise(*f.step)
		}
	case f.Kind == report.StepChanged: // an import's ID, which is no attribute of the object
		d.Path = ""
		e.show(&d, *f.step, *f.delta)
	case f.Kind == report.Identity:
		e.show(&d, *f.step, *f.delta)
	default:
		e.show(&d, *f.step, *f.delta)
		why, d.Ignore = e.valueCause(f), pattern(d.Address, d.Path)
	}
	d.Cause, d.Recurs, d.MayRecur = why.text, why.outlook == always, why.outlook == perhapsAgain
	return d
}

// show puts the two sides of a delta into a difference, if it is known which values are sensitive.
func (e explainer) show(d *report.Difference, p pair, change delta) {
	if !e.approved.SensitivityKnown || !e.fresh.SensitivityKnown {
		return
	}
	switch was, now := format(change.approved), format(change.fresh); {
	case !e.mayShow(p, change):
		d.Approved, d.Fresh = secret.Mask, secret.Mask
	case isShort(was) && isShort(now):
		d.Approved, d.Fresh = was, now
	default:
		d.Lines = lineDiff(change.approved, change.fresh)
	}
}

// summarise shows the first few things that the fresh update of a pair would write.
func (e explainer) summarise(p pair) (lines []string) {
	for _, change := range e.rotation.deltas(p.fresh.Before, p.fresh.After) {
		if value.IsUnknown(change.fresh) || len(lines) >= maxLines {
			continue
		}
		var d report.Difference
		e.show(&d, p, change)
		lines = append(lines, "  "+value.FormatPath(e.visible(p, change.path))+":")
		if d.Approved != "" {
			lines = append(lines, "- "+d.Approved, "+ "+d.Fresh)
		}
		lines = append(lines, d.Lines...)
	}
	return lines
}

// causesFirst are the kinds that explain other differences, and so are listed before them.
var causesFirst = []report.Kind{
	report.HiddenInput, report.Variable, report.Config, report.Options, report.State, report.Backend, report.Workspace,
}

// inOrderOnce sorts differences, and merges those inside one secret. They all look the same, since
// their paths are cut and their values hidden.
func inOrderOnce(all []report.Difference) []report.Difference {
	slices.SortStableFunc(all, func(a, b report.Difference) int {
		return cmp.Or(
			slices.Index(causesFirst, b.Kind)-slices.Index(causesFirst, a.Kind),
			strings.Compare(a.Address, b.Address),
			strings.Compare(a.Path, b.Path),
			strings.Compare(a.Message, b.Message),
		)
	})
	return slices.CompactFunc(all, func(a, b report.Difference) bool { return a.Path != "" && reflect.DeepEqual(a, b) })
}
