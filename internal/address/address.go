// Package address splits and builds Terraform's resource addresses.
package address

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Part is one name of an address with its instance key, if it has one.
type Part struct {
	Name  string
	Key   string // unquoted; a count index is its decimal text
	Keyed bool
}

// Instance is a parsed address such as module.a["x"].data.t.n[0].
type Instance struct {
	Modules Module
	// Resource is named as the configuration refers to it: t.n, data.t.n,
	// ephemeral.t.n or action.t.n.
	Resource Part
}

// Parse splits an address. It accepts any text: a malformed address gives an
// Instance that matches nothing in a configuration.
func Parse(addr string) Instance {
	modules, parts := splitModules(addr)
	inst := Instance{Modules: modules}
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.Name
		inst.Resource = part
	}
	inst.Resource.Name = strings.Join(names, ".")
	return inst
}

// Block is the address without instance keys, which names the block in the configuration.
func (i Instance) Block() string { return i.Modules.Prefix() + i.Resource.Name }

// Module names a module by its calls. They have keys where it names one instance.
type Module []Part

// Key is the module's key in a plan: "" for the root, then "a", "a.b".
func (m Module) Key() string {
	names := make([]string, len(m))
	for n, call := range m {
		names[n] = call.Name
	}
	return strings.Join(names, ".")
}

// ModuleOf is the reverse of Key.
func ModuleOf(key string) (m Module) {
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' }) {
		m = append(m, Part{Name: name})
	}
	return m
}

// Prefix is how the address of a block in the module starts, without instance keys.
func (m Module) Prefix() (prefix string) {
	for _, call := range m {
		prefix += "module." + call.Name + "."
	}
	return prefix
}

// Type is the resource type.
func (i Instance) Type() string {
	names := strings.Split(i.Resource.Name, ".")
	return names[max(0, len(names)-2)]
}

// IsData reports whether the address is a data source's.
func (i Instance) IsData() bool {
	return strings.HasPrefix(i.Resource.Name, "data.") && strings.Count(i.Resource.Name, ".") == 2
}

// Provider is a parsed provider configuration address such as
// module.a.provider["host/namespace/name"].alias.
type Provider struct {
	Modules Module
	Source  string
	Alias   string
}

// ParseProvider splits a provider configuration address.
func ParseProvider(addr string) Provider {
	modules, parts := splitModules(addr)
	provider := Provider{Modules: modules}
	if len(parts) > 0 {
		provider.Source = parts[0].Key
	}
	if len(parts) > 1 {
		provider.Alias = parts[1].Name
	}
	return provider
}

func splitModules(addr string) (modules, rest []Part) {
	for rest = split(addr); len(rest) > 2 && rest[0].Name == "module"; rest = rest[2:] {
		modules = append(modules, rest[1])
	}
	return modules, rest
}

func split(addr string) []Part {
	var parts []Part
	for addr != "" {
		end := strings.IndexAny(addr, ".[")
		if end < 0 {
			return append(parts, Part{Name: addr})
		}
		part := Part{Name: addr[:end]}
		if addr = addr[end:]; addr[0] == '[' {
			part.Keyed = true
			part.Key, addr = cutKey(addr[1:])
		}
		parts = append(parts, part)
		addr = strings.TrimPrefix(addr, ".")
	}
	return parts
}

// Unescape returns the text that a template without expressions stands for.
var Unescape = strings.NewReplacer("$${", "${", "%%{", "%{").Replace

func cutKey(s string) (key, rest string) {
	quoted, err := strconv.QuotedPrefix(s)
	if err != nil {
		key, rest, _ = strings.Cut(s, "]")
		return key, rest
	}
	key, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
	return Unescape(key), strings.TrimPrefix(s[len(quoted):], "]")
}

// Quote writes text as a string in Terraform's native syntax, in which it stays text. A for_each key is written so in an address.
func Quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// KeySuffix writes the key of an instance, as in [0] for a block with a count, or ["east"].
func KeySuffix(key string, counted bool) string {
	if counted {
		return "[" + key + "]"
	}
	return "[" + Quote(key) + "]"
}

// Of returns the address of an instance from the parts that a state has. key is nil, a string or a number.
func Of(module, mode, resourceType, name string, key any) string {
	addr := resourceType + "." + name
	if mode != "managed" {
		addr = mode + "." + addr
	}
	if module != "" {
		addr = module + "." + addr
	}
	if _, isText := key.(string); key != nil {
		addr += KeySuffix(fmt.Sprint(key), !isText)
	}
	return addr
}
