package engine

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// dataFile reads a file that init or `workspace select` wrote. A valid directory may have none.
func (e *Engine) dataFile(name string) []byte {
	data, _ := os.ReadFile(e.Resolve(filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), name)))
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
