//go:build lab

package main

import (
	"os"
	"os/exec"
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
	type directory struct {
		name     string
		toolsets []lab.Toolset
	}
	directories := []directory{
		{"slow", []lab.Toolset{lab.Terraform}}, // these start first, so that the run does not end by waiting for them
		{"tofu", []lab.Toolset{lab.OpenTofu}},
		{"providers", []lab.Toolset{lab.Terraform, lab.OpenTofu.WithProviders(2)}},
		{"core", lab.Programs},
		{"both", []lab.Toolset{lab.Terraform, lab.OpenTofu}},
		{"old-tofu", []lab.Toolset{lab.OldOpenTofu}},
		{"terraform", []lab.Toolset{lab.Terraform}},
	}
	if *fullMatrix {
		directories = append(directories, directory{"release-only", []lab.Toolset{lab.Terraform, lab.OpenTofu}})
	}
	programs := buildPrograms(t)
	for _, d := range directories {
		dir, toolsets := d.name, d.toolsets
		for turn, tools := range toolsets {
			t.Run(dir+"/"+tools.String(), func(t *testing.T) {
				t.Parallel()
				lab.Need(t, "current", tools.Set, tools.ProviderSet())
				params := scriptParams(dir, &tools)
				setup := params.Setup
				params.Setup = func(env *testscript.Env) error {
					env.Setenv("PATH", programs+string(filepath.ListSeparator)+env.Getenv("PATH"))
					return setup(env)
				}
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

// buildPrograms returns a directory with tfreplan as it is released, and labctl. Scripts start them
// thousands of times, and the test binary, which could play both, takes twice as long to start.
func buildPrograms(t *testing.T) (dir string) {
	dir = t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-o", dir, ".", filepath.Join(root, "internal", "lab", "labctl"))
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // with cgo, the C library's threads would take most of a memory limit
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}
