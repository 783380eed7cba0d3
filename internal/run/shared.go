package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// madeInEachApply reports whether a source gives another value in another apply. A login may.
func (j *job) madeInEachApply(source *eval.Source) bool {
	instance := address.Parse(source.Address)
	return source.MakesAnew(j.Checkout.Read) || strings.HasPrefix(instance.Resource.Name, "ephemeral.") && !credential.IsIssuer(instance.Type())
}

// givenToEachRun reports whether a source is an ephemeral variable, which a later run is given anew.
func (j *job) givenToEachRun(source *eval.Source) bool {
	return source.Kind == eval.Variable && j.approved.Variables[strings.TrimPrefix(source.Address, "var.")].Ephemeral
}

// sharedValue finds a value that is made anew and that reaches both a finished step and pending work,
// which would then disagree: a database and its Secret would get two passwords. It returns a sentence, or "". when ends the advice to pass --ignore, as in "to this run too".
func sharedValue(j *job, isAnew func(*eval.Source) bool, when string) string {
	finished := slices.DeleteFunc(slices.Clone(j.survey.Pending()), func(step planfile.Change) bool {
		return !slices.ContainsFunc(j.ledger.At(step.Address), func(e ledger.Entry) bool { return e.Done && !e.Removes() })
	})
	return findShared(j, finished, isAnew, "%s gives another value in each apply. %s has the first one, and %s, which is not done, would get another. "+
		"(Where that does no harm, as with a time in a tag, pass --ignore %s "+when+".)")
}

// warnOfShared is sharedValue for a reviewer, before any step is done. It leaves out templatefile, since inspect may run without the checkout.
func warnOfShared(j *job) string {
	if !slices.ContainsFunc([]string{"uuid", "timestamp", "bcrypt", "ephemeral"}, func(word string) bool { return j.survey.ModulesWith(word) != nil }) {
		return "" // searching the text spares most plans the cost of parsing it
	}
	isAnew := func(source *eval.Source) bool { return source.Kind != eval.File && j.madeInEachApply(source) }
	return findShared(j, j.survey.MayUse(isAnew), isAnew, "%s gives another value in each apply, and reaches both %s and %s. If the apply fails between them, "+
		"the rest needs a new plan. Where two values do no harm, as with a time in a tag, add --ignore %s to both the inspect and the apply step, or set TFREPLAN_IGNORE for both.")
}

// findShared looks for a value that one of some steps shares with other pending work. wording is a format for its source, the two steps and the --ignore patterns.
func findShared(j *job, steps []planfile.Change, isAnew func(*eval.Source) bool, wording string) string {
	type holder struct{ source, step string } // the addresses of a source and of a step that is given it
	holders := map[string][]holder{}          // by groupOf
	for _, step := range steps {
		for _, source := range j.survey.SourcesOfStep(step) {
			if isAnew(source) {
				holders[groupOf(source)] = append(holders[groupOf(source)], holder{source.Address, step.Address})
			}
		}
	}
	if len(holders) == 0 {
		return ""
	}
	left, stop := j.rest()
	if stop != nil {
		return stop.reason
	}
	pairs, flags := map[string][2]string{}, map[string][]string{} // by the address of the source: two steps that share it, and the --ignore for each place
	note := func(step planfile.Change, path value.Path, sources []*eval.Source) {
		for _, source := range sources {
			group := holders[groupOf(source)]
			// Once the apply has begun, one address can be both finished and pending, as an action with two triggers is.
			i := slices.IndexFunc(group, func(h holder) bool {
				return (h.step != step.Address || j.ledger.Begun()) && (source.Kind != eval.Object || source.Reaches(h.source, nil) || eval.Source{Address: h.source}.Reaches(source.Address, nil))
			})
			if i < 0 || j.Drift.Ignores(step.Address, path) {
				continue
			}
			shown := path
			for _, secret := range step.Sensitive { // a key inside a sensitive value may be a secret too
				if value.HasPrefix(shown, secret) {
					shown = secret
				}
			}
			flag := strings.TrimSuffix(step.Address+":"+value.FormatPath(shown), ":")
			if slices.Contains(shown, "tags") || slices.Contains(shown, "labels") || slices.Contains(shown, "annotations") { // most objects of a stack get the same ones
				flag = "*:" + value.FormatPath(shown)
			}
			pairs[source.Address] = [2]string{group[i].step, step.Address}
			flags[source.Address] = append(flags[source.Address], applylog.ShellQuote(flag))
		}
	}
	for _, step := range slices.Concat(left.survey.Pending(), left.Outputs) {
		sourcesOf := left.survey.SourcesOf(step)
		if step.After != nil && len(j.ledger.At(step.Address)) > 0 || strings.HasPrefix(step.Address, "output.") && step.Action != planfile.NoOp {
			value.Leaves(step.After, func(path value.Path, _ value.Value) { note(step, path, sourcesOf(path)) })
		}
		note(step, value.Path{"provisioner"}, left.survey.SourcesOfProvisioners(step))
	}
	if err := cmp.Or(j.survey.Err(), left.survey.Err()); err != nil {
		return "It is not known whether a finished step shares a value with the rest: " + err.Error() + "."
	} else if len(pairs) == 0 {
		return ""
	}
	source := value.Names(pairs)[0]
	all := slices.Compact(slices.Sorted(slices.Values(flags[source])))
	return fmt.Sprintf(wording, source, pairs[source][0], pairs[source][1], strings.Join(all[:min(len(all), advice.MaxFlags)], " --ignore "))
}

// groupOf is equal for all sources that may be one value. Calls of templatefile are told apart only by their file.
func groupOf(source *eval.Source) string {
	switch source.Kind {
	case eval.MadeAnew:
		return fmt.Sprint(source.Address, source.Path)
	case eval.File:
		return source.Address + " " + source.File.Name()
	default:
		return login.BlockOf(source.Address)
	}
}
