package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
)

// File returns the bytes of a plan from Open, Replan or Derive.
func (e *Engine) File(plan *planfile.Plan) ([]byte, error) {
	saved := e.saved(plan)
	if saved.data != nil {
		return saved.data, nil
	}
	return readPlanFile(saved.path)
}

// Derive returns the plan in a renewed copy of another, ready for Apply. It is applied with the
// same generated files, such as archives, as the plan that it is a copy of.
func (e *Engine) Derive(original *planfile.Plan, renewed []byte) (*planfile.Plan, error) {
	plan, err := planfile.Parse(renewed)
	if err != nil {
		return nil, fmt.Errorf("the renewed copy cannot be read: %w", err)
	}
	e.register(plan, &savedPlan{data: renewed, outputs: e.saved(original).outputs})
	return plan, nil
}

// NewDir returns a new directory inside the private one, and so removed by Close.
func (e *Engine) NewDir() (string, error) {
	path, err := e.writeScratch("*", nil)
	if err != nil {
		return "", err
	}
	return path, errors.Join(os.Remove(path), os.Mkdir(path, 0o700))
}

// MintingPlan returns a minting plan that keeps its state in a given directory. See renew.Source.MintingPlan.
type MintingPlan func(dir string) (file []byte, statePath string, err error)

// Mint applies a minting plan that was made from another plan, and returns the state that it wrote.
// It may run beside an Apply. When the context ends it is killed, since it has nothing to save.
func (e *Engine) Mint(ctx context.Context, from *planfile.Plan, minting MintingPlan, out Output) (state []byte, err error) {
	dir, err := e.NewDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file, statePath, err := minting(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "minting.plan")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		return nil, err
	}
	args, err := e.withApplyVariables([]string{"apply", "-json", "-input=false", "-lock=false"}, from)
	if err != nil {
		return nil, err
	}
	defer e.guardErroredState()()
	if err := e.runUnseen(ctx, from, append(args, path), out.Stdout(), out.Stderr()); err != nil {
		return nil, err
	}
	if state, err = os.ReadFile(statePath); err != nil || !bytes.Contains(state, []byte(`"encrypted_data"`)) {
		return state, err
	}
	// OpenTofu has encrypted it as it does the real state, and only OpenTofu can open it.
	if args, err = e.withVariables([]string{"show", "-json"}, from); err != nil {
		return nil, err
	}
	var shown bytes.Buffer
	err = e.runUnseen(ctx, from, append(args, statePath), &shown, out.Stderr())
	return afterWarnings(shown.Bytes()), err
}

// runUnseen runs a command of a mint.
func (e *Engine) runUnseen(ctx context.Context, plan *planfile.Plan, args []string, stdout, stderr io.Writer) error {
	j, err := e.job(ctx, plan, args)
	if err != nil {
		return err
	}
	// A log of the mint would be mixed into the apply's, and would hold the new token.
	j.Kill, j.Env = true, append(j.Env, "TF_LOG=", "TF_LOG_CORE=", "TF_LOG_PROVIDER=", "TF_LOG_PATH=", "CHECKPOINT_DISABLE=1")
	return e.start(ctx, j, stdout, stderr)
}

// guardErroredState returns a function that undoes what a mint did to errored.tfstate. Terraform
// writes that file in the root module when it cannot save a state. One from a mint must not be
// left for someone to push, nor stand in the place of one from a real apply.
func (e *Engine) guardErroredState() (undo func()) {
	path := e.Resolve("errored.tfstate")
	before, absent := os.ReadFile(path)
	return func() {
		switch now, _ := os.ReadFile(path); {
		case !renew.IsMintingState(now):
		case absent != nil || renew.IsMintingState(before):
			_ = os.Remove(path) // another mint may have removed it
		default:
			_ = os.WriteFile(path, before, 0o600) // it was writable a moment ago
		}
	}
}
