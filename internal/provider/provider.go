// Package provider holds what is known about the providers that talk to a cluster.
package provider

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
)

// cluster has the last part of each source address, so that forks and mirrors under another namespace or host count too.
var cluster = []string{"kubernetes", "helm", "kubectl", "kustomization", "flux", "argocd", "carvel"}

// IsCluster reports whether a source address is a cluster provider's, or ends in one of more.
func IsCluster(source string, more []string) bool {
	source = strings.ToLower(source)
	return slices.Contains(cluster, path.Base(source)) || slices.ContainsFunc(more, func(name string) bool {
		return strings.HasSuffix("/"+source, "/"+strings.ToLower(name))
	})
}

// Short returns a source address without its host.
func Short(source string) string {
	parts := strings.Split(source, "/")
	return strings.Join(parts[max(0, len(parts)-2):], "/")
}

// ownLogins lists the providers that make a short-lived login for themselves when they start, each
// with the setting that has them do so. Vault's provider always makes a child token.
var ownLogins = map[string]string{"vault": "", "github": "app_auth"}

// MakesOwnLogin reports whether a provider does so under a setting or, with "", under any.
func MakesOwnLogin(source, setting string) bool {
	needed, listed := ownLogins[path.Base(source)]
	return listed && needed == setting
}

// HidesErrors reports whether a provider takes any error in reading a release to mean that it is gone. versions are by source.
func HidesErrors(source string, versions map[string]string) bool {
	return path.Base(source) == "helm" && !strings.HasPrefix(versions[source], "1.") && !strings.HasPrefix(versions[source], "2.")
}

// InMetadata returns the name or the namespace of a release, an object or a manifest, or "" if that is not known.
func InMetadata(object value.Value, field string) string {
	return cmp.Or(value.Text(object, field), value.Text(object, "metadata", field), value.Text(object, "metadata", "0", field), value.Text(object, "manifest", "metadata", field))
}

// Plugin describes how a provider takes an exec plugin.
type Plugin struct {
	// Under leads to the block or object that has the settings for the cluster. It is empty for the provider block itself.
	Under value.Path
	// LoadsDespitePlugin is set if it reads ~/.kube/config unless load_config_file is false. With a plugin, only these versions do.
	LoadsDespitePlugin *regexp.Regexp
}

var plugins = map[string]*Plugin{
	"kubernetes": {},
	"kubectl":    {LoadsDespitePlugin: regexp.MustCompile(`^(0|1\.(\d|1[0-3]))\.`)},
	"helm":       {Under: value.Path{"kubernetes"}},
}

// PluginOf returns how the provider with a source address takes an exec plugin, or nil if it is not known to.
func PluginOf(source string) *Plugin { return plugins[path.Base(source)] }

// OtherLogins are the arguments with which client-go would use another login than the
// plugin, each with the environment variables that it falls back to.
var OtherLogins = map[string][]string{
	"token":              {"KUBE_TOKEN"},
	"username":           {"KUBE_USER", "KUBE_USERNAME"},
	"password":           {"KUBE_PASSWORD"},
	"client_certificate": {"KUBE_CLIENT_CERT_DATA"},
	"client_key":         {"KUBE_CLIENT_KEY_DATA"},
	"config_path":        {"KUBE_CONFIG_PATH"},
	"config_paths":       {"KUBE_CONFIG_PATHS"},
	"exec":               nil,
}
