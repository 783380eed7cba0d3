package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/files"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func (a *app) sealCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "seal [PLAN]",
		Short: "Add to a new plan what its charts, scripts and archives are",
		Long: `Add to a plan the hash of each file that its steps will read, and the content of
each archive that planning built. An apply then refuses any other file. Run it
straight after planning. PLAN defaults to $PLANFILE.`,
		Example: `  terraform plan -out=approved.tfplan && tfreplan seal approved.tfplan`,
		RunE:    a.seal,
	}
	a.settings.addIgnore(cmd.Flags())
	return cmd
}

var errUnsealable = errors.New("the plan is not sealed")

func (a *app) seal(cmd *cobra.Command, args []string) error {
	e, plan, list, err := a.openPlan(cmd, args)
	defer a.close(e)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errUnsealable, err)
	case plan.Partial:
		return fmt.Errorf("%w: %s. Upgrade, or leave this command out", errUnsealable, run.CannotBeEdited)
	case list.Seal == nil && !wrapsTerraform() && !(advice.Adviser{Plan: plan, Dir: e.Dir}).IsInRootModule(list.Plan): // the seal would find no files, and so cover none
		return errors.New("nothing was sealed, since the plan's configuration is not in this directory. Seal straight after planning, in the root module or with --dir")
	}
	if changed := list.ChangedSincePlanning(); len(changed) > 0 {
		a.out.Result(render.Comparison(report.Comparison{Differences: changed}))
		return errors.New("the files are no longer those that the plan was made with, so nothing was sealed. Make a new plan")
	}
	if list.Seal != nil {
		a.out.Announce("the plan is already sealed, and its files are unchanged")
		return nil
	} else if record, _ := a.settings.progressOf(plan, list.Plan).Read(); record != nil {
		return fmt.Errorf("%w: its apply has begun, and a seal would make it another plan, which could not be finished", errUnsealable)
	}

	seal := files.Seal{Commit: cmp.Or(engine.Commit(cmd.Context(), e.Dir), os.Getenv("HEAD_COMMIT"), os.Getenv("GITHUB_SHA"), os.Getenv("CI_COMMIT_SHA"))}
	if wrapsTerraform() {
		seal.Inputs = files.Inputs(plan, os.Getenv)
	}
	sealed, byHashAlone, err := list.Sealed(plan.File, seal)
	if err == nil {
		err = e.Replace(list.Plan, sealed)
	}
	if err != nil {
		return fmt.Errorf("cannot seal %s: %w", list.Plan, err)
	}
	for _, name := range byHashAlone {
		a.out.Announce(fmt.Sprintf("note: %s is sealed by its hash alone, since a plan takes at most %d MiB of archives. An apply that lacks it builds it again", name, files.MaxArchives>>20))
	}
	a.out.Announce("sealed the plan, with " + render.Count(len(list.Files), "file"))
	return nil
}
