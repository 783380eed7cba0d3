package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/spf13/pflag"

	"github.com/tfreplan/tfreplan/internal/ci"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/files"
	"github.com/tfreplan/tfreplan/internal/progress"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// settings are the values of all flags.
type settings struct {
	// run has those that go into a run as they are.
	run                                                run.Options
	dir, binary, policy, check                         string
	download, json                                     bool
	variables                                          []engine.Argument
	credentials                                        []planfile.Place
	progressPath, reportPath, markdownPath, dotenvPath string
}

func (s *settings) addGlobal(flags *pflag.FlagSet) {
	add(flags, &s.dir, "dir", ".", parseText, "root module `directory`; plan paths are relative to it (also -chdir)")
	add(flags, &s.binary, "binary", "", parseText, "terraform or tofu `program` to run (default: the one that matches the plan)")
	// These two share one list, since the last to set a variable wins.
	for flag, usage := range map[string]string{"var": "set `NAME=VALUE`, for an ephemeral variable or a plan's passphrase", "var-file": "set such variables from a `file`"} {
		flags.Func(flag, "as in Terraform: "+usage, func(text string) error {
			if name, _, hasValue := strings.Cut(text, "="); flag == "var" && (!hasValue || !hclsyntax.ValidIdentifier(name)) {
				return errors.New("write NAME=VALUE")
			}
			s.variables = append(s.variables, engine.Argument{Name: flag, Value: text})
			return checkText(text)
		})
	}
	add(flags, new(bool), "no-color", false, parseSwitch, "accepted as in Terraform; tfreplan prints no colour")
}

func (s *settings) addDecision(flags *pflag.FlagSet) {
	add(flags, &s.run.Freshness.MaxAge, "max-age", 5*time.Minute, parseDuration, "age past which a plan with cluster changes is made again")
	add(flags, &s.policy, "replan", policies[0], parseChoice(policies), "`when` to plan again: auto, always, expired (only for a credential about to end) or never")
	add(flags, &s.check, "check", checks[0], parseChoice(checks), "`what` stops an apply: all (any drift), conflicts (only drift in what the plan acts on) or none")
	add(flags, &s.run.Renew, "renew", true, parseSwitch, "mint new credentials and keep tokens alive; if false, they come from a new plan alone")
	addNames(flags, &s.run.Freshness.Providers, "provider", "also treat the provider of this `name` as a cluster's")
	s.addRefreshVar(flags)
}

// The first of each is its default.
var (
	policies = []string{string(freshness.Auto), string(freshness.Always), string(freshness.Expired), string(freshness.Never)}
	checks   = []string{string(drift.All), string(drift.Conflicts), string(drift.None)}
)

// checkDecision finds flags that contradict each other.
func (s *settings) checkDecision() error {
	if drift.Check(s.check) == drift.None && freshness.Policy(s.policy) == freshness.Always {
		return errors.New("--check=none makes no new plan, so it cannot go with --replan=always")
	}
	return nil
}

func (s *settings) addRefreshVar(flags *pflag.FlagSet) {
	addNames(flags, &s.run.Drift.RefreshVars, "refresh-var", "variable `NAME` holds a credential: use today's TF_VAR_NAME")
	addList(flags, &s.credentials, "credential", drift.ParsePlace, "the data source's value at `ADDRESS:PATH` is a credential: renew it")
}

func (s *settings) addIgnore(flags *pflag.FlagSet) {
	addList(flags, &s.run.Drift.Ignore, "ignore", drift.ParsePattern, "accept differing values at `ADDRESS[:PATH]`, and write the approved ones; file:PATH leaves out a file; * is a wildcard")
}

func (s *settings) addComparison(flags *pflag.FlagSet) {
	s.addIgnore(flags)
	add(flags, &s.run.Drift.AllowStateChange, "allow-state-change", false, parseSwitch, "accept a newer serial of the same state, if the changes still match")
}

func (s *settings) addApply(flags *pflag.FlagSet) {
	add(flags, &s.download, "download", true, parseSwitch, "fetch the plan's Terraform version if none is found")
	add(flags, &s.run.DryRun, "dry-run", false, parseSwitch, "decide, plan again and compare, but apply nothing")
	add(flags, &s.run.MaxRounds, "max-rounds", 20, parseCount, "most applies in one run; 1 turns resuming off")
	add(flags, &s.run.SettleTimeout, "settle-timeout", 5*time.Minute, parseDuration, "how long to wait for a new cluster without progress")
	addList(flags, &s.run.RetryOn, "retry-on", parseRetry, "start another round after an error that matches `REGEXP`")
	add(flags, &s.progressPath, "progress", "", parseText, "keep what a failed apply has done in `file` (default PLAN.progress)")
	addList(flags, &s.run.ReplaceTainted, "replace-tainted", parseText, "let a later run replace the tainted object at `ADDRESS`")
	s.addResults(flags)
	add(flags, new(bool), "suppress-forget-errors", false, parseSwitch, "as in OpenTofu 1.12: a forgotten object does not fail a destroy")
	add(flags, new(bool), "lock", true, parseSwitch, "as in Terraform: hold the state lock")
	add(flags, new(time.Duration), "lock-timeout", 0, parseDuration, "as in Terraform: how long to wait for the state lock")
	add(flags, new(int), "parallelism", 10, parseCount, "as in Terraform: most operations at once")
	add(flags, new(bool), "compact-warnings", false, parseSwitch, "as in Terraform: print only the summaries of warnings")
	add(flags, new(bool), "input", false, parseSwitch, "accepted as in Terraform; tfreplan never asks")
	add(flags, new(bool), "auto-approve", false, parseSwitch, "accepted as in Terraform; tfreplan never asks")
}

func (s *settings) addResults(flags *pflag.FlagSet) {
	add(flags, &s.reportPath, "report", "", parseText, "write the result as JSON to `file`")
	add(flags, &s.markdownPath, "markdown", "", parseText, "write the result as Markdown to `file`")
	add(flags, &s.dotenvPath, "dotenv", "", parseText, "write the outcome as a GitLab dotenv report to `file`")
}

// readResultFlags finds where the result goes among arguments whose parsing stopped at a bad one.
func (s *settings) readResultFlags(args []string, into *pflag.FlagSet) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags, flags.Usage = true, func() {}
	s.addResults(flags)
	// The first error has been found, and is the one that is reported.
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_ = into.Set(flag.Name, value)
		return nil
	})
}

func (s *settings) engineConfig(flags *pflag.FlagSet) (engine.Config, error) {
	var given []string
	flags.Visit(func(flag *pflag.Flag) { given = append(given, "-"+flag.Name+"="+flag.Value.String()) })
	config := engine.Config{Dir: s.dir, Binary: s.binary, Hints: ci.Hints(os.Getenv), Variables: s.variables, Named: planfile.Named{Places: s.credentials, Life: s.run.Freshness.MaxAge}}
	config.Self, _ = os.Executable() // where it cannot be found, Terraform runs without a supervisor
	config.Flags, _ = engine.ParseFlags(given)
	for _, name := range s.run.Drift.RefreshVars {
		config.Named.Places = append(config.Named.Places, planfile.Place{Address: "var." + name})
	}
	if info, err := os.Stat(s.dir); err != nil {
		return config, fmt.Errorf("the directory %q, given by --dir or -chdir, does not exist", s.dir)
	} else if !info.IsDir() {
		return config, fmt.Errorf("--dir and -chdir take the root module's directory, and %q is a file", s.dir)
	}
	return config, nil
}

func (s *settings) progressOf(plan *planfile.Plan, planPath string) progress.File {
	return progress.File{Path: cmp.Or(s.progressPath, os.Getenv("TFREPLAN_PROGRESS"), planPath+".progress"), Plan: plan.SHA256}
}

func (s *settings) driftOptions() drift.Options {
	s.run.Drift.Check = drift.Check(s.check)
	return s.run.Drift
}

// freshnessOptions gathers what a decision rests on. Where variables are not required,
// as before the apply step, one that is not set counts as unchanged.
func (s *settings) freshnessOptions(plan *planfile.Plan, e *engine.Engine, required bool) (freshness.Options, error) {
	opts := s.run.Freshness
	opts.Now, opts.Policy, opts.Backend, opts.RefreshVars = time.Now(), freshness.Policy(s.policy), e.Backend(plan), map[string]string{}
	for _, name := range s.run.Drift.RefreshVars {
		variable, declared := plan.Variables[name]
		frozen, isText := variable.Value.(string)
		today := os.Getenv("TF_VAR_" + name)
		switch {
		case !declared && plan.Variables[strings.TrimPrefix(name, "TF_VAR_")].Written != "":
			return opts, fmt.Errorf("--refresh-var takes the variable's own name, as in --refresh-var %s", strings.TrimPrefix(name, "TF_VAR_"))
		case !declared:
			// What was given is not repeated, since it may be the credential.
			return opts, fmt.Errorf("--refresh-var takes the name of a root variable, and no value. The plan's are: %s",
				cmp.Or(strings.Join(value.Names(plan.Variables), ", "), "(none)"))
		case !isText && variable.Value != nil:
			return opts, fmt.Errorf("--refresh-var %s: the variable is not a string", name)
		case today == "" && required:
			return opts, fmt.Errorf("--refresh-var %s needs today's credential in TF_VAR_%s, which is not set", name, name)
		case today == "":
			today = frozen
		}
		opts.RefreshVars[name] = today
	}
	return opts, nil
}

// checkoutOf says where the plan's files are.
func checkoutOf(config engine.Config, planPath string, ignores drift.Options) files.Checkout {
	// These fail only without a working directory, where Terraform cannot run either.
	cwd, _ := os.Getwd()
	dir, _ := filepath.EvalSymlinks(config.Dir)
	dir, _ = filepath.Abs(dir)
	planPath, _ = filepath.Abs(planPath)
	return files.Checkout{Dir: dir, Root: ci.Repository(os.Getenv, dir), Cwd: cwd, Plan: planPath, Ignores: ignores}
}
