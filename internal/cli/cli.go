// Package cli is the command line: flags, environment, streams and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfreplan/tfreplan/internal/ci"
	"github.com/tfreplan/tfreplan/internal/encryption"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/memory"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/internal/tokens"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

var exitCodes = map[report.Outcome]int{report.Applied: 0, report.DryRun: 0, report.Failed: 1, report.Refused: 3, report.Incomplete: 4}

const usualCommand = "To apply a saved plan, run `tfreplan apply [FLAGS] PLAN`. `tfreplan --help` lists the commands"

// app is one invocation.
type app struct {
	started        time.Time
	stdout, stderr io.Writer
	scrubber       *secret.Scrubber
	out            *render.Writer
	// given is the command line as it was typed, and args is what cobra parses of it.
	given, args []string
	settings    settings
	engine      atomic.Pointer[engine.Engine]
	// results are the files that still wait for the result of an apply.
	results atomic.Pointer[[]resultFile]
	// running is set once an apply has read its plan.
	running atomic.Bool
	// outcome sets the exit code of a command that ran.
	outcome report.Outcome
}

// Main runs tfreplan and returns its exit code. version may be empty.
func Main(version string, args []string) int {
	given := args
	// A library's own messages would go past the scrubber, and one has been seen to print a decoded secret.
	log.SetOutput(io.Discard)
	if len(args) == 2 && args[0] == gate.PluginCommand {
		signal.Ignore(stopSignals()...) // a cancel reaches all that Terraform has started, and the provider still needs its token
		return helperExit(tokens.Plugin(args[1], os.Getenv(gate.RequestVariable), os.Stdout))
	}
	if len(args) > 0 && args[0] == encryption.Command {
		return helperExit(encryption.Method(args[1:], os.Stdin, os.Stdout))
	}
	supervising := len(args) == 1 && args[0] == engine.SuperviseCommand
	if wrapsTerraform() && !supervising {
		if isForTerraform(args) {
			return handOver(version, args)
		}
		args = withoutIdleFlags(args)
	}
	// The signals stay caught to the end, so that a second one cannot cut a state short.
	ctx, _ := signal.NotifyContext(context.Background(), stopSignals()...)
	// Caught, not ignored, since children inherit an ignored signal. A closed pipe is then a failed write.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if supervising {
		return engine.Supervise(ctx, os.Stdin, os.Stdout, os.Stderr)
	}

	a := newApp(os.Stdout, os.Stderr)
	root := a.command(version)
	a.given, a.args = given, doubleDashes(args)
	root.SetArgs(a.args)
	return a.untilStopped(ctx, func() int { return a.execute(ctx, root) })
}

func (a *app) execute(ctx context.Context, root *cobra.Command) int {
	if err := root.ExecuteContext(ctx); err != nil {
		a.out.Redirect(a.stderr)
		text := run.Sentence(err)
		if strings.HasPrefix(err.Error(), "unknown command") {
			text = strings.TrimSpace(err.Error()) + "\n\n" + usualCommand + "."
		}
		a.out.Announce(text)
		return exitCodes[report.Failed]
	}
	return exitCodes[a.outcome]
}

// helperExit ends a command that a provider or OpenTofu has started. Those read no setting of tfreplan's.
func helperExit(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "tfreplan:", run.Sentence(err))
		return exitCodes[report.Failed]
	}
	return 0
}

func newApp(stdout, stderr io.Writer) *app {
	a := &app{started: time.Now().UTC().Truncate(time.Second), stdout: stdout, stderr: stderr, scrubber: &secret.Scrubber{}, outcome: report.Applied}
	a.out = render.NewWriter(stdout, a.scrubber)
	return a
}

// readSettings completes the flags from the environment. From here on no message can
// show a credential that --refresh-var names, wherever else it was typed.
func (a *app) readSettings(cmd *cobra.Command) error {
	err := readEnvironment(cmd.Flags())
	for _, name := range a.settings.run.Drift.RefreshVars {
		a.scrubber.LearnCredential(os.Getenv("TF_VAR_" + name))
	}
	return err
}

func (a *app) command(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "tfreplan",
		Short: "Apply an approved Terraform plan, exactly and to the end",
		Long: `tfreplan takes the place of "terraform apply PLAN". It applies the approved plan
with new credentials, and after a failure applies what is left of it.

Each flag can also be set as TFREPLAN_<NAME>, such as TFREPLAN_MAX_AGE=10m.`,
		Example: `  terraform plan -out=approved.tfplan
  tfreplan seal approved.tfplan
  tfreplan inspect approved.tfplan
  tfreplan apply approved.tfplan`,
		Version:       versionText(version),
		SilenceErrors: true,
		SilenceUsage:  true,
		// A step that does nothing must not exit 0, which a host takes for applied.
		RunE: func(*cobra.Command, []string) error { return errors.New("no command is given. " + usualCommand) },
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	a.settings.addGlobal(root.PersistentFlags())
	root.AddCommand(a.applyCommand(), a.sealCommand(), a.inspectCommand(), a.diffCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { cmd.Println(root.Version) },
	})
	return root
}

func versionText(version string) string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	if version == "" || version == "(devel)" {
		version = "(development build)"
	}
	return fmt.Sprintf("tfreplan %s %s/%s", strings.TrimPrefix(version, "v"), runtime.GOOS, runtime.GOARCH)
}

// planArgument returns the one plan that a command was given.
func planArgument(args []string) (string, error) {
	switch {
	case len(args) > 1: // they are not repeated, since one may be a secret
		return "", fmt.Errorf("one plan file is expected, not %d arguments. Quote a path that has spaces, and give a switch its value after \"=\", as in -lock=false", len(args))
	case len(args) == 1 && args[0] != "":
		return args[0], nil
	case len(args) == 0 && os.Getenv("PLANFILE") != "":
		return os.Getenv("PLANFILE"), nil
	default:
		return "", errors.New("no plan file is given. Pass the file that `terraform plan -out=FILE` wrote, or set PLANFILE")
	}
}

// stopSignals returns the signals that cancel a run.
func stopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

// newEngine returns an engine that untilStopped can close if the command does not get to.
func (a *app) newEngine(config engine.Config) *engine.Engine {
	e := engine.New(config)
	a.engine.Store(e)
	return e
}

// untilStopped runs a command and returns its exit code, unless it has to be abandoned first.
// Once a run has begun, a signal is left to it, since it has a state to save and a report to write. All else
// changes nothing, and ends at once, even in a long comparison or while it waits for a pipe.
func (a *app) untilStopped(ctx context.Context, execute func() int) int {
	done, exhausted := make(chan int, 1), make(chan struct{})
	memory.Watch(func() { close(exhausted) })
	go func() { done <- execute() }()
	for signalled := ctx.Done(); ; signalled = nil {
		select {
		case code := <-done:
			return code
		case <-signalled:
			if a.running.Load() {
				continue
			} else if e := a.engine.Load(); e != nil {
				_ = e.Close() // what it could not remove is in the temporary directory
			}
			return a.abandon(report.Failed, "A signal stopped the run. Nothing was changed.")
		case <-exhausted: // a command that is running is left to its supervisor, and the private directory to the sweeper
			cause := fmt.Sprintf("This plan needs more memory than the limit of %d GiB, or than `ulimit -v` or `ulimit -d` allows. ", memory.Limit>>30)
			if e := a.engine.Load(); e != nil && e.HasApplied.Load() {
				return a.abandon(report.Incomplete, cause+"The apply had begun, so make a new plan to see what is left.")
			}
			return a.abandon(report.Failed, cause+"Nothing was changed.")
		}
	}
}

// abandon gives the result of a command that will not give its own.
func (a *app) abandon(outcome report.Outcome, summary string) int {
	result := report.New()
	result.Outcome, result.Summary, result.Started, result.Directory = outcome, summary, a.started, ci.Directory(os.Getenv, a.settings.dir)
	a.writeResultFiles(result)
	render.NewWriter(a.stderr, a.scrubber).Announce(string(outcome) + ". " + summary) // a.out may be the one that is blocked
	return exitCodes[outcome]
}
