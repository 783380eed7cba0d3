package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/internal/value"
)

// Block is a block as Terraform's JSON syntax would write it, whichever syntax it is in. An
// expression is a string such as "${local.host\n}", and the nested blocks of one type are a list.
// In that form an override file can repeat it. Dynamic blocks are under "dynamic" and their type.
type Block = map[string]any

// kinds lists the types of block that are read, each with how the name of such a block starts and how many labels it has.
var kinds = map[string]struct {
	prefix string
	labels int
}{
	"resource": {"", 2}, "data": {"data.", 2}, "ephemeral": {"ephemeral.", 2}, "action": {"action.", 2},
	"module": {"module.", 1}, "variable": {"var.", 1}, "output": {"output.", 1}, "provider": {"provider.", 1},
	"locals": {"locals", 0}, "terraform": {"terraform", 0}, "removed": {"removed.", 0},
}

// Blocks returns the blocks of a module, with its override files merged in. Each has the name that refers to it, as in
// TYPE.NAME, data.TYPE.NAME, var.NAME and module.NAME. The others are provider.NAME.ALIAS, removed.ADDRESS,
// "locals", which has all of those, and "terraform", which has the entries of required_providers.
func Blocks(sources map[string][]byte) (map[string]Block, error) {
	schema := &hcl.BodySchema{}
	for name, kind := range kinds {
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: name, LabelNames: make([]string, kind.labels)})
	}
	files, err := Parse(sources)
	blocks := map[string]Block{}
	for _, file := range files {
		content, _, _ := file.Body.PartialContent(schema)
		for _, found := range content.Blocks {
			name, block := kinds[found.Type].prefix+strings.Join(found.Labels, "."), file.block(found.Body)
			switch found.Type {
			case "provider":
				name += "." + value.Text(block, "alias")
			case "removed":
				name += Bare(block["from"])
			case "terraform":
				all := List(block["required_providers"])
				block = Block{}
				for _, required := range all {
					entries, _ := required.(Block)
					maps.Copy(block, entries)
				}
			case "variable":
				if fallback, isSet := block["default"]; isSet && file.JSON { // its strings are no templates
					block["default"] = value.MapText(fallback, Escape)
				}
			case "resource", "data", "ephemeral", "module":
				if earlier := blocks[name]["lifecycle"]; earlier != nil { // an override adds to it
					block["lifecycle"] = slices.Concat(List(earlier), List(block["lifecycle"]))
				}
			}
			blocks[name] = Overridden(blocks[name], block)
		}
	}
	return blocks, err
}

// Bare returns the text of an argument that is written bare in the native syntax and as a string in JSON, such as when = destroy.
func Bare(argument any) string {
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(value.Text(argument), "${"), "}"))
}

// List returns the blocks that a part of a Block stands for. JSON needs no list around a single one.
func List(v any) []any {
	if list, isList := v.([]any); isList || v == nil {
		return list
	}
	return []any{v}
}

// Overridden merges an override into a block. An argument replaces the one of its name, and a
// nested block replaces all those of its type, dynamic or not.
func Overridden(block, override Block) Block {
	merged, dynamic := Block{}, Block{}
	for _, part := range []Block{block, override} {
		added, _ := part["dynamic"].(Block)
		maps.DeleteFunc(merged, func(name string, _ any) bool { return added[name] != nil })
		maps.DeleteFunc(dynamic, func(name string, _ any) bool { _, replaced := part[name]; return replaced })
		maps.Copy(merged, part)
		maps.Copy(dynamic, added)
	}
	if merged["dynamic"] = dynamic; len(dynamic) == 0 {
		delete(merged, "dynamic")
	}
	return merged
}

func (f File) block(body hcl.Body) Block {
	block := Block{}
	attributes, _ := body.JustAttributes() // it complains of nested blocks, and returns the arguments all the same
	for name, attribute := range attributes {
		if block[name] = f.expression(attribute.Expr); name == "iterator" {
			block[name] = hcl.ExprAsKeyword(attribute.Expr)
		}
	}
	if native, isNative := body.(*hclsyntax.Body); isNative {
		for _, nested := range native.Blocks {
			into, name := block, nested.Type
			for _, label := range nested.Labels {
				inner, _ := into[name].(Block)
				if inner == nil {
					inner = Block{}
				}
				into[name], into, name = inner, inner, label
			}
			into[name] = append(List(into[name]), f.block(nested.Body))
		}
	}
	return block
}

// Escape keeps a text from being read as a template, as each string in a JSON configuration is.
var Escape = strings.NewReplacer("${", "$${", "%{", "%%{").Replace

// expression evaluates nothing but a string that has no template in it.
func (f File) expression(e hcl.Expression) any {
	if elements, diags := hcl.ExprList(e); !diags.HasErrors() {
		list := []any{}
		for _, element := range elements {
			list = append(list, f.expression(element))
		}
		return list
	}
	if pairs, diags := hcl.ExprMap(e); !diags.HasErrors() {
		object := Block{}
		for _, pair := range pairs {
			if key, isText := f.expression(pair.Key).(string); isText {
				object[key] = f.expression(pair.Value)
			}
		}
		if len(object) == len(pairs) {
			return object
		}
	}
	written := e.Range().SliceBytes(f.Bytes)
	if key, isKey := e.(*hclsyntax.ObjectConsKeyExpr); isKey && hcl.ExprAsKeyword(key) != "" {
		return string(written)
	} else if isKey {
		e = key.Wrapped
	}
	switch template, _ := e.(*hclsyntax.TemplateExpr); {
	case string(written) == "null":
		return nil
	case f.JSON && written[0] != '"':
		return json.RawMessage(written)
	case f.JSON:
		text, _ := e.Value(nil) // with no context, a string in JSON is its own text
		return text.AsString()
	case template != nil && template.IsStringLiteral():
		text, _ := e.Value(nil)
		return Escape(text.AsString())
	}
	// The end of a heredoc needs the line break.
	return "${" + string(written) + "\n}"
}

// Content returns the whole of a file as one Block.
func (f File) Content() Block { return f.block(f.Body) }
