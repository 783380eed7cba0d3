package drift

import (
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// hiddenInputs answers all questions that take reading the configuration. The rest of the package
// uses only the methods in this file, compareFunctionResults and copiesOwnWork.
type hiddenInputs struct {
	plans
	redactor
	resuming bool // an apply has run
	underWay bool // and it changed something, which can move other objects' values
	config   *trace.Config
	inputs   changedInputs
	matched  []pair
	findings []finding
}

func newHiddenInputs(p plans) *hiddenInputs {
	c := &hiddenInputs{plans: p, redactor: newRedactor(p), resuming: p.opts.Progress != nil, underWay: p.opts.Progress.changed(), config: trace.Load(p.approved)}
	c.findChangedInputs()
	return c
}

// sets reports whether a resource's block sets an argument or has such a nested block.
func (c *hiddenInputs) sets(address, name string) bool { return c.config.Sets(address, name) }

// compare finds what the matched steps, invocations and outputs would do differently,
// although the plans do not show it.
func (c *hiddenInputs) compare(matched []pair) []finding {
	c.matched = matched
	for _, p := range matched {
		c.comparePrefixes(p)
	}
	c.compareHidden()
	if err := c.config.Err(); err != nil {
		c.findings = append(c.findings, drifted(report.Unverifiable, "plan", "has inputs that changed, and where they flow is not known").because(err.Error()))
	}
	return c.findings
}

// sourcesOfValue returns the sources of the part of a resource or output at a path into its planned value.
func (c *hiddenInputs) sourcesOfValue(address string, planned value.Value, path value.Path) []source {
	return c.sources(c.inputs.tracer.Value(address, planned, path))
}

// sourcesOfInstance returns the sources that decide whether a resource instance exists.
func (c *hiddenInputs) sourcesOfInstance(address string) []source {
	return c.sources(c.inputs.tracer.Instances(address))
}

// sourcesOfSetting returns the sources of a provider's argument or block, such as default_tags.
func (c *hiddenInputs) sourcesOfSetting(provider planfile.Provider, name string) (sources []source) {
	for _, setting := range c.inputs.tracer.Provider(provider) {
		if value.HasPrefix(setting.Path, value.Path{name}) {
			sources = append(sources, c.sources(setting.Inputs)...)
		}
	}
	return sources
}

func (c *hiddenInputs) sources(traced []trace.Input) (sources []source) {
	for _, f := range c.flows(traced) {
		sources = append(sources, f.source())
	}
	for _, in := range traced {
		switch name, isVariable := strings.CutPrefix(in.Block, "var."); {
		case isVariable && c.variableDiffers(name):
			sources = append(sources, source{kind: changedVariable, address: in.Block})
		case in.Block == trace.PlanTimestamp:
			sources = append(sources, source{kind: planTime})
		case in.Block == trace.WorkingDir:
			sources = append(sources, source{kind: workingDir})
		case in.File != nil:
			sources = append(sources, source{kind: readFile, address: in.File.Name()})
		case c.inputs.deferred[in.Block]:
			sources = append(sources, source{kind: deferredRead, address: in.Block})
		}
	}
	return sources
}

func (f flow) source() source {
	s := source{address: f.address, sensitive: f.sensitive, delta: delta{path: f.path, approved: value.At(f.was, f.path...), fresh: value.At(f.now, f.path...)}}
	if f.managed {
		s.kind = changedObject
	}
	return s
}

func (c *hiddenInputs) visibleIn(f flow) value.Path { return c.cut(f.path, f.sensitive) }

func (c *hiddenInputs) differ(a, f value.Value, path value.Path, resumed bool, found func(delta)) {
	c.rotation.differ(a, f, path, resumed, found)
}

func hasSource(sources []source, wanted func(sourceKind) bool) bool {
	return slices.ContainsFunc(sources, func(s source) bool { return wanted(s.kind) })
}
