package freshness

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Some values differ on every run, so that no re-plan can match the approved plan. To find out
// before approval whether one reaches a step, we make up another run: we change that value, and see
// which arguments change with it. The account in split(":", arn)[4] does not, for example.

const (
	sessionCure = "Give the AWS provider's assume_role a fixed session_name (or have CI use one session name for plan and apply), " +
		"or use the role itself, which is issuer_arn of aws_iam_session_context."
	timeCure = "Take the time from a variable that is set when planning, which a re-plan repeats, or from a time_static resource."
)

// warnOfEveryRun adds a warning for the caller's session and one for plantimestamp(), if they reach a step.
func (d *decision) warnOfEveryRun() {
	if other, source := d.withOtherSessions(); source != "" {
		d.warn(source+" holds the name of the caller's session", sessionCure, other)
	}
	if d.survey.ModulesWith("plantimestamp") != nil {
		// A year, a date or a deadline is the same on at least one side of the plan's time.
		earlier, later := eval.InputsOf(d.plan), eval.InputsOf(d.plan)
		earlier.Time, later.Time = earlier.Time.Add(-time.Hour-61*time.Second), later.Time.Add(time.Hour+61*time.Second)
		d.warn("plantimestamp() gives the time of the plan", timeCure, earlier, later)
	}
}

// warn names the places that differ under each of the other inputs.
func (d *decision) warn(what, cure string, others ...eval.Inputs) {
	own := eval.InputsOf(d.plan)
	// A place can differ only if it uses the time or an input that has changed.
	isExposed := func(source *eval.Source) bool {
		return source.Kind == eval.PlanTime || !value.Equal(value.At(others[0].Objects[source.Address], source.Path...), value.At(own.Objects[source.Address], source.Path...))
	}
	exposed := d.survey.MayUse(isExposed)
	places := d.places(d.survey.World(), exposed)
	for _, inputs := range others {
		theirs := d.places(d.survey.Config.World(inputs), exposed)
		maps.DeleteFunc(places, func(p place, term *eval.Term) bool { return eval.Same(term, theirs[p]) })
	}
	names := value.Convert(slices.Collect(maps.Keys(places)), func(p place) string { return p.name })
	slices.Sort(names)
	if names = slices.Compact(names); len(names) == 0 {
		return
	}
	d.result.Warnings = append(d.result.Warnings, fmt.Sprintf("%s, which differs on every run, and it reaches %s. A re-plan is then likely to be refused. %s "+
		"Or apply with --check=conflicts, which keeps the approved value.", what, render.SomeOf(names), cure))
}

// place is an argument, a provisioner or a provider's setting. id tells apart those that have one name.
type place struct{ name, id string }

// places evaluates all that some changes are given, the outputs that change, and the settings of each provider that is used.
func (d *decision) places(world *eval.World, changes []planfile.Change) map[place]*eval.Term {
	places, providers := map[place]*eval.Term{}, map[planfile.Provider]bool{}
	for _, change := range d.survey.Pending() {
		providers[change.Provider] = true
	}
	for _, change := range changes {
		block := world.Block(change.Address)
		if change.Action.Creates() {
			places[place{name: "a provisioner of " + change.Address}] = block.CreateProvisioners()
		}
		for name, term := range block.Given(change) {
			places[place{name: change.Address + "." + name}] = term
		}
	}
	for _, output := range d.plan.Outputs {
		if output.Action != planfile.NoOp {
			places[place{name: output.Address}] = world.Block(output.Address).At(nil, nil)
		}
	}
	for p := range providers {
		for _, setting := range world.Provider(p) {
			if !credential.IsSetting(setting.Name()) {
				places[place{value.FormatPath(setting.Written) + " of provider " + provider.Short(p.Source), setting.Place}] = setting.Term
			}
		}
	}
	return places
}

// callerSources are the types of data source that can say who is calling.
var callerSources = []string{"aws_caller_identity", "aws_iam_session_context", "external"}

var sessionARN = regexp.MustCompile(`^arn:[\w-]+:sts::\d+:assumed-role/.+/([^/]+)$`)

// withOtherSessions returns the inputs as they would be under other AWS session names, and the first data source
// that has returned such a session, or "". It leaves alone a name that the data source's provider sets.
func (d *decision) withOtherSessions() (inputs eval.Inputs, first string) {
	var renamed []string
	for _, object := range d.plan.State.Objects {
		if !object.Data || !slices.Contains(callerSources, object.Type) {
			continue
		}
		value.Leaves(object.Attributes, func(_ value.Path, leaf value.Value) {
			session := sessionARN.FindStringSubmatch(value.Text(leaf))
			isFixed := func(setting eval.Setting) bool {
				return setting.Name() == "session_name" && setting.Term.Value() == session[1]
			}
			if session != nil && !slices.ContainsFunc(d.survey.World().Provider(object.Provider), isFixed) {
				first = cmp.Or(first, object.Address)
				renamed = append(renamed, regexp.QuoteMeta(session[0]), `(^|AROA\w*:)`+regexp.QuoteMeta(session[1])+`$`) // the second is session_name, or the user ID
			}
		})
	}
	if first == "" {
		return inputs, ""
	}
	// Another data source, such as a policy document, may repeat the ARN.
	inputs, sessions := eval.InputsOf(d.plan), regexp.MustCompile(strings.Join(renamed, "|"))
	for addr, result := range inputs.Objects {
		if address.Parse(addr).IsData() {
			inputs.Objects[addr] = value.MapText(result, func(text string) string { return sessions.ReplaceAllString(text, "${0}-again") })
		}
	}
	return inputs, first
}
