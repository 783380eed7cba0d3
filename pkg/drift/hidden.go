package drift

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/provider"
	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// sink is something that an apply acts on and that a plan does not show.
type sink struct {
	text    string
	address string // of the step, if it is one's
	path    value.Path
	// redirects is set if it can make a provider point somewhere else.
	redirects bool
}

// changedPart is a changed part of an input, as far as it may be named.
type changedPart struct {
	name    string
	ignored bool
}

// reached is where a changedPart flows.
type reached struct {
	flow
	sinks     []string
	redirects bool
}

// hiddenFlows gathers, for each changed part of an input, where it flows.
type hiddenFlows struct {
	*hiddenInputs
	found     map[changedPart]reached
	templates *templates
}

// compareHidden finds the changed inputs that flow into a sink.
func (c *hiddenInputs) compareHidden() {
	h := hiddenFlows{c, map[changedPart]reached{}, c.newTemplates()}
	defer h.report()
	defer h.templates.report()
	for _, p := range c.matched {
		h.traceSelf(p)
	}
	if len(c.inputs.byBlock) == 0 && len(h.templates.unmatched) == 0 {
		return
	}
	providers := map[string]planfile.Provider{}
	for _, p := range c.matched {
		if strings.HasPrefix(p.approved.Address, "output.") {
			h.traceArguments(pair{p.approved, p.approved})
		} else if p.approved.Action != planfile.NoOp || p.approved.Import != nil {
			providers[p.approved.Provider.Address] = p.approved.Provider
			h.traceProviderChoice(p.approved.Address)
			h.traceArguments(p)
			h.traceProvisioners(p)
		}
	}
	for _, changes := range [][]planfile.Change{c.config.Ephemerals(), c.fresh.Changes} {
		for _, change := range changes {
			if change.Data && change.Action == planfile.Read {
				providers[cmp.Or(change.Provider.Address, change.Provider.Source)] = change.Provider
				h.traceProviderChoice(change.Address)
			}
		}
	}
	for _, name := range allKeys(providers) {
		h.traceProvider(providers[name])
	}
}

// reach records what of some traced inputs has changed on its way into a sink.
func (h hiddenFlows) reach(to sink, traced []trace.Input) {
	h.add(to, h.flows(traced))
	h.templates.reach(to, traced)
}

func (h hiddenFlows) add(to sink, flows []flow) {
	for _, f := range flows {
		key := changedPart{value.Join(f.address, h.visibleIn(f)), h.ignores(f.address, f.path) || h.ignoresSink(to)}
		sinks := h.found[key].sinks
		if !slices.Contains(sinks[max(0, len(sinks)-8):], to.text) { // repeats come close together
			sinks = append(sinks, to.text)
		}
		h.found[key] = reached{f, sinks, h.found[key].redirects || to.redirects}
	}
}

func (c *hiddenInputs) ignoresSink(to sink) bool {
	return to.address != "" && c.ignores(to.address, to.path)
}

func (h hiddenFlows) report() {
	for _, key := range slices.SortedFunc(maps.Keys(h.found), func(a, b changedPart) int { return strings.Compare(a.name, b.name) }) {
		f, sinks := h.found[key].flow, h.found[key].sinks
		path, message := value.FormatPath(h.visibleIn(f)), "changed, and flows into "+sinks[0]
		if len(sinks) > 1 {
			message += fmt.Sprintf(" and %d more", len(sinks)-1)
		}
		if key.ignored {
			ignored := tolerate(report.Ignored, f.address, message+", which --ignore accepts")
			ignored.Path = path
			h.findings = append(h.findings, ignored)
			continue
		}
		d := report.Difference{Kind: report.HiddenInput, Address: f.address, Path: path, Message: message, Ignore: pattern(f.address, path)}
		h.findings = append(h.findings, finding{Difference: d, sources: []source{f.source()}, redirects: h.found[key].redirects})
	}
}

func (h hiddenFlows) traceProviderChoice(addr string) {
	h.reach(sink{text: "the choice of provider for " + addr, redirects: true}, h.inputs.tracer.ProviderChoice(addr))
}

func (h hiddenFlows) traceProvider(p planfile.Provider) {
	name := provider.Short(p.Source)
	if alias := address.ParseProvider(p.Address).Alias; alias != "" {
		name += " (alias " + alias + ")"
	}
	for _, setting := range h.inputs.tracer.Provider(p) {
		if len(setting.Path) == 0 || !credential.IsSetting(setting.Path[len(setting.Path)-1]) {
			to := sink{text: fmt.Sprintf("%s of provider %s", value.FormatPath(setting.Path), name)}
			to.redirects = len(setting.Path) == 0 || !slices.Contains(locatesNothing, setting.Path[0])
			login := *h.hiddenInputs
			login.rotation = h.logins
			h.add(to, login.flows(setting.Inputs))
			h.templates.reach(to, setting.Inputs)
		}
	}
}

func (h hiddenFlows) traceArguments(p pair) {
	// After a partial apply a value can be known that the reviewer never saw.
	for _, after := range []value.Value{p.approved.After, p.fresh.After} {
		if after != nil {
			walk(after, nil, func(path value.Path, v value.Value) { h.traceArgument(p, after, path, v) })
		}
		if value.Equal(p.approved.After, p.fresh.After) {
			break
		}
	}
}

func (h hiddenFlows) traceArgument(p pair, after value.Value, path value.Path, v value.Value) {
	addr := p.approved.Address
	named := len(path) > 0 && isWriteOnlyName(path[len(path)-1])
	if !value.IsUnknown(v) && (!named && v != nil || strings.HasPrefix(addr, "output.")) {
		return
	}
	traced := h.inputs.tracer.Value(addr, after, path)
	if !slices.ContainsFunc(traced, func(in trace.Input) bool { return in.Block != trace.Null }) {
		return
	}
	to := sink{address: addr, path: slices.Clone(h.visible(p, path))}
	switch mayBeNull := slices.ContainsFunc(traced, func(in trace.Input) bool { return in.Block == trace.Null }); {
	case value.IsUnknown(v):
		to.text = value.Join(addr, to.path) + " (known after apply)"
	case named || !mayBeNull && !h.config.IgnoresChanges(addr, path): // set, yet stored as null
		to.text = value.Join(addr, to.path) + " (write-only)"
	default:
		return
	}
	h.reach(to, traced)
}

func provisionerOf(addr string) sink {
	return sink{address: addr, path: value.Path{"provisioner"}, text: "a provisioner or connection of " + addr}
}

func (h hiddenFlows) traceProvisioners(p pair) {
	if addr := p.fresh.Address; p.fresh.Action.Creates() {
		h.reach(provisionerOf(addr), h.inputs.tracer.Provisioners(addr, false))
	}
}

// traceSelf covers destroy-time provisioners. They can refer only to the object
// itself, whose values a delete does not otherwise compare.
func (h hiddenFlows) traceSelf(p pair) {
	a, f := p.approved, p.fresh
	if !f.Action.Deletes() || value.Equal(a.Before, f.Before) {
		return
	}
	self := &input{address: f.Address, was: a.Before, now: f.Before, managed: true, sensitive: slices.Concat(a.Sensitive, f.Sensitive)}
	for _, used := range h.inputs.tracer.Provisioners(f.Address, true) {
		if used.Block == trace.Self {
			h.add(provisionerOf(f.Address), h.flowsFrom(self, used.Use))
		}
	}
}
