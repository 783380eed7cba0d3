package engine

import (
	"os"
	"slices"
	"testing"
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
	if got := e.flags("plan").args(); !slices.Equal(got, []string{"-parallelism=3"}) {
		t.Errorf("the flags that are kept are %q", got)
	}
}
