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
	for _, ref := range p.tokenReferences(provider) {
		names = append(names, value.Join(ref.address(), ref.path()))
		if name, isVariable := strings.CutPrefix(ref.address(), "var."); isVariable {
			end, known := p.endOfVariable(name)
			life.AliveUntil, life.Unknown = earlier(life.AliveUntil, end), life.Unknown || !known
			continue
		}
		resourceType := address.Parse(ref.address()).Type()
		read, wasRead := reads[ref.address()]
		if !wasRead && !p.isReadDuringApply(ref.address()) || credential.IsStore(resourceType) {
			continue
		}
		end := credential.LeastEnd(resourceType, p.origins.arguments(ref.address()), read)
		if wasRead && !end.IsZero() {
			life.AliveUntil, knownRead = earlier(life.AliveUntil, end), true
		} else {
			unknownRead = true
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

func (p *Plan) tokenReferences(provider planfile.Provider) (references []reference) {
	for _, login := range p.Logins() {
		if token := login.block.setting("token"); login.Address == provider.Address && token != "" {
			references = append(references, p.origins.ofExpression(login.block.module, inInstance(login.block.block, login.instance, token))...)
		}
	}
	return references
}

// endOfVariable covers what a plan cannot show: the token in an ephemeral variable, and a Google
// token, whose text does not say when it was issued.
func (p *Plan) endOfVariable(name string) (end time.Time, known bool) {
	variable := p.original.Variables[name]
	if variable.Ephemeral {
		text := p.opts.Getenv("TF_VAR_" + name)
		if text == "" { // it comes from a file of variables
			return end, false
		}
		variable.Value = text
		for _, c := range credential.Find(&planfile.Plan{Variables: map[string]planfile.Variable{name: variable}}) {
			end = earlier(end, c.AliveUntil())
		}
	}
	return end, !credential.HidesItsEnd(value.Text(variable.Value))
}
