//go:build lab

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfreplan/tfreplan/internal/lab"
)

// aboutVersions matches a script that does something else on another program or provider.
var aboutVersions = regexp.MustCompile(`\[!?(tofu|since:|providers2)`)

// TestLab runs each directory of scripts on the real programs that it is for. Without -matrix, a
// script that is not about versions runs on only one of them, and they take turns.
func TestLab(t *testing.T) {
	matrix := map[string][]lab.Toolset{
		"core":      lab.Programs,
		"terraform": {lab.Terraform},
		"tofu":      {lab.OpenTofu},
		"old-tofu":  {lab.OldOpenTofu},
		"both":      {lab.Terraform, lab.OpenTofu},
		"providers": {lab.Terraform, lab.OpenTofu.WithProviders(2)},
	}
	for dir, toolsets := range matrix {
		for turn, tools := range toolsets {
			t.Run(dir+"/"+tools.String(), func(t *testing.T) {
				t.Parallel()
				lab.Need(t, "current", tools.Set, tools.ProviderSet())
				params := scriptParams(dir, &tools)
				scripts, _ := filepath.Glob(filepath.Join(params.Dir, "*.txtar")) // with none, testscript fails
				for i, script := range scripts {
					if text, _ := os.ReadFile(script); *fullMatrix || i%len(toolsets) == turn || aboutVersions.Match(text) {
						params.Files = append(params.Files, script)
					}
				}
				params.Dir = ""
				testscript.Run(t, params)
			})
		}
	}
}
