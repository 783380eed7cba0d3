package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/ci"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [PLAN]",
		Short: "Apply an approved plan, with new credentials where its own may be dead",
		Long: `Apply an approved plan. PLAN defaults to $PLANFILE.

A young plan, or one with no cluster changes, is applied at once. Otherwise a
new plan is made first, and the approved plan is applied, with new credentials,
only if the two match; --check says how closely. Cluster tokens are renewed for
as long as the apply runs. If it fails half way, the same command finishes it.
Only the approved plan is ever applied, less what is done.

Exit codes:
  0  applied (or, with --dry-run, the checks passed)
  1  could not run; nothing changed
  3  refused: no longer what was approved; nothing changed
  4  incomplete: the apply began and did not finish`,
		Example: `  tfreplan apply approved.tfplan
  tfreplan -chdir=envs/prod apply -lock-timeout=5m --report result.json approved.tfplan
  tfreplan apply --ignore 'aws_kms_key.main:policy' --refresh-var cluster_token approved.tfplan`,
		Run: func(cmd *cobra.Command, args []string) { a.apply(cmd, args, nil) },
	}
	a.settings.addDecision(cmd.Flags())
	a.settings.addComparison(cmd.Flags())
	a.settings.addApply(cmd.Flags())
	for flag, choices := range map[string][]string{"replan": policies, "check": checks} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
	// A bad flag is an outcome like any other, with its report and its place in the comment.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		a.settings.readResultFlags(a.args, cmd.Flags())
		a.apply(cmd, cmd.Flags().Args(), flagError(cmd, err))
		return nil
	})
	return cmd
}

// apply runs the command from start to end. Whatever goes wrong, it delivers a result.
func (a *app) apply(cmd *cobra.Command, args []string, usage error) {
	usage = cmp.Or(usage, a.readSettings(cmd), a.settings.checkDecision())
	planPath, err := planArgument(args)
	usage = cmp.Or(usage, err)
	config, err := a.settings.engineConfig(cmd.Flags())
	usage = cmp.Or(usage, err)
	planPath = config.Resolve(planPath)

	host := ci.Detect(os.Getenv)
	step := &ci.Step{Getenv: os.Getenv, Out: a.out, Scrubber: a.scrubber, Engine: &config, PlanPath: planPath}
	if host != nil {
		usage = cmp.Or(usage, host.Start(step))
	}
	outputs, err := a.openResultFiles(planPath)
	a.results.Store(&outputs)

	var result *report.Report
	if err = cmp.Or(usage, err); err == nil {
		result, err = a.runApply(cmd.Context(), config, planPath)
	}
	if err != nil {
		result = report.New()
		result.Summary = run.Sentence(err) + " Nothing was changed."
	}
	result.Started, result.Directory = a.started, ci.Directory(os.Getenv, config.Dir)
	result.Advice = append(result.Advice, adviseCommands(result, isUnit(config))...)
	if host != nil {
		host.Describe(step, result)
	}
	a.outcome = result.Outcome
	a.writeResultFiles(result)

	verdict := func() {
		// A host gets one stream only, since it reorders two. But Terragrunt's rules for
		// retrying or ignoring an error read nothing but standard error.
		if exitCodes[result.Outcome] != 0 && (host == nil || isUnit(config)) {
			a.out.Redirect(a.stderr)
			defer a.out.Redirect(a.stdout)
		}
		a.out.Result(render.Text(result))
	}
	if host != nil {
		host.Finish(step, result, verdict)
		return
	}
	verdict()
}

var terraformCommand = regexp.MustCompile("`(terraform|tofu) ")

// adviseCommands keeps a user from running an advised command, such as `state push`, on another state: that of another
// workspace, or the new local one that Terraform would start in a Terragrunt unit's own directory.
func adviseCommands(result *report.Report, inUnit bool) (advice []string) {
	advisesCommand := slices.ContainsFunc(result.Advice, terraformCommand.MatchString)
	if advisesCommand && result.Plan != nil && cmp.Or(result.Plan.Workspace, "default") != "default" {
		advice = append(advice, "Run these commands in the plan's workspace, with `export TF_WORKSPACE="+applylog.ShellQuote(result.Plan.Workspace)+"`.")
	}
	if advisesCommand && inUnit {
		advice = append(advice, "This is a Terragrunt unit. Run Terraform's commands through Terragrunt, as in `terragrunt run -- state list`.")
	}
	return advice
}

func (a *app) runApply(ctx context.Context, config engine.Config, planPath string) (*report.Report, error) {
	if err := a.checkTerragrunt(config); err != nil {
		return nil, err
	}
	if a.settings.download {
		config.Installer = &engine.Installer{Mirror: os.Getenv("TFREPLAN_RELEASES_URL"), Notify: a.out.Announce}
	}
	e := a.newEngine(config)
	defer a.close(e)
	plan, err := e.Open(ctx, planPath)
	if err != nil {
		return nil, err
	}
	if err := checkDestroy(a.given, plan); err != nil {
		return nil, err
	}
	freshnessOptions, err := a.settings.freshnessOptions(plan, e, true)
	if err != nil {
		return nil, err
	}
	e.RefreshVars = freshnessOptions.RefreshVars
	a.learnVariables(plan)

	for _, secret := range e.Secrets(plan) {
		a.scrubber.LearnSensitive(secret)
	}
	kept := a.settings.progressOf(plan, planPath)
	if isTerraforms(kept.Path) {
		return nil, fmt.Errorf("cannot use --progress: %s is a plan, a state or another of Terraform's files", kept.Path)
	}
	opts := a.settings.run
	opts.Engine, opts.Clock, opts.Out, opts.Scrubber = e, run.SystemClock{}, a.out, a.scrubber
	opts.Freshness, opts.Drift, opts.Progress = freshnessOptions, a.settings.driftOptions(), kept
	opts.Dir, opts.PlanPath, opts.Checkout, opts.Workspace = config.Dir, planPath, checkoutOf(config, planPath, opts.Drift), e.SelectedWorkspace()
	opts.Self, opts.Getenv, opts.CompactWarnings = config.Self, os.Getenv, e.CompactWarnings()
	a.running.Store(true) // after an earlier signal, the engine starts nothing
	return run.Apply(ctx, plan, opts), nil
}

// learnVariables tells the scrubber of the secrets that the plan alone does not show to be such.
func (a *app) learnVariables(plan *planfile.Plan) {
	for _, name := range a.settings.run.Drift.RefreshVars {
		frozen, _ := plan.Variables[name].Value.(string)
		a.scrubber.LearnCredential(frozen)
	}
	for name, variable := range plan.Variables {
		if variable.Ephemeral {
			a.scrubber.LearnSensitive(os.Getenv("TF_VAR_" + name))
		}
	}
}

func (a *app) close(e *engine.Engine) {
	if err := e.Close(); err != nil {
		a.out.Announce("warning: " + err.Error())
	}
}
