// Package lab runs a real Kubernetes API server on loopback that treats tokens as EKS
// does, for the tests, the demo and the benchmarks. It is never part of the binary.
package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Dir returns where install.sh puts a set of programs.
func Dir(set string) string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return filepath.Join(cmp.Or(os.Getenv("TFREPLAN_LAB"), filepath.Join(cache, "tfreplan-lab")), set)
}

// Installed reports whether install.sh has finished a set.
func Installed(set string) bool {
	_, err := os.Stat(filepath.Join(Dir(set), "installed"))
	return err == nil
}

// Skip skips a test that cannot run here, which under CI=true is a failure.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Need skips a test unless the given sets are installed.
func Need(t testing.TB, sets ...string) {
	t.Helper()
	for _, set := range sets {
		if !Installed(set) {
			Skip(t, "the lab set %q is not installed: put micromamba, mamba or conda on PATH and run internal/lab/install.sh %s", set, set)
		}
	}
}

// Toolset is one Terraform or OpenTofu with one generation of providers.
type Toolset struct {
	Command string // terraform or tofu
	Version string
	Set     string // that holds the program
	// Providers is the major version of the kubernetes and helm providers.
	Providers int
}

// The newest of each program, with the newest providers.
var (
	Terraform = Toolset{"terraform", "1.15.5", "current", 3}
	OpenTofu  = Toolset{"tofu", "1.11.5", "current", 3}
)

// OldOpenTofu is the oldest that is supported.
var OldOpenTofu = Toolset{"tofu", "1.9.1", "previous", 2}

// Programs are all supported programs that the lab has, each with one generation of providers.
var Programs = []Toolset{
	Terraform, OpenTofu,
	{"terraform", "1.9.8", "previous", 2}, OldOpenTofu,
	{"terraform", "1.5.7", "terraform-1.5", 3}, {"terraform", "1.3.9", "terraform-1.3", 2},
}

// WithProviders returns the toolset with another major version of the providers.
func (t Toolset) WithProviders(major int) Toolset {
	t.Providers = major
	return t
}

func (t Toolset) String() string {
	return fmt.Sprintf("%s-%s-providers-%d", t.Command, t.Version, t.Providers)
}

// Program returns the path of the toolset's Terraform or OpenTofu.
func (t Toolset) Program() string { return filepath.Join(Dir(t.Set), "bin", t.Command) }

// ProviderSet returns the set that holds the toolset's providers.
func (t Toolset) ProviderSet() string {
	if t.Providers == 2 {
		return "previous"
	}
	return "current"
}

// Setup puts the toolset's program and CLI configuration in a new directory. It returns the
// environment that uses them and reaches nothing else; PATH has that directory before path.
func (t Toolset) Setup(dir, path string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, name := range []string{t.Command, "tf"} {
		if err := os.Symlink(t.Program(), filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	config := filepath.Join(dir, "cli.tfrc")
	// Sets such as small-providers hold providers that go with any toolset.
	others, _ := filepath.Glob(filepath.Join(Dir("*-providers"), "plugins"))
	mirror := "provider_installation {\n"
	for _, plugins := range append(others, filepath.Join(Dir(t.ProviderSet()), "plugins")) {
		mirror += fmt.Sprintf("  filesystem_mirror { path = %q }\n", plugins)
	}
	mirror += "}\n"
	return []string{
		"PATH=" + dir + string(filepath.ListSeparator) + path, "TF_CLI_CONFIG_FILE=" + config,
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TFREPLAN_DOWNLOAD=false",
	}, os.WriteFile(config, []byte(mirror), 0o644)
}

// Quick is an environment that saves a short command much of its time. The programs collect no garbage
// while they are small, and Terraform talks to its providers in the clear, so that they need not make keys.
var Quick = []string{"GOGC=off", "GOMEMLIMIT=512MiB", "TF_DISABLE_PLUGIN_TLS=1"}

var lockedHashes = regexp.MustCompile(`  hashes = \[[^\]]*\]\n`)

// DropHashes takes the hashes out of a directory's lock file, if it has one. With them, each
// command reads all of each provider again, which can take a third of its time.
func DropHashes(dir string) error {
	path := filepath.Join(dir, ".terraform.lock.hcl")
	locks, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(path, lockedHashes.ReplaceAll(locks, nil), 0o644)
}
