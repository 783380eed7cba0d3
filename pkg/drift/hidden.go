package drift

import (
	"fmt"

	"github.com/tfreplan/tfreplan/internal/config/eval"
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
	}
	if !c.asApproved.met {
		c.eachSink(matched, found.compare)
	}
	for _, flow := range found.all {
		findings = append(findings, flow.worded())
	}
	if err := c.Err(); err != nil {
		findings = append(findings, drifted(report.Unverifiable, "plan", "has inputs that changed, and where they flow is not known").because(err.Error()))
	}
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

// compareReads compares the arguments of the data sources that both plans leave for the apply, like a step's values.
func (c comparer) compareReads() (findings []finding, matched []pair) {
	approved := map[string]*planfile.Change{}
	for i, change := range c.approved.Changes {
		if change.Action == planfile.Read {
			approved[change.Address] = &c.approved.Changes[i]
		}
	}
	for i, change := range c.fresh.Changes {
		if change.Action != planfile.Read || approved[change.Address] == nil {
			continue
		}
		s := pair{approved[change.Address], &c.fresh.Changes[i]}
		for _, f := range c.compareNew(s, nil, s.approved.After, change.After) {
			// The rest is the result, which a read in a check block already has.
			if path := f.delta.path; len(path) > 0 && c.hidden.Sets(change.Address, path[0]) && (f.tolerated || !c.hidden.onlyIgnoredInputs(valueAt(s.approved, path))) {
				findings = append(findings, f)
			}
		}
		matched = append(matched, s)
	}
	return findings, matched
}
