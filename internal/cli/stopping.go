package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/memory"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/pkg/report"
)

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
	out := render.NewWriter(a.stderr, a.scrubber) // a.out may be the one that is blocked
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
			out.Announce("A signal stopped the run.")
		case <-exhausted: // a command that is running is left to its supervisor, and the private directory to the sweeper
			cause := fmt.Sprintf("This plan needs more memory than the limit of %d GiB, or than `ulimit -v` or `ulimit -d` allows. ", memory.Limit>>30)
			if e := a.engine.Load(); e != nil && e.HasApplied() {
				out.Announce("incomplete. " + cause + "The apply had begun, so make a new plan to see what is left.")
				return exitCodes[report.Incomplete]
			}
			out.Announce("failed. " + cause + "Nothing was changed.")
		}
		return exitCodes[report.Failed]
	}
}
