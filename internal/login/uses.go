package login

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Purpose is what pending work uses a value for. Several can be combined with |.
type Purpose int

// The purposes.
const (
	// ForLogin is a provider's credential argument, such as token or password.
	ForLogin Purpose = 1 << iota
	// ForProvider is any other argument of a provider.
	ForProvider
	// ForStep is an argument, provisioner or connection of a step or of a deferred read.
	ForStep
	// ForOutput is a root output that the plan changes.
	ForOutput
)

// Use is one way in which pending work uses a value. Of those that differ only in their step, the first stands for all.
type Use struct {
	Purpose  Purpose
	Provider planfile.Provider
	Step     string
	source   *eval.Source
}

// UsedFor returns all that pending work uses a part of a data source, resource or variable for.
func (p *Survey) UsedFor(addr string, path value.Path) (all Purpose) {
	for _, u := range p.allUses()[BlockOf(addr)] {
		if all&u.Purpose == 0 && u.source.Reaches(addr, path) {
			all |= u.Purpose
		}
	}
	return all
}

// IsRead reports whether pending work other than a login reads a part of an object, if only for its keys.
func (p *Survey) IsRead(addr string, path value.Path) bool {
	return slices.ContainsFunc(p.allUses()[BlockOf(addr)], func(u Use) bool {
		return u.Purpose != ForLogin && eval.Source{Address: u.source.Address, Path: u.source.Path}.Reaches(addr, path)
	})
}

// FileOf returns the file that pending work reads in the call that a plan has recorded under a hash, or "".
func (p *Survey) FileOf(hash string) string {
	for _, u := range slices.Concat(slices.Collect(maps.Values(p.allUses()))...) {
		if u.source.File != nil && u.source.File.Hash() == hash {
			return u.source.File.Name()
		}
	}
	return ""
}

// IsNeeded reports whether pending work uses any instance of a block, or that is not known.
func (p *Survey) IsNeeded(block string) bool { return len(p.allUses()[block]) > 0 || p.Err() != nil }

// Configures returns the providers whose settings a data source reaches, whether or not they have work.
func (p *Survey) Configures(addr string) (providers []planfile.Provider) {
	for _, block := range p.providerBlocks() {
		if _, references := p.at(p.World().Provider(p.provider(block)), nil); slices.ContainsFunc(references, func(ref *eval.Source) bool { return ref.Reaches(addr, nil) }) {
			providers = append(providers, p.provider(block))
		}
	}
	return providers
}

// Needs returns the uses for which a credential has to be alive.
func (p *Survey) Needs(c credential.Credential) []Use {
	return slices.DeleteFunc(slices.Clone(p.allUses()[BlockOf(c.Address)]), func(u Use) bool {
		return !u.source.Reaches(c.Address, c.Path) || u.Purpose == ForOutput || u.Purpose != ForLogin && c.WasDead(p.plan.Created)
	})
}

// allUses returns the uses by the block, or the function, that they are of.
func (p *Survey) allUses() map[string][]Use {
	if p.uses != nil {
		return p.uses
	}
	p.uses = map[string][]Use{}
	listed := map[Use]bool{}
	add := func(by planfile.Change, references []*eval.Source, what Purpose) {
		for _, ref := range references {
			if u := (Use{what, by.Provider, "", ref}); !listed[u] {
				listed[u], p.uses[BlockOf(ref.Address)] = true, append(p.uses[BlockOf(ref.Address)], Use{what, by.Provider, by.Address, ref})
			}
		}
	}
	seen := map[planfile.Provider]bool{}
	for _, change := range p.Pending() {
		add(change, p.SourcesOfStep(change), ForStep)
		if seen[change.Provider] {
			continue
		}
		seen[change.Provider] = true
		for _, s := range p.World().Provider(change.Provider) {
			if credential.IsLogin(s.Name()) {
				add(change, p.search.In(s.Term), ForLogin)
			} else {
				add(change, p.search.In(s.Term), ForProvider)
			}
		}
	}
	for _, output := range p.plan.Outputs {
		if output.Action != planfile.NoOp {
			add(output, p.SourcesOf(output)(nil), ForOutput)
		}
	}
	return p.uses
}

// CredentialsOf returns the credentials that the plan has from a data source or variable.
func (p *Survey) CredentialsOf(source string) []credential.Credential {
	return slices.DeleteFunc(slices.Clone(p.Frozen), func(c credential.Credential) bool { return c.Address != source })
}

func (p *Survey) reachedBy(references ...*eval.Source) []credential.Credential {
	return slices.DeleteFunc(slices.Clone(p.Frozen), func(c credential.Credential) bool {
		return !slices.ContainsFunc(references, func(ref *eval.Source) bool { return ref.Reaches(c.Address, c.Path) })
	})
}

// IssuedTo returns the credentials that some references take from the plan, but for those from secret stores.
func (p *Survey) IssuedTo(references ...*eval.Source) []credential.Credential {
	return slices.DeleteFunc(p.reachedBy(references...), func(c credential.Credential) bool { return c.Stored })
}

// CredentialsUsedFor is UsedFor of all the credentials of a source together.
func (p *Survey) CredentialsUsedFor(source string) (all Purpose) {
	for _, c := range p.CredentialsOf(source) {
		all |= p.UsedFor(source, c.Path)
	}
	return all
}

// Issuers returns the data sources that have issued a credential which pending work needs.
func (p *Survey) Issuers() (sources []*Source) {
	for _, c := range p.Frozen {
		if !c.Stored && !strings.HasPrefix(c.Address, "var.") && !c.AliveUntil().IsZero() && len(p.Needs(c)) > 0 && !slices.Contains(sources, p.Source(c.Address)) {
			sources = append(sources, p.Source(c.Address))
		}
	}
	return sources
}

// IsEnding reports whether such a credential of a source has too little life left to start an apply on.
func (p *Survey) IsEnding(s *Source, now time.Time) bool {
	return slices.ContainsFunc(p.CredentialsOf(s.Address), func(c credential.Credential) bool { return c.IsEnding(now) && len(p.Needs(c)) > 0 })
}

// NeededSources returns what a fresh plan with -target has to read, to give pending work its
// credentials: each data source whose credential is in use, and each object that a provider logs in with.
func (p *Survey) NeededSources() (addresses []string) {
	for _, object := range p.plan.State.Objects {
		if p.UsedFor(object.Address, nil)&ForLogin != 0 || object.Data && p.CredentialsUsedFor(object.Address) != 0 {
			addresses = append(addresses, object.Address)
		}
	}
	return addresses
}
