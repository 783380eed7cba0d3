package cli

import (
	"context"
	"io"
	"testing"
)

func TestASignalEndsAllButARunAtOnce(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	a := newApp(io.Discard, io.Discard)
	busy := func() int {
		<-t.Context().Done()
		return 0
	}
	if code := a.untilStopped(ctx, busy); code != 1 {
		t.Errorf("diff exits with %d", code)
	}
	a.running.Store(true)
	if code := a.untilStopped(ctx, func() int { return 4 }); code != 4 {
		t.Errorf("apply exits with %d, and not with its own code", code)
	}
}
