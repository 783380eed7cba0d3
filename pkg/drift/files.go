package drift

import (
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// compareFunctionResults compares the calls that both plans made. For one whose
// arguments differ, see templates.
func (c *hiddenInputs) compareFunctionResults() (findings []finding) {
	var files map[string]string
	for _, call := range allKeys(c.approved.FunctionResults) {
		if now, ok := c.fresh.FunctionResults[call]; !ok || now == c.approved.FunctionResults[call] {
			continue
		}
		if files == nil {
			files = c.config.FileCalls()
		}
		d := report.Difference{Kind: report.Config, Address: files[call], Message: "is read by a function and changed after approval"}
		if d.Address == "" {
			d.Address, d.Message = "a file read by a function", "changed after approval (the plan records no name for it)"
		}
		findings = append(findings, finding{Difference: d})
	}
	return findings
}

// comparePrefixes finds an edit to a file that goes into an unknown string. A plan has
// no hash of a template with an unknown argument, but it has the text up to that argument.
func (c *hiddenInputs) comparePrefixes(p pair) {
	value.Leaves(p.approved.After, func(path value.Path, leaf value.Value) {
		unknown, _ := leaf.(planfile.Unknown)
		if !value.IsUnknown(leaf) || c.keepsPrefix(unknown.Prefix, p.fresh.After, path) || c.ignores(p.approved.Address, path) {
			return
		}
		traced := c.inputs.tracer.Value(p.approved.Address, p.approved.After, path)
		otherwiseExplained := len(c.flows(traced)) > 0 || slices.ContainsFunc(traced, func(in trace.Input) bool {
			return in.Block == trace.WorkingDir || c.differsAsAllowed(in)
		})
		if sources := c.sources(traced); hasSource(sources, func(k sourceKind) bool { return k == readFile }) && !otherwiseExplained {
			shown := value.FormatPath(c.visible(p, path))
			c.findings = append(c.findings, finding{sources: sources, Difference: report.Difference{
				Kind: report.NewValue, Address: p.approved.Address, Path: shown, Ignore: pattern(p.approved.Address, shown),
				Message: "is known only after the apply, but starts with another text than was approved",
			}})
		}
	})
}

// keepsPrefix reports whether the fresh value at a path starts as the approved one does.
// Any element of a list on the way will do, since a set is sorted anew as it becomes known.
func (c *hiddenInputs) keepsPrefix(prefix string, fresh value.Value, path value.Path) bool {
	if len(path) == 0 {
		if unknown, ok := fresh.(planfile.Unknown); ok {
			return unknown.Prefix == prefix || c.resuming && strings.HasPrefix(unknown.Prefix, prefix)
		}
		text, isText := fresh.(string)
		return !c.resuming || !isText || strings.HasPrefix(text, prefix) // else it is reported as another value
	}
	list, _ := fresh.(value.List)
	return c.keepsPrefix(prefix, value.At(fresh, path[0]), path[1:]) ||
		slices.ContainsFunc(list, func(element value.Value) bool { return c.keepsPrefix(prefix, element, path[1:]) })
}

// differsAsAllowed reports whether the part of an input that is used differs in a way that
// is not drift: it is a rotated credential, an ignored value or the time of the plan.
func (c *hiddenInputs) differsAsAllowed(used trace.Input) (allowed bool) {
	if name, isVariable := strings.CutPrefix(used.Block, "var."); isVariable {
		return !c.variableDiffers(name)
	}
	for _, in := range c.inputs.byBlock[used.Block] {
		if used.Selects(in.instance) {
			c.differAlong(in.was, in.now, used.Use, nil, func(d delta) { allowed = allowed || d.rotated || c.ignores(in.address, d.path) })
		}
	}
	return allowed || used.Block == trace.PlanTimestamp
}
