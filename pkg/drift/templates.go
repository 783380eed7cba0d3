package drift

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// templates covers each template whose arguments are allowed to differ, as a token is.
// Terraform records a call under its arguments, so the two plans' hashes cannot be compared.
// Today's file is rendered with the approved arguments instead, and has to give an approved result.
type templates struct {
	*hiddenInputs
	// unmatched holds the results of the approved calls that the fresh plan lacks,
	// and unproven those of them that no template has given yet.
	unmatched, unproven map[string]bool
	objects             map[string]value.Value
	// used are the calls that feed a sink, each with the first that it does.
	used []templateUse
	seen map[*trace.FileCall]bool
}

type templateUse struct {
	call *trace.FileCall
	to   sink
}

func (c *hiddenInputs) newTemplates() *templates {
	t := &templates{hiddenInputs: c, unmatched: map[string]bool{}, seen: map[*trace.FileCall]bool{}}
	for call, result := range c.approved.FunctionResults {
		if _, ok := c.fresh.FunctionResults[call]; !ok {
			t.unmatched[result] = true
		}
	}
	t.unproven = maps.Clone(t.unmatched)
	return t
}

// isNew reports whether an input is such a template, and is met for the first time.
func (t *templates) isNew(in trace.Input) bool {
	if len(t.unmatched) == 0 || in.File == nil || t.seen[in.File] {
		return false
	}
	t.seen[in.File] = true
	return in.File.IsRecordedTemplate() && slices.ContainsFunc(in.File.Arguments(), t.differsAsAllowed)
}

func (t *templates) reach(to sink, traced []trace.Input) {
	for _, in := range traced {
		if !t.ignoresSink(to) && t.isNew(in) {
			t.used = append(t.used, templateUse{in.File, to})
		}
	}
}

// render also strikes the result from those that are not yet proven.
func (t *templates) render(call *trace.FileCall) (file string, hashes []string) {
	if t.objects == nil {
		t.objects = creates(t.approved)
		for address, object := range referable(t.approved) {
			t.objects[address] = object.Attributes
		}
	}
	file, hashes = call.Render(t.objects, t.approved.Created, t.opts.ReadFile)
	for _, hash := range hashes {
		delete(t.unproven, hash)
	}
	return file, hashes
}

func (t *templates) report() {
	approved := map[string]bool{}
	for _, result := range t.approved.FunctionResults {
		approved[result] = true
	}
	found := map[string]report.Difference{}
	doubted := map[string]report.Difference{}
	for _, use := range t.used {
		file, hashes := t.render(use.call)
		d := report.Difference{Address: cmp.Or(file, "a file read by templatefile"), Message: ", and flows into " + use.to.text}
		switch {
		case hashes == nil:
			d.Kind, d.Recurs = report.Unverifiable, true
			d.Message = "is a template whose arguments differ in each plan, so it cannot be shown to be unchanged" + d.Message
			if use.to.address != "" {
				d.Ignore = pattern(use.to.address, value.FormatPath(use.to.path))
			}
			doubted[d.Address+d.Message] = d
		case !slices.ContainsFunc(hashes, func(hash string) bool { return approved[hash] }):
			d.Kind, d.Message = report.Config, "is a template that changed after approval"+d.Message
			found[d.Address+d.Message] = d
		}
	}
	if len(doubted) > 0 && !t.othersProveAll() {
		maps.Copy(found, doubted)
	}
	for _, d := range found {
		t.findings = append(t.findings, finding{Difference: d})
	}
}

// othersProveAll reports whether the templates that feed no sink give all unproven results.
// Then one that cannot be rendered has no recorded call, as when an argument was unknown.
func (t *templates) othersProveAll() bool {
	for _, change := range slices.Concat(t.approved.Changes, t.approved.Outputs) {
		for _, in := range t.inputs.tracer.Value(change.Address, nil, nil) {
			if t.isNew(in) {
				t.render(in.File)
			}
		}
	}
	return len(t.unproven) == 0
}
