// Package credential finds the short-lived credentials that a plan has frozen.
package credential

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Credential is one frozen credential.
type Credential struct {
	Kind    string
	Address string // of the data source, or var.NAME
	Path    planfile.Path
	Secret  string

	Issued  time.Time // zero where it is not known
	Expires time.Time // zero where it is not known
	// Doubtful, where set, is when it may be dead although it has not expired.
	Doubtful time.Time

	// Holder says whom it stands for. One with another Holder is no rotation of it.
	Holder string
	// Stored is set if it comes from a secret store, where it never counts as rotated.
	Stored bool
}

// Find returns the credentials in a plan's data sources and variables, in a fixed order.
func Find(plan *planfile.Plan) []Credential {
	var found []Credential
	for _, object := range plan.State.Objects {
		if object.Data {
			found = append(found, inDataSource(object, plan.Created)...)
		}
	}
	for name, variable := range plan.Variables {
		inVariable := inValue("var."+name, variable.Value, plan.Created)
		if text := value.Text(variable.Value); len(inVariable) == 0 && text != "" && isJobTokenVariable(name) {
			inVariable = []Credential{{Kind: JobToken, Address: "var." + name, Secret: text, Expires: plan.Created}}
		}
		found = append(found, inVariable...)
	}
	slices.SortStableFunc(found, func(a, b Credential) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), slices.Compare(a.Path, b.Path))
	})
	return found
}

func inValue(address string, v value.Value, read time.Time) (found []Credential) {
	value.Leaves(v, func(path value.Path, leaf value.Value) {
		for _, c := range inText(value.Text(leaf), read) {
			c.Address, c.Path = address, slices.Clone(path)
			found = append(found, c)
		}
	})
	return found
}

func inDataSource(object planfile.Object, read time.Time) []Credential {
	found := inValue(object.Address, object.Attributes, read)
	source, issues := issuers[object.Type]
	if !issues || source.only != nil && !source.only(object.Attributes) {
		for i := range found {
			found[i].Stored = secretStore.MatchString(object.Type)
		}
		return found
	}
	template := Credential{Kind: source.kind, Address: object.Address}
	if source.expiry != nil {
		template.Expires = source.expiry(object.Attributes, read)
	}
	if template.Expires.IsZero() && source.life > 0 {
		template.Expires = read.Add(source.life)
	}
	if source.leastLife > 0 {
		template.Doubtful = read.Add(source.leastLife)
	}
	for _, c := range source.secrets(object.Attributes, template) {
		// A token that was also found by its format, such as a JWT, may show an earlier end.
		if i := slices.IndexFunc(found, func(other Credential) bool { return other.Secret == c.Secret && slices.Equal(other.Path, c.Path) }); i >= 0 {
			if shown := found[i].Expires; !shown.IsZero() && (c.Expires.IsZero() || shown.Before(c.Expires)) {
				c.Expires = shown
			}
			found = slices.Delete(found, i, i+1)
		}
		found = append(found, c)
	}
	return found
}

// secrets returns a copy of template for each place in a result that holds a secret.
func (source issuer) secrets(result value.Value, template Credential) (found []Credential) {
	add := func(path value.Path, secret string) {
		template.Path, template.Secret = slices.Clone(path), secret
		found = append(found, template)
	}
	under := func(path value.Path, names []string) bool {
		return slices.ContainsFunc(path, func(key string) bool { return slices.Contains(names, key) })
	}
	value.Leaves(result, func(path value.Path, leaf value.Value) {
		if text := value.Text(leaf); text != "" && under(path, source.attributes) {
			add(path, text)
		}
	})
	originals := found
	value.Leaves(result, func(path value.Path, leaf value.Value) {
		for _, original := range originals {
			if under(path, source.copies) && strings.Contains(value.Text(leaf), original.Secret) {
				add(path, original.Secret)
			}
		}
	})
	return found
}
