package planfile

import (
	"bytes"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxSyntaxDepth keeps the recursive HCL parser within its stack. It is generous
// because brackets are counted without regard to strings and comments.
const maxSyntaxDepth = 5000

// checkSyntax refuses a file that the HCL parser would need too much stack or memory for.
func checkSyntax(source []byte, memory *budget) error {
	depth, signs := 0, 0
	for _, b := range source {
		switch b {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth = max(0, depth-1)
		}
		switch b {
		case '!', '-', '?':
			signs++
		case '\n', ',':
			signs = 0
		}
		if depth > maxSyntaxDepth || signs > 10*maxSyntaxDepth {
			return tooDeep(maxSyntaxDepth)
		}
	}
	return memory.allows(syntaxCost(source))
}

func (p *Plan) decodeLocks(data []byte, memory *budget) error {
	if header, _, _ := bytes.Cut(data, []byte("\n")); bytes.Contains(header, []byte("tofu init")) {
		p.Tool = OpenTofu
	}
	if err := checkSyntax(data, memory); err != nil {
		return err
	}
	file, diags := hclsyntax.ParseConfig(data, lockFile, hcl.InitialPos)
	if diags.HasErrors() {
		return diags
	}
	p.Providers = map[string]string{}
	content, _, _ := file.Body.PartialContent(labelled("provider"))
	for _, block := range content.Blocks {
		if version, ok := constants(block.Body, "version")["version"]; ok && version.Type() == cty.String && !version.IsNull() {
			p.Providers[block.Labels[0]] = version.AsString()
		}
	}
	return nil
}

func labelled(blockType string) *hcl.BodySchema {
	return &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: []string{"name"}}}}
}

// constants returns those of the named arguments that a block sets to a constant.
func constants(body hcl.Body, names ...string) map[string]cty.Value {
	var schema hcl.BodySchema
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	content, _, _ := body.PartialContent(&schema)
	values := map[string]cty.Value{}
	for name, attribute := range content.Attributes {
		if v, diags := attribute.Expr.Value(nil); !diags.HasErrors() && v.IsWhollyKnown() {
			values[name] = v
		}
	}
	return values
}

func (p *Plan) readModules(members archive) error {
	var manifest []struct{ Key, Source, Version, Dir string }
	err := members.decode("tfconfig/modules.json", func(data []byte, memory *budget) error { return decodeJSON(data, &manifest, memory) })
	if err != nil {
		return err
	}
	p.Modules = map[string]Module{}
	for _, m := range manifest {
		if err := members.budget.charge(recordCost); err != nil {
			return err
		}
		p.Modules[m.Key] = Module{Source: m.Source, Version: m.Version, Dir: m.Dir, Files: map[string][]byte{}}
	}
	for name := range members.files {
		key, ok := strings.CutPrefix(path.Dir(name), "tfconfig/m-")
		module, listed := p.Modules[key]
		if !ok || !listed {
			continue
		}
		err := members.decode(name, func(source []byte, memory *budget) error {
			module.Files[path.Base(name)] = source
			return checkSyntax(source, memory)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
