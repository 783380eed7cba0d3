package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/encryption"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// ask runs a command that holds no lock and leaves the real state alone, and so can be killed. It returns what that
// printed from the line on which its JSON starts. file is the last argument, or "".
func (e *Engine) ask(ctx context.Context, plan *planfile.Plan, args []string, file string, env []string, stderr io.Writer) ([]byte, error) {
	j, err := e.job(ctx, plan, args, file)
	if err != nil {
		return nil, err
	}
	// A log would be taken for the command's error. That of a mint would be mixed into the apply's, and would hold the new token.
	j.Kill, j.Env = true, slices.Concat(j.Env, env, []string{"TF_LOG=", "TF_LOG_CORE=", "TF_LOG_PROVIDER=", "TF_LOG_PATH=", "CHECKPOINT_DISABLE=1"})
	if args[0] == "apply" {
		j.Errored = e.Resolve(erroredName) // a mint's state must not be left for someone to push
	}
	var stdout bytes.Buffer
	err = e.start(ctx, j, &stdout, stderr)
	printed := stdout.Bytes()
	for len(printed) > 0 && printed[0] != '{' {
		_, printed, _ = bytes.Cut(printed, []byte("\n"))
	}
	return printed, err
}

var errorLine = regexp.MustCompile(`(?m)^(Error|Failed)\b`)

// pullTimeout keeps a backend that does not answer from holding back an apply's errors.
const pullTimeout = 2 * time.Minute

// State returns the plan's state as it is now. That is empty if there is no state yet.
func (e *Engine) State(ctx context.Context, plan *planfile.Plan, out *applylog.Log) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	var complaints bytes.Buffer
	pulled, err := e.ask(ctx, plan, []string{"state", "pull", "-no-color"}, "", nil, io.MultiWriter(out.Stderr, &complaints))
	// Behind a wrapper script that loses the exit status, a failure must not pass for an empty state.
	if err == nil && len(pulled) == 0 && errorLine.Match(complaints.Bytes()) {
		err = errors.New("`state pull` printed an error")
	}
	return pulled, err
}

// AddSensitivity gives a plan the masks that only show -json knows. It starts the
// providers, and so is slow. Calls for different plans may run at once.
func (e *Engine) AddSensitivity(ctx context.Context, plan *planfile.Plan) error {
	stored, err := e.lock.Close(plan.File)
	if err != nil {
		return err
	}
	shown, err := e.show(ctx, plan, stored)
	if err != nil {
		return err
	}
	plan.AddSensitivity(shown)
	return nil
}

// show runs show -json on a plan's file. Of plan it needs only the tool.
func (e *Engine) show(ctx context.Context, plan *planfile.Plan, stored []byte, env ...string) (*tfjson.Plan, error) {
	path, err := e.writeScratch("shown-*.plan", stored)
	if err != nil {
		return nil, err
	}
	// show has no use for the plan's workspace, which need not exist here.
	var stderr bytes.Buffer
	printed, err := e.ask(ctx, plan, []string{"show", "-json", "-no-color"}, path, append(env, "TF_WORKSPACE="+e.terraformWorkspace()), &stderr)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, strings.TrimSuffix(": "+firstError(stderr.String()), ": "))
	}
	shown := &tfjson.Plan{}
	shown.UseJSONNumber(true)
	return shown, json.NewDecoder(bytes.NewReader(printed)).Decode(shown)
}

// openOpaque reads a plan through show -json.
func (e *Engine) openOpaque(ctx context.Context, stored []byte, cause error) (*planfile.Plan, error) {
	tools := []planfile.Tool{planfile.Terraform, planfile.OpenTofu}
	if errors.Is(cause, planfile.ErrEncrypted) {
		tools = tools[1:]
	}
	var failures []error
	for _, tool := range tools {
		shown, err := e.show(ctx, &planfile.Plan{Tool: tool}, stored)
		if err == nil {
			return planfile.FromJSON(tool, stored, shown)
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("%w. That failed, and needs init and the plan's encryption settings, from the configuration, TF_ENCRYPTION, TF_VAR_* or -var: %w", cause, errors.Join(failures...))
}

// firstError returns the first of the errors that a command has printed, on one line and without its frame.
func firstError(printed string) string {
	parts := strings.SplitN(strings.NewReplacer("╷", "", "│", "", "╵", "").Replace(applylog.Plain(printed)), "Error: ", 3)
	return strings.Join(strings.Fields(parts[min(1, len(parts)-1)]), " ")
}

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
	defer os.RemoveAll(path)
	// The state gets the new token, and the plan's owner may have encrypted only plans.
	var env []string
	own := encryption.NewKey()
	if e.lock != nil {
		env = e.encryptionSettings(own).OwnState()
	}
	printed, err := e.ask(ctx, from, []string{"apply", "-json", "-input=false", "-lock=false"}, path, env, out.Stderr)
	if _, _ = out.Stdout.Write(printed); err != nil {
		return nil, err
	}
	if state, err = os.ReadFile(statePath); err != nil || !bytes.Contains(state, []byte(`"encrypted_data"`)) {
		return state, err
	} else if env != nil {
		state, _, err = encryption.Open(state, own)
		return state, err
	}
	// OpenTofu has encrypted it as it does the real state, and only OpenTofu can open it.
	return e.ask(ctx, from, []string{"show", "-json"}, statePath, nil, out.Stderr)
}
