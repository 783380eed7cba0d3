// Package engine finds, installs and starts Terraform or OpenTofu. No other code does.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	goversion "github.com/hashicorp/go-version"
	"github.com/mattn/go-shellwords"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/encryption"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Config says where and how Terraform runs.
type Config struct {
	Dir    string
	Binary string
	// Hints are names of programs to try first.
	Hints []string
	// Workspace is the one that the CI host says is meant, if it says.
	Workspace string
	// SharedDir says that other projects may have run init in Dir, each for its own backend.
	SharedDir bool
	Flags     Flags
	// RefreshVars are the values that take the place of the plan's in a re-plan.
	RefreshVars map[string]string
	// Variables are the -var and -var-file of the command line, in their order.
	Variables []Argument
	// Named are the values that the user has called credentials. Each plan that is read gets them.
	Named planfile.Named
	// Installer is nil if nothing may be downloaded.
	Installer *Installer
	// Self is the path of tfreplan, to supervise Terraform with: see SuperviseCommand. It may be empty.
	Self string
}

// Engine runs Terraform for the plans that it has opened or made.
type Engine struct {
	Config
	// HasApplied is set once any apply has been started.
	HasApplied atomic.Bool

	mu       sync.Mutex
	scratch  string
	programs map[release]string
	// running is held for reading by each command, so that Close can wait for them.
	running sync.RWMutex
	// sweeper removes scratch if tfreplan is killed. It is nil if it has not been started.
	sweeper *exec.Cmd
	// rescueTo is where the last apply was to keep a state that it could not save.
	rescueTo string
	// lock encrypts each file for Terraform as the first plan was encrypted. It is nil for a plain one.
	lock *encryption.Lock
	// encrypted is set once an encrypted plan has been met.
	encrypted, closed bool
}

// New returns an Engine, which must be closed.
func New(config Config) *Engine { return &Engine{Config: config, programs: map[release]string{}} }

// flags returns the settings for a command: the user's, over those from the environment.
// Those for apply also hold for a re-plan, which is part of the same step.
func (e *Engine) flags(command string) Flags {
	flags, _ := ParseFlags(ambient("", "_apply", "_"+command))
	maps.Copy(flags, e.Flags)
	return flags
}

// ambient returns the words of TF_CLI_ARGS and its kin, by their suffixes.
func ambient(suffixes ...string) (all []string) {
	for _, suffix := range suffixes {
		words, _ := shellwords.Parse(os.Getenv("TF_CLI_ARGS" + suffix)) // as Terraform splits it; that reports an unclosed quote itself
		all = append(all, words...)
	}
	return all
}

// CompactWarnings reports whether the user asked for warnings in short form.
func (e *Engine) CompactWarnings() bool { return e.flags("apply")["compact-warnings"] == "true" }

// Replan plans again with the options of request, which is the approved plan or what is left of it.
// It leaves the kept files as they were. Each path comes with its approved hash, or with "".
func (e *Engine) Replan(ctx context.Context, request *planfile.Plan, kept map[string]string, out *applylog.Log) (*planfile.Plan, *wire.Fresh, error) {
	path, err := e.writeScratch("fresh-*.plan", nil)
	if err != nil {
		return nil, nil, err
	}
	args := slices.Concat([]string{"plan", "-json", "-input=false", "-refresh=true", "-out=" + path}, e.flags("plan").args("plan"), request.Flags())
	for _, change := range request.Changes {
		if change.ReplaceRequested {
			args = append(args, "-replace="+change.Address)
		}
	}
	j, err := e.job(ctx, request, args, "")
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(request.State.Objects, func(o planfile.Object) bool { return provider.HidesErrors(o.Provider.Source, request.Providers) }) {
		j.ProviderLevel = "error"
	}
	if j.Outputs, err = e.copyOutputs(kept); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(e.runToEnd(ctx, j, out), putBack(j.Outputs)); err != nil {
		errored, _, _ := e.adopt(ctx, request, path) // from 1.4, Terraform saves what it had planned by then
		return errored, nil, err
	}
	return e.adopt(ctx, request, path)
}

// Apply applies a copy of a plan that the gate has admitted. No other file can be applied.
func (e *Engine) Apply(ctx context.Context, plan *planfile.Plan, pass gate.Pass, out *applylog.Log) error {
	path, err := e.writeAdmitted("approved-*.plan", pass)
	if err != nil {
		return err
	}
	j, err := e.job(ctx, plan, append([]string{"apply", "-json", "-input=false"}, e.flags("apply").args("apply")...), path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(plan.Changes, func(c planfile.Change) bool {
		return c.Action.Deletes() && provider.HidesErrors(c.Provider.Source, plan.Providers)
	}) {
		j.ProviderLevel = "info"
	}
	e.rescueTo = e.Resolve("errored-" + strings.ToLower(rand.Text()[:8]) + ".tfstate")
	j.Errored, j.RescueTo = e.Resolve(erroredName), e.rescueTo
	e.HasApplied.Store(true)
	return e.runToEnd(ctx, j, out)
}

// writeAdmitted writes what the gate has admitted to a private file, encrypted as the approved plan was.
func (e *Engine) writeAdmitted(pattern string, pass gate.Pass) (string, error) {
	file, err := e.lock.Close(pass.File())
	if err != nil {
		return "", err
	}
	return e.writeScratch(pattern, file)
}

// runToEnd runs a plan or an apply.
func (e *Engine) runToEnd(ctx context.Context, j job, out *applylog.Log) error {
	tap := newLogTap(&j, out.ProviderLog)
	stdout, stderr := tap.filter(out.Stdout), tap.filter(out.Stderr)
	err := e.start(ctx, j, stdout, stderr)
	tap.close(stdout, stderr)
	// A wrapper script can lose the exit status, as `terraform "$@" | tee log` does.
	if err == nil && !out.Finished() {
		return fmt.Errorf("%s ended with exit status 0, but its output does not show that %s finished", j.Program, j.Tool)
	}
	return err
}

func atLeast(version, least string) bool {
	parsed, err := goversion.NewVersion(version)
	return err == nil && parsed.Core().GreaterThanOrEqual(goversion.Must(goversion.NewVersion(least)))
}
