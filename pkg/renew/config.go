package renew

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// This file reads blocks of the plan's configuration as text, so that an override file can
// repeat the user's own expressions. Each expression comes out in the native syntax and in
// parentheses, whether it was written in a .tf or a .tf.json file.

// module is the blocks of one module that renewal needs.
type module struct {
	// blocks are keyed as in data.t.n, ephemeral.t.n, module.m and provider.name.alias.
	blocks map[string]block
	// sources gives namespace/name for the local name of each required provider.
	sources map[string]string
}

// block is one block: its primary body, followed by its bodies in override files.
type block []body

type body struct {
	hcl.Body
	file []byte
}

var topLevelBlocks = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "terraform"},
	{Type: "provider", LabelNames: []string{"name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "data", LabelNames: []string{"type", "name"}},
	{Type: "ephemeral", LabelNames: []string{"type", "name"}},
}}

func isOverrideFile(name string) bool {
	return strings.HasPrefix(name, "override.") || strings.Contains(name, "_override.")
}

func parseModule(source planfile.Module) (*module, error) {
	m := &module{blocks: map[string]block{}, sources: map[string]string{}}
	var primary, overrides []string
	for _, name := range slices.Sorted(maps.Keys(source.Files)) {
		if isOverrideFile(name) {
			overrides = append(overrides, name)
		} else {
			primary = append(primary, name)
		}
	}
	for _, name := range append(primary, overrides...) {
		file, diags := parseFile(name, source.Files[name])
		if diags.HasErrors() {
			return m, fmt.Errorf("the plan's copy of %s cannot be read", name)
		}
		content, _, _ := file.Body.PartialContent(topLevelBlocks)
		for _, found := range content.Blocks {
			m.add(found, body{found.Body, file.Bytes})
		}
	}
	return m, nil
}

func parseFile(name string, text []byte) (*hcl.File, hcl.Diagnostics) {
	if strings.HasSuffix(name, ".json") {
		return hcljson.Parse(text, name)
	}
	return hclsyntax.ParseConfig(text, name, hcl.InitialPos)
}

func (m *module) add(found *hcl.Block, b body) {
	name := found.Type + "." + strings.Join(found.Labels, ".")
	switch found.Type {
	case "terraform":
		required, _, _ := b.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "required_providers"}}})
		for _, providers := range required.Blocks {
			for localName, text := range (body{providers.Body, b.file}).arguments() {
				m.sources[localName] = constant(items(text)["source"])
			}
		}
		return
	case "provider":
		name += "." + constant(block{b}.argument("alias"))
	}
	m.blocks[name] = append(m.blocks[name], b)
}

// source returns namespace/name of the provider that has a local name in the module.
func (m *module) source(localName string) string {
	parts := strings.Split(strings.ToLower(m.sources[localName]), "/")
	if len(parts) < 2 {
		return "hashicorp/" + cmp.Or(parts[0], localName)
	}
	return strings.Join(parts[len(parts)-2:], "/")
}

// argument returns the text of an argument, or "" if the block does not set it.
func (b block) argument(name string) string {
	for _, part := range slices.Backward(b) {
		content, _, _ := part.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
		if attribute := content.Attributes[name]; attribute != nil {
			return part.text(attribute.Expr)
		}
	}
	return ""
}

// arguments returns the text of each argument of a body. In JSON, nested blocks are among them.
func (b body) arguments() map[string]string {
	attributes, _ := b.JustAttributes() // it complains of nested blocks, and returns the arguments all the same
	texts := map[string]string{}
	for name, attribute := range attributes {
		texts[name] = b.text(attribute.Expr)
	}
	return texts
}

// names returns the names of a block's arguments and nested blocks.
func (b block) names() (names []string) {
	for _, part := range b {
		for name, text := range part.arguments() {
			if name == "dynamic" { // as JSON has it
				names = slices.AppendSeq(names, maps.Keys(items(text)))
			} else {
				names = append(names, name)
			}
		}
		if native, ok := part.Body.(*hclsyntax.Body); ok {
			for _, nested := range native.Blocks {
				if nested.Type == "dynamic" && len(nested.Labels) > 0 {
					names = append(names, nested.Labels[0])
				} else {
					names = append(names, nested.Type)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// nestedBlock is a block inside another. forEach and iterator are set if it is dynamic.
type nestedBlock struct {
	body
	forEach, iterator string
}

// nested returns the nested blocks of one type. An override file replaces all earlier ones.
func (b block) nested(name string) (found []nestedBlock) {
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: name}, {Type: "dynamic", LabelNames: []string{"type"}}}}
	for i := len(b) - 1; i >= 0 && found == nil; i-- {
		content, _, _ := b[i].PartialContent(schema)
		for _, inner := range content.Blocks {
			self := body{inner.Body, b[i].file}
			if inner.Type == name {
				found = append(found, nestedBlock{body: self})
			} else if inner.Labels[0] == name {
				iterator := strings.Join(parseReference(block{self}.argument("iterator")).names, "")
				for _, content := range (block{self}).nested("content") {
					found = append(found, nestedBlock{content.body, block{self}.argument("for_each"), cmp.Or(iterator, name)})
				}
			}
		}
	}
	return found
}

// each returns an expression for the list that has one element for each instance of the block.
func (n nestedBlock) each(element string) string {
	if n.forEach == "" {
		return "[" + element + "]"
	}
	return fmt.Sprintf("[for %s in %s : %s]", n.iterator, keysAndValues(n.forEach), element)
}

// keysAndValues returns an expression for the objects that a for_each iterates over.
func keysAndValues(collection string) string {
	return "[for key, value in " + collection + " : { key = key, value = value }]"
}

func (b body) text(e hcl.Expression) string {
	if _, isNative := e.(hclsyntax.Expression); isNative {
		return parenthesised(e.Range().SliceBytes(b.file))
	}
	var parts []string
	if elements, diags := hcl.ExprList(e); !diags.HasErrors() {
		for _, element := range elements {
			parts = append(parts, b.text(element))
		}
		return "([" + strings.Join(parts, ", ") + "])"
	}
	if pairs, diags := hcl.ExprMap(e); !diags.HasErrors() {
		for _, pair := range pairs {
			parts = append(parts, b.text(pair.Key)+" = "+b.text(pair.Value))
		}
		return "({" + strings.Join(parts, ", ") + "})"
	}
	v, _ := e.Value(nil) // with no context, a JSON scalar is itself
	if v.Type() == cty.String {
		return templateText(v.AsString())
	}
	return "(" + string(hclwrite.TokensForValue(v).Bytes()) + ")"
}

// parenthesised has a line break before the closing parenthesis, as a heredoc's end needs one.
func parenthesised(expression []byte) string { return "(" + string(expression) + "\n)" }

// templateText returns the native form of a string in JSON, which is a template.
func templateText(template string) string {
	parsed, _ := hclsyntax.ParseTemplate([]byte(template), "", hcl.InitialPos)
	if single, ok := parsed.(*hclsyntax.TemplateWrapExpr); ok {
		return parenthesised(single.Wrapped.Range().SliceBytes([]byte(template)))
	}
	if !strings.Contains(template, "${") && !strings.Contains(template, "%{") {
		return "(" + quoted(template) + ")"
	}
	// A heredoc has no backslash escapes either, but it adds a line break.
	return "(trimsuffix(<<TFREPLAN_END\n" + template + "\nTFREPLAN_END\n, \"\\n\"))"
}
