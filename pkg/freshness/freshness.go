// Package freshness decides whether a saved plan can be applied as it is, or has
// to be made again because the credentials frozen in it may be dead.
package freshness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Policy says when to re-plan.
type Policy string

// The policies. The zero Policy is Auto.
const (
	Auto    Policy = "auto"    // cluster changes are old, or a credential is about to end
	Expired Policy = "expired" // a credential is about to end
	Always  Policy = "always"
	Never   Policy = "never"
)

// Options are the facts and settings that a decision rests on.
type Options struct {
	Now    time.Time
	MaxAge time.Duration
	Policy Policy
	// Providers are more cluster providers, each a name, namespace/name or source address.
	Providers []string
	// RefreshVars are today's values of the variables that hold credentials.
	RefreshVars map[string]string
	// Backend is today's backend configuration, or nil if that is not known.
	Backend map[string]planfile.Value
	// Getenv reads the environment that Terraform runs in. It may be nil.
	Getenv func(name string) string
}

// IsCluster reports whether the provider with a source address talks to a cluster.
func (o Options) IsCluster(source string) bool {
	return provider.IsCluster(source, o.Providers)
}

// Decide says what an apply of the plan should do now, and why.
func Decide(plan *planfile.Plan, opts Options) report.Inspection {
	d := &decision{plan: plan, opts: opts, survey: login.New(plan, login.Options{Getenv: opts.Getenv})}
	d.result = report.Inspection{Schema: report.Schema, Path: report.Direct, Plan: d.describe(), Advice: []string{}}
	switch opts.Policy {
	case Never:
		d.because("policy", "--replan=never is set")
	case Always:
		d.replan("policy", "--replan=always is set")
	default:
		d.checkAge()
		d.checkCredentials()
		d.checkReplaced()
		d.explainDirect()
	}
	if hasChanges(plan) {
		d.adviseFixes()
		d.warnOfEveryRun()
	}
	return d.result
}

func hasChanges(plan *planfile.Plan) bool {
	return len(plan.Invocations) > 0 || slices.ContainsFunc(plan.Changes, func(c planfile.Change) bool { return c.IsStep() }) ||
		slices.ContainsFunc(plan.Outputs, func(c planfile.Change) bool { return c.Action != planfile.NoOp })
}

type decision struct {
	plan   *planfile.Plan
	opts   Options
	survey *login.Survey
	result report.Inspection
}

func (d *decision) because(code, text string) {
	d.result.Reasons = append(d.result.Reasons, report.Reason{Code: code, Text: text})
}

func (d *decision) replan(code, text string) {
	d.result.Path = report.Replan
	d.because(code, text)
}

func (d *decision) describe() report.Plan {
	plan := d.plan
	described := report.Plan{
		Tool: string(plan.Tool), Version: plan.Version, Workspace: plan.Backend.Workspace, Mode: string(plan.Mode),
		Created: plan.Created, SHA256: plan.SHA256, AgeSeconds: int64(d.age().Seconds()),
	}
	bySource := map[string]report.Pending{}
	for _, change := range d.survey.Pending() {
		name := provider.Short(change.Provider.Source)
		pending := bySource[name]
		pending.Provider, pending.Cluster = name, d.opts.IsCluster(change.Provider.Source)
		if change.Data {
			pending.Reads++
		} else {
			pending.Changes++
		}
		bySource[name] = pending
		if change.Action.Creates() {
			described.Create++
		}
		if change.Action == planfile.Update {
			described.Update++
		}
		if change.Action.Deletes() {
			described.Delete++
		}
	}
	for _, change := range plan.Changes {
		if change.Import != nil {
			described.Import++
		}
	}
	described.Pending = value.Convert(value.Names(bySource), func(name string) report.Pending { return bySource[name] })
	described.Credentials = slices.Compact(value.Convert(d.survey.Frozen, func(c credential.Credential) report.Credential {
		return report.Credential{Kind: c.Kind, Source: c.Address, Expires: c.Expires}
	}))
	return described
}

func (d *decision) age() time.Duration {
	start := d.plan.Created
	for _, c := range d.survey.Frozen {
		if c.Kind == credential.EKS && c.Issued.Before(start) {
			start = c.Issued
		}
	}
	return d.opts.Now.Sub(start)
}

func (d *decision) hasClusterChanges() bool {
	return slices.ContainsFunc(d.result.Plan.Pending, func(pending report.Pending) bool { return pending.Cluster })
}

// maxSkew is how far ahead the planning machine's clock may be before the age means nothing.
const maxSkew = time.Minute

func (d *decision) checkAge() {
	switch age := d.age(); {
	case d.opts.Policy == Expired || !d.hasClusterChanges():
	case age > d.opts.MaxAge:
		d.replan("age", fmt.Sprintf("the plan has cluster changes and is %s old, past --max-age %s", span(age), span(d.opts.MaxAge)))
	case age < -maxSkew:
		d.replan("age", fmt.Sprintf("the plan has cluster changes and is dated %s ahead of this clock, so its age is not known", span(-age)))
	}
}

// checkReplaced looks for credentials of which a newer one is at hand.
func (d *decision) checkReplaced() {
	for _, name := range value.Names(d.opts.RefreshVars) {
		if v := d.plan.Variables[name]; !v.Ephemeral && !value.Equal(v.Value, d.opts.RefreshVars[name]) {
			d.replan("refresh-var", fmt.Sprintf("TF_VAR_%s differs from the plan's value", name))
		}
	}
	if d.opts.Backend == nil {
		return
	}
	for _, frozen := range credential.InBackend(d.plan.Backend.Config) {
		if frozen.Text != value.Text(d.opts.Backend, frozen.Path...) {
			d.replan("backend-credential", fmt.Sprintf("the backend's %s in the plan differs from today's", value.FormatPath(frozen.Path)))
		}
	}
}

func (d *decision) explainDirect() {
	switch {
	case d.result.Path == report.Replan:
	case !d.hasClusterChanges():
		d.because("no-cluster-changes", "the plan has no cluster changes")
	case d.opts.Policy == Expired:
		d.because("credentials-alive", "no credential that the plan depends on is about to end")
	default:
		d.because("young", fmt.Sprintf("the plan is %s old, within --max-age %s", span(max(0, d.age())), span(d.opts.MaxAge)))
	}
}

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	if d = d.Truncate(time.Second); d >= time.Hour {
		d = d.Truncate(time.Minute)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// checkCredentials re-plans for each ending credential that a pending change depends on.
func (d *decision) checkCredentials() {
	noted := map[string]bool{}
	for _, c := range d.survey.Frozen {
		if !c.IsEnding(d.opts.Now) {
			continue
		}
		left := c.Expires.Sub(d.opts.Now)
		state := "ends in " + span(left)
		if left >= credential.Margin || c.Expires.IsZero() {
			state = "may have ended"
		} else if left <= 0 {
			state = "expired " + span(-left) + " ago"
		}
		for _, use := range d.needs(c) {
			// A re-plan would repeat the dead token, and under it Helm reports deletes as done.
			if name, stays := d.staysInVariable(c); stays && use.Purpose != login.ForStep && d.opts.IsCluster(use.Provider.Source) && left <= 0 {
				d.result.Obstacle = fmt.Sprintf("The %s in %s %s, and a re-plan would use it again. Set TF_VAR_%s to a new one and pass --refresh-var %s.",
					c.Kind, c.Address, state, name, name)
			}
			if !noted[c.Address] {
				noted[c.Address] = true
				d.replan("credential", fmt.Sprintf("the %s from %s %s, and %s depends on it", c.Kind, c.Address, state, use.Step))
			}
		}
		if err := d.survey.Err(); err != nil {
			d.replan("credential", fmt.Sprintf("a credential is about to end, and what depends on it is not known: %v", err))
			return
		}
	}
}

// needs returns what a credential is needed for. Where the configuration cannot be read, any cluster provider may log in with it.
func (d *decision) needs(c credential.Credential) []login.Use {
	if i := slices.IndexFunc(d.survey.Pending(), func(step planfile.Change) bool { return d.opts.IsCluster(step.Provider.Source) }); d.plan.Partial && i >= 0 {
		return []login.Use{{Purpose: login.ForLogin, Provider: d.survey.Pending()[i].Provider, Step: d.survey.Pending()[i].Address}}
	}
	return d.survey.Needs(c)
}

// staysInVariable reports whether a credential is in a variable that is given no new value, and returns its name.
func (d *decision) staysInVariable(c credential.Credential) (name string, stays bool) {
	name, isVariable := strings.CutPrefix(c.Address, "var.")
	_, refreshed := d.opts.RefreshVars[name]
	return name, isVariable && !refreshed
}

const execFix = "To keep the token out of the plan, give the provider an exec block that runs `aws eks get-token`. " +
	"That needs the AWS CLI in the image, and does not use the AWS provider's assume_role."

func (d *decision) adviseFixes() {
	for _, c := range d.survey.Frozen {
		switch name, stays := d.staysInVariable(c); {
		case stays && !c.Expires.IsZero():
			d.result.Advice = append(d.result.Advice, fmt.Sprintf("The %s in %s stays as it is in a re-plan. To use a new one, set TF_VAR_%s and pass --refresh-var %s.", c.Kind, c.Address, name, name))
		case c.Kind == credential.EKS && !strings.HasPrefix(c.Address, "var.") && !slices.Contains(d.result.Advice, execFix) && d.hasLoginAtRisk():
			d.result.Advice = append(d.result.Advice, execFix)
		}
	}
	d.result.Advice = slices.Compact(d.result.Advice)
}

// hasLoginAtRisk reports whether some cluster provider's token may die during the apply.
func (d *decision) hasLoginAtRisk() bool {
	return d.plan.Partial || slices.ContainsFunc(d.survey.Logins(), func(l *login.Login) bool { return !l.KeptAlive && !l.Safe })
}
