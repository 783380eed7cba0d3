package gate

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
)

// What the editor, the plugin and the gate have to agree on.
const (
	// AddedPrefix starts the name of each variable and output that is added.
	AddedPrefix = "tfreplan_"
	// PluginCommand is the hidden command under which tfreplan is a provider's exec plugin.
	PluginCommand = "token-plugin"
	// PluginAPIVersion is the version of client-go's ExecCredential that the plugin prints.
	PluginAPIVersion = "client.authentication.k8s.io/v1beta1"
	// RequestVariable is the environment variable in which the plugin gets its request. One holds all
	// of it: providers pass several in a random order, and client-go would take each for a new plugin.
	RequestVariable = "TOKEN_PLUGIN_REQUEST"
)

// configuration judges the files that the copy adds. They are JSON, and may only give providers
// another login, carry what that needs in variables and outputs that nothing else names, and pin charts.
func (j *judge) configuration(added map[string][]byte) error {
	for name, text := range added {
		var file map[string]config.Block
		if !strings.HasPrefix(name, wire.ModulePrefix) || !strings.HasSuffix(name, ".tf.json") || json.Unmarshal(text, &file) != nil {
			return fmt.Errorf("%s is not in the approved plan", name)
		}
		sources := map[string][]byte{}
		for member := range j.approved.Archive {
			if path.Dir(member) == path.Dir(name) {
				sources[path.Base(member)], _ = j.approved.Read(member) // members has read it before
			}
		}
		blocks, err := config.Blocks(sources)
		m := module{self: j.Self, blocks: blocks, isRoot: path.Dir(name) == wire.ModulePrefix}
		for kind, labelled := range file {
			for label, body := range labelled {
				if kind == "resource" && label == ReleaseType && config.IsOverride(path.Base(name)) && j.pins(strings.TrimPrefix(path.Dir(name), wire.ModulePrefix), body) {
					continue
				}
				if err != nil || len(sources) == 0 || !m.allows(kind, label, body, config.IsOverride(path.Base(name))) {
					return fmt.Errorf("%s does more with %s %s than give a provider its login", name, kind, label)
				}
			}
		}
	}
	return nil
}

// ReleaseType is the resource whose version may be pinned.
const ReleaseType = "helm_release"

// pins reports whether overrides of releases in a module set only their version, and only where each
// approved step shows one. Terraform then refuses any other version than that.
func (j *judge) pins(moduleKey string, releases any) bool {
	for _, step := range index(j.approved, wire.PlanChange) {
		instance := address.Parse(step.Address)
		isPinned := instance.Modules.Key() == moduleKey && value.At(releases, strings.TrimPrefix(instance.Resource.Name, ReleaseType+".")) != nil
		if isPinned && step.New != nil && value.Text(wire.At(wire.Unpack(step.New), "version")) == "" {
			return false
		}
	}
	_, isObject := releases.(config.Block)
	return isObject && !slices.ContainsFunc(value.Keys(releases), func(name string) bool {
		return !slices.Equal(value.Keys(value.At(releases, name)), []string{"version"})
	})
}

// module is the approved blocks of one module.
type module struct {
	self   string
	blocks map[string]config.Block
	isRoot bool
}

func (m module) allows(kind, label string, body any, inOverride bool) bool {
	isOurs := func(name string) bool { return strings.HasPrefix(name, AddedPrefix) }
	switch kind {
	case "variable":
		return !inOverride && isOurs(label)
	case "output": // one of the root module would be stored in the state
		return !inOverride && isOurs(label) && !m.isRoot
	case "module":
		return inOverride && !slices.ContainsFunc(value.Keys(body), func(argument string) bool { return !isOurs(argument) })
	case "provider":
		return inOverride && !slices.ContainsFunc(config.List(body), func(entry any) bool {
			override, _ := entry.(config.Block)
			block := m.blocks["provider."+label+"."+value.Text(override, "alias")]
			return block == nil || !m.sameButForLogin("", block, config.Overridden(block, override))
		})
	default:
		return false
	}
}

// sameButForLogin compares the part of a provider block under a name with what an override makes of it.
func (m module) sameButForLogin(name string, was, now any) bool {
	wasText, _ := json.Marshal(was) // both came from JSON or are made of strings
	nowText, _ := json.Marshal(now)
	// The settings may be one expression, such as local.cluster, into which a login is merged.
	login, isMerged := strings.CutPrefix(value.Text(now), "${merge("+strings.TrimSuffix(strings.TrimPrefix(value.Text(was), "${"), "}")+", ")
	switch {
	case string(wasText) == string(nowText), credential.IsLogin(name):
		return true
	case name == "exec":
		plugin := config.Block{
			"api_version": PluginAPIVersion, "command": config.Escape(m.self), "args": []any{PluginCommand, value.Text(now, "args", "1")},
			"env": config.Block{RequestVariable: value.Text(now, "env", RequestVariable)},
		}
		return now == nil || reflect.DeepEqual(now, plugin)
	case isMerged:
		parsed, _ := config.Blocks(map[string][]byte{"login.tf": []byte("module \"m\" {\nlogin = " + strings.TrimSuffix(login, ")}") + "\n}\n")})
		was, now = config.Block{}, parsed["module.m"]["login"]
	case name == "dynamic" && now == nil: // its only block was exec
		now = config.Block{}
	}
	// A kubeconfig's token would be preferred to the plugin. So the provider may take just its cluster from that same file.
	if cluster, _ := ClusterOfKubeconfig(was); cluster != nil && value.At(now, "config_path") == nil && value.At(now, "exec", "command") != nil {
		was = config.Overridden(was.(config.Block), cluster)
	}
	keys := value.Keys(was, now)
	return len(keys) > 0 && reflect.TypeOf(was) == reflect.TypeOf(now) && !slices.ContainsFunc(keys, func(key string) bool {
		return !m.sameButForLogin(key, value.At(was, key), value.At(now, key))
	})
}

// ClusterOfKubeconfig returns, for settings that have only a config_path to say where the cluster is, the settings that read
// the one cluster of that file, and an expression for the decoded file. For any others it returns nil.
func ClusterOfKubeconfig(settings any) (cluster config.Block, file string) {
	name, isExpression := strings.CutSuffix(value.Text(settings, "config_path"), "\n}")
	if !isExpression || !strings.HasPrefix(name, "${") || value.At(settings, "host") != nil || value.At(settings, "cluster_ca_certificate") != nil {
		return nil, ""
	}
	file = "yamldecode(file(pathexpand(" + name[2:] + "\n)))"
	return config.Block{
		"config_path": nil, "host": "${one(" + file + ".clusters).cluster.server}",
		"cluster_ca_certificate": "${base64decode(one(" + file + `.clusters).cluster["certificate-authority-data"])}`,
	}, file
}
