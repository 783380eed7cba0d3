package advice

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// MaxFlags is how many --ignore flags one piece of advice prints.
const MaxFlags = 8

const takeItOut = "Take it out of the configuration, or put one there that does not change (such as a fixed role ARN or session_name)."

// Drift says what to do about a refusal. It prints --ignore flags only if they are all that it
// takes: the same command with just those flags added must pass.
func Drift(differences []report.Difference) (advice []string) {
	var recurring, perhaps int
	kinds := map[report.Kind]bool{}
	for _, d := range differences {
		kinds[d.Kind] = true
		switch {
		case d.Recurs:
			recurring++
		case d.MayRecur:
			perhaps++
		}
	}
	allRecur, flags := recurring+perhaps == len(differences), ""
	if allRecur {
		flags = ignoreFlags(differences)
	}
	switch {
	case recurring > 0 && allRecur:
		advice = []string{"A new plan would be refused again, because a value differs on every run. " + takeItOut}
		if flags != "" {
			advice = append(advice, "Or, if any value will do there, add to the apply step: "+flags)
		}
		return advice
	case recurring > 0:
		return []string{"Two things stand in the way. First, a value differs on every run, so any plan would be refused for it. " + takeItOut +
			" Then plan again and have it reviewed, since something else has changed too."}
	case kinds[report.Workspace] && len(kinds) == 1:
		advice = append(advice, "Check that this is the right plan file. If it is, set TF_WORKSPACE to the plan's workspace.")
	case kinds[report.Backend]:
		advice = append(advice, "Run init with the backend settings that the plan was made with, or make a new plan here and have it reviewed.")
	default:
		advice = append(advice, "Make a new plan and have it reviewed.")
	}
	const ifAgain = "If a new plan is refused in the same way, the value changes on every run. Then take it out of the configuration"
	switch {
	case flags != "":
		advice = append(advice, ifAgain+" or, if any value will do there, add to the apply step: "+flags)
	case perhaps > 0:
		advice = append(advice, ifAgain+".")
	}
	return advice
}

// instanceKey matches the key in an address such as a.b[0] or a.b["key"].
var instanceKey = regexp.MustCompile(`\[(\d+|"(?:[^"\\]|\\.)*")\]`)

// widenings are ever wider patterns for a difference. A wider one is for when there would be too many flags.
var widenings = []func(report.Difference) string{
	func(d report.Difference) string { return d.Ignore },
	forAllInstances,
	// One key of a map, such as tags_all.Caller, in any resource. A bare name such as "value" would cover too much.
	func(d report.Difference) string {
		if d.Kind == report.HiddenInput || !strings.ContainsAny(d.Path, ".[") {
			return forAllInstances(d)
		}
		return "*:" + d.Path
	},
}

func forAllInstances(d report.Difference) string {
	if path, ok := strings.CutPrefix(d.Ignore, d.Address); ok {
		return instanceKey.ReplaceAllString(d.Address, "[*]") + path
	}
	return d.Ignore
}

// ignoreFlags returns flags that accept all of the differences, or "" if none can.
func ignoreFlags(differences []report.Difference) string {
	if slices.ContainsFunc(differences, func(d report.Difference) bool { return d.Ignore == "" }) {
		return ""
	}
	for _, widen := range widenings {
		var flags []string
		for _, d := range differences {
			if flag := "--ignore " + applylog.ShellQuote(widen(d)); len(flags) <= MaxFlags && !slices.Contains(flags, flag) {
				flags = append(flags, flag)
			}
		}
		if len(flags) <= MaxFlags {
			return strings.Join(flags, " ")
		}
	}
	return "an --ignore for each of the report's differences[].ignore, which are too many to list here"
}

// Unignorable says why an --ignore did not help, if it could not have.
func Unignorable(opts drift.Options, differences []report.Difference) []string {
	i := slices.IndexFunc(differences, func(d report.Difference) bool { return d.Ignore == "" })
	if len(opts.Ignore) == 0 || i < 0 {
		return nil
	}
	return []string{"--ignore accepts differing values only. It never accepts a step that is added, missing or changed, " +
		"or another configuration or state, so it does not apply to " + differences[i].Address + "."}
}

// PutOff explains a refusal by a fresh plan that has left a provider's data source for the apply, if there is one.
func PutOff(source string, check drift.Check) []string {
	if source == "" {
		return nil
	}
	advice := []string{"A new plan puts off reading " + source + ", which a provider needs, because it depends on something that would change. " +
		"Take away the depends_on of that data source or of its module."}
	if check == drift.All {
		advice = append(advice, "To check just the approved steps, and leave the rest for the next plan, add to the apply step: --check=conflicts")
	}
	return advice
}

// Files says what to do about files that are not as approved. mayNeedPlan is set if --replan=never may be all that is in the way.
func Files(differences []report.Difference, mayNeedPlan bool) (advice []string) {
	advice = []string{"Apply from the commit that was planned, with any files that its plan job built. If the change is meant, make a new plan and have it reviewed."}
	if mayNeedPlan {
		advice = append(advice, "Without --replan=never, tfreplan builds an archive again, and lets a new plan judge a value.")
	}
	if slices.ContainsFunc(differences, func(d report.Difference) bool { return d.Recurs }) {
		advice = append(advice, "Run `tfreplan seal PLAN` straight after planning, so that the plan says what its files were.")
	}
	if flags := ignoreFlags(differences); flags != "" {
		advice = append(advice, "If that file differs in each job and any content will do, add to the apply step: "+flags)
	}
	return advice
}
