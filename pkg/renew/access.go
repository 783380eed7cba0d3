package renew

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Access is where a provider connects to, and the token that it starts the apply with.
type Access struct {
	// CA is in PEM. It is empty for the system's authorities.
	Host, CA, Token string
}

// Access returns how a provider reaches its cluster when the renewed plan is applied. known is
// false unless it logs in with a token, and its host and that token are certain before the apply.
func (p *Plan) Access(provider planfile.Provider) (access Access, known bool) {
	logins := slices.DeleteFunc(p.Logins(), func(l *Login) bool { return l.Address != provider.Address })
	if len(logins) != 1 { // OpenTofu's log does not say which instance of a provider a step went through
		return access, false
	}
	login, known := logins[0], true
	setting := func(name, variable string) string {
		v := p.setting(login, name, nil)
		known = known && !value.IsUnknown(v)
		return cmp.Or(value.Text(v), p.opts.Getenv(variable))
	}
	access.Host, access.CA = setting("host", "KUBE_HOST"), setting("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA")
	if setting("proxy_url", "KUBE_PROXY_URL")+setting("client_certificate", "KUBE_CLIENT_CERT_DATA") != "" {
		return access, false
	}
	texts, _ := p.tokenTexts(login)
	token := p.setting(login, "token", nil)
	access.Token = cmp.Or(value.Text(token), strings.TrimSpace(strings.Join(texts, " ")))
	// It is not known what is done to the text of a file or an ephemeral variable, unless that is a token as it stands.
	isWhole := func(c credential.Credential) bool { return c.Secret == access.Token }
	if value.IsUnknown(token) && !slices.ContainsFunc(credential.InResult("", "", access.Token, time.Time{}), isWhole) {
		return access, false
	}
	for _, s := range p.edits.swaps {
		if s.old == access.Token {
			access.Token = s.new
		}
	}
	return access, known && access.Host != "" && access.Token != "" && len(p.edits.reads) == 0
}
