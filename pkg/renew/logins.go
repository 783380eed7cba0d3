package renew

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/provider"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Login is how one configuration of a cluster provider logs in. Its methods are safe for concurrent use.
type Login struct {
	// Login.Provider is also the name that the plugin passes as Request.Login.
	report.Login
	// Address is the provider's, as in a plan's changes. OpenTofu's instances of one block share it.
	Address string
	// Pending says that the apply has work for the provider.
	Pending bool
	// Issuer is where new tokens come from, if KeptAlive is set.
	Issuer *Source

	block *providerBlock
	// instance is that of the block, where OpenTofu's for_each makes several.
	instance address.Part
	// path leads to the token in the source's result.
	path value.Path
	// known are the credentials of the source that were read before the apply.
	known []credential.Credential
}

// providerBlock is a provider block, with the texts of its settings for the cluster.
type providerBlock struct {
	providerConfig
	block
	plugin provider.Plugin
	logins []*Login
}

// Logins says for each configuration of a cluster provider whether its token can be kept alive.
func (p *Plan) Logins() []*Login {
	if p.blocks == nil {
		p.findProviderBlocks()
	}
	var logins []*Login
	for _, b := range p.blocks {
		logins = append(logins, b.logins...)
	}
	return logins
}

func (p *Plan) findProviderBlocks() {
	p.blocks = []*providerBlock{}
	isCluster := func(source string) bool { return provider.IsCluster(source, p.opts.Providers) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(p.original.Providers)), isCluster) {
		return
	}
	pending := map[planfile.Provider]bool{}
	for _, change := range p.origins.pending() {
		pending[change.Provider] = true
	}
	for _, path := range p.modulesWithProviders() {
		for _, name := range slices.Sorted(maps.Keys(p.module(path).blocks)) {
			labels := strings.Split(name, ".")
			if labels[0] != "provider" {
				continue
			}
			config := providerConfig{path, labels[1], labels[2]}
			used := p.provider(config)
			if !isCluster(used.Source) {
				continue
			}
			b := &providerBlock{providerConfig: config, block: p.module(path).blocks[name], plugin: provider.PluginOf(used.Source, p.original.Providers[used.Source])}
			// Of an ephemeral block's provider, only namespace/name is known.
			isPending := pending[used] || pending[planfile.Provider{Source: provider.Short(used.Source)}]
			p.findLogins(b, Login{Address: used.Address, Pending: isPending, block: b})
			p.blocks = append(p.blocks, b)
			delete(pending, used)
		}
	}
	// A provider needs no block at all, if the environment configures it.
	for _, source := range slices.Sorted(maps.Keys(p.original.Providers)) {
		b := &providerBlock{providerConfig: providerConfig{localName: p.module(nil).localName(provider.Short(source), "")}}
		if used := p.provider(b.providerConfig); isCluster(source) && pending[used] {
			b.logins = []*Login{{Login: report.Login{Provider: b.String(), Reason: "it has no provider block"}, Address: used.Address, Pending: true, block: b}}
			p.blocks = append(p.blocks, b)
		}
	}
	p.settleOverrides()
}

// findLogins gives a block one login, or with OpenTofu's for_each one for each instance.
func (p *Plan) findLogins(b *providerBlock, template Login) {
	instances, known := p.instances(b)
	if !known {
		template.Provider, template.Reason = b.String(), "its for_each cannot be worked out"
		b.logins = []*Login{&template}
		return
	}
	for _, instance := range instances {
		login := template
		login.Provider, login.instance = b.String(), instance
		if instance.Keyed {
			login.Provider += `["` + instance.Key + `"]`
		}
		if err := p.findIssuer(&login); err != nil {
			login.Reason = err.Error()
		} else {
			login.KeptAlive, login.Source = true, login.Issuer.Address
		}
		b.logins = append(b.logins, &login)
	}
}

// instances returns the keys of a provider block's instances. Without for_each it has one, with no key.
func (p *Plan) instances(b *providerBlock) (instances []address.Part, known bool) {
	forEach := b.argument("for_each")
	if forEach == "" {
		return []address.Part{{}}, true
	}
	list, known := p.origins.evaluate(b.module, "[for key, value in "+forEach+" : key]", nil).(value.List)
	for _, key := range list {
		instances = append(instances, address.Part{Key: fmt.Sprint(key), Keyed: true})
	}
	return instances, known && !value.HasUnknown(list)
}

// setting returns an expression for one of the block's settings for the cluster, or "" if it is not set.
func (b *providerBlock) setting(name string) string {
	in := func(b block) string {
		if name == "exec" { // only whether there is one matters
			var lists []string
			for _, exec := range b.nested(name) {
				lists = append(lists, exec.each("true"))
			}
			return "concat(" + strings.Join(append(lists, "[]"), ", ") + ")"
		}
		return b.argument(name)
	}
	switch b.plugin.Layout {
	case provider.InObject:
		if object := b.argument("kubernetes"); object != "" {
			return fmt.Sprintf("lookup(%s, %q, null)", object, name)
		}
		return ""
	case provider.InBlock:
		var lists []string
		for _, inner := range b.nested("kubernetes") {
			lists = append(lists, inner.each(cmp.Or(in(block{inner.body}), "null")))
		}
		return "one(concat(" + strings.Join(append(lists, "[]"), ", ") + "))"
	default:
		return in(b.block)
	}
}

// expression is setting for the login's own instance of the block.
func (l *Login) expression(name string) string {
	if l.block.setting(name) == "" {
		return ""
	}
	return inInstance(l.block.block, l.instance, l.block.setting(name))
}

// setting returns the value of one of a login's settings. The results in marked take the place of the plan's own.
func (p *Plan) setting(login *Login, name string, marked map[string]value.Value) value.Value {
	if login.expression(name) == "" {
		return nil
	}
	return p.origins.evaluate(login.block.module, login.expression(name), marked)
}

func isUnset(v value.Value) bool {
	return v == nil || value.Equal(v, "") || value.Equal(v, value.List{})
}

// findIssuer sets where a login's new tokens come from, or says why it can have none.
func (p *Plan) findIssuer(login *Login) error {
	b := login.block
	if b.plugin.Layout == provider.NoPlugin {
		return errors.New("the provider is not known to take an exec plugin")
	}
	for _, name := range slices.Sorted(maps.Keys(provider.OtherLogins)) {
		switch v := p.setting(login, name, nil); {
		case name == "token" || isUnset(v):
		case value.IsUnknown(v):
			return fmt.Errorf("it may log in with %s, whose value cannot be worked out", name)
		case name == "exec":
			return errors.New("it has an exec plugin of its own, which gets new tokens by itself")
		default:
			return fmt.Errorf("it logs in with %s", name)
		}
	}
	if isUnset(p.setting(login, "token", nil)) {
		return errors.New("it has no token argument")
	}
	if err := p.checkEnvironment(b, p.setting(login, "load_config_file", nil)); err != nil {
		return err
	}
	references := p.origins.ofExpression(b.module, login.expression("token"))
	candidates, marked := p.markCandidates(references)
	marker, _ := p.setting(login, "token", marked).(string)
	found, unchanged := candidates[marker]
	if !unchanged || p.origins.err() != nil {
		return noIssuer(references)
	}
	login.Issuer, login.path = p.source(found.source), found.path
	if found.endless {
		return fmt.Errorf("its token, from %s, shows no expiry", found.source)
	}
	return login.Issuer.obstacle
}

// checkEnvironment finds a login that the provider would take from outside its block. Its own
// token overrides that, and a plugin does not.
func (p *Plan) checkEnvironment(b *providerBlock, loadConfigFile value.Value) error {
	for _, name := range slices.Sorted(maps.Keys(provider.OtherLogins)) {
		for _, variable := range provider.OtherLogins[name] {
			// With load_config_file off, a kubeconfig is not read wherever it is.
			if p.opts.Getenv(variable) != "" && (!b.plugin.LoadsKubeconfig || !strings.HasPrefix(name, "config_path")) {
				return fmt.Errorf("%s is set in the environment, and would be preferred to an exec plugin", variable)
			}
		}
	}
	if loadConfigFile == nil {
		loadConfigFile = p.opts.Getenv("KUBE_LOAD_CONFIG_FILE")
	}
	if b.plugin.LoadsKubeconfig && !value.Equal(loadConfigFile, false) && !value.Equal(loadConfigFile, "false") {
		return errors.New("it also reads a kubeconfig file. Set load_config_file = false")
	}
	return nil
}

func noIssuer(references []reference) error {
	for _, ref := range references {
		if name, isVariable := strings.CutPrefix(ref.block(), "var."); isVariable && len(references) == 1 {
			return fmt.Errorf("its token comes from the variable %s, which tfreplan cannot read again", name)
		}
	}
	return errors.New("its token is not a credential that tfreplan recognises, taken unchanged from one data source or ephemeral resource")
}

// Arguments returns the arguments that the apply gave the login's source, for Source.MintingPlan.
func (l *Login) Arguments(request Request) map[string]planfile.Value {
	if l.Issuer.arguments != nil {
		return l.Issuer.arguments
	}
	if i := slices.Index(l.block.logins, l); i < len(request.Arguments) {
		return request.Arguments[i]
	}
	return nil
}

// recognise returns what the token that the apply has for the login is.
func (l *Login) recognise(request Request, applyStarted time.Time) (credential.Credential, bool) {
	// A token that is not yet known was read after the apply started.
	result := setAt(l.Arguments(request), l.path, request.Token)
	all := slices.Concat(l.known, credential.InResult(l.Issuer.Address, l.Issuer.resourceType, result, applyStarted))
	i := slices.IndexFunc(all, func(c credential.Credential) bool { return c.Secret == request.Token && slices.Equal(c.Path, l.path) })
	if i < 0 {
		return credential.Credential{}, false
	}
	return all[i], true
}

// AliveUntil returns how long the apply's own token is sure to last. It is zero for a token that
// turns out to be no credential that tfreplan recognises, or to have no end.
func (l *Login) AliveUntil(request Request, applyStarted time.Time) time.Time {
	own, _ := l.recognise(request, applyStarted)
	return own.AliveUntil()
}

// Token picks from minted credentials the one that succeeds the apply's own token.
func (l *Login) Token(request Request, minted *Minted) (token string, aliveUntil time.Time, err error) {
	own, recognised := l.recognise(request, time.Time{})
	for _, c := range minted.credentials {
		if recognised && succeeds(c, own) {
			return c.Secret, c.AliveUntil(), nil
		}
	}
	return "", time.Time{}, errors.New(otherCredential)
}

// Key is the same for all logins that can share their tokens.
func (l *Login) Key() string { return value.Join(l.Issuer.Address, l.path) }
