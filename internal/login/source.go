package login

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Source is a data source or ephemeral resource that credentials come from. Its methods are
// safe for concurrent use.
type Source struct {
	Address string
	// Expires is when the first of the credentials that the plan has from it expires, or zero.
	Expires time.Time

	Type string
	// Obstacle says why no credential can be minted from it, and is nil if one can.
	Obstacle error

	// Provider is the one that it is read through. A block that does the same has to stand in the module with the
	// key Module, where addresses start with Prefix, and to have a ProviderArgument such as aws.east.
	Provider                         planfile.Provider
	Module, Prefix, ProviderArgument string
	// ReadFirst are the credential sources that this provider needs, each with its own provider's address.
	ReadFirst map[string]string

	// argumentNames are those that its block sets. Arguments are their values, or nil if
	// they are known only during the apply.
	argumentNames []string
	Arguments     value.Object

	named      planfile.Named
	leaseLimit time.Duration
}

// Source returns the data source or ephemeral resource at an address.
func (p *Survey) Source(addr string) *Source {
	if p.sources[addr] != nil {
		return p.sources[addr]
	}
	instance := address.Parse(addr)
	s := &Source{Address: addr, Type: instance.Type(), ReadFirst: map[string]string{}, named: p.plan.Named}
	p.sources[addr] = s
	frozen := p.CredentialsOf(addr)
	for _, c := range frozen {
		s.Expires = credential.Earlier(s.Expires, c.Expires)
	}
	switch issued := slices.ContainsFunc(frozen, func(c credential.Credential) bool { return !c.Stored }); {
	case p.Blocks(instance.Modules)[instance.Resource.Name] == nil:
		s.Obstacle = fmt.Errorf("%s is not in the plan's configuration", addr)
	case !issued && credential.IsStore(s.Type):
		s.Obstacle = fmt.Errorf("%s is a secret store, which issues no new tokens", addr)
	case s.Type == "terraform_remote_state":
		s.Obstacle = fmt.Errorf("%s returns what another apply stored, and issues no new tokens", addr)
	case !instance.IsData() && !credential.HasDataSource(s.Type):
		s.Obstacle = fmt.Errorf("%s has no data source that is known to issue the same token", addr)
	default:
		p.findArguments(s)
		if s.Obstacle = p.findProvider(s); s.Obstacle == nil {
			s.Obstacle, s.leaseLimit = p.findProviderNeeds(s), p.leaseLimit(s.Provider)
		}
	}
	return s
}

// CredentialsIn returns those in a result of the source, given when the Terraform that read it had started.
func (s *Source) CredentialsIn(result value.Value, started time.Time) []credential.Credential {
	return endLeases(credential.InResult(s.Address, result, started, s.named), func(string) time.Time { return started.Add(s.leaseLimit) })
}

func endLeases(found []credential.Credential, latest func(source string) time.Time) []credential.Credential {
	for i, c := range found {
		if c.Kind == credential.VaultLease {
			found[i].Expires = credential.Earlier(c.Expires, latest(c.Address))
		}
	}
	return found
}

// leaseLimit returns the life of a Vault provider's child token, which takes its leases with it.
func (p *Survey) leaseLimit(used planfile.Provider) time.Duration {
	settings := p.World().Provider(used)
	if skips, _ := p.at(settings, value.Path{"skip_child_token"}); fmt.Sprint(skips) == "true" {
		return math.MaxInt64
	}
	seconds, _ := p.at(settings, value.Path{"max_lease_ttl_seconds"})
	limit, _ := time.ParseDuration(fmt.Sprintf("%vs", cmp.Or[any](seconds, p.opts.Getenv("TERRAFORM_VAULT_MAX_TTL"))))
	return cmp.Or(limit, credential.VaultChildLife)
}

func (p *Survey) findArguments(s *Source) {
	// This only delays Vault's ephemeral resources, and their data sources lack it.
	s.argumentNames = slices.DeleteFunc(p.World().Block(s.Address).Names(), func(name string) bool { return name == "mount_id" })
	result, arguments := p.object(s.Address), value.Object{}
	for _, name := range s.argumentNames {
		argument, found := value.Child(result, name)
		if !found || value.HasUnknown(argument) {
			return
		}
		arguments[name] = argument
	}
	s.Arguments = arguments
}

// findProvider finds the provider block that Terraform reads the source through.
func (p *Survey) findProvider(s *Source) error {
	used, key := p.World().Block(s.Address).Provider()
	c := p.ProviderBlock(used)
	s.Provider, s.Module, s.Prefix, s.ProviderArgument = p.provider(c), c.Module.Key(), c.Module.Prefix(), c.Reference()
	if key != nil {
		s.ProviderArgument += "[" + address.Quote(fmt.Sprint(key.Value())) + "]"
	}
	// The plan's own record settles it, where there is one.
	recorded := p.ProviderOf(s.Address)
	if recorded.Address != "" && recorded != s.Provider || p.plan.Providers[s.Provider.Source] == "" || key != nil && value.IsUnknown(key.Value()) {
		return fmt.Errorf("it is not certain which provider block reads %s", s.Address)
	}
	return nil
}

// findProviderNeeds looks at what the source's provider is configured from. A minting plan sees
// the state from before the apply. There, a role that the apply creates is unknown, and a
// provider with an unknown role would act as the runner itself.
func (p *Survey) findProviderNeeds(s *Source) error {
	for _, setting := range p.World().Provider(s.Provider) {
		for _, ref := range p.search.In(setting.Term) {
			for _, change := range p.plan.Changes {
				if change.Action != planfile.NoOp && change.After != nil && ref.Reaches(change.Address, nil) {
					return fmt.Errorf("%s is read through a provider whose configuration depends on %s, which is still to be applied", s.Address, change.Address)
				}
			}
			for _, c := range p.IssuedTo(ref) {
				if ref.Kind == eval.Variable {
					continue
				}
				needed := p.Source(c.Address)
				if needed.Obstacle != nil {
					return needed.Obstacle
				}
				s.ReadFirst[needed.Address] = needed.Provider.Address
				maps.Copy(s.ReadFirst, needed.ReadFirst)
			}
		}
	}
	return p.Err()
}

// writerOf returns the pending step that writes the file which a setting such as config_path names, or nil.
func (p *Survey) writerOf(setting eval.Setting) *planfile.Change {
	for _, step := range p.Pending() {
		if (step.Type == "local_file" || step.Type == "local_sensitive_file") && step.After != nil {
			refers := slices.ContainsFunc(p.search.In(setting.Term), func(ref *eval.Source) bool { return ref.Reaches(step.Address, nil) })
			if refers || value.Equal(setting.Term.Value(), value.At(step.After, "filename")) {
				return &step
			}
		}
	}
	return nil
}

// inKubeconfig returns what a login's generated kubeconfig says, as the settings of a provider. It returns nil
// unless that is all that the file says of clusters and users.
func (l *Login) inKubeconfig() value.Object {
	var file struct {
		Clusters, Users []struct{ Cluster, User map[string]string }
	}
	if yaml.Unmarshal([]byte(value.Text(l.Kubeconfig.After, "content")), &file) != nil || len(file.Clusters) != 1 || len(file.Users) != 1 {
		return nil
	}
	cluster, user := file.Clusters[0].Cluster, file.Users[0].User
	if len(cluster) != 2 || cluster["server"] == "" || cluster["certificate-authority-data"] == "" || len(user) != 1 {
		return nil
	}
	return value.Object{"config_path": nil, "host": cluster["server"], "cluster_ca_certificate": cluster["certificate-authority-data"], "token": user["token"]}
}
