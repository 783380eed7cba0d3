package drift

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// compare finds what the matched steps, reads, invocations and outputs would do differently, although
// the plans do not show it. Each sink has to give the same term as it does on the expected inputs.
func (c *hiddenInputs) compare(matched []pair) (findings []finding) {
	found := &flows{hiddenInputs: c, byInput: map[string]*flow{}}
	for _, p := range matched {
		found.compareSelf(p)
		findings = append(findings, c.compareStarts(p)...)
	}
	if !c.asApproved.met {
		c.eachSink(matched, found.compare)
	}
	findings = append(findings, value.Convert(found.all, (*flow).worded)...)
	if err := c.Err(); err != nil {
		findings = append(findings, drifted(report.Unverifiable, "plan", "has inputs that changed, and where they flow is not known").because(err.Error()))
	}
	return findings
}

// compareStarts finds an edit to a file that goes into an unknown string. A plan may have the start of such a string.
func (c *hiddenInputs) compareStarts(p pair) (findings []finding) {
	value.Leaves(p.approved.After, func(path value.Path, leaf value.Value) {
		// In a list, which may be a set, the same position need not be the same element.
		now := value.At(p.fresh.After, value.UpToList(p.approved.After, path)...)
		if !value.IsUnknown(leaf) || !value.IsUnknown(now) || leaf == now || c.opts.Ignores(p.approved.Address, path) {
			return
		}
		ask := valueAt(p.approved, path)
		// Any other input that differs, such as a rotated credential, is judged where it comes from.
		if file := firstOf(c.sources(ask), readFile); file != nil && eval.Same(ask(c.World()), ask(c.now)) {
			f := drifted(report.NewValue, p.approved.Address, "is known only after the apply, but starts with another text than was approved")
			f.Path = value.FormatPath(c.visible(p, path))
			f.Ignore, f.Cause = pattern(f.Address, f.Path), cmp.Or(file.address, "a file that it reads")+" was edited"
			findings = append(findings, f.weighing(conflict))
		}
	})
	return findings
}

// flows gathers, for each changed part of an input, the sinks that it makes differ.
type flows struct {
	*hiddenInputs
	byInput map[string]*flow
	all     []*flow
}

// flow is the finding for one input, with the number of sinks beside the one that it names.
type flow struct {
	finding
	more int
}

func (f *flows) compare(to sink) {
	now := to.ask(f.now)
	for _, expected := range []*expectation{f.asAllowed, f.asApproved} {
		if was := to.ask(expected.World); !eval.Same(was, now) && (!to.mayBeUnset || !isBlank(was.Value()) || !isBlank(now.Value())) {
			f.add(to, expected.changes.Between(was, now))
			return
		}
		to.ignored = true // if it differs now, then only in what is ignored
	}
}

// isBlank reports whether a value holds nothing but null and what is empty, which a provider may store as null.
func isBlank(v value.Value) bool {
	blank := true
	value.Leaves(v, func(_ value.Path, leaf value.Value) { blank = blank && isEmpty(leaf) })
	return blank
}

// compareSelf covers destroy-time provisioners. They can refer only to the object
// itself, whose values a delete does not otherwise compare.
func (f *flows) compareSelf(p pair) {
	addr, in := p.fresh.Address, input{was: p.approved.Before, now: p.fresh.Before, managed: true}
	if !p.fresh.Action.Deletes() || value.Equal(in.was, in.now) {
		return
	}
	in.was = allowance{f.rotation, f.opts}.expected(addr, in, nil)
	block, search := f.now.Block(addr), f.searchFor(map[string]input{addr: in})
	if was, now := block.DestroyProvisioners(in.was), block.DestroyProvisioners(in.now); !eval.Same(was, now) {
		f.add(f.provisionersOf(addr), search.Between(was, now))
	}
}

// add notes that a sink differs. It does so whether or not we can tell which inputs are the reason.
func (f *flows) add(to sink, changes []*source) {
	if len(changes) == 0 {
		changes = []*source{{address: "an input"}}
	}
	counted := map[*flow]bool{} // several parts of one secret have one name
	for _, from := range changes {
		path := value.FormatPath(f.cut(from.path, from.sensitive))
		key := fmt.Sprint(pattern(from.address, path), to.ignored)
		known := f.byInput[key]
		if known == nil {
			name, ignore := to.describe()
			known = &flow{finding: drifted(report.HiddenInput, from.address, "changed, and flows into "+name), more: -1}
			if known.Path, known.Ignore, known.tolerated = path, ignore, to.ignored; from.kind == changedInput {
				known.Ignore, known.sources = pattern(from.address, path), []*source{from}
			}
			f.byInput[key], f.all = known, append(f.all, known)
		}
		if !counted[known] {
			counted[known], known.more = true, known.more+1
		}
		if to.redirects {
			known.weight = conflict
		}
	}
}

func (f flow) worded() finding {
	if f.more > 0 {
		f.Message += fmt.Sprintf(" and %d more", f.more)
	}
	if f.tolerated {
		f.Kind, f.Message, f.Ignore = report.Ignored, f.Message+", which --ignore accepts", ""
	}
	return f.finding
}

// sink is something that an apply acts on and that a plan does not show: an unknown or
// write-only value, a provisioner, or a provider's setting.
type sink struct {
	ask question
	// describe returns its name, and the --ignore that accepts whatever flows into it or "". That takes time, since a key can be a secret.
	describe func() (name, ignore string)
	ignored  bool
	// redirects is set if it can make a provider point somewhere else.
	redirects bool
	// mayBeUnset is set for a null that is write-only only if the configuration gives it a value.
	mayBeUnset bool
}

func named(name, ignore string) func() (string, string) {
	return func() (string, string) { return name, ignore }
}

func isOutput(change *planfile.Change) bool { return strings.HasPrefix(change.Address, "output.") }

// eachSink visits the sinks of the steps, deferred reads and outputs that will be applied, and those of their providers.
func (c *hiddenInputs) eachSink(matched []pair, visit func(sink)) {
	stepsOf := map[planfile.Provider][]*planfile.Change{}
	for _, p := range matched {
		step := p.approved
		if step.Action == planfile.NoOp && step.Import == nil {
			continue
		} else if c.eachArgument(p, visit); isOutput(step) {
			continue
		}
		stepsOf[step.Provider] = append(stepsOf[step.Provider], step)
		visit(sink{
			ask:      func(w *eval.World) *eval.Term { _, key := w.Block(step.Address).Provider(); return key },
			describe: named("the choice of provider for "+step.Address, ""), redirects: true,
		})
		if step.Action.Creates() {
			visit(c.provisionersOf(step.Address))
		}
	}
	for _, block := range c.Ephemerals() {
		// A narrowed plan has read nothing for one that no step needs, so what it has for its provider would only look changed.
		if !c.opts.isNarrowed() || c.IsNeeded(block.Address) {
			stepsOf[block.Provider] = append(stepsOf[block.Provider], &block)
		}
	}
	for _, used := range slices.SortedFunc(maps.Keys(stepsOf), func(a, b planfile.Provider) int { return strings.Compare(a.Address+a.Source, b.Address+b.Source) }) {
		c.eachSetting(used, stepsOf[used], visit)
	}
}

func (c *hiddenInputs) provisionersOf(addr string) sink {
	return sink{
		ask:      func(w *eval.World) *eval.Term { return w.Block(addr).CreateProvisioners() },
		describe: named("a provisioner or connection of "+addr, pattern(addr, "provisioner")), ignored: c.opts.Ignores(addr, value.Path{"provisioner"}),
	}
}

// settingsOf visits the settings that a provider has as approved or now, each with the question that asks for it.
func (c *hiddenInputs) settingsOf(used planfile.Provider, visit func(eval.Setting, question)) {
	byPlace, terms := map[string]eval.Setting{}, map[*eval.World]map[string]*eval.Term{}
	for _, w := range []*eval.World{c.asApproved.World, c.asAllowed.World, c.asLogin.World, c.now} {
		terms[w] = map[string]*eval.Term{}
		for _, setting := range w.Provider(used) {
			byPlace[setting.Place], terms[w][setting.Place] = setting, setting.Term
		}
	}
	for _, place := range value.Names(byPlace) {
		visit(byPlace[place], func(w *eval.World) *eval.Term { return terms[w][place] })
	}
}

func (c *hiddenInputs) eachSetting(used planfile.Provider, steps []*planfile.Change, visit func(sink)) {
	name := provider.Short(used.Source)
	if alias := address.ParseProvider(used.Address).Alias; alias != "" {
		name += " (alias " + alias + ")"
	}
	c.settingsOf(used, func(setting eval.Setting, ask question) {
		if !credential.IsSetting(setting.Name()) && !eval.Same(ask(c.asLogin.World), ask(c.now)) {
			visit(sink{
				ask: ask, describe: named(value.FormatPath(setting.Written)+" of provider "+name, ""),
				redirects: !slices.Contains(locatesNothing, setting.Path[0]), ignored: c.ignoresDefault(setting.Path[0], setting.Name(), steps),
			})
		}
	})
}

// ignoresDefault reports whether --ignore covers a key of a setting such as default_tags in each step that it is merged into.
func (c *hiddenInputs) ignoresDefault(setting, key string, steps []*planfile.Change) (ignored bool) {
	for attribute, merged := range providerDefaults {
		for _, step := range steps {
			if _, has := value.Child(step.After, attribute); has && merged.setting == setting {
				if ignored = c.opts.Ignores(step.Address, value.Path{attribute, key}); !ignored {
					return false
				}
			}
		}
	}
	return ignored
}

// eachArgument visits the parts of a new value that are unknown, or null because they may be write-only.
func (c *hiddenInputs) eachArgument(p pair, visit func(sink)) {
	step, sinks := p.approved, map[string]sink{}
	isSet := map[string]bool{}
	value.Leaves(step.After, func(path value.Path, leaf value.Value) {
		for ; leaf != nil && len(path) > 0; path = path[:len(path)-1] {
			isSet[placeOf(path)] = true
		}
	})
	value.Leaves(step.After, func(path value.Path, leaf value.Value) {
		// The evaluator cannot tell the elements of a list apart, so an unknown stands for all of the list.
		asked, why := value.UpToList(step.After, path), "write-only"
		switch {
		case len(path) > 0 && step.Type != "" && !c.Sets(step.Address, path[0]):
			return // it is the provider's
		case value.IsUnknown(leaf):
			why = "known after apply"
		case leaf != nil || len(path) == 0 || isOutput(step):
			return // it is shown
		case isWriteOnlyName(path[len(path)-1]):
			asked = path
		case isSet[placeOf(path)]:
			return // a write-only argument is null in every element of a list
		case !step.Action.Creates() && c.IgnoresChanges(step.Address, path[0]):
			return // the update keeps it null
		default:
			asked = path
		}
		path = slices.Clone(path)
		sinks[fmt.Sprintf("%q", path)] = sink{
			ask: valueAt(step, slices.Clone(asked)), ignored: c.opts.Ignores(step.Address, path), mayBeUnset: leaf == nil,
			describe: func() (string, string) {
				shown := c.visible(p, path)
				return value.Join(step.Address, shown) + " (" + why + ")", pattern(step.Address, value.FormatPath(shown))
			},
		}
	})
	for _, key := range value.Names(sinks) {
		visit(sinks[key])
	}
}

// placeOf writes a path without its list positions.
func placeOf(path value.Path) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(path), value.IsIndex), "\x00")
}
