package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// ErrKilled means that Terraform was ended from outside, with no chance to save its state.
var ErrKilled = errors.New("was killed")

// job is one command of Terraform's. Its fields are exported so that it can be sent to the supervisor.
type job struct {
	Tool    planfile.Tool
	Program string
	Args    []string
	Env     []string
	// Kill makes a cancel end the command at once. It is for one that holds no lock and writes no state.
	Kill bool
	// Scratch is the private directory, and Outputs are the files to put back if tfreplan is killed.
	Scratch string
	Outputs []output
	// ProviderLevel, if set, is the least that the providers have to log for tfreplan.
	ProviderLevel string
	// Errored is the path of errored.tfstate, if the command may write that, and RescueTo where such a state goes instead.
	Errored, RescueTo string

	// stdin is not sent, so only a command that has no supervisor can have one.
	stdin io.Reader
}

// job prepares a command for the program that made a plan. file, unless it is empty, comes after all flags.
func (e *Engine) job(ctx context.Context, plan *planfile.Plan, args []string, file string) (job, error) {
	program, err := e.program(ctx, release{plan.Tool, plan.Version})
	if err != nil {
		return job{}, err
	}
	backend, err := e.backendEnvironment(plan, args[0])
	variables, variablesErr := e.variableArguments(plan, args[0])
	if err = cmp.Or(err, variablesErr); err != nil {
		return job{}, err
	}
	if args = slices.Concat(args, variables); file != "" {
		args = append(args, file)
	}
	e.mu.Lock()
	j := job{Tool: plan.Tool, Program: program, Args: args, Env: slices.Concat(environment(), backend, []string{"TF_IN_AUTOMATION=1"}), Scratch: e.scratch}
	e.mu.Unlock()
	if e.Dir != "." {
		// Not cmd.Dir: path.cwd is to be what it is under the user's own -chdir.
		j.Args = append([]string{"-chdir=" + e.Dir}, args...)
	}
	if workspace := plan.Backend.Workspace; workspace != "" && workspace != e.terraformWorkspace() {
		j.Env = append(j.Env, "TF_WORKSPACE="+workspace)
	}
	// Providers that are killed leave their sockets. A socket's path has about 100 bytes.
	if j.Scratch != "" && len(j.Scratch) < 80 && os.Getenv("PLUGIN_UNIX_SOCKET_DIR") == "" {
		j.Env = append(j.Env, "PLUGIN_UNIX_SOCKET_DIR="+j.Scratch)
	}
	return j, nil
}

// environment returns ours without TF_CLI_ARGS and its kin, which can add -destroy or
// -target to any command unseen. What is harmless in them is passed as arguments.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TF_CLI_ARGS") })
}

// signalled plus a signal's number is how a shell, and our supervisor, report a command that the signal ended.
const signalled = 128

// start runs a job to its end. When the context ends, Terraform gets one interrupt and
// then all the time that it needs. Several jobs may run at once.
//
// Commands do not go through terraform-exec, because it cannot give Terraform exactly one
// interrupt and time to save: off Linux it leaves Terraform in our process group, so a
// signal to the group arrives twice, which aborts it, and on Windows it kills. It also
// drops TF_WORKSPACE, leaving only a selection on disk that a crash would not undo.
func (e *Engine) start(ctx context.Context, j job, stdout, stderr io.Writer) error {
	e.running.RLock()
	defer e.running.RUnlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	execute := j.execute
	if e.Self != "" {
		execute = supervised{j, e.Self}.execute
	}
	switch code, err := execute(ctx, stdout, stderr); {
	case err != nil || code == 0:
		return err
	case code > signalled:
		return fmt.Errorf("%s %w (signal %d)", j.Tool, ErrKilled, code-signalled)
	default:
		return fmt.Errorf("%s ended with exit status %d", j.Tool, code)
	}
}

// signalSpread is how long Terraform is given to say that it has had an interrupt of its own. Some
// runners signal each process of a job in turn, and on a second interrupt Terraform exits without saving its state.
const signalSpread = time.Second

// execute runs the job as a child of this process, and returns its exit code.
func (j job) execute(ctx context.Context, stdout, stderr io.Writer) (int, error) {
	cmd := exec.Command(j.Program, j.Args...)
	interrupted := make(chan struct{})
	noteInterrupt := sync.OnceFunc(func() { close(interrupted) })
	lines := &applylog.LineWriter{Each: func(line []byte) {
		if j.rescue(line); bytes.Contains(line, []byte(`"@message":"\nInterrupt received.`)) || j.stdin != nil && bytes.HasPrefix(line, []byte("Interrupt received.")) {
			noteInterrupt()
		}
	}}
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = j.Env, j.stdin, stdout, stderr
	if !j.Kill {
		cmd.Stdout = io.MultiWriter(lines, stdout)
	}
	defer j.divertErrored()()
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		if j.Kill {
			_ = cmd.Process.Kill() // it may have ended
			endGroup(cmd.Process)
			return
		}
		select {
		case <-interrupted:
		case <-ended:
		case <-time.After(signalSpread):
			interrupt(cmd.Process, j.Args[len(j.Args)-1], ended)
		}
	})
	code, err := wait(cmd)
	close(ended)
	if cancelled := !unwatch(); cancelled || code > 1 {
		endGroup(cmd.Process)
	}
	return code, err
}

// wait returns a command's exit code, once all that it printed has been read.
func wait(cmd *exec.Cmd) (int, error) {
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	return exitCode(cmd.ProcessState), nil
}
