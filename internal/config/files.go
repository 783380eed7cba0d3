// Package config loads the configuration that a plan holds. Its package eval works out what the
// expressions in it stand for.
package config

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// File is one parsed file of a module.
type File struct {
	*hcl.File
	Name string
	// JSON is set for a file in that syntax.
	JSON bool
}

// IsOverride reports whether Terraform takes a file for an override file. Only the last
// extension is cut, so helm_override.tf.json is one and helm_override.base.tf is not.
func IsOverride(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	name = strings.TrimSuffix(name, path.Ext(name))
	return name == "override" || strings.HasSuffix(name, "_override")
}

// Parse returns a module's files in the order in which Terraform merges them: by name, override files last.
func Parse(sources map[string][]byte) ([]File, error) {
	var primary, overrides []File
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		file := File{Name: name, JSON: strings.HasSuffix(name, ".json")}
		var diags hcl.Diagnostics
		if file.JSON {
			file.File, diags = hcljson.Parse(sources[name], name)
		} else {
			file.File, diags = hclsyntax.ParseConfig(sources[name], name, hcl.InitialPos)
		}
		switch {
		case diags.HasErrors():
			return nil, fmt.Errorf("cannot read the plan's copy of %s: %w", name, diags)
		case IsOverride(name):
			overrides = append(overrides, file)
		default:
			primary = append(primary, file)
		}
	}
	return append(primary, overrides...), nil
}
