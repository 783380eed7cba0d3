package renew

import (
	"slices"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// purpose is what pending work uses a value for. Several can be combined with |.
type purpose int

const (
	// forLogin is a provider's credential argument, such as token or password.
	forLogin purpose = 1 << iota
	// forProvider is any other argument of a provider.
	forProvider
	// forStep is an argument, provisioner or connection of a step or of a deferred read.
	forStep
	// forOutput is a root output that the plan changes.
	forOutput
)

type use struct {
	reference
	purpose purpose
}

// usedFor returns all that pending work uses a part of a data source, resource or variable for.
func (p *Plan) usedFor(addr string, path value.Path) (all purpose) {
	if p.uses == nil {
		p.findUses()
	}
	for _, u := range p.uses[blockOf(addr)] {
		if all&u.purpose == 0 && u.reaches(addr, path) {
			all |= u.purpose
		}
	}
	return all
}

func (p *Plan) findUses() {
	p.uses = map[string][]use{}
	listed := map[use]bool{}
	add := func(references []reference, what purpose) {
		for _, ref := range references {
			if u := (use{ref, what}); !listed[u] {
				listed[u], p.uses[ref.block()] = true, append(p.uses[ref.block()], u)
			}
		}
	}
	seen := map[planfile.Provider]bool{}
	for _, change := range p.origins.pending() {
		add(p.origins.ofStep(change), forStep)
		if seen[change.Provider] {
			continue
		}
		seen[change.Provider] = true
		for _, s := range p.origins.ofProvider(change.Provider) {
			// A session's name says who is calling, but an old one works as well as a new one.
			if isLogin := credential.IsSetting(s.name) && s.name != "session_name"; isLogin {
				add(s.references, forLogin)
			} else {
				add(s.references, forProvider)
			}
		}
	}
	for _, output := range p.original.Outputs {
		if output.Action != planfile.NoOp {
			add(p.origins.ofValue(output)(nil), forOutput)
		}
	}
}

// credentialsOf returns the credentials that the original plan has from a data source or variable.
func (p *Plan) credentialsOf(source string) []credential.Credential {
	return slices.DeleteFunc(slices.Clone(p.frozen), func(c credential.Credential) bool { return c.Address != source })
}

// credentialsUsedFor is usedFor of all the credentials of a source together.
func (p *Plan) credentialsUsedFor(source string) (all purpose) {
	for _, c := range p.credentialsOf(source) {
		all |= p.usedFor(source, c.Path)
	}
	return all
}
