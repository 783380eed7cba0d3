package drift

import (
	"fmt"
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// rotation maps a credential's old and new values to one placeholder, so that they compare equal.
type rotation struct {
	placeholders map[string]string
	replace      func(string) string
	// sources are the data sources and variables that gave more than one value.
	sources map[string]bool
}

// rotations finds the credentials that have another value in another plan of this run.
//
// The two results differ only for a JWT. One that logs a provider in has rotated if it has the same
// issuer, subject and audience. One that a step writes must also keep each other claim, but for its
// times and IDs: a token whose role went from viewer to admin is another value.
func (p plans) rotations() (written, logins rotation) {
	all := p.history()
	if p.opts.Progress != nil {
		// A token that was read during an apply is only in the state which that apply left.
		for _, plan := range all[1:] {
			if previous, err := plan.PreviousState(); err == nil {
				all = append(all, &planfile.Plan{State: previous})
			}
		}
	}
	byPlan := make([][]credential.Credential, len(all))
	for i, plan := range all {
		byPlan[i] = p.credentials(plan)
	}
	return newRotation(byPlan, credential.Credential.Claims), newRotation(byPlan, func(c credential.Credential) string { return c.Holder })
}

// newRotation takes two values as one credential if they were found at the same place
// in their plans, and stand for the same holder.
func newRotation(byPlan [][]credential.Credential, holder func(credential.Credential) string) rotation {
	// A secret from a store stays one where another data source takes it as an argument.
	stored := map[string]bool{}
	for _, found := range slices.Concat(byPlan...) {
		stored[found.Secret] = stored[found.Secret] || found.Stored
	}
	values, sources := map[string][]string{}, map[string]string{}
	for _, ofPlan := range byPlan {
		nth := map[string]int{} // a string can hold several tokens
		for _, found := range ofPlan {
			place := fmt.Sprint(found.Address, found.Path)
			nth[place]++
			key := fmt.Sprint(place, nth[place], holder(found))
			if (!stored[found.Secret] || slices.Equal(found.Path, refreshVarPath)) && !slices.Contains(values[key], found.Secret) {
				values[key], sources[key] = append(values[key], found.Secret), found.Address
			}
		}
	}
	r := rotation{placeholders: map[string]string{}, sources: map[string]bool{}}
	for i, key := range allKeys(values) {
		if len(values[key]) > 1 {
			r.sources[sources[key]] = true
			share(r.placeholders, values[key], fmt.Sprintf("\x00credential %d\x00", i))
		}
	}
	r.replace = credential.Replacer(r.placeholders)
	return r
}

// share gives some secrets one placeholder. A token can have several sources, so any secret that
// already shares a placeholder with one of them gets the new one too.
func share(placeholders map[string]string, secrets []string, placeholder string) {
	for _, secret := range secrets {
		if earlier, shared := placeholders[secret]; shared {
			for other := range placeholders {
				if placeholders[other] == earlier {
					placeholders[other] = placeholder
				}
			}
		}
		placeholders[secret] = placeholder
	}
}

// refreshVarPath is the Path of a variable that the user has called a credential.
var refreshVarPath = value.Path{"--refresh-var"}

func (p plans) credentials(plan *planfile.Plan) []credential.Credential {
	found := credential.Find(plan)
	for _, name := range p.opts.RefreshVars {
		if text := value.Text(plan.Variables[name].Value); text != "" {
			found = append(found, credential.Credential{Address: "var." + name, Path: refreshVarPath, Secret: text})
		}
	}
	return found
}

// same reports whether two values are equal but for rotated credentials.
func (r rotation) same(a, b value.Value) bool {
	if value.Equal(a, b) {
		return true
	}
	if len(r.placeholders) == 0 {
		return false
	}
	if sameShape(a, b) {
		return !slices.ContainsFunc(value.Keys(a, b), func(key string) bool { return !r.same(child(a, key), child(b, key)) })
	}
	first, second := value.Text(a), value.Text(b)
	return first != "" && second != "" && r.canonical(first) == r.canonical(second)
}

// canonical replaces each rotated credential in a text, also inside base64, by its placeholder.
func (r rotation) canonical(text string) string {
	if placeholder, ok := r.placeholders[text]; ok {
		return placeholder
	}
	return credential.Rewrite(text, r.replace, func(content string) string { return fmt.Sprintf("\x00base64 %q\x00", content) })
}
