package login

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// This file writes the configuration that gives providers another login. It is in JSON, where an
// argument and a nested block are written alike. For provider "kubernetes" { token = local.token },
// the override file that gives it the plugin is:
//
//	{"provider": {"kubernetes": [{
//	  "token": null,
//	  "exec": {
//	    "api_version": "client.authentication.k8s.io/v1beta1",
//	    "command":     "/usr/local/bin/tfreplan",
//	    "args":        ["token-plugin", "/tmp/tfreplan-1/tokens"],
//	    "env":         {"TOKEN_PLUGIN_REQUEST": "${jsonencode({login = \"kubernetes\", token = local.token, arguments = []})}"}
//	  }
//	}]}}

// Overrides gathers what is added to a plan's configuration.
type Overrides struct {
	*Survey
	added map[addition]config.Block
	err   error
}

// addition is a block that is added to the module in a directory, or that overrides one there.
type addition struct{ directory, kind, label, alias string }

func (a *Overrides) add(in address.Module, what addition, arguments config.Block) {
	what.directory = directory(a.plan, in.Key())
	for name, other := range a.added[what] {
		if content, exists := arguments[name]; exists && !reflect.DeepEqual(other, content) {
			a.err = errors.New("its module is called several times, with logins that come in different ways")
		}
	}
	a.added[what] = config.Overridden(a.added[what], arguments)
}

// template writes an expression as a string in JSON.
func template(text string) string { return "${" + text + "}" }

// group returns the logins whose provider blocks are one and the same text, as in a module that is
// called several times. One override changes them all.
func (p *Survey) group(l *Login) []*Login {
	return slices.DeleteFunc(slices.Clone(p.logins), func(other *Login) bool {
		return other.config.Name() != l.config.Name() || directory(p.plan, other.config.Module.Key()) != directory(p.plan, l.config.Module.Key())
	})
}

// settleOverrides gives up the logins for which no override can be written.
func (p *Survey) settleOverrides() {
	for _, l := range p.logins {
		if a, _ := p.Overrides(nil); l.KeptAlive && a.addPlugin(p.group(l), []string{"", ""}) != nil {
			l.KeptAlive, l.Source, l.Reason = false, "", a.err.Error()
		}
	}
}

// Overrides gives a plugin to each provider that has pending work and whose token can be kept
// alive, and returns their logins. command is the plugin's program and its socket, or nil for no plugin.
func (p *Survey) Overrides(command []string) (a *Overrides, served []*Login) {
	a = &Overrides{Survey: p, added: map[addition]config.Block{}}
	for _, l := range p.Logins() {
		if command != nil && l.KeptAlive && l.Pending && !slices.Contains(served, l) && a.addPlugin(p.group(l), command) == nil {
			served = append(served, p.group(l)...)
		}
	}
	return a, served
}

func (a *Overrides) addPlugin(group []*Login, command []string) error {
	if i := slices.IndexFunc(group, func(l *Login) bool { return !l.KeptAlive }); i >= 0 {
		a.err = fmt.Errorf("it shares its provider block with %s, whose token cannot be kept alive", group[i].Provider)
		return a.err
	}
	late := slices.ContainsFunc(group, func(l *Login) bool { return l.Issuer.Arguments == nil })
	for _, l := range group {
		if l.nth > 0 {
			continue // the first instance's override serves all
		}
		name, arguments := template(a.passDown(address.Quote(l.config.String()), nil, l.config, "login", false)), []any{}
		if l.instance.Keyed {
			name += `["${each.key}"]`
		}
		for _, instance := range group {
			if late && instance.Used == l.Used {
				arguments = append(arguments, template(a.carryArguments(instance.Issuer, l.config, fmt.Sprint("arguments ", instance.nth))))
			}
		}
		a.override(l.config, a.block(l.config), provider.PluginOf(l.Used.Source).Under, func(original any) config.Block {
			token := cmp.Or[any](value.At(original, "token"), template(config.NativeText(original)+".token"))
			cluster, file := gate.ClusterOfKubeconfig(original)
			if l.Kubeconfig == nil {
				cluster = nil
			} else if token = template("one(" + file + ".users).user.token"); cluster == nil {
				a.err = errors.New("it logs in with config_path")
			}
			request := config.NativeText(config.Block{"login": name, "token": token, "arguments": arguments})
			return config.Overridden(cluster, config.Block{"token": nil, "exec": config.Block{
				"api_version": gate.PluginAPIVersion, "command": config.Escape(command[0]), "args": []any{gate.PluginCommand, config.Escape(command[1])},
				"env": config.Block{gate.RequestVariable: template("jsonencode(" + request + ")")},
			}})
		})
	}
	return a.err
}

// SetLogin gives a provider a constant for one of its login arguments, which nothing else can read
// there. nth says which is meant where a list of blocks has several at one path.
func (a *Overrides) SetLogin(used planfile.Provider, path value.Path, nth int, secret string) {
	c := a.ProviderBlock(address.ParseProvider(used.Address))
	original := a.block(c)
	if original == nil || original["for_each"] != nil || len(SameDirectory(a.plan, c.Module.Key())) > 1 {
		a.err = fmt.Errorf("the login of provider %s has changed, and its block serves several providers", c)
		return
	}
	earlier := addition{directory(a.plan, c.Module.Key()), "provider", c.LocalName, c.Alias}
	current, last := config.Overridden(original, a.added[earlier]), len(path)-1 // an earlier override of the same block stays
	delete(a.added, earlier)
	a.override(c, current, path[:last], func(any) config.Block {
		if nth--; nth != -1 {
			return nil
		}
		return config.Block{path[last]: template("sensitive(" + address.Quote(secret) + ")")}
	})
	if nth >= 0 {
		a.err = fmt.Errorf("%s of provider %s has changed, and is set in a way that cannot be overridden", value.FormatPath(path), c)
	}
}

// override sets arguments in each block or object that a path leads to in a provider block. An
// override replaces a nested block or an argument whole, so the rest of that is repeated.
func (a *Overrides) override(c eval.ProviderBlock, current config.Block, path value.Path, arguments func(original any) config.Block) {
	var set func(v any, path value.Path) any
	set = func(v any, path value.Path) any {
		switch v := v.(type) {
		case []any:
			return value.Map(v, func(_ string, element any) any { return set(element, path) })
		case string: // one expression for all of the settings, such as local.cluster
			if len(path) > 0 {
				return v
			}
			return "${merge(" + strings.TrimSuffix(strings.TrimPrefix(v, "${"), "}") + ", " + config.NativeText(arguments(v)) + ")}"
		case config.Block:
			if len(path) == 0 {
				return config.Overridden(v, arguments(v))
			}
			changed := maps.Clone(v)
			if inner, isSet := v[path[0]]; isSet {
				changed[path[0]] = set(inner, path[1:])
			}
			if dynamic := value.At(v, "dynamic", path[0]); dynamic != nil {
				changed["dynamic"] = setAt(v["dynamic"], path[:1], set(dynamic, append(value.Path{"content"}, path[1:]...)))
			}
			return changed
		default:
			return v
		}
	}
	for name, content := range set(current, path).(config.Block) {
		if name == "dynamic" && len(path) > 0 && value.At(content, path[0]) != nil {
			content = config.Block{path[0]: value.At(content, path[0])}
		} else if name == "dynamic" || name != "alias" && reflect.DeepEqual(content, a.block(c)[name]) {
			continue
		}
		a.add(c.Module, addition{kind: "provider", label: c.LocalName, alias: c.Alias}, config.Block{name: content})
	}
}

// Files returns the additions as members of the plan's archive, one for each block.
func (a *Overrides) Files() (map[string][]byte, error) {
	members := map[string][]byte{}
	for key, module := range a.plan.Modules {
		for what, block := range a.added {
			name := wire.ModulePrefix + key + "/" + config.AddedName(module.Files) + addedName(nil, what.kind+" "+what.label+" "+what.alias)
			var body any = block
			switch what.kind {
			case "provider":
				name, body = name+"_override", []any{block}
			case "module":
				name += "_override"
			}
			if what.directory == directory(a.plan, key) {
				members[name+".tf.json"], _ = json.Marshal(config.Block{what.kind: config.Block{what.label: body}}) // it is made of JSON's own types
			}
		}
	}
	return members, a.err
}

// setAt returns a copy of v that has part at a path. What is unknown or missing on the way is made up.
func setAt(v value.Value, path value.Path, part value.Value) value.Value {
	if len(path) == 0 {
		return part
	}
	inner := setAt(value.At(v, path[0]), path[1:], part)
	if _, exists := value.Child(v, path[0]); exists {
		return wire.Put(v, path[:1], inner)
	} else if path[0] == "0" {
		return value.List{inner}
	}
	object := value.Object{path[0]: inner}
	existing, _ := v.(value.Object)
	maps.Copy(object, existing)
	return object
}

// Where a provider block and its token's source are in different modules, the plugin needs variables
// and outputs that carry the login's name and the source's arguments to the block. This file adds those.

// addedName returns a name for a variable or output that depends only on what lies below its
// module, so that all calls of the module agree on it.
func addedName(below address.Module, what string) string {
	return fmt.Sprintf("%s%x", gate.AddedPrefix, sha256.Sum256([]byte(below.Key()+" "+what)))[:len(gate.AddedPrefix)+12]
}

// passDown carries the value of an expression from a module to a provider block below it, and
// returns the expression that gives the value there.
func (a *Overrides) passDown(text string, from address.Module, to eval.ProviderBlock, what string, ephemeral bool) string {
	for depth := len(from); depth < len(to.Module); depth++ {
		name := addedName(to.Module[depth+1:], to.Name()+" "+what)
		a.add(to.Module[:depth], addition{kind: "module", label: to.Module[depth].Name}, config.Block{name: template(text)})
		a.declare(to.Module[:depth+1], addition{kind: "variable", label: name}, config.Block{"default": nil}, ephemeral)
		text = "var." + name
	}
	return text
}

func (a *Overrides) declare(in address.Module, what addition, arguments config.Block, ephemeral bool) {
	if ephemeral {
		arguments["ephemeral"] = true
	}
	a.add(in, what, arguments)
}

// carryArguments returns the expression that gives a source's arguments in a provider block.
func (a *Overrides) carryArguments(s *Source, to eval.ProviderBlock, what string) string {
	source := address.Parse(s.Address)
	in, ephemeral := source.Modules, !source.IsData()
	result := a.InstanceName(in, source.Resource)
	arguments := config.Block{}
	for _, name := range s.argumentNames {
		arguments[name] = template(result + "." + name)
	}
	text := config.NativeText(arguments)
	for len(in) > len(to.Module) || !slices.Equal(in, to.Module[:len(in)]) {
		parent, call := in[:len(in)-1], in[len(in)-1]
		// Another instance of the module may not have the source.
		name := addedName(nil, text)
		a.declare(in, addition{kind: "output", label: name}, config.Block{"value": template("try(" + text + ", null)")}, ephemeral)
		for _, key := range SameDirectory(a.plan, in.Key()) {
			if other := address.ModuleOf(key); len(other) == 0 || a.usesWholeModule(other[:len(other)-1], other[len(other)-1].Name) {
				a.err = fmt.Errorf("the arguments of %s are known only during the apply, and an output for them would change a value that holds all of %s", s.Address, strings.TrimSuffix(other.Prefix(), "."))
			}
		}
		text, in = a.InstanceName(parent, address.Part{Name: "module." + call.Name, Key: call.Key, Keyed: call.Keyed})+"."+name, parent
	}
	return a.passDown(text, in, to, what, ephemeral)
}

// usesWholeModule reports whether a module has a reference such as module.eks, which names no one
// output of the module that it calls. depends_on takes no value, and so does not count.
func (p *Survey) usesWholeModule(in address.Module, call string) (uses bool) {
	isWhole := func(reference hcl.Traversal) bool {
		names := slices.DeleteFunc(slices.Clone(reference), func(step hcl.Traverser) bool { _, isKey := step.(hcl.TraverseIndex); return isKey })
		name, _ := names[len(names)-1].(hcl.TraverseAttr)
		return len(names) == 2 && names.RootName() == "module" && name.Name == call
	}
	for _, block := range p.Blocks(in) {
		value.Leaves(block, func(path value.Path, leaf value.Value) {
			parsed, _ := hclsyntax.ParseTemplate([]byte(value.Text(leaf)), "", hcl.InitialPos) // Terraform has parsed it
			uses = uses || path[0] != "depends_on" && slices.ContainsFunc(parsed.Variables(), isWhole)
		})
	}
	return uses
}
