package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/ci"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/files"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [PLAN]",
		Short: "Show what a reviewer must not miss, and what apply would do now",
		Long: `Show what a plan destroys, what may get it refused, its logins and its files,
and what apply would do now and why. PLAN defaults to $PLANFILE.

It needs no Terraform, init or network, unless the plan is encrypted.`,
		Example: `  tfreplan inspect approved.tfplan
  tfreplan inspect --markdown "$GITHUB_STEP_SUMMARY" approved.tfplan`,
		RunE: a.inspect,
	}
	a.settings.addDecision(cmd.Flags())
	a.settings.addIgnore(cmd.Flags())
	add(cmd.Flags(), &a.settings.markdownPath, "markdown", "", parseText, "write what a reviewer must not miss as Markdown to `file`")
	add(cmd.Flags(), &a.settings.json, "json", false, parseSwitch, "print JSON")
	return cmd
}

// reader returns an engine for a command that only reads plans. It must be closed.
func (a *app) reader(cmd *cobra.Command) (*engine.Engine, error) {
	settingsErr := a.readSettings(cmd)
	config, err := a.settings.engineConfig(cmd.Flags())
	return a.newEngine(config), cmp.Or(settingsErr, err)
}

// openPlan reads the one plan that a command is given, and lists the files of all its steps, as its seal
// has them if it has one. The engine must be closed, also after an error.
func (a *app) openPlan(cmd *cobra.Command, args []string) (e *engine.Engine, plan *planfile.Plan, list *files.List, err error) {
	path, argumentErr := planArgument(args)
	e, err = a.reader(cmd)
	if err = cmp.Or(argumentErr, err); err == nil {
		plan, err = e.Open(cmd.Context(), e.Resolve(path))
	}
	if err != nil {
		return e, nil, nil, err
	}
	seal, err := files.ReadSeal(plan.File)
	return e, plan, files.Find(plan, checkoutOf(e.Config, e.Resolve(path), a.settings.driftOptions()), func(string) bool { return true }).HoldTo(seal), err
}

func (a *app) inspect(cmd *cobra.Command, args []string) error {
	e, plan, list, err := a.openPlan(cmd, args)
	defer a.close(e)
	if err = cmp.Or(err, a.settings.checkDecision()); err != nil {
		return err
	}
	opts, err := a.settings.freshnessOptions(plan, e, false)
	if err != nil {
		return err
	}
	inspection := run.Inspect(plan, run.Options{Freshness: opts, Drift: list.Ignores, Renew: a.settings.run.Renew, Getenv: os.Getenv})
	list.Describe(&inspection.Plan)
	if list.Seal != nil && !e.Bare() {
		changed := list.Verify(files.Evidence{})
		if i := slices.IndexFunc(changed, func(f files.Finding) bool { return !f.Mendable }); i >= 0 {
			inspection.Obstacle = cmp.Or(inspection.Obstacle, "In this checkout, "+changed[i].Address+" "+changed[i].Message+".")
		}
	}
	inspection.Advice = append(inspection.Advice, ci.AdviseFlags(os.Getenv, inspection.Advice)...)
	if len(inspection.Warnings) > 0 { // a server's --ignore matches nothing in most plans, which matters only if it was meant to cure one of these
		inspection.Warnings = slices.Concat(inspection.Warnings, list.Ignores.Unmatched(plan, list.Ignored()), ci.AdviseFlags(os.Getenv, inspection.Warnings))
	}
	inspection.Warnings = append(inspection.Warnings, advice.Adviser{Plan: plan, Dir: e.Dir}.OtherDir(list.Plan)...) // in the wrong directory, the list of files would be empty
	if f := (resultFile{path: a.settings.markdownPath}); f.path != "" {
		if err = f.open(map[string]string{list.Plan: "the plan itself"}); err == nil {
			err = f.write([]byte(render.InspectionMarkdown(inspection, ci.Directory(os.Getenv, e.Dir), a.scrubber)))
		}
		if err != nil {
			return fmt.Errorf("cannot write --markdown: %w", err)
		} else if f.file == os.Stdout && !a.settings.json { // it takes the place of the text
			return nil
		}
	}
	if a.settings.json {
		_, err = a.stdout.Write(render.JSON(inspection, a.scrubber))
		return err
	}
	a.out.Result(render.Inspection(inspection, opts.Now, drift.Check(a.settings.check) == drift.All))
	return nil
}
