package run_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/internal/tokens"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// longApply is a fake Engine in whose apply Helm runs its plugin at once and again an hour later,
// and then deletes a release.
type longApply struct {
	*files
	served []string
}

var socketArgument = regexp.MustCompile(`"` + tokens.PluginCommand + `", "(.*?)"`)

func (l *longApply) Apply(ctx context.Context, plan *planfile.Plan, out engine.Output) error {
	var socket string
	for _, text := range plan.Modules[""].Files {
		if match := socketArgument.FindSubmatch(text); match != nil {
			socket = string(match[1])
		}
	}
	for _, l.now = range []time.Time{noon, noon.Add(time.Hour)} {
		var printed strings.Builder
		var credential struct{ Status struct{ Token string } }
		if err := tokens.Plugin(socket, fmt.Sprintf(`{"login": "helm", "token": %q, "arguments": [{"name": "made-just-now"}]}`, tokenByName["old"]), &printed); err != nil {
			return err
		}
		if err := json.Unmarshal([]byte(printed.String()), &credential); err != nil {
			return err
		}
		l.served = append(l.served, credential.Status.Token)
	}
	return replay{l.files, []loggedDelete{{address: "helm_release.a", minute: 61}}}.Apply(ctx, plan, out)
}

func TestMintingDuringAnApply(t *testing.T) {
	for name, c := range map[string]struct{ mintError, warning string }{
		"it works":              {},
		"it fails":              {"no role for " + tokenByName["old"], "stays in use: no role for (sensitive)\n"},
		"at great length":       {strings.Repeat("é", 300), ": " + strings.Repeat("é", 200) + "...\n"},
		"it quotes an argument": {"cannot log in with made-just-now", "cannot log in with (sensitive)\n"},
		"it cannot be stored":   {"push errored.tfstate", "could not be written to the temporary directory\n"},
	} {
		t.Run(name, func(t *testing.T) {
			plan := reality{token: "old", more: `provider "helm" { kubernetes = { token = data.aws_eks_cluster_auth.main.token } }`}.plan(noon, nil)
			plan.Changes = []planfile.Change{fixture.Change("helm_release.a", planfile.Delete, "{}", "null")}
			// With no name in the plan, the source's arguments are known only during the apply.
			plan.State.Objects[0].Attributes = map[string]planfile.Value{"token": tokenByName["old"]}
			plan.Providers[fixture.Provider("helm").Source] = "3.1.2"
			apply := &longApply{files: newFiles(t, noon)}
			apply.today.mintError = fault(c.mintError)
			opts := apply.options()
			opts.Engine = apply
			result := run.Apply(context.Background(), apply.add(plan), opts)

			// Without a new token, the delete met a dead one.
			second, outcome, renewals := tokenByName["old"], report.Incomplete, 0
			if c.mintError == "" {
				second, outcome, renewals = tokenByName["minted"], report.Applied, 1
			}
			if len(apply.served) != 2 || apply.served[0] != tokenByName["old"] || apply.served[1] != second {
				t.Fatalf("Helm was given %q", apply.served)
			}
			if result.Outcome != outcome || len(result.Renewals) != renewals || opts.Scrubber.MaskAll(second) == second {
				t.Errorf("got %+v", result)
			}
			if strings.Count(apply.announced, "warning") != 1-renewals || !strings.Contains(apply.announced, c.warning) {
				t.Errorf("it announced:\n%s", apply.announced)
			}
		})
	}
}
