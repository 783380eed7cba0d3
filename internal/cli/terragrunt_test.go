package cli

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/pkg/report"
)

func TestWhatIsHandedToTerraform(t *testing.T) {
	t.Setenv("PLANFILE", "")
	t.Setenv("TFREPLAN_DRY_RUN", "")
	for line, want := range map[string]bool{
		"-version": true, "version -json": true, "init -upgrade": true, "plan -out=a.tfplan": true, "output -json": true,
		"show a.tfplan": true, "-chdir=a destroy": true, "apply": true, "apply -auto-approve -target a.b -var x=y -lock-timeout 5m": true,

		"": false, "--help": false, "inspect a.tfplan": false, "token-plugin": false, "--dir a apply": false,
		"apply a.tfplan": false, "apply -auto-approve -input=false a.tfplan": false, "apply -lock-timeout 5m a.tfplan": false,
		"-chdir=a apply a.tfplan -no-color": false, "apply -flag-of-tomorrow value": false,
	} {
		if got := isForTerraform(strings.Fields(line)); got != want {
			t.Errorf("%q: handed over is %t", line, got)
		}
	}
}

func TestAnApplyWithoutAPlanIsKept(t *testing.T) {
	for name, value := range map[string]string{"PLANFILE": "a.tfplan", "TFREPLAN_DRY_RUN": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if isForTerraform([]string{"apply", "-auto-approve"}) {
				t.Error("Terraform would plan and apply what nobody approved")
			}
		})
	}
}

func TestEachCommandHasAnOwner(t *testing.T) {
	for _, command := range newApp(io.Discard, io.Discard).command("").Commands() {
		if name := command.Name(); name != "apply" && name != "version" && !slices.Contains(ownCommands, name) {
			t.Errorf("%s would be handed to Terraform: add it to ownCommands", name)
		}
	}
}

func TestAdvisedCommandsGoThroughTerragrunt(t *testing.T) {
	for advice, want := range map[string]int{"Import it with `tofu import a.b ID`.": 1, "Run `helm history a`.": 0} {
		if got := adviseCommands(&report.Report{Advice: []string{advice}}, true); len(got) != want {
			t.Errorf("%q got %q", advice, got)
		}
	}
}

func TestWhichPlanIsSealed(t *testing.T) {
	for line, want := range map[string]string{
		"plan -out=a.plan": "seal --dir=. -- a.plan", "-chdir=b plan -out a.plan": "seal --dir=b -- a.plan",
		"plan -generate-config-out g.tf -out=a.plan": "seal --dir=. -- a.plan", "plan": "", "apply plan -out=a.plan": "",
	} {
		if got := strings.Join(sealArguments(strings.Fields(line)), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
