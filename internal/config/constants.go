package config

import (
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Arguments returns, by label, the arguments of each block of a type, with those of override files set over them.
func Arguments(sources map[string][]byte, blockType string) (map[string]hcl.Attributes, error) {
	files, err := Parse(sources)
	blocks := map[string]hcl.Attributes{}
	for _, file := range files {
		content, _, _ := file.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: []string{"name"}}}})
		for _, block := range content.Blocks {
			arguments, _ := block.Body.JustAttributes() // it complains of nested blocks, and returns the arguments all the same
			if earlier := blocks[block.Labels[0]]; earlier != nil {
				maps.Copy(earlier, arguments)
			} else {
				blocks[block.Labels[0]] = arguments
			}
		}
	}
	return blocks, err
}

// Constant returns an argument's value, if it is set to a constant that converts to a type.
func Constant(argument *hcl.Attribute, want cty.Type) (cty.Value, bool) {
	if argument == nil {
		return cty.NilVal, false
	}
	v, diags := argument.Expr.Value(nil)
	v, err := convert.Convert(v, want)
	return v, !diags.HasErrors() && err == nil && v.IsWhollyKnown()
}

// LockFile has the providers' versions. A plan holds a copy of it under the same name.
const LockFile = ".terraform.lock.hcl"

// LockedVersions returns the version that a LockFile selects for each source address.
func LockedVersions(text []byte) (map[string]string, error) {
	providers, err := Arguments(map[string][]byte{LockFile: text}, "provider")
	versions := map[string]string{}
	for source, arguments := range providers {
		if version, isSet := Constant(arguments["version"], cty.String); isSet && !version.IsNull() {
			versions[source] = version.AsString()
		}
	}
	return versions, err
}
