package renew

import (
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Lifetime is how long a provider without a plugin can log in during an apply.
type Lifetime struct {
	// AliveUntil is when the first of its credentials may end. It is zero if none does, as with
	// a client certificate, an exec plugin of its own or a static token.
	AliveUntil time.Time
	// Unknown is set if its token may expire, and nothing says when.
	Unknown bool
	// Token names what its token is computed from. Providers with the same Token have the same token.
	Token string
}

// Lifetime returns how long a provider can log in when the renewed plan is applied. reads
// holds, by address, when that apply read data sources and opened ephemeral resources.
func (p *Plan) Lifetime(provider planfile.Provider, reads map[string]time.Time) (life Lifetime) {
	for _, s := range p.origins.ofProvider(provider) {
		for _, ref := range s.references {
			for _, c := range p.frozen {
				if _, readAgain := reads[c.Address]; !readAgain && ref.reaches(c.Address, c.Path) {
					life.AliveUntil = earlier(life.AliveUntil, p.current(c).AliveUntil())
				}
			}
		}
	}
	var names []string
	var unknownRead, knownRead bool
	for _, login := range p.Logins() {
		if login.Address != provider.Address {
			continue
		}
		texts, seen := p.tokenTexts(login)
		life.Unknown = life.Unknown || !seen
		for _, text := range texts {
			life.AliveUntil, life.Unknown = earlier(life.AliveUntil, credential.EndInText(text)), life.Unknown || credential.HidesItsEnd(text)
		}
		for _, ref := range p.origins.ofExpression(login.block.module, login.expression("token")) {
			names = append(names, value.Join(ref.address(), ref.path()))
			resourceType := address.Parse(ref.address()).Type()
			read, wasRead := reads[ref.address()]
			switch {
			case credential.IsStore(resourceType):
			case !wasRead && !p.isReadDuringApply(ref.address()):
				life.Unknown = life.Unknown || p.hasRotated(ref, texts)
			default:
				if end := credential.LeastEnd(resourceType, p.origins.arguments(ref.address()), read); wasRead && !end.IsZero() {
					life.AliveUntil, knownRead = earlier(life.AliveUntil, end), true
				} else {
					unknownRead = true
				}
			}
		}
	}
	// Beside a known issuer, any other read only supplies that issuer's arguments.
	life.Unknown = life.Unknown || unknownRead && !knownRead || p.origins.err() != nil
	slices.Sort(names)
	life.Token = strings.Join(names, " ")
	return life
}

// current returns the credential that the renewed plan has in the place of a frozen one.
func (p *Plan) current(frozen credential.Credential) credential.Credential {
	secret := replacer(p.edits.swaps, frozen.Address)(frozen.Secret)
	for _, c := range slices.Backward(p.issued) {
		if c.Secret == secret {
			return c
		}
	}
	return frozen
}

// hasRotated reports whether a data source gives a token of no known format, and gave another one to
// the last apply. Such a token is not static, and nothing says how long it lasts.
func (p *Plan) hasRotated(ref reference, tokens []string) bool {
	token := value.Text(p.origins.objects()[ref.address()], ref.path()...)
	if !address.Parse(ref.address()).IsData() || !slices.Contains(tokens, token) {
		return false
	}
	previous, _ := p.original.PreviousState() // if it cannot be read, it shows no rotation
	return slices.ContainsFunc(previous.Objects, func(o planfile.Object) bool {
		was := value.Text(o.Attributes, ref.path()...)
		return o.Address == ref.address() && was != "" && was != token
	})
}
