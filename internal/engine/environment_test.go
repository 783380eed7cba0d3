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
	if got := e.flags("plan").args(); !slices.Equal(got, []string{"-parallelism=3"}) {
		t.Errorf("the flags that are kept are %q", got)
	}
}

func TestArgumentsThatCannotBeDroppedInSilence(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.tfvars": "size = 1\npassword = 1", "a.tfvars.json": `{"size": 1, "password": 1}`, "b.tfvars": "size = 1\nold_password = 1"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	plan := &planfile.Plan{Variables: map[string]planfile.Variable{"password": {Ephemeral: true}, "size": {}}}
	for args, want := range map[string]string{
		"-var 'password=hunter2'": "TF_VAR_password", "-no-color -var=password=hunter2": "TF_VAR_password",
		"-var-file a.tfvars": "TF_VAR_password", "-var size=1 -var-file=a.tfvars.json": "TF_VAR_password",
		"-state-out other.tfstate":                        "-state-out",
		"-var size=1 -var-file=b.tfvars -var-file=absent": "",
	} {
		t.Run(args, func(t *testing.T) {
			t.Setenv("TF_CLI_ARGS_apply", args)
			err := New(Config{Dir: dir}).checkDropped(plan)
			if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
