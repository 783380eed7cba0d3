package login

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/value"
)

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
	result := source.Resource.Name + keyText(a.Blocks(in)[source.Resource.Name], source.Resource)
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
		text, in = "module."+call.Name+keyText(a.Blocks(parent)["module."+call.Name], call)+"."+name, parent
	}
	return a.passDown(text, in, to, what, ephemeral)
}

// keyText writes the key of an instance of a block, as in [0] or ["east"].
func keyText(b config.Block, instance address.Part) string {
	switch {
	case !instance.Keyed:
		return ""
	case b["count"] != nil:
		return "[" + instance.Key + "]"
	default:
		return "[" + address.Quote(instance.Key) + "]"
	}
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
