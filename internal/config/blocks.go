package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/tfreplan/tfreplan/internal/value"
)

// Block is a block as Terraform's JSON syntax would write it, whichever syntax it is in. An
// expression is a string such as "${local.host\n}", and the nested blocks of one type are a list.
// In that form an override file can repeat it. Dynamic blocks are under "dynamic" and their type.
type Block = map[string]any

// kinds lists the types of block that have a name, each with how the name of such a block starts and how many labels it has.
var kinds = map[string]struct {
	prefix string
	labels int
}{
	"resource": {"", 2}, "data": {"data", 2}, "ephemeral": {"ephemeral", 2}, "action": {"action", 2},
	"module": {"module", 1}, "variable": {"var", 1}, "output": {"output", 1}, "provider": {"provider", 1}, "removed": {"removed", 0},
}

// Blocks returns the blocks of a module, with its override files merged in. Each has the name that refers to it, as in
// TYPE.NAME, data.TYPE.NAME, var.NAME and module.NAME. The others are provider.NAME.ALIAS, removed.ADDRESS,
// "locals", which has all of those, and "terraform", which has the entries of required_providers.
func Blocks(sources map[string][]byte) (map[string]Block, error) {
	files, err := Parse(sources)
	blocks := map[string]Block{"locals": {}, "terraform": {}}
	for _, file := range files {
		for kind, all := range file.Content() {
			eachBlock(all, kinds[kind].prefix, kinds[kind].labels, func(name string, block Block) {
				if fallback, isSet := block["default"]; isSet && kind == "variable" && file.JSON { // its strings are no templates
					block["default"] = value.MapText(fallback, Escape)
				}
				if kind == "locals" || kind == "module" || kind == "output" || kind == "variable" {
					keepAsValues(block)
				}
				switch kind {
				case "locals":
					maps.Copy(blocks[kind], block)
				case "terraform":
					maps.Copy(blocks[kind], joined(block["required_providers"]))
				case "provider":
					name += "." + value.Text(block, "alias")
				case "removed":
					name += "." + Bare(block["from"])
				case "resource", "data", "ephemeral":
					if earlier := blocks[name]["lifecycle"]; earlier != nil { // an override adds to it
						block["lifecycle"] = slices.Concat(List(earlier), List(block["lifecycle"]))
					}
				}
				if name != "" {
					blocks[name] = Overridden(blocks[name], block)
				}
			})
		}
	}
	return blocks, err
}

// eachBlock visits the blocks that lie under some levels of labels, and adds those to the name.
func eachBlock(part any, name string, labels int, visit func(name string, block Block)) {
	for _, one := range List(part) {
		if labels == 0 {
			visit(name, joined(one))
			continue
		}
		for label, inner := range joined(one) {
			eachBlock(inner, strings.TrimPrefix(name+"."+label, "."), labels-1, visit)
		}
	}
}

// isSpecial reports whether a key has a meaning in a Block. In a value it has none, so such a value is kept as one expression.
func isSpecial(key string) bool { return key == "//" || key == "dynamic" || key == "_" }

// keepAsValues writes each argument that has a special key as one expression. It is for blocks, such as locals, whose arguments are never nested blocks.
func keepAsValues(block Block) {
	for name, part := range block {
		value.Leaves(part, func(path value.Path, _ value.Value) {
			if _, isKept := block[name].(string); !isKept && (name == "dynamic" || slices.ContainsFunc(path, isSpecial)) {
				block[name] = "${" + NativeText(part) + "\n}"
			}
		})
	}
}

// joined returns one object with the keys of several. JSON may repeat a key, for more blocks of one type.
func joined(objects any) Block {
	all := Block{}
	for _, object := range List(objects) {
		entries, _ := object.(Block)
		for key, part := range entries {
			if earlier, isRepeated := all[key]; isRepeated {
				part = slices.Concat(List(earlier), List(part))
			}
			all[key] = part
		}
	}
	return all
}

// Dynamic returns the dynamic blocks in a block, by their type. An argument that has the name "dynamic" gives none.
func Dynamic(block Block) Block {
	byType := joined(block["dynamic"])
	maps.DeleteFunc(byType, func(_ string, blocks any) bool { return value.At(List(blocks), "0", "content") == nil })
	return byType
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
		added := Dynamic(part)
		maps.DeleteFunc(merged, func(name string, _ any) bool { return added[name] != nil })
		maps.DeleteFunc(dynamic, func(name string, _ any) bool { _, replaced := part[name]; return replaced })
		maps.Copy(merged, part)
		maps.Copy(dynamic, added)
	}
	if len(dynamic) > 0 {
		merged["dynamic"] = dynamic
	} else if len(Dynamic(merged)) > 0 {
		delete(merged, "dynamic")
	}
	return merged
}

// Content returns the whole of a file as one Block.
func (f File) Content() Block {
	if native, isNative := f.Body.(*hclsyntax.Body); isNative {
		return f.block(native)
	}
	whole, _ := hcljson.ParseExpression(f.Bytes, f.Name) // it has been parsed before
	return joined(f.expression(whole))
}

func (f File) block(body *hclsyntax.Body) Block {
	block := Block{}
	for name, attribute := range body.Attributes {
		block[name] = f.expression(attribute.Expr)
	}
	for _, nested := range body.Blocks {
		into, name, content := block, nested.Type, f.block(nested.Body)
		if name == "dynamic" && content["iterator"] != nil {
			content["iterator"] = Bare(content["iterator"])
		}
		for _, label := range nested.Labels {
			inner, _ := into[name].(Block)
			if inner == nil {
				inner = Block{}
			}
			into[name], into, name = inner, inner, label
		}
		into[name] = append(List(into[name]), content)
	}
	return block
}

// Escape keeps a text from being read as a template, as each string in a JSON configuration is.
var Escape = strings.NewReplacer("${", "$${", "%{", "%%{").Replace

// expression evaluates nothing but a string that has no template in it.
func (f File) expression(e hcl.Expression) any {
	if elements, diags := hcl.ExprList(e); !diags.HasErrors() {
		return value.Convert(elements, f.expression)
	}
	if pairs, diags := hcl.ExprMap(e); !diags.HasErrors() {
		var entries []any
		for _, pair := range pairs {
			if key, isText := f.expression(pair.Key).(string); isText && (f.JSON || !isSpecial(key)) {
				entries = append(entries, Block{key: f.expression(pair.Value)})
			}
		}
		if object := joined(entries); f.JSON || len(object) == len(pairs) {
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
		var text string
		_ = json.Unmarshal(written, &text) // it has been parsed. HCL would normalise the Unicode, which Terraform does not do to a name
		return text
	case template != nil && template.IsStringLiteral():
		text, _ := e.Value(nil)
		return Escape(text.AsString())
	}
	return "${" + string(written) + "\n}" // the end of a heredoc needs the line break
}
