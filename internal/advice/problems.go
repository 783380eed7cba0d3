package advice

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

const maxErrorText = 2000

// Errors returns errors as a report has them.
func (a Adviser) Errors(problems []applylog.Problem) []report.Error {
	shorten := func(text string) string { return value.Shorten(a.Scrub(strings.TrimSpace(text)), maxErrorText) }
	return value.Convert(problems, func(p applylog.Problem) report.Error {
		return report.Error{Kind: string(p.Kind), Address: a.locate(p), Summary: shorten(p.Shown().Summary), Detail: shorten(p.Shown().Detail)}
	})
}

// maxAdvised is for how many objects of one kind of error a command is printed.
const maxAdvised = 3

// Problems says what mends each of some errors. renews says whether tokens are kept alive where they can be.
func (a Adviser) Problems(problems []applylog.Problem, now time.Time, renews bool) (all []string) {
	advised := map[applylog.Kind]int{}
	for _, p := range problems {
		if advised[p.Kind]++; advised[p.Kind] > maxAdvised || concernsState(p.Kind) { // see Aftermath
			continue
		}
		lines, staleLogin := a.login(p, now, renews)
		if !staleLogin {
			lines = slices.Concat(lines, applylog.Advise(p.Kind, p.Diagnostic, a.subject(a.locate(p), false)), a.unknownProvider(p))
		}
		for _, line := range lines {
			if line = a.Scrub(line); !slices.Contains(all, line) {
				all = append(all, line)
			}
		}
	}
	return all
}

// unknownProvider catches a missing or mistyped --provider: a provider that is given a
// short-lived credential fails in the words of a cluster, and is not known as a cluster's.
func (a Adviser) unknownProvider(p applylog.Problem) []string {
	used := a.Survey.ProviderOf(p.Address)
	if p.Kind != applylog.Other || !applylog.Classify(p.Diagnostic, true).Retryable() || a.Survey.LoginOf(used).AliveUntil.IsZero() {
		return nil
	}
	return []string{fmt.Sprintf("If provider %[1]s talks to a cluster, pass `--provider %[1]s`, and such an error is met with a new token.", path.Base(used.Source))}
}

var blockHeader = regexp.MustCompile(`^(?:resource|(data|ephemeral|output)) "([^"]+)"(?: "([^"]+)")?$`)

// locate returns what an error is about. Terraform gives no address for a failed condition or
// a bad expression, only the file and the block's header. That leaves out instance keys.
func (a Adviser) locate(p applylog.Problem) string {
	if p.Address != "" || p.Range == nil || p.Snippet == nil {
		return p.Address
	}
	header := blockHeader.FindStringSubmatch(p.Snippet.Context)
	if header == nil {
		return ""
	}
	block := strings.Trim(strings.Join(header[1:], "."), ".")
	var addresses []string
	for key, module := range a.Plan.Modules {
		if path.Clean(filepath.ToSlash(module.Dir)) == path.Dir(filepath.ToSlash(p.Range.Filename)) {
			addresses = append(addresses, address.ModuleOf(key).Prefix()+block)
		}
	}
	if len(addresses) != 1 { // several modules are called from that directory
		return ""
	}
	return addresses[0]
}

// subject describes the object that the approved plan has at an address: the new one, or the old.
func (a Adviser) subject(address string, old bool) applylog.Subject {
	s := applylog.Subject{Program: a.program(), Address: address}
	i := slices.IndexFunc(a.Plan.Changes, func(c planfile.Change) bool { return c.Address == address })
	if i < 0 {
		return s
	}
	change := a.Plan.Changes[i]
	object := change.After
	if before := change.Before; object == nil || old && before != nil {
		object = before
	}
	manifest := value.At(object, "manifest")
	s.Name, s.Namespace = provider.InMetadata(object, "name"), provider.InMetadata(object, "namespace")
	s.CreatesFirst = change.Action == planfile.CreateThenDelete && provider.InMetadata(change.Before, "name") == s.Name
	s.ImportID = strings.TrimPrefix(s.Namespace+"/"+s.Name, "/")
	if kind := value.Text(manifest, "kind"); kind != "" {
		s.ImportID = strings.Replace(fmt.Sprintf("apiVersion=%s,kind=%s,namespace=%s,name=%s", value.Text(manifest, "apiVersion"), kind, s.Namespace, s.Name), "namespace=,", "", 1)
	}
	return s
}

// renews reports whether another round gives a provider a new login. If it could use a data source
// or a variable, and the variable holds a credential, we take that one for the login.
func (a Adviser) renews(l *login.Login) bool {
	return l.Renewable() && !slices.ContainsFunc(l.Variables, func(name string) bool { return len(a.Survey.CredentialsOf("var."+name)) > 0 })
}

// login explains an error by where the provider's login comes from. stale says that
// the login was not a new one, so that a rejection says nothing about the role's access.
func (a Adviser) login(p applylog.Problem, now time.Time, keepsAlive bool) (advice []string, stale bool) {
	rejected, logins := p.Kind == applylog.Unauthorized, []*login.Login{a.Survey.LoginOf(a.Survey.ProviderOf(p.Address))}
	mayBeLogin := p.Kind == applylog.Other || p.Kind == applylog.Forbidden || p.Kind == applylog.LoginRejected
	switch {
	case a.Plan.Partial || !rejected && (!mayBeLogin || logins[0].Used.Source == ""):
		return nil, false
	case logins[0].Used.Source == "":
		logins = slices.DeleteFunc(slices.Clone(a.Survey.Logins()), func(l *login.Login) bool { return !l.Pending })
	}
	stale = rejected && len(logins) > 0
	for _, l := range logins {
		renewed, name := a.renews(l), path.Base(l.Used.Source)
		for _, variable := range l.Variables {
			_, refreshed := a.Freshness.RefreshVars[variable]
			frozen, isText := a.Plan.Variables[variable].Value.(string)
			switch today := a.Getenv("TF_VAR_" + variable); {
			case refreshed || a.Plan.Variables[variable].Ephemeral:
				renewed = true // the user has given today's
			case isText && today != "" && today != frozen:
				advice = append(advice, fmt.Sprintf("Provider %s logs in with var.%[2]s, and TF_VAR_%[2]s has changed since the plan was made. "+
					"The plan's value was used. To use today's, pass --refresh-var %[2]s.", name, variable))
			case isText && rejected && !renewed:
				advice = append(advice, fmt.Sprintf("Provider %s logs in with var.%[2]s, which keeps the value that it had in the plan. "+
					"If that has expired, set TF_VAR_%[2]s to a new one and pass --refresh-var %[2]s.", name, variable))
			}
		}
		if rejected && !renewed && len(advice) == 0 {
			advice = append(advice, fmt.Sprintf("Provider %s takes its login from a kubeconfig, another file or the environment, which tfreplan does not renew. "+
				"A token in there has probably expired. Write a new one in this step, before tfreplan; `aws eks update-kubeconfig` writes a kubeconfig that gets its own tokens.", name))
		}
		// A token that was dead when the run began has been renewed since, unless both ways to that are turned off.
		wasUsed := l.AliveUntil.After(a.Freshness.Now) || !keepsAlive && a.Freshness.Policy == freshness.Never
		outlived := rejected && (!keepsAlive || !l.KeptAlive) && wasUsed && !l.AliveUntil.IsZero() && !l.AliveUntil.After(now)
		if outlived && len(advice) == 0 {
			advice = append(advice, fmt.Sprintf("The token of provider %s has probably expired, as it was not kept alive. "+
				"Leave out --renew=false if you pass it. Otherwise `tfreplan inspect` says why this token is not kept alive.", name))
		}
		stale = stale && (!renewed || outlived)
	}
	return advice, stale
}
