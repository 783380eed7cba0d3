// Package drift compares a fresh plan with an approved one. It is pure: it starts nothing, prints
// nothing and changes neither plan. It can only refuse, since a fresh plan is never applied.
//
// [Compare] does three jobs, one after the other.
//
//  1. What differs? A comparer (steps.go, values.go, settings.go) returns one list of findings. It
//     asks hiddenInputs about what no plan shows, such as a provisioner's command.
//  2. What of that stops an apply? A table (weights) says which kinds of finding each [Check] refuses.
//  3. How do we say so? An explainer (explain.go) turns each finding into a [report.Difference],
//     with its likely cause and those of its values that are safe to show (show.go).
//
// For example, a reviewer approves an update of a config map's image from "v1" to "v2". If the fresh
// plan would write "v3", the comparer finds another new value. [All] refuses that, and the explainer
// adds the cause: "data.external.release.result.image changed". [Conflicts] leaves it for the next plan.
package drift

import (
	"cmp"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Options loosen a comparison. The zero Options loosen nothing.
type Options struct {
	Check Check
	// Ignore tolerates differing values.
	Ignore []Pattern
	// RefreshVars name the variables that hold a credential, and so may rotate.
	RefreshVars []string
	// AllowStateChange accepts a newer serial of the same state, and then holds the plans to All.
	AllowStateChange bool
	// Sent are the addresses of updates that have been sent once and failed. Their own new values are no conflict.
	Sent []string
}

// isNarrowed reports whether the fresh plan may have been made with -target, at just what the check needs.
func (o Options) isNarrowed() bool { return o.Check == Conflicts || o.Check == None }

// Compare returns the ways in which the fresh plan shows that the approved one no longer holds.
// Differences show values only if both plans have SensitivityKnown.
func Compare(approved, fresh *planfile.Plan, opts Options) report.Comparison {
	return Judge(approved, fresh, opts).Comparison
}

// Verdict is a comparison, and what an apply of the approved plan has to take from the fresh one.
type Verdict struct {
	report.Comparison
	// Follow are the parts of objects to be updated that have changed where no plan would write, as
	// when an autoscaler has raised desired_size. The update has to keep their current values.
	Follow []planfile.Place
}

// Judge is Compare for a caller who will apply the approved plan.
func Judge(approved, fresh *planfile.Plan, opts Options) (verdict Verdict) {
	if approved.Partial || fresh.Partial {
		unreadable := drifted(report.Unverifiable, "plan", "is encrypted or of a newer format, so its configuration and state cannot be compared")
		return Verdict{Comparison: report.Comparison{Differences: []report.Difference{unreadable.Difference}, Tolerated: []report.Difference{}}}
	}
	c := newComparer(approved, fresh, opts)
	findings, matched := c.compare()
	findings = c.sift(append(findings, c.hidden.compare(matched)...))
	for _, f := range findings {
		if f.Kind == report.MovedOn && f.tolerated {
			verdict.Follow = append(verdict.Follow, planfile.Place{Address: f.Address, Path: f.delta.path})
		}
	}
	verdict.Comparison = explain(c, findings)
	return verdict
}

// plans is what a comparison is given. Nothing changes it.
type plans struct {
	approved, fresh *planfile.Plan
	opts            Options
	// rotation knows the credentials that may differ where a step writes them. logins knows those
	// that may differ where they only log a provider in, which are a few more: see rotations.
	rotation, logins rotation
}

// comparer finds the ways in which the fresh plan is not the approved one.
// Its methods return what they find, and change nothing.
type comparer struct {
	plans
	// storedThen and storedNow return the objects as the last apply before each plan left them.
	storedThen, storedNow func() map[string]planfile.Object
	hidden                *hiddenInputs
}

func newComparer(approved, fresh *planfile.Plan, opts Options) comparer {
	if opts.AllowStateChange && fresh.State.Serial != approved.State.Serial {
		opts.Check = All // here the comparison is all that keeps an approval from being used twice
	}
	p := plans{approved: approved, fresh: fresh, opts: opts}
	p.rotation, p.logins = p.rotations()
	return comparer{plans: p, storedThen: previousObjects(approved), storedNow: previousObjects(fresh), hidden: newHiddenInputs(p)}
}

// compare compares all that the plans show. It also returns the steps and outputs that the two
// have in common, whose hidden inputs are still to be compared.
func (c comparer) compare() (findings []finding, matched []pair) {
	ofSteps, steps := c.compareSteps()
	ofOutputs, outputs := c.compareOutputs()
	findings = slices.Concat(c.compareSettings(), c.compareConfiguration(), c.compareRecorded(), ofSteps, ofOutputs)
	return findings, slices.Concat(steps, outputs)
}

// pair is the same object in both plans. Where a plan has no change for it, it has a no-op here.
type pair struct{ approved, fresh *planfile.Change }

// finding is one way in which the plans differ. Unlike a report.Difference, it can hold secrets.
type finding struct {
	// Difference has the kind, the address, the message and other text that is never secret.
	report.Difference
	// tolerated is set if the finding is let through. Otherwise it is drift.
	tolerated bool

	// left is set if it is drift that the check leaves for the next plan.
	left bool
	// step is set if the finding is about a step's action or, with delta, about one of its values.
	step  *pair
	delta *delta
	// sources are the changed inputs behind a finding of hiddenInputs.
	sources []*source
	// weight is set where it is more than that of the finding's kind.
	weight weight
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
func (f finding) at(s pair, d delta) finding {
	f.step, f.delta = &s, &d
	return f
}

func (f finding) weighing(w weight) finding {
	f.weight = w
	return f
}

// between adds the two sides of something that is never secret.
func (f finding) between(approved, fresh string) finding {
	f.Approved, f.Fresh = cmp.Or(approved, "(none)"), cmp.Or(fresh, "(none)")
	return f
}

func (f finding) because(cause string) finding {
	f.Cause = cause
	return f
}

// Check says what stops an apply.
type Check string

// The checks. The zero Check is All.
const (
	All       Check = "all"       // any drift
	Conflicts Check = "conflicts" // only drift in what the approved steps act on
	None      Check = "none"      // only what would make the fresh plan's credentials those of another stack
)

// weight is how much a finding counts against the approved plan.
type weight int

const (
	// elsewhere is drift that the approved steps do not touch, such as a new AMI.
	elsewhere weight = iota
	// conflict is a change to what an approved step acts on, or to where a provider points.
	conflict
	// foreign means that the two plans are not of the same state and configuration.
	foreign
)

var weights = map[report.Kind]weight{
	report.OldValue: conflict, report.Identity: conflict, report.MovedOn: conflict,
	report.State: foreign, report.Workspace: foreign, report.Backend: foreign, report.Config: foreign,
	report.Variable: foreign, report.Options: foreign, report.Unverifiable: foreign,
}

// refusesFrom has the least weight that each check refuses.
var refusesFrom = map[Check]weight{All: elsewhere, Conflicts: conflict, None: foreign}

// sift turns the findings that the check lets through into notes. None has no notes on objects, and follows none.
func (c comparer) sift(findings []finding) (sifted []finding) {
	refuses := func(f finding) bool {
		return !f.tolerated && max(f.weight, weights[f.Kind]) >= refusesFrom[c.opts.Check]
	}
	refused := map[string]bool{}
	for _, f := range findings {
		refused[f.Address] = refused[f.Address] || refuses(f)
	}
	for _, f := range findings {
		switch {
		case c.opts.Check == None && !refuses(f) && f.Kind != report.Rotated && f.Kind != report.State:
		case f.tolerated || refuses(f):
			sifted = append(sifted, f)
		case !refused[f.Address]: // or else the conflict says it all
			f.left = true
			sifted = append(sifted, f)
		}
	}
	return sifted
}
