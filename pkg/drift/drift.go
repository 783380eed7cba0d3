package drift

import (
	"reflect"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Options loosen a comparison. The zero Options loosen nothing.
type Options struct {
	// Ignore tolerates differing values.
	Ignore []Pattern
	// RefreshVars name the variables that hold a credential, and so may rotate.
	RefreshVars []string
	// AllowStateChange accepts a newer serial of the same state.
	AllowStateChange bool
	// ReadFile reads a file by its name relative to the root module. Without it, a template
	// that feeds what no plan shows cannot be verified if its arguments differ, as a token does.
	ReadFile func(name string) ([]byte, error)
	// Progress is what earlier rounds have done, or nil before the first apply.
	Progress *Progress
	// ApplyApproved says that the approved plan, not the fresh one, is what will be applied.
	ApplyApproved bool
	// Narrowed says that the fresh plan was made with -target at [Progress.Remaining]. It may then
	// have other targets than the approved plan, and lack outputs and objects that have no step
	// left. Each step that it has is held to the usual rules, and none that is left may be missing.
	Narrowed bool
}

// Compare returns each way in which fresh would do something other than what is left
// of approved. Differences show values only if both plans have SensitivityKnown.
func Compare(approved, fresh *planfile.Plan, opts Options) report.Comparison {
	if approved.Partial || fresh.Partial {
		return unreadable()
	}
	c := newComparer(approved, fresh, opts)
	findings, matched := c.compare()
	result := explain(c.plans, c.hidden, append(findings, c.hidden.compare(matched)...))
	// The differences inside one secret all look the same, since their paths are cut and their values hidden.
	// isRepeated would merge too much here: the advice to pass --ignore depends on the cause of each one.
	result.Differences = slices.CompactFunc(result.Differences, func(a, b report.Difference) bool { return a.Path != "" && reflect.DeepEqual(a, b) })
	return result
}

func unreadable() report.Comparison {
	return report.Comparison{Tolerated: []report.Difference{}, Differences: []report.Difference{{
		Kind: report.Unverifiable, Address: "plan", Message: "is encrypted or of a newer format, so its configuration and state cannot be compared",
	}}}
}

// plans is what a comparison is given. Nothing changes it.
type plans struct {
	approved, fresh *planfile.Plan
	opts            Options
	// rotation knows the credentials that may differ where a step writes them. logins knows those
	// that may differ where they only log a provider in, which are a few more: see rotations.
	rotation, logins rotation
}

func newPlans(approved, fresh *planfile.Plan, opts Options) plans {
	p := plans{approved: approved, fresh: fresh, opts: opts}
	p.rotation, p.logins = p.rotations()
	return p
}

// history returns the plans of this run, oldest first.
func (p plans) history() []*planfile.Plan {
	all := []*planfile.Plan{p.approved}
	if p.opts.Progress != nil {
		all = append(all, p.opts.Progress.Plans...)
	}
	return append(all, p.fresh)
}

// comparer finds the ways in which the fresh plan is not what is left of the approved one.
// Its methods return what they find, and change nothing.
type comparer struct {
	plans
	left   remainder
	hidden *hiddenInputs
}

func newComparer(approved, fresh *planfile.Plan, opts Options) comparer {
	p := newPlans(approved, fresh, opts)
	return comparer{plans: p, left: whatIsLeft(p), hidden: newHiddenInputs(p)}
}

// compare compares all that the plans show. It also returns the steps and outputs that the two
// have in common, whose hidden inputs are still to be compared.
func (c comparer) compare() (findings []finding, matched []pair) {
	ofSteps, steps := c.compareSteps()
	ofInvocations, invocations := c.compareInvocations()
	ofOutputs, outputs := c.compareOutputs()
	ofReads, reads := c.compareReads()
	findings = slices.Concat(c.compareSettings(), c.compareConfiguration(), c.compareRecorded(), ofSteps, ofInvocations, ofOutputs, ofReads)
	return findings, slices.Concat(steps, invocations, outputs, reads)
}

// pair is the same object in both plans. Where a plan has no change for it, it has a no-op here.
type pair struct{ approved, fresh *planfile.Change }

// finding is one way in which the plans differ. Unlike a report.Difference, it can hold secrets.
type finding struct {
	// Difference has the kind, the address, the message and other text that is never secret.
	report.Difference
	// tolerated is set if the finding is let through. Otherwise it is drift.
	tolerated bool

	// step is set if the finding is about a step's action or, with delta, about one of its values.
	step  *step
	delta *delta
	// sources are the changed inputs behind a finding of hiddenInputs.
	sources []source
	// redirects is set on a hidden input that can make a provider point somewhere else.
	redirects bool
}

func drifted(kind report.Kind, address, message string) finding {
	return finding{Difference: report.Difference{Kind: kind, Address: address, Message: message}}
}

func tolerate(kind report.Kind, address, message string) finding {
	f := drifted(kind, address, message)
	f.tolerated = true
	return f
}

// at says which value of which step the finding is about.
func (f finding) at(s step, d delta) finding {
	f.step, f.delta = &s, &d
	return f
}

// between adds the two sides of something that is never secret.
func (f finding) between(approved, fresh string) finding {
	f.Approved, f.Fresh = orNone(approved), orNone(fresh)
	return f
}

func (f finding) because(cause string) finding {
	f.Cause = cause
	return f
}

func isDrift(f finding) bool { return !f.tolerated }

func orNone(s string) string {
	if s == "" {
		return "(none)"
	}
	return s
}

func allKeys[V any](maps ...map[string]V) []string {
	var keys []string
	for _, m := range maps {
		for key := range m {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
