package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// With TG_TF_PATH=tfreplan, Terragrunt starts tfreplan wherever it would start Terraform.
// tfreplan then wraps Terraform: it applies a saved plan itself, seals a new one, and hands every other
// command over unchanged. Terragrunt goes on doing all that it does around an apply, such
// as hooks, extra_arguments and the order of `run --all`.

// wrapsTerraform reports whether Terragrunt has been told to run tfreplan. Its --tf-path and
// terraform_binary leave no sign in the environment, so those need TFREPLAN_WRAP=true.
func wrapsTerraform() bool {
	program := cmp.Or(os.Getenv("TG_TF_PATH"), os.Getenv("TERRAGRUNT_TFPATH"))
	// The name alone is enough: it may lead to a version manager's shim, or be relative to another directory.
	named := strings.TrimSuffix(filepath.Base(program), ".exe") == "tfreplan"
	return named || engine.IsSelf(program) || switchedOn("TFREPLAN_WRAP")
}

// switchedOn counts a value that is neither true nor false as true.
func switchedOn(variable string) bool {
	text := strings.TrimSpace(os.Getenv(variable))
	on, err := parseSwitch(text)
	return text != "" && (err != nil || on)
}

// ownCommands are those of tfreplan's commands that Terraform does not have.
var ownCommands = []string{"seal", "inspect", "diff", "help", "completion", "__complete", "__completeNoDesc", gate.PluginCommand}

// isForTerraform reports whether a wrapping tfreplan hands a command line over.
func isForTerraform(args []string) bool {
	if len(args) > 0 && strings.HasPrefix(args[0], "-chdir=") {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || slices.Contains(ownCommands, args[0]):
		return false
	case strings.HasPrefix(args[0], "-"):
		return slices.Contains([]string{"-version", "--version", "-v"}, args[0])
	case args[0] != "apply":
		return true
	default:
		// In Atlantis a bare `tfreplan apply` means PLANFILE, and a dry run must change
		// nothing. Terraform would take either for an order to plan and apply.
		namesPlan := slices.ContainsFunc(engine.Split(args[1:]), func(a engine.Argument) bool { return a.Name == "" })
		return !namesPlan && os.Getenv("PLANFILE") == "" && !switchedOn(dryRunVariable)
	}
}

// handOver runs a command line on Terraform, and returns its exit code. It seals a plan that this saves.
func handOver(version string, args []string) int {
	a, binary, seal := newApp(os.Stderr, os.Stderr), strings.TrimSpace(os.Getenv("TFREPLAN_BINARY")), sealArguments(args)
	ctx, _ := signal.NotifyContext(context.Background(), stopSignals()...)
	if seal == nil {
		engine.Become(binary, args)
	}
	exitCode, err := engine.RunInPlace(ctx, binary, args)
	if planned := exitCode == 0 || exitCode == 2; err == nil && planned && seal != nil { // 2 is of -detailed-exitcode
		root := a.command(version)
		root.SetArgs(seal)
		// A plan that cannot have a seal, such as a remote one, is as good as it is without tfreplan.
		if err = root.ExecuteContext(ctx); errors.Is(err, errUnsealable) {
			a.out.Announce("warning: " + err.Error())
			err = nil
		}
	}
	if err != nil {
		a.out.Announce(run.Sentence(err))
		return exitCodes[report.Failed]
	}
	return exitCode
}

// sealArguments returns the command that seals what a `plan -out` saves, or nil for any other command line.
func sealArguments(args []string) []string {
	given := map[string]string{}
	for _, a := range engine.Split(args) {
		if a.Name != "" || given[""] == "" { // the first bare word is the command
			given[a.Name] = a.Value
		}
	}
	if given[""] != "plan" || given["out"] == "" {
		return nil
	}
	return []string{"seal", "--dir=" + cmp.Or(given["chdir"], "."), "--", given["out"]}
}

// withoutIdleFlags drops the flags that have no effect on the apply of a saved plan, and that
// Terragrunt passes all the same. An extra_arguments block often gives -refresh to plan and
// apply alike, and a Git --filter adds -destroy for a unit that was removed.
func withoutIdleFlags(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "-refresh" || name == "-concise" || arg == "-destroy"
	})
}

// checkDestroy keeps `terragrunt apply -destroy PLAN` from applying a plan of another kind.
func checkDestroy(args []string, plan *planfile.Plan) error {
	if slices.Contains(args, "-destroy") && !plan.Partial && plan.Mode != planfile.Destroy {
		return errors.New("-destroy is given, but this plan was made without it. Check that it is the right plan file")
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// isUnit reports whether the directory is a Terragrunt unit, or the working copy of one.
func isUnit(config engine.Config) bool {
	return exists(config.Resolve("terragrunt.hcl")) || exists(config.Resolve("terragrunt.hcl.json"))
}

const terragruntRecipe = "`TG_TF_PATH=tfreplan terragrunt apply PLAN`"

// checkTerragrunt catches an apply in a Terragrunt unit that Terragrunt has not prepared.
func (a *app) checkTerragrunt(config engine.Config) error {
	if !isUnit(config) {
		return nil
	}
	initialised := exists(config.Resolve(".terraform")) || os.Getenv("TF_DATA_DIR") != ""
	if !config.Configured() || exists(config.Resolve(".terragrunt-cache")) && !initialised {
		return errors.New("this is a Terragrunt unit, whose plan is made in .terragrunt-cache. An apply here could write a new local state. Run " + terragruntRecipe)
	}
	if !wrapsTerraform() {
		a.out.Announce("warning: this is a Terragrunt unit, and its hooks and extra_arguments (env_vars such as AWS_PROFILE too) are not in effect. To keep them, run " + terragruntRecipe)
	}
	return nil
}
