package engine

import (
	"bytes"
	"context"
	"errors"
	"os"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/encryption"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// NewDir returns a new directory inside the private one, and so removed by Close.
func (e *Engine) NewDir() (string, error) {
	path, err := e.writeScratch("*", nil)
	if err != nil {
		return "", err
	}
	return path, errors.Join(os.Remove(path), os.Mkdir(path, 0o700))
}

// MintingPlan returns a minting plan that keeps its state in a given directory. See edit.MintingPlan.
type MintingPlan func(dir string) (file []byte, statePath string, err error)

// Mint applies a minting plan that was made from another plan, and returns the state that it wrote.
// It may run beside an Apply. When the context ends it is killed, since it has nothing to save.
func (e *Engine) Mint(ctx context.Context, from *planfile.Plan, minting MintingPlan, out *applylog.Log) (state []byte, err error) {
	dir, err := e.NewDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file, statePath, err := minting(dir)
	if err != nil {
		return nil, err
	}
	pass, err := gate.AdmitMint(file, dir)
	if err != nil {
		return nil, err
	}
	path, err := e.writeAdmitted("minting-*.plan", pass)
	if err != nil {
		return nil, err
	}
	defer os.Remove(path) //nolint:errcheck // it goes with the private directory anyway
	// The state gets the new token, and the plan's owner may have encrypted only plans.
	var env []string
	own := encryption.NewKey()
	if e.lock != nil {
		env = e.encryptionSettings(own).OwnState()
	}
	printed, err := e.ask(ctx, from, []string{"apply", "-json", "-input=false", "-lock=false"}, path, env, out.Stderr())
	if _, _ = out.Stdout().Write(printed); err != nil {
		return nil, err
	}
	if state, err = os.ReadFile(statePath); err != nil || !bytes.Contains(state, []byte(`"encrypted_data"`)) {
		return state, err
	} else if env != nil {
		state, _, err = encryption.Open(state, own)
		return state, err
	}
	// OpenTofu has encrypted it as it does the real state, and only OpenTofu can open it.
	return e.ask(ctx, from, []string{"show", "-json"}, statePath, nil, out.Stderr())
}
