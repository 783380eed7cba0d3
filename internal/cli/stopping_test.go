package cli

import (
	"context"
	"io"
	"testing"

	"github.com/spf13/cobra"
)

func TestASignalEndsAllButApplyAtOnce(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	a := newApp(io.Discard, io.Discard)
	busy := func() int {
		<-t.Context().Done()
		return 0
	}
	if code := a.untilStopped(ctx, &cobra.Command{Use: "diff"}, busy); code != 1 {
		t.Errorf("diff exits with %d", code)
	}
	if code := a.untilStopped(ctx, &cobra.Command{Use: "apply"}, func() int { return 4 }); code != 4 {
		t.Errorf("apply exits with %d, and not with its own code", code)
	}
}
