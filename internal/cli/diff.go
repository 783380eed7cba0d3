package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff APPROVED FRESH",
		Short: "Compare two saved plans",
		Long: `Compare two saved plans as apply does. Exits 0 if they are the same and 3 if not.

Values are shown only where "show -json" can run to say which are sensitive;
elsewhere, paths only.`,
		Example: `  tfreplan diff approved.tfplan fresh.tfplan
  tfreplan diff --json --ignore 'output.*' approved.tfplan fresh.tfplan`,
		RunE: a.diff,
	}
	a.settings.addComparison(cmd.Flags())
	a.settings.addRefreshVar(cmd.Flags())
	add(cmd.Flags(), &a.settings.json, "json", false, parseSwitch, "print JSON")
	return cmd
}

// diffResult is the JSON of the diff command.
type diffResult struct {
	Schema int  `json:"schema"`
	Same   bool `json:"same"`
	report.Comparison
}

func (a *app) diff(cmd *cobra.Command, args []string) error {
	if len(args) != 2 {
		return errors.New("diff takes two plan files: APPROVED and FRESH")
	}
	e, err := a.reader(cmd)
	if err != nil {
		return err
	}
	defer a.close(e)
	var plans [2]*planfile.Plan
	for i, path := range args {
		if plans[i], err = e.Open(cmd.Context(), e.Resolve(path)); err != nil {
			return err
		}
		if plans[i].Partial {
			return fmt.Errorf("cannot compare %s: %s", path, run.CannotBeEdited)
		}
		a.scrubber.Learn(plans[i])
	}
	result := diffResult{Schema: report.Schema}
	result.Comparison = run.Diff(cmd.Context(), e, plans[0], plans[1], a.settings.driftOptions(), render.NewWriter(a.stderr, a.scrubber))
	verdict := "the plans are the same."
	if result.Same = len(result.Differences) == 0; !result.Same {
		a.outcome, verdict = report.Refused, "the plans differ."
	}
	if a.settings.json {
		_, err = a.stdout.Write(render.JSON(result, a.scrubber))
		return err
	}
	a.out.Result(render.Comparison(result.Comparison) + "\ntfreplan: " + verdict)
	return nil
}
