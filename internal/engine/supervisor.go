package engine

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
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
// pipe closes, tfreplan is dead: that is a cancel too, and the supervisor then tidies up.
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

// Supervise runs the job that comes in on stdin, and returns its exit code.
// The end of the context counts as a cancel.
func Supervise(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) int {
	var j job
	messages := gob.NewDecoder(stdin)
	if err := messages.Decode(&j); err != nil || len(j.Args) == 0 {
		_, _ = fmt.Fprintln(stderr, "Error: only tfreplan itself runs", SuperviseCommand)
		return 1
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
		// Nobody is left to hear of a failure.
		_ = putBack(j.Outputs)
		_ = os.RemoveAll(j.Scratch)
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
