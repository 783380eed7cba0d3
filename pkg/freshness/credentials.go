package freshness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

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
