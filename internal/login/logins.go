package login

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// Login is all that is known of how one configuration of a provider logs in. Its methods are safe for concurrent use.
type Login struct {
	// Login is set for a cluster provider. Login.Provider is also the name that the plugin passes as Request.Login.
	report.Login
	// Used is the provider as a plan's changes have it. OpenTofu's instances of one block share it.
	Used planfile.Provider
	// Pending says that the apply has work for the provider.
	Pending bool

	// These say where the login comes from. If none is set, that is a file, such as a kubeconfig, or the environment.
	// Anew is set if each apply gets a new one by itself: from an exec plugin, an ephemeral resource or
	// a deferred read, or because the provider makes its own.
	Anew bool
	// Issued is set if it comes from a data source that issues credentials. AliveUntil is when the first of those may end.
	Issued     bool
	AliveUntil time.Time
	// Read is set if it comes from any other data source or from a resource, which only a new plan reads again.
	Read bool
	// Variables are the root variables that go into it, by name.
	Variables []string
	// Kubeconfig is the pending step that writes the provider's kubeconfig, or nil. What that is given counts as its login.
	Kubeconfig *planfile.Change

	// Issuer is where new tokens come from, if KeptAlive is set. path leads to the token in its result.
	Issuer *Source
	path   value.Path

	// config is the provider block. Where OpenTofu's for_each makes several instances of it, this is the nth.
	config   eval.ProviderBlock
	instance address.Part
	nth      int
}

// Renewable reports whether another round can give the provider another login.
func (l *Login) Renewable() bool { return l.Anew || l.Issued || l.Read }

// LoginOf returns the login of any provider.
func (p *Survey) LoginOf(used planfile.Provider) *Login {
	if i := slices.IndexFunc(p.Logins(), func(l *Login) bool { return l.Used == used }); i >= 0 {
		return p.logins[i]
	}
	return p.trace(used)
}

// trace finds where a provider's login comes from.
func (p *Survey) trace(used planfile.Provider) *Login {
	l := &Login{Used: used, Anew: provider.MakesOwnLogin(used.Source, "")}
	var references []*eval.Source
	for _, setting := range p.World().Provider(used) {
		switch name := setting.Name(); {
		case slices.Contains(setting.Path, "exec") || provider.MakesOwnLogin(used.Source, setting.Path[0]):
			l.Anew = l.Anew || !isUnset(setting.Term.Value())
		case (name == "config_path" || name == "config_paths") && p.writerOf(setting) != nil:
			l.Kubeconfig = p.writerOf(setting)
			references = append(references, p.SourcesOf(*l.Kubeconfig)(value.Path{"content"})...)
		case credential.IsLogin(name), name == "kubernetes": // Helm's settings for the cluster can be given as one object
			references = append(references, p.search.In(setting.Term)...)
		}
	}
	for _, ref := range references {
		var end time.Time
		for _, c := range p.IssuedTo(ref) {
			end = credential.Earlier(end, c.AliveUntil())
		}
		switch l.AliveUntil = credential.Earlier(l.AliveUntil, end); {
		case ref.KeysOnly:
		case ref.Kind == eval.Variable:
			l.Variables = append(l.Variables, strings.TrimPrefix(ref.Address, "var."))
		case ref.Kind != eval.Object:
		case p.isReadDuringApply(ref.Address):
			l.Anew = true
		case !end.IsZero():
			l.Issued = true
		default:
			l.Read = true
		}
	}
	l.Variables = slices.Compact(slices.Sorted(slices.Values(l.Variables)))
	return l
}

// isReadDuringApply reports whether an address is that of an ephemeral resource or of a deferred read.
func (p *Survey) isReadDuringApply(addr string) bool {
	return strings.HasPrefix(address.Parse(addr).Resource.Name, "ephemeral.") ||
		slices.ContainsFunc(p.plan.Changes, func(c planfile.Change) bool { return c.Action == planfile.Read && c.Address == addr })
}

// Logins says for each configuration of a cluster provider whether its token can be kept alive.
func (p *Survey) Logins() []*Login {
	isCluster := func(source string) bool { return provider.IsCluster(source, p.opts.Providers) }
	if p.logins != nil || !slices.ContainsFunc(value.Names(p.plan.Providers), isCluster) {
		return p.logins
	}
	p.logins = []*Login{}
	for _, c := range p.providerBlocks() {
		used := p.provider(c)
		// Of an ephemeral block's provider, only namespace/name is known.
		hasSteps := slices.ContainsFunc(p.Pending(), func(step planfile.Change) bool { return step.Provider == used })
		opens := slices.ContainsFunc(p.Pending(), func(step planfile.Change) bool {
			return step.Provider == planfile.Provider{Source: provider.Short(used.Source)}
		})
		if !isCluster(used.Source) || p.block(c) == nil && !hasSteps {
			continue
		}
		instances, traced := p.World().ProviderInstances(c), p.trace(used)
		for nth, instance := range slices.SortedFunc(maps.Keys(instances), func(a, b address.Part) int { return strings.Compare(a.Key, b.Key) }) {
			l := *traced
			if l.Provider, l.Pending, l.config, l.instance, l.nth = c.String(), hasSteps || opens, c, instance, nth; instance.Keyed {
				l.Provider += `["` + instance.Key + `"]`
			}
			if err := p.findIssuer(&l, instances[instance]); err != nil {
				l.Reason = err.Error()
			} else {
				l.KeptAlive, l.Source = true, l.Issuer.Address
			}
			p.logins = append(p.logins, &l)
		}
	}
	p.settleOverrides()
	return p.logins
}

// at returns the value of the argument or block at a path, or nil, and what can reach it.
func (p *Survey) at(all []eval.Setting, path value.Path) (v value.Value, references []*eval.Source) {
	for _, setting := range all {
		part := setting.Term.Value()
		if value.HasPrefix(setting.Path, path) && !isUnset(part) || value.HasPrefix(path, setting.Path) && value.IsUnknown(part) {
			v, references = part, append(references, p.search.In(setting.Term)...)
		}
	}
	return v, references
}

func isUnset(v value.Value) bool {
	return v == nil || value.Equal(v, "") || value.Equal(v, value.List{})
}

// findIssuer sets where a login's new tokens come from, or says why it can have none.
func (p *Survey) findIssuer(l *Login, all []eval.Setting) error {
	plugin := provider.PluginOf(l.Used.Source)
	switch {
	case p.block(l.config) == nil:
		return errors.New("it has no provider block")
	case p.block(l.config)["for_each"] != nil && !l.instance.Keyed:
		return errors.New("its for_each cannot be worked out")
	case plugin == nil:
		return errors.New("the provider is not known to take an exec plugin")
	}
	var inFile value.Object
	setting := func(name string) value.Value {
		v, has := inFile[name]
		if !has {
			v, _ = p.at(all, value.Extend(plugin.Under, name))
		}
		return v
	}
	if l.Kubeconfig != nil && setting("token") == nil && setting("load_config_file") == nil && p.opts.Getenv("KUBE_HOST")+p.opts.Getenv("KUBE_LOAD_CONFIG_FILE") == "" {
		inFile = l.inKubeconfig()
	}
	for _, name := range value.Names(provider.OtherLogins) {
		v := setting(name)
		l.Safe = v != nil && (name == "exec" || name == "client_certificate") && setting("token") == nil && l.AliveUntil.IsZero()
		switch {
		case name == "token" || v == nil:
		case value.IsUnknown(v):
			return fmt.Errorf("it may log in with %s, whose value cannot be worked out", name)
		case name == "exec":
			return errors.New("it has an exec plugin of its own, which gets new tokens by itself")
		default:
			return fmt.Errorf("it logs in with %s", name)
		}
	}
	if setting("token") == nil {
		return errors.New("it has no token argument")
	}
	if err := p.checkEnvironment(l, plugin, setting); err != nil {
		return err
	}
	if inFile != nil {
		return p.findToken(l, p.SourcesOf(*l.Kubeconfig)(value.Path{"content"}), func(*eval.World) value.Value { return inFile["token"] })
	}
	_, references := p.at(all, value.Extend(plugin.Under, "token"))
	return p.findToken(l, references, func(world *eval.World) value.Value {
		token, _ := p.at(world.ProviderInstances(l.config)[l.instance], value.Extend(plugin.Under, "token"))
		return token
	})
}

// checkEnvironment finds a login that the provider would take from outside its block. Its own
// token overrides that, and a plugin does not.
func (p *Survey) checkEnvironment(l *Login, plugin *provider.Plugin, setting func(name string) value.Value) error {
	for _, name := range value.Names(provider.OtherLogins) {
		for _, variable := range provider.OtherLogins[name] {
			// A provider that has load_config_file reads no kubeconfig beside the plugin, wherever that is.
			if p.opts.Getenv(variable) != "" && (plugin.LoadsDespitePlugin == nil || !strings.HasPrefix(name, "config_path")) {
				return fmt.Errorf("%s is set in the environment, and would be preferred to an exec plugin", variable)
			}
		}
	}
	switch loads := cmp.Or[any](setting("load_config_file"), p.opts.Getenv("KUBE_LOAD_CONFIG_FILE")); {
	case plugin.LoadsDespitePlugin == nil || fmt.Sprint(loads) == "false":
		return nil
	case plugin.LoadsDespitePlugin.MatchString(p.plan.Providers[l.Used.Source]):
		return errors.New("it also reads a kubeconfig file. Set load_config_file = false")
	case setting("host") == nil || setting("cluster_ca_certificate") == nil:
		return errors.New("it may need a kubeconfig file, which it would not read beside a plugin. Set host and cluster_ca_certificate, or load_config_file = false")
	default:
		return nil
	}
}

// findToken finds the source from which a token comes unchanged. A frozen token is known by its
// value. One that is read during the apply has none yet, so each that could be it is given a marker for a value.
func (p *Survey) findToken(l *Login, references []*eval.Source, tokenIn func(*eval.World) value.Value) error {
	var candidates []credential.Credential
	marked := map[string]value.Value{}
	for _, ref := range references {
		candidates = append(candidates, p.reachedBy(ref)...)
		if len(ref.Path) > 0 && p.isReadDuringApply(ref.Address) {
			if marked[ref.Address] == nil {
				marked[ref.Address] = p.object(ref.Address)
			}
			// Mixed case keeps it from surviving lower() or upper(). It survives trimspace(), as a token does.
			late := credential.Credential{Address: ref.Address, Path: ref.Path, Secret: fmt.Sprintf("Token %d of tfreplan", len(candidates))}
			candidates, marked[ref.Address] = append(candidates, late), setAt(marked[ref.Address], ref.Path, late.Secret)
		}
	}
	token := tokenIn(p.WorldWith(marked))
	i := slices.IndexFunc(candidates, func(c credential.Credential) bool { return token == c.Secret && p.isAlone(c) })
	switch {
	case len(references) == 1 && references[0].Kind == eval.Variable, i >= 0 && strings.HasPrefix(candidates[i].Address, "var."):
		return fmt.Errorf("its token comes from the variable %s, which tfreplan cannot read again", strings.Join(l.Variables, " or "))
	case i < 0 || p.Err() != nil:
		return errors.New("its token is not a credential that tfreplan recognises, taken unchanged from one data source or ephemeral resource")
	case marked[candidates[i].Address] == nil && candidates[i].AliveUntil().IsZero():
		return fmt.Errorf("its token, from %s, shows no expiry", candidates[i].Address)
	}
	l.Issuer, l.path = p.Source(candidates[i].Address), candidates[i].Path
	return l.Issuer.Obstacle
}

// isAlone reports whether no other credential is in the same string. Which of several a minted one succeeds is not certain.
func (p *Survey) isAlone(c credential.Credential) bool {
	return !slices.ContainsFunc(p.CredentialsOf(c.Address), func(other credential.Credential) bool {
		return other.Secret != c.Secret && slices.Equal(other.Path, c.Path)
	})
}

// Request is what a provider tells the plugin.
type Request struct {
	// Login is the Provider of one of Survey.Logins.
	Login string `json:"login"`
	// Token is the value that the provider's token argument would have had.
	Token string `json:"token"`
	// Arguments is for Login.Arguments.
	Arguments []map[string]planfile.Value `json:"arguments"`
	// Process is the ID of the provider's process. The plugin adds it.
	Process int `json:"process"`
}

// Arguments returns the arguments that the apply gave the login's source, for a minting plan.
func (l *Login) Arguments(request Request) map[string]planfile.Value {
	if l.Issuer.Arguments == nil && l.nth < len(request.Arguments) {
		return request.Arguments[l.nth]
	}
	return l.Issuer.Arguments
}

// Recognise returns what the token is that the apply has for the login. known are the credentials
// that were read before the apply. Any other token was read after the apply started.
func (l *Login) Recognise(request Request, known []credential.Credential, applyStarted time.Time) (credential.Credential, bool) {
	for _, c := range slices.Concat(known, l.Issuer.CredentialsIn(setAt(l.Arguments(request), l.path, request.Token), applyStarted)) {
		if c.Secret == request.Token && c.Address == l.Issuer.Address && slices.Equal(c.Path, l.path) {
			return c, true
		}
	}
	return credential.Credential{}, false
}

// Key is the same for all logins that can share their tokens.
func (l *Login) Key() string { return value.Join(l.Issuer.Address, l.path) }
