// Package engine finds, installs and starts Terraform or OpenTofu. No other code does.
package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	goversion "github.com/hashicorp/go-version"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Config says where and how Terraform runs.
type Config struct {
	Dir    string
	Binary string
	// Hints are names of programs to try first.
	Hints []string
	// Workspace is the one that the CI host says is meant, if it says.
	Workspace string
	// SharedDir says that other projects may have run init in Dir, each for its own backend.
	SharedDir bool
	Flags     Flags
	// RefreshVars are the values that take the place of the plan's in a re-plan.
	RefreshVars map[string]string
	// Installer is nil if nothing may be downloaded.
	Installer *Installer
	// Self is the path of tfreplan, to supervise Terraform with: see SuperviseCommand. It may be empty.
	Self string
}

// Engine runs Terraform for the plans that it has opened or made.
type Engine struct {
	Config
	// ambient holds what is harmless in TF_CLI_ARGS and its kin, by variable.
	ambient map[string]Flags
	// dropped holds the rest of their arguments.
	dropped map[string][]string

	mu       sync.Mutex
	scratch  string
	files    map[*planfile.Plan]*savedPlan
	programs map[release]string
	// unrestored are the files that a re-plan overwrote and that could not be put back.
	unrestored []output
	running    sync.WaitGroup
	// sweeper removes scratch if tfreplan is killed. It is nil if it has not been started.
	sweeper    *exec.Cmd
	hasApplied atomic.Bool
	closed     bool
}

// New returns an Engine, which must be closed.
func New(config Config) *Engine {
	e := &Engine{
		Config: config, ambient: map[string]Flags{}, dropped: map[string][]string{},
		files: map[*planfile.Plan]*savedPlan{}, programs: map[release]string{},
	}
	for _, entry := range os.Environ() {
		if name, text, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TF_CLI_ARGS") {
			e.ambient[name], e.dropped[name] = ParseFlags(strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(text)))
		}
	}
	return e
}

// weightyFlag matches the flags that can change what the apply of a saved plan does, with their values.
var weightyFlag = regexp.MustCompile(`(?:^| )--?(state|state-out|var|var-file)[= ](\S+)`)

// checkDropped finds an argument in TF_CLI_ARGS that cannot be dropped in silence. Without the
// value of an ephemeral variable, for example, OpenTofu would apply that variable's default.
func (e *Engine) checkDropped(plan *planfile.Plan) error {
	for _, source := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_apply"} {
		for _, match := range weightyFlag.FindAllStringSubmatch(strings.Join(e.dropped[source], " "), -1) {
			flag, assignments := match[1], []byte(match[2])
			switch flag {
			case "state", "state-out":
				return fmt.Errorf("%s has -state or -state-out, which tfreplan does not support. Name the state's file in a `backend \"local\"` block", source)
			case "var-file":
				assignments, _ = os.ReadFile(e.Resolve(match[2])) // a missing file sets nothing
			}
			for _, name := range slices.Sorted(maps.Keys(plan.Variables)) {
				if plan.Variables[name].Ephemeral && regexp.MustCompile(`(?m)(^|[{,])\s*"?`+regexp.QuoteMeta(name)+`"?\s*[=:]`).Match(assignments) {
					return fmt.Errorf("%s sets the ephemeral variable %q with -%s, which tfreplan does not pass on. Set TF_VAR_%[2]s instead", source, name, flag)
				}
			}
		}
	}
	return nil
}

// Output takes what a command prints.
type Output interface {
	Stdout() io.Writer
	Stderr() io.Writer
	// Finished reports whether what a plan or an apply printed shows that it succeeded.
	Finished() bool
}

// flags returns the settings for a command: the user's, over those from the environment.
// Those for apply also hold for a re-plan, which is part of the same step.
func (e *Engine) flags(command string) Flags {
	return e.ambient["TF_CLI_ARGS"].With(e.ambient["TF_CLI_ARGS_apply"]).With(e.ambient["TF_CLI_ARGS_"+command]).With(e.Flags)
}

// CompactWarnings reports whether the user asked for warnings in short form.
func (e *Engine) CompactWarnings() bool { return e.flags("apply")["compact-warnings"] == "true" }

// Replan plans again as the approved plan was made, replacing only the given addresses.
func (e *Engine) Replan(ctx context.Context, approved *planfile.Plan, replace []string, out Output) (*planfile.Plan, error) {
	variables, err := e.writeVariables(approved, e.RefreshVars)
	if err != nil {
		return nil, err
	}
	path, err := e.writeScratch("fresh-*.plan", nil)
	if err != nil {
		return nil, err
	}
	args := append([]string{"plan", "-json", "-input=false", "-refresh=true", "-out=" + path, "-var-file=" + variables}, e.flags("plan").args()...)
	if approved.Mode != planfile.Normal && len(approved.Invokes) == 0 {
		args = append(args, "-"+string(approved.Mode))
	}
	args = repeat(args, "-target=", approved.Targets)
	args = repeat(args, "-exclude=", approved.Excludes)
	args = repeat(args, "-invoke=", approved.Invokes)
	args = repeat(args, "-replace=", replace)
	written, err := e.planKeepingOutputs(approved, e.runner(ctx, approved, args, out))
	if err != nil {
		return nil, err
	}
	fresh, err := e.adopt(&savedPlan{path: path, outputs: written})
	if err != nil {
		return nil, err
	}
	return fresh, sameEphemeralVariables(approved, fresh)
}

// runner returns a function that runs a command. That is given the files to put back should tfreplan be killed meanwhile.
func (e *Engine) runner(ctx context.Context, plan *planfile.Plan, args []string, out Output) func([]output) error {
	return func(outputs []output) error {
		j, err := e.job(ctx, plan, args)
		if err != nil {
			return err
		}
		j.Outputs = outputs
		// A wrapper script can lose the exit status, as `terraform "$@" | tee log` does.
		if err = e.start(ctx, j, out.Stdout(), out.Stderr()); err == nil && !out.Finished() {
			return fmt.Errorf("%s ended with exit status 0, but its output does not show that %s finished", j.Program, plan.Tool)
		}
		return err
	}
}

// sameEphemeralVariables holds a re-plan to the rule that Terraform has for an apply: just the
// ephemeral variables that were set for the plan must be set. A re-plan alone would use a
// default in silence. OpenTofu has no such rule.
func sameEphemeralVariables(approved, fresh *planfile.Plan) error {
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(approved.Variables)) {
		now, declared := fresh.Variables[name]
		switch then := approved.Variables[name]; {
		case !declared || !now.Ephemeral || then.SetForPlan == now.SetForPlan: // an edited declaration is drift
		case then.SetForPlan:
			faults = append(faults, fmt.Sprintf("The ephemeral variable %q was set for the plan, and so must be set for the apply.", name))
		case then.Ephemeral:
			faults = append(faults, fmt.Sprintf("The ephemeral variable %q was not set for the plan, and so must not be set for the apply.", name))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, " "))
}

func repeat(args []string, flag string, values []string) []string {
	for _, value := range values {
		args = append(args, flag+value)
	}
	return args
}

// Apply applies a plan from Open, Replan or Derive.
func (e *Engine) Apply(ctx context.Context, plan *planfile.Plan, out Output) error {
	path, err := e.pathOf(plan)
	if err != nil {
		return err
	}
	args, err := e.withApplyVariables(append([]string{"apply", "-json", "-input=false"}, e.flags("apply").args()...), plan)
	if err != nil {
		return err
	}
	e.hasApplied.Store(true)
	return e.applyWithOutputs(e.saved(plan).outputs, e.runner(ctx, plan, append(args, path), out))
}

// withApplyVariables is for OpenTofu 1.11, which compares today's variables with the plan's. Earlier programs reject any.
func (e *Engine) withApplyVariables(args []string, plan *planfile.Plan) ([]string, error) {
	if plan.Tool == planfile.OpenTofu && atLeast(plan.Version, "1.11") {
		return e.withVariables(args, plan)
	}
	return args, nil
}

// hasConstVariables reports whether the plan's Terraform allows variables in a module's source.
// Each command that loads the configuration then needs their values.
func hasConstVariables(plan *planfile.Plan) bool {
	return plan.Tool == planfile.Terraform && atLeast(plan.Version, "1.15")
}

// afterWarnings returns a command's output from the line on which its JSON starts.
func afterWarnings(printed []byte) []byte {
	for line := range bytes.Lines(printed) {
		if line[0] == '{' {
			break
		}
		printed = printed[len(line):]
	}
	return printed
}

func (e *Engine) withVariables(args []string, plan *planfile.Plan) ([]string, error) {
	if plan.Partial {
		return args, nil
	}
	path, err := e.writeVariables(plan, nil)
	return append(args, "-var-file="+path), err
}

// writeVariables writes a file that sets every variable, defaults included: only the
// last -var-file wins over both the environment and *.auto.tfvars.
func (e *Engine) writeVariables(plan *planfile.Plan, overrides map[string]string) (string, error) {
	values := map[string]json.RawMessage{}
	for name, variable := range plan.Variables {
		if variable.JSON == nil {
			continue
		}
		if text, ok := overrides[name]; ok {
			variable.JSON, _ = json.Marshal(text) // a string always encodes
		}
		values[name] = variable.JSON
	}
	data, err := json.MarshalIndent(values, "", " ") // an error may quote a line
	if err != nil {
		return "", fmt.Errorf("cannot write the plan's variables: %w", err)
	}
	return e.writeScratch("*.tfvars.json", data)
}

func atLeast(version, least string) bool {
	parsed, err := goversion.NewVersion(version)
	return err == nil && parsed.Core().GreaterThanOrEqual(goversion.Must(goversion.NewVersion(least)))
}
