package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func (e *Engine) dataDir() string { return e.Resolve(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")) }

// dataFile reads a file that init or `workspace select` wrote. A valid directory may have none.
func (e *Engine) dataFile(name string) []byte {
	data, _ := os.ReadFile(e.dataDir() + string(filepath.Separator) + name)
	return data
}

func (e *Engine) terraformWorkspace() string {
	return cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(e.dataFile("environment"))), "default")
}

// SelectedWorkspace returns the workspace that the step was told to use.
func (e *Engine) SelectedWorkspace() string {
	if os.Getenv("TF_WORKSPACE") == "" && e.Workspace != "" && e.Workspace != "default" {
		return e.Workspace
	}
	return e.terraformWorkspace()
}

// backendVariables are the settings that a backend takes from the environment and a plan then stores.
var backendVariables = map[string]map[string]string{
	"http": {"address": "TF_HTTP_ADDRESS", "username": "TF_HTTP_USERNAME", "password": "TF_HTTP_PASSWORD"},
}

// initialisedBackend returns the backend settings of the last init, or nil unless that was for the plan's type of backend.
func (e *Engine) initialisedBackend(plan *planfile.Plan) map[string]planfile.Value {
	var initialised struct {
		Backend struct {
			Type   string
			Config map[string]planfile.Value
		}
	}
	today := &initialised.Backend
	if json.Unmarshal(e.dataFile("terraform.tfstate"), &initialised) != nil || today.Type != plan.Backend.Type || today.Config == nil {
		return nil
	}
	for setting, variable := range backendVariables[today.Type] {
		if text := os.Getenv(variable); text != "" && today.Config[setting] == nil && plan.Backend.Config[setting] != nil {
			today.Config[setting] = text
		}
	}
	return today.Config
}

// OnDisk returns the plan as it would be with the files and provider versions that are
// in the directory now. What init has not fetched is taken to be unchanged.
func (e *Engine) OnDisk(plan *planfile.Plan) *planfile.Plan {
	now := *plan
	now.Providers, now.Modules = maps.Clone(plan.Providers), maps.Clone(plan.Modules)
	locks, _ := os.ReadFile(e.Resolve(config.LockFile))
	locked, _ := config.LockedVersions(locks) // Terraform reports a file that it cannot read
	for source := range plan.Providers {
		now.Providers[source] = cmp.Or(locked[source], plan.Providers[source])
	}
	for key, module := range plan.Modules {
		if module.Files = config.Sources(os.DirFS(e.Resolve(module.Dir)), plan.Tool == planfile.OpenTofu); len(module.Files) > 0 {
			now.Modules[key] = module
		}
	}
	return &now
}

// Configured reports whether the directory has any configuration.
func (c Config) Configured() bool { return len(config.Sources(os.DirFS(c.Dir), true)) > 0 }

// Bare reports whether the directory has neither configuration, nor a state, nor anything from init.
func (e *Engine) Bare() bool {
	states, _ := fs.Glob(os.DirFS(e.Dir), "*.tfstate") // the patterns are valid
	fromInit, _ := fs.Glob(os.DirFS(e.Dir), ".terraform*")
	return os.Getenv("TF_DATA_DIR") == "" && !e.Configured() && len(states)+len(fromInit) == 0
}

// Several projects can share one directory, each with its own -backend-config. `apply PLAN`
// takes the backend from the plan, but `plan` and `state pull` take it from the file below,
// which is as the last `init` left it. To run those two on the plan's backend, we give them
// a private copy of the data directory (.terraform) in which only that file differs.
const backendFile = "terraform.tfstate"

// ambiguousSettings can say both who is calling and which state is meant, as does a
// PostgreSQL connection string. If one differs, it may belong to another project.
var ambiguousSettings = []string{"conn_str", "username", "config_path", "config_paths", "config_context", "config_context_cluster"}

// sameState reports whether two backends of one type differ at most in who is calling.
func sameState(a, b planfile.Backend) bool {
	comparison := drift.Compare(&planfile.Plan{Backend: a}, &planfile.Plan{Backend: b}, drift.Options{})
	elsewhere := slices.ContainsFunc(comparison.Differences, func(d report.Difference) bool { return d.Kind == report.Backend })
	return !elsewhere && !slices.ContainsFunc(ambiguousSettings, func(name string) bool {
		return fmt.Sprint(a.Config[name]) != fmt.Sprint(b.Config[name])
	})
}

// initialisedElsewhere reports whether the last init was for another state than the plan's.
func (e *Engine) initialisedElsewhere(plan *planfile.Plan) bool {
	config := e.initialisedBackend(plan)
	return config != nil && !sameState(plan.Backend, planfile.Backend{Type: plan.Backend.Type, Config: config})
}

// Backend returns today's configuration of a plan's backend, or nil if init has not run for it.
func (e *Engine) Backend(plan *planfile.Plan) map[string]planfile.Value {
	if e.SharedDir && e.initialisedElsewhere(plan) {
		return nil
	}
	return e.initialisedBackend(plan)
}

// backendEnvironment returns the variables that point a command, such as "plan", at the
// plan's backend. It returns none where the directory's own backend is the one to use.
func (e *Engine) backendEnvironment(plan *planfile.Plan, command string) ([]string, error) {
	// `state pull` has to see the state that an apply of this plan writes, on any host.
	wanted := command == "state" || command == "plan" && e.SharedDir
	if !wanted || !e.initialisedElsewhere(plan) {
		return nil, nil
	}
	dir, err := e.privateDataDir(plan.Backend)
	if err != nil {
		return nil, fmt.Errorf("cannot use the plan's backend in place of the one that init last ran for: %w", err)
	}
	return []string{"TF_DATA_DIR=" + dir}, nil
}

// privateDataDir returns a new data directory that is initialised for the given backend.
// It links to the providers and modules that init has fetched.
func (e *Engine) privateDataDir(backend planfile.Backend) (string, error) {
	// All settings are replaced, so that no credential of another project is left. The file's hash
	// stays valid, since it covers only the backend block and not what -backend-config added.
	var file planfile.Value
	if value.Decode(bytes.NewReader(e.dataFile(backendFile)), &file) != nil {
		return "", errors.New("another init is changing the directory")
	}
	initialised, _ := json.Marshal(wire.Put(file, []string{"backend", "config"}, backend.Config)) // it is made of JSON's own types
	dir, err := e.NewDir()
	if err != nil {
		return "", err
	}
	shared, _ := filepath.EvalSymlinks(e.dataDir()) // its file has just been read
	shared, _ = filepath.Abs(shared)
	entries, err := os.ReadDir(shared)
	for _, entry := range entries {
		if name := entry.Name(); name != backendFile {
			err = errors.Join(err, os.Symlink(filepath.Join(shared, name), filepath.Join(dir, name)))
		}
	}
	return dir, errors.Join(err, os.WriteFile(filepath.Join(dir, backendFile), initialised, 0o600))
}
