package renew

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/provider"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// This file writes the configuration that gives providers an exec plugin. For a root module
// with provider "kubernetes" { token = local.token }, it adds this override file:
//
//	provider "kubernetes" {
//	  token = null
//	  exec {
//	    api_version = "client.authentication.k8s.io/v1beta1"
//	    command     = "/usr/local/bin/tfreplan"
//	    args        = ["token-plugin", "/tmp/tfreplan-1/tokens"]
//	    env         = { TOKEN_PLUGIN_REQUEST = jsonencode({ login = "kubernetes", token = local.token, arguments = [] }) }
//	  }
//	}
//
// Where the provider block and the token's source are in different modules, it also adds the
// variables and outputs that carry the login's name and the source's arguments to the block.

// RequestVariable is the environment variable in which the plugin gets a Request, as JSON.
//
// One variable holds all of it because providers pass several in a random order, and client-go
// would then take the same plugin for a new one on each operation.
const RequestVariable = "TOKEN_PLUGIN_REQUEST"

// PluginAPIVersion is the version of client-go's ExecCredential that the plugin has to print.
const PluginAPIVersion = "client.authentication.k8s.io/v1beta1"

// Request is what a provider tells the plugin.
type Request struct {
	// Login is the Provider of one of Plan.Logins.
	Login string `json:"login"`
	// Token is the value that the provider's token argument would have had.
	Token string `json:"token"`
	// Arguments is for Login.Arguments.
	Arguments []map[string]planfile.Value `json:"arguments"`
}

// addedPrefix starts the name of each variable and output that is added.
const addedPrefix = "tfreplan_"

// addition is one block that is added to the module in a directory.
type addition struct {
	directory string
	// override says whether it goes into the override file, which cannot hold new blocks.
	override bool
	// subject is what the block defines. Two additions with one subject must have one text.
	subject string
}

// additions gathers the blocks that give one provider block its plugin.
type additions struct {
	*Plan
	texts map[addition]string
	err   error
}

func (a *additions) add(in modulePath, override bool, subject, text string) {
	key := addition{directory(a.original, in.key()), override, subject}
	if other, exists := a.texts[key]; exists && other != text {
		a.err = errors.New("its module is called several times, with tokens that come in different ways")
	}
	a.texts[key] = text
}

// group returns the provider blocks that are one and the same text, in a module that is called
// several times. One override changes them all.
func (p *Plan) group(b *providerBlock) []*providerBlock {
	return slices.DeleteFunc(slices.Clone(p.blocks), func(other *providerBlock) bool {
		return other.blockName() != b.blockName() || directory(p.original, other.module.key()) != directory(p.original, b.module.key())
	})
}

// settleOverrides gives up the logins for which no override can be written.
func (p *Plan) settleOverrides() {
	for _, b := range p.blocks {
		a := &additions{Plan: p, texts: map[addition]string{}}
		a.addGroup(b, nil)
		for _, login := range b.logins {
			if login.KeptAlive && a.err != nil {
				login.KeptAlive, login.Source, login.Reason = false, "", a.err.Error()
			}
		}
	}
}

// UsePlugin gives a plugin to each provider that has pending work and whose token can be kept
// alive, and returns their logins. command is the plugin's program and its arguments. Call it
// after the plan has been given its new credentials.
func (p *Plan) UsePlugin(command []string) (served []*Login) {
	a := &additions{Plan: p, texts: map[addition]string{}}
	for _, login := range p.Logins() {
		if !login.KeptAlive || !login.Pending || slices.Contains(served, login) {
			continue
		}
		a.addGroup(login.block, command)
		for _, b := range p.group(login.block) {
			served = append(served, b.logins...)
		}
	}
	for _, login := range served {
		login.known = slices.DeleteFunc(slices.Concat(p.issued, p.frozen), func(c credential.Credential) bool { return c.Address != login.Source })
	}
	p.edits.files = a.files()
	return served
}

func (a *additions) addGroup(one *providerBlock, command []string) {
	late := false
	for _, b := range a.group(one) {
		for _, login := range b.logins {
			if !login.KeptAlive {
				a.err = fmt.Errorf("it shares its provider block with %s, whose token cannot be kept alive", login.Provider)
				return
			}
			late = late || login.Issuer.arguments == nil
		}
	}
	for _, b := range a.group(one) {
		name := a.passDown(quoted(b.String()), nil, b, "login", false)
		if b.argument("for_each") != "" {
			name = `"${` + name + `}[\"${each.key}\"]"`
		}
		var arguments []string
		for i := 0; late && i < len(b.logins); i++ {
			arguments = append(arguments, a.carryArguments(b.logins[i].Issuer, b, fmt.Sprint("arguments ", i)))
		}
		a.add(b.module, true, b.blockName(), b.override(command, func(token string) string {
			return objectText(map[string]string{"login": name, "token": token, "arguments": "[" + strings.Join(arguments, ", ") + "]"})
		}))
	}
}

// addedName returns a name for a variable or output that depends only on what lies below its
// module, so that all calls of the module agree on it.
func addedName(below modulePath, what string) string {
	return fmt.Sprintf("%s%x", addedPrefix, sha256.Sum256([]byte(below.key()+" "+what)))[:len(addedPrefix)+12]
}

// passDown carries the value of an expression from a module to a provider block below it, and
// returns the expression that gives the value there.
func (a *additions) passDown(text string, from modulePath, to *providerBlock, what string, ephemeral bool) string {
	for depth := len(from); depth < len(to.module); depth++ {
		name, call := addedName(to.module[depth+1:], to.blockName()+" "+what), to.module[depth].Name
		a.add(to.module[:depth], true, "module."+call+"."+name, fmt.Sprintf("module %q {\n  %s = %s\n}\n", call, name, text))
		a.add(to.module[:depth+1], false, "var."+name, fmt.Sprintf("variable %q {\n  default = null\n%s}\n", name, ephemeralLine(ephemeral)))
		text = "var." + name
	}
	return text
}

func ephemeralLine(ephemeral bool) string {
	if ephemeral {
		return "  ephemeral = true\n"
	}
	return ""
}

// carryArguments returns the expression that gives a source's arguments in a provider block.
func (a *additions) carryArguments(s *Source, to *providerBlock, what string) string {
	source := address.Parse(s.Address)
	in, ephemeral := modulePath(source.Modules), !source.IsData()
	result := source.Resource.Name + keyText(a.module(in).blocks[source.Resource.Name], source.Resource)
	arguments := map[string]string{}
	for _, name := range s.argumentNames {
		arguments[name] = result + "." + name
	}
	text := objectText(arguments)
	for len(in) > len(to.module) || !slices.Equal(in, to.module[:len(in)]) {
		parent, call := in[:len(in)-1], in[len(in)-1]
		// Another instance of the module may not have the source.
		name := addedName(nil, text)
		a.add(in, false, "output."+name, fmt.Sprintf("output %q {\n  value = try(%s, null)\n%s}\n", name, text, ephemeralLine(ephemeral)))
		for _, key := range sameDirectory(a.original, in.key()) {
			if other := parseModuleKey(key); len(other) == 0 || a.usesWholeModule(other[:len(other)-1], other[len(other)-1].Name) {
				a.err = fmt.Errorf("the arguments of %s are known only during the apply, and an output for them would change a value that holds all of %s", s.Address, strings.TrimSuffix(other.prefix(), "."))
			}
		}
		text, in = "module."+call.Name+keyText(a.module(parent).blocks["module."+call.Name], call)+"."+name, parent
	}
	return a.passDown(text, in, to, what, ephemeral)
}

// usesWholeModule reports whether a module has a reference such as module.eks, which names no one
// output of the module that it calls.
func (p *Plan) usesWholeModule(in modulePath, call string) bool {
	for name, text := range p.original.Modules[in.key()].Files {
		file, _ := parseFile(name, text)
		for _, reference := range references(file.Body) {
			if slices.Equal(attributeNames(reference), []string{"module", call}) {
				return true
			}
		}
	}
	return false
}

// references returns those of a body's expressions, but for depends_on, which takes no value.
func references(b hcl.Body) (all []hcl.Traversal) {
	attributes, _ := b.JustAttributes() // in JSON, this covers the nested blocks too
	for name, attribute := range attributes {
		if name != "depends_on" {
			all = append(all, attribute.Expr.Variables()...)
		}
	}
	if native, ok := b.(*hclsyntax.Body); ok {
		for _, nested := range native.Blocks {
			all = append(all, references(nested.Body)...)
		}
	}
	return all
}

// override returns the override of a provider block. request gives the expression for the
// plugin's Request, from the one for the token.
func (b *providerBlock) override(command []string, request func(token string) string) string {
	exec := func(token string) map[string]string {
		words := make([]string, max(1, len(command)))
		for i, word := range command {
			words[i] = quoted(word)
		}
		return map[string]string{
			"api_version": quoted(PluginAPIVersion), "command": words[0], "args": "[" + strings.Join(words[1:], ", ") + "]",
			"env": "{ " + RequestVariable + " = jsonencode(" + request(token) + ") }",
		}
	}
	text := ""
	if b.alias != "" {
		text = "alias = " + quoted(b.alias) + "\n"
	}
	switch b.plugin.Layout {
	case provider.InObject:
		// An override replaces the argument whole, so it starts from the user's own value.
		text += fmt.Sprintf("kubernetes = merge(%s, { token = null, exec = %s })\n", b.argument("kubernetes"), objectText(exec(b.setting("token"))))
	case provider.InBlock:
		for _, inner := range b.nested("kubernetes") {
			settings := inner.settings()
			plugin := blockText("exec", argumentsText(exec(cmp.Or(block{inner.body}.argument("token"), "null"))))
			text += inner.rewritten("kubernetes", argumentsText(settings)+plugin)
		}
	default:
		text += "token = null\n" + blockText("exec", argumentsText(exec(b.argument("token"))))
	}
	return blockText("provider "+quoted(b.localName), text)
}

// settings returns the arguments of Helm's kubernetes block that the plugin leaves as they are.
func (n nestedBlock) settings() map[string]string {
	settings := n.arguments()
	maps.DeleteFunc(settings, func(name, _ string) bool { return name == "token" || name == "exec" || name == "dynamic" })
	return settings
}

// rewritten returns the block with another content.
func (n nestedBlock) rewritten(name, content string) string {
	if n.forEach == "" {
		return blockText(name, content)
	}
	return blockText("dynamic "+quoted(name), "for_each = "+n.forEach+"\niterator = "+n.iterator+"\n"+blockText("content", content))
}

func blockText(header, content string) string { return header + " {\n" + content + "}\n" }

func argumentsText(arguments map[string]string) (text string) {
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		text += name + " = " + arguments[name] + "\n"
	}
	return text
}

// files returns the additions as members of the plan's archive.
func (a *additions) files() map[string][]byte {
	members := map[string][]byte{}
	ordered := slices.SortedFunc(maps.Keys(a.texts), func(x, y addition) int { return strings.Compare(x.subject, y.subject) })
	for key, module := range a.original.Modules {
		for _, added := range ordered {
			if added.directory == directory(a.original, key) {
				name := moduleMemberPrefix + key + "/" + addedFileName(module, added.override)
				members[name] = append(members[name], a.texts[added]...)
			}
		}
	}
	return members
}

// addedFileName returns a name that sorts after those of a module's own files, since the last override wins.
func addedFileName(module planfile.Module, override bool) string {
	last := slices.Max(append(slices.Collect(maps.Keys(module.Files)), "z"))
	stem := strings.ReplaceAll(last, ".", "~") + "~tfreplan"
	if override {
		return stem + "_override.tf"
	}
	return stem + ".tf"
}
