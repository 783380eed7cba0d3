package credential

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
)

// issuer describes a data source that issues a new credential on each read.
type issuer struct {
	kind string
	// attributes are the names, at any depth, under which every string is secret.
	attributes []string
	// copies are the attributes that repeat a secret inside a longer text, such as a kubeconfig.
	// The rest of that text is no secret, and a change to it is drift.
	copies []string
	// life is how long the credential lasts from the read, unless expiry knows better.
	life time.Duration
	// leastLife is set where a cached credential can end well before life is up.
	leastLife time.Duration
	expiry    func(result value.Value, read time.Time) time.Time
	// only, if set, tells the results that hold such a credential from those that do not.
	only func(result value.Value) bool
}

var issuers = map[string]issuer{
	"aws_eks_cluster_auth":              {kind: EKS, life: eksLife}, // found by its format
	"aws_ecr_authorization_token":       ecr,
	"aws_ecrpublic_authorization_token": ecr,
	"aws_codeartifact_authorization_token": {
		kind: "CodeArtifact token", attributes: []string{"authorization_token"}, expiry: timeAt("expiration"),
	},
	"aws_redshift_cluster_credentials":   redshift,
	"aws_redshiftserverless_credentials": redshift,
	"google_client_config": {
		kind: "Google access token", attributes: []string{"access_token"}, life: time.Hour, leastLife: 5 * time.Minute,
	},
	"google_service_account_access_token": {
		kind: "Google access token", attributes: []string{"access_token"}, life: time.Hour, expiry: afterLifetime,
	},
	"digitalocean_kubernetes_cluster": {
		kind: "DigitalOcean cluster token", attributes: []string{"token"}, copies: []string{"raw_config"},
		expiry: timeAt("kube_config", "0", "expires_at"),
	},
	"alicloud_cs_cluster_credential": {
		kind: "Alibaba cluster certificate", attributes: []string{"client_cert", "client_key"}, copies: []string{"kube_config"},
		expiry: timeAt("expiration"),
		// Without a duration, each read returns the same certificate, which lasts for years.
		only: func(result value.Value) bool { return lasting(result, "temporary_duration_minutes", "m") > 0 },
	},
	"alicloud_cr_ee_instances": {kind: "Alibaba registry token", attributes: []string{"authorization_token"}, life: time.Hour},
	"yandex_client_config": {
		kind: "Yandex IAM token", attributes: []string{"iam_token"}, life: 12 * time.Hour, leastLife: time.Hour,
	},
	"github_app_token":                       {kind: "GitHub App token", attributes: []string{"token"}, life: time.Hour},
	"vault_aws_access_credentials":           vault("access_key", "secret_key", "security_token"),
	"vault_azure_access_credentials":         vault("client_id", "client_secret"),
	"vault_kubernetes_service_account_token": vault("service_account_token"),
	"vault_generic_secret":                   vault("data", "data_json"),
	"vault_ldap_dynamic_credentials":         vault("username", "password", "distinguished_names"),
	// It has a lease too, of which the provider keeps nothing.
	"vault_nomad_access_token": {kind: vaultLease, attributes: []string{"accessor_id", "secret_id"}, life: vaultChildLife},
}

var ecr = issuer{kind: "ECR token", attributes: []string{"password", "authorization_token"}, expiry: timeAt("expires_at")}

var redshift = issuer{kind: "Redshift password", attributes: []string{"db_password"}, expiry: timeAt("expiration")}

const (
	vaultLease = "Vault lease"
	// vaultChildLife is the life of the provider's own token, which takes its leases with it.
	vaultChildLife = 20 * time.Minute
)

func vault(attributes ...string) issuer {
	return issuer{
		kind: vaultLease, attributes: attributes, life: vaultChildLife,
		// What comes from the KV store has no lease, and is a value like any other.
		only: func(result value.Value) bool { return value.Text(result, "lease_id") != "" },
		expiry: func(result value.Value, read time.Time) time.Time {
			lease := lasting(result, "lease_duration", "s")
			if lease <= 0 {
				return time.Time{}
			}
			// Only some of Vault's data sources say when the lease began.
			return cmp.Or(timeAt("lease_start_time")(result, read), read).Add(min(lease, vaultChildLife))
		},
	}
}

// lasting reads an attribute that is a number of some unit, such as "s". It is zero if that is not set.
func lasting(result value.Value, attribute, unit string) time.Duration {
	d, _ := time.ParseDuration(fmt.Sprint(value.At(result, attribute)) + unit)
	return d
}

func timeAt(path ...string) func(value.Value, time.Time) time.Time {
	return func(result value.Value, _ time.Time) time.Time {
		at, _ := time.Parse(time.RFC3339, value.Text(result, path...)) // zero means not known
		return at
	}
}

func afterLifetime(result value.Value, read time.Time) time.Time {
	life, err := time.ParseDuration(value.Text(result, "lifetime"))
	if err != nil {
		return time.Time{}
	}
	return read.Add(life)
}

// secretStore matches the data sources that return what someone stored. A new
// value there is a decision, even if it looks like a rotated token.
var secretStore = regexp.MustCompile(`secret|^aws_ssm_parameter|^sops_|^onepassword_|^consul_keys|^kubernetes_config_map`)

// settings are the arguments of providers and backends that say who is calling, not where to.
var settings = regexp.MustCompile(`(^|_)(token|password|secret|credentials|jwt|passphrase)$` +
	`|^(access|secret|api|app|client|private)_key(_pem|_id)?$|^client_certificate(_pem)?$|^(username|session_name|conn_str)$`)

// IsSetting reports whether an argument of a provider or backend holds a credential.
func IsSetting(name string) bool {
	return settings.MatchString(name)
}

// Life returns how long a credential from the given data source or ephemeral
// resource type lasts, or zero if the type alone does not tell.
func Life(resourceType string) time.Duration {
	return issuers[resourceType].life
}

// isJobTokenVariable knows GitLab's job token where it has no prefix to be known by.
func isJobTokenVariable(name string) bool {
	return strings.EqualFold(name, "ci_job_token")
}
