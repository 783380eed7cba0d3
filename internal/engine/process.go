package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// ErrKilled means that Terraform was ended from outside, with no chance to save its state.
var ErrKilled = errors.New("was killed")

// run starts each command that touches the state, in the plan's workspace.
//
// These do not go through terraform-exec, because it cannot give Terraform exactly one
// interrupt and time to save: off Linux it leaves Terraform in our process group, so a
// signal to the group arrives twice, which aborts it, and on Windows it kills. It also
// drops TF_WORKSPACE, leaving only a selection on disk that a crash would not undo.
func (e *Engine) run(ctx context.Context, plan *planfile.Plan, args []string, stdout, stderr io.Writer) error {
	program, err := e.program(ctx, release{plan.Tool, plan.Version})
	if err != nil {
		return err
	}
	backend, err := e.backendEnvironment(plan, args[0])
	if err != nil {
		return err
	}
	if e.Dir != "." {
		// Not cmd.Dir: path.cwd is to be what it is under the user's own -chdir.
		args = append([]string{"-chdir=" + e.Dir}, args...)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "TF_IN_AUTOMATION=1")
	cmd.Env = append(cmd.Env, backend...)
	if workspace := plan.Backend.Workspace; workspace != "" && workspace != e.terraformWorkspace() {
		cmd.Env = append(cmd.Env, "TF_WORKSPACE="+workspace)
	}
	// Providers that are killed leave their sockets. A socket's path has about 100 bytes.
	if e.scratch != "" && len(e.scratch) < 80 && os.Getenv("PLUGIN_UNIX_SOCKET_DIR") == "" {
		cmd.Env = append(cmd.Env, "PLUGIN_UNIX_SOCKET_DIR="+e.scratch)
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// With no WaitDelay, nothing follows the interrupt, however long Terraform takes.
	cmd.Cancel = func() error { return interrupt(cmd.Process) }
	isolate(cmd)

	err = cmd.Run()
	state := cmd.ProcessState
	if state == nil {
		return err
	}
	if ctx.Err() != nil || state.ExitCode() < 0 || state.ExitCode() > 1 {
		endGroup(cmd.Process)
	}
	switch {
	case state.Success():
		return nil
	case state.ExitCode() < 0:
		return fmt.Errorf("%s %w (%s)", plan.Tool, ErrKilled, state)
	default:
		return fmt.Errorf("%s ended with %s", plan.Tool, state)
	}
}
