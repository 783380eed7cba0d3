package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// With TG_TF_PATH=tfreplan, Terragrunt starts tfreplan wherever it would start Terraform.
// tfreplan then wraps Terraform: it applies a saved plan itself, and hands every other
// command over unchanged. Terragrunt goes on doing all that it does around an apply, such
// as hooks, extra_arguments and the order of `run --all`.

// wrapsTerraform reports whether Terragrunt has been told to run tfreplan. Its --tf-path and
// terraform_binary leave no sign in the environment, so those need TFREPLAN_WRAP=true.
func wrapsTerraform() bool {
	return switchedOn("TFREPLAN_WRAP") || engine.IsSelf(cmp.Or(os.Getenv("TG_TF_PATH"), os.Getenv("TERRAGRUNT_TFPATH")))
}

// switchedOn counts a value that is neither true nor false as true.
func switchedOn(variable string) bool {
	text := strings.TrimSpace(os.Getenv(variable))
	var on switchValue
	return text != "" && (on.Set(text) != nil || bool(on))
}

// ownCommands are those of tfreplan's commands that Terraform does not have.
var ownCommands = []string{"inspect", "diff", "help", "completion", "__complete", "__completeNoDesc", "token-plugin"}

// valueFlags are the flags of `terraform apply` and `tofu apply` that take the next
// argument as their value, as in `-target aws_eks_cluster.main`.
var valueFlags = []string{
	"var", "var-file", "target", "target-file", "exclude", "exclude-file", "replace", "invoke",
	"lock-timeout", "parallelism", "state", "state-out", "backup", "json-into", "deprecation",
}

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
		return !namesPlan(args[1:]) && os.Getenv("PLANFILE") == "" && !switchedOn("TFREPLAN_DRY_RUN")
	}
}

// namesPlan reports whether the arguments of an apply hold anything but flags and their values.
func namesPlan(args []string) bool {
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			return true
		}
		if slices.Contains(valueFlags, strings.TrimLeft(args[i], "-")) {
			i++
		}
	}
	return false
}

// handOver runs a command line on Terraform, and returns its exit code.
func handOver(args []string) int {
	exitCode, err := engine.HandOver(strings.TrimSpace(os.Getenv("TFREPLAN_BINARY")), args)
	if err != nil {
		newApp(os.Stderr, os.Stderr).out.Announce(run.Sentence(err))
		return exitCodes[report.Failed]
	}
	return exitCode
}

// withoutIdleFlags drops the flags that have no effect on the apply of a saved plan, and
// that an extra_arguments block often gives to plan and apply alike.
func withoutIdleFlags(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "-refresh" || name == "-concise"
	})
}

const terragruntRecipe = "`TG_TF_PATH=tfreplan terragrunt apply PLAN`"

// checkTerragrunt catches an apply in a Terragrunt unit that Terragrunt has not prepared.
func (a *app) checkTerragrunt(config engine.Config) error {
	has := func(name string) bool {
		_, err := os.Stat(config.Resolve(name))
		return err == nil
	}
	if !has("terragrunt.hcl") && !has("terragrunt.hcl.json") {
		return nil
	}
	entries, _ := os.ReadDir(config.Dir) // an unreadable directory fails later, with its own error
	configured := slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return slices.Contains([]string{".tf", ".tofu"}, filepath.Ext(strings.TrimSuffix(entry.Name(), ".json")))
	})
	initialised := has(".terraform") || os.Getenv("TF_DATA_DIR") != ""
	if !configured || has(".terragrunt-cache") && !initialised {
		return errors.New("this is a Terragrunt unit, whose plan is made in .terragrunt-cache. An apply here could write a new local state. Run " + terragruntRecipe)
	}
	if !wrapsTerraform() {
		a.out.Announce("warning: this is a Terragrunt unit, and its hooks and extra_arguments (env_vars such as AWS_PROFILE too) are not in effect. To keep them, run " + terragruntRecipe)
	}
	return nil
}
