//go:build unix

package engine_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

type discarded struct{}

func (discarded) Stdout() io.Writer { return io.Discard }
func (discarded) Stderr() io.Writer { return io.Discard }
func (discarded) Finished() bool    { return true }

// unsavingTerraform does what Terraform does when it cannot save a state: it writes the file $SAVE to errored.tfstate.
const unsavingTerraform = `#!/bin/sh
[ "$1" = version ] && exec echo '{"terraform_version": "1.15.5", "terraform_outdated": false}'
printf %s "$SAVE" >"${1#-chdir=}/errored.tfstate"
exit 1
`

func TestAMintLeavesErroredStateAsItWas(t *testing.T) {
	const ofMint, ofApply = `{"name": "tfreplan_mint"}`, `{"name": "real"}`
	for name, c := range map[string]struct{ before, written, want string }{
		"the mint's is removed":                  {"", ofMint, ""},
		"the apply's is put back":                {ofApply, ofMint, ofApply},
		"one that the apply writes then is kept": {"", ofApply, ofApply},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			program, errored := filepath.Join(dir, "terraform"), filepath.Join(dir, "errored.tfstate")
			t.Setenv("SAVE", c.written)
			for path, text := range map[string]string{program: unsavingTerraform, errored: c.before} {
				if text != "" && os.WriteFile(path, []byte(text), 0o700) != nil {
					t.Fatal("cannot write", path)
				}
			}
			e := engine.New(engine.Config{Dir: dir, Binary: program})
			t.Cleanup(func() { _ = e.Close() })
			minting := func(dir string) ([]byte, string, error) { return nil, filepath.Join(dir, "state"), nil }
			_, err := e.Mint(context.Background(), &planfile.Plan{Tool: planfile.Terraform, Version: "1.15.5"}, minting, discarded{})
			if got, _ := os.ReadFile(errored); err == nil || err.Error() != "Terraform ended with exit status 1" || string(got) != c.want {
				t.Errorf("got %q and the error %v", got, err)
			}
		})
	}
}
