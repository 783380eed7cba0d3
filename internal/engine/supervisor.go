package engine

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"github.com/gofrs/flock"
)

// SuperviseCommand is the hidden command of tfreplan that calls Supervise.
//
// Terraform runs in a session of its own, so that a signal to our process group does not
// reach it twice. But SIGKILL gives us no chance to pass it on, and Terraform would then go on
// applying until its next line of output met the closed pipe and killed it, state unsaved.
// So a second tfreplan process, in a third session, stands between the two:
//
//	tfreplan ──stdin──▶ tfreplan __supervise ──▶ terraform ──▶ providers
//
// It reads the job from its standard input. Anything more on that pipe is a cancel. If the
// pipe closes, tfreplan is dead, and that is a cancel too.
//
// tfreplan may also be killed between two commands, as while it waits for a cluster. So one
// more such process, the sweeper, lives as long as the private directory. Its job has no program.
// Once tfreplan is dead and the supervisors have ended, it removes the directory.
const SuperviseCommand = "__supervise"

// supervised is a job that the program self runs for us.
type supervised struct {
	job
	self string
}

func (s supervised) execute(ctx context.Context, stdout, stderr io.Writer) (int, error) {
	cmd := exec.Command(s.self, SuperviseCommand)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	isolate(cmd)
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot start tfreplan's own program, which supervises %s: %w", s.Tool, err)
	}
	// A write fails only if the supervisor has ended, which its exit code tells.
	messages := gob.NewEncoder(pipe)
	_ = messages.Encode(s.job)
	defer context.AfterFunc(ctx, func() { _ = messages.Encode("cancel") })()
	return wait(cmd)
}

// startSweeper returns nil if there can be none, which matters only if tfreplan is killed.
func startSweeper(self, scratch string) *exec.Cmd {
	cmd := exec.Command(self, SuperviseCommand)
	isolate(cmd)
	pipe, err := cmd.StdinPipe() // cmd keeps it open
	if err != nil || cmd.Start() != nil {
		return nil
	}
	_ = gob.NewEncoder(pipe).Encode(job{Scratch: scratch}) // this fails only if it has ended
	return cmd
}

func endSweeper(cmd *exec.Cmd) {
	if cmd != nil && cmd.Process.Kill() == nil {
		_ = cmd.Wait() // it reports the kill
	}
}

// inUse is the lock that each supervisor shares and that the sweeper waits for.
func inUse(scratch string) *flock.Flock { return flock.New(filepath.Join(scratch, "in-use")) }

// sweep removes the private directory. Nobody is left to hear of a failure.
func sweep(scratch string) {
	lock := inUse(scratch)
	_, _ = lock.Lock(), lock.Close()
	_ = os.RemoveAll(scratch)
}

// Supervise runs the job that comes in on stdin, and returns its exit code.
// The end of the context counts as a cancel.
func Supervise(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) int {
	var j job
	messages := gob.NewDecoder(stdin)
	if err := messages.Decode(&j); err != nil || len(j.Args) == 0 && j.Scratch == "" {
		_, _ = fmt.Fprintln(stderr, "Error: only tfreplan itself runs", SuperviseCommand)
		return 1
	}
	if len(j.Args) == 0 {
		_, _ = io.Copy(io.Discard, stdin) // until tfreplan is dead
		sweep(j.Scratch)
		return 0
	}
	if lock := inUse(j.Scratch); j.Scratch != "" {
		_ = lock.RLock()                    // without it, the directory may go a little early
		defer func() { _ = lock.Close() }() // the lock ends with the process anyway
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var orphaned atomic.Bool
	go func() {
		for messages.Decode(new(string)) == nil {
			cancel()
		}
		orphaned.Store(true)
		cancel()
	}()

	code, err := j.execute(ctx, lenientWriter{stdout}, lenientWriter{stderr})
	if orphaned.Load() {
		_ = putBack(j.Outputs) // nobody is left to hear of a failure
	}
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "Error:", err)
		return 1
	}
	return code
}

// lenientWriter drops what it cannot write, so that Terraform's output is always read.
type lenientWriter struct{ to io.Writer }

func (w lenientWriter) Write(data []byte) (int, error) {
	_, _ = w.to.Write(data)
	return len(data), nil
}
