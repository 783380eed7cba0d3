package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestCommandLineVariablesAreKeptFromTerraformAlone(t *testing.T) {
	t.Setenv("TF_CLI_ARGS_plan", "-destroy -parallelism=3")
	e := New(Config{Dir: "."})
	if got := os.Getenv("TF_CLI_ARGS_plan"); got != "-destroy -parallelism=3" {
		t.Errorf("New changed this process's environment to %q", got)
	}
	if slices.Contains(environment(), "TF_CLI_ARGS_plan=-destroy -parallelism=3") {
		t.Error("Terraform would be given -destroy")
	}
	if got := e.flags("plan").args("plan"); !slices.Equal(got, []string{"-parallelism=3"}) {
		t.Errorf("the flags that are kept are %q", got)
	}
}

func TestVariablesGoIntoFilesAndAreKnownAsSecrets(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.tfvars.json"), []byte(`{"size": "plain", "password": "from a file"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TF_CLI_ARGS_apply", `-no-color -var 'password=hunter "${2}"' -var-file=a.tfvars.json`)
	plan := &planfile.Plan{Version: "1.15.5", Variables: map[string]planfile.Variable{"password": {Ephemeral: true}, "keys": {Ephemeral: true, Structured: true}, "size": {}}}
	e := New(Config{Dir: dir, Variables: []Argument{{"var", `keys=["one"]`}}})
	t.Cleanup(func() { _ = e.Close() })
	args, err := e.variableArguments(plan, "apply")
	if text := strings.Join(args, " "); err != nil || len(args) != 3 || strings.Contains(text, "hunter") || args[1] != "-var-file=a.tfvars.json" {
		t.Errorf("got %q and %v", args, err)
	}
	if got := strings.Join(e.Secrets(plan), "|"); got != `hunter "${2}"|from a file|one` {
		t.Errorf("got %s", got)
	}
}

func TestAnotherStateFileCannotBeDroppedInSilence(t *testing.T) {
	t.Setenv("TF_CLI_ARGS_apply", "-state-out other.tfstate")
	if err := New(Config{}).Prepare(t.Context(), &planfile.Plan{}); err == nil || !strings.Contains(err.Error(), "-state-out") {
		t.Error("it was dropped")
	}
}
