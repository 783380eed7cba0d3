package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// StateVersion returns the lineage and serial that the plan's state has now.
func (e *Engine) StateVersion(ctx context.Context, plan *planfile.Plan, out Output) (lineage string, serial uint64, err error) {
	pulled, err := e.pull(ctx, plan, out.Stderr())
	if err != nil {
		return "", 0, err
	}
	var state struct {
		Lineage string
		Serial  uint64
	}
	if len(pulled) > 0 && json.NewDecoder(bytes.NewReader(pulled)).Decode(&state) != nil {
		return "", 0, errors.New("`state pull` printed something that is not a state")
	}
	return state.Lineage, state.Serial, nil
}

var errorLine = regexp.MustCompile(`(?m)^(Error|Failed)\b`)

// pull returns the plan's state as it is now. That is empty if there is no state yet.
func (e *Engine) pull(ctx context.Context, plan *planfile.Plan, stderr io.Writer) (_ []byte, err error) {
	args := []string{"state", "pull", "-no-color"}
	if plan.Tool == planfile.OpenTofu || hasConstVariables(plan) { // OpenTofu's backend block can use variables
		if args, err = e.withVariables(args, plan); err != nil {
			return nil, err
		}
	}
	j, err := e.job(ctx, plan, args)
	if err != nil {
		return nil, err
	}
	j.Kill = true
	var pulled, complaints bytes.Buffer
	err = e.start(ctx, j, &pulled, io.MultiWriter(stderr, &complaints))
	// Behind a wrapper script that loses the exit status, a failure must not pass for an empty state.
	if err == nil && pulled.Len() == 0 && errorLine.Match(complaints.Bytes()) {
		err = errors.New("`state pull` printed an error")
	}
	return afterWarnings(pulled.Bytes()), err
}

// pullTimeout keeps a backend that does not answer from holding back an apply's errors.
const pullTimeout = 30 * time.Second

// States returns what a failed apply may have left as its state: the backend's, errored.tfstate,
// and the one that it printed, if any. It fails if the last two are missing and the first cannot be read.
func (e *Engine) States(ctx context.Context, plan *planfile.Plan, printed []byte) (states []planfile.State, _ error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	pulled, err := e.pull(ctx, plan, io.Discard)
	errored, _ := os.ReadFile(e.Resolve("errored.tfstate"))
	for _, data := range [][]byte{pulled, errored, printed} {
		if state, err := planfile.ParseState(data); err == nil {
			states = append(states, state)
		}
	}
	if len(states) > 0 {
		return states, nil
	}
	return nil, err
}
