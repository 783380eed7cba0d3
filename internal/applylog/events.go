package applylog

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Status is how far an Operation got.
type Status int

// An operation is Running until its end is logged.
const (
	Running Status = iota
	Succeeded
	Failed
)

// Operation is one call on a provider. A replace is two.
type Operation struct {
	Address     string
	Action      planfile.Action
	Trigger     string // of an Invoke, as planfile.Invocation has it; empty if the log does not say
	Status      Status
	Provisioned bool // a provisioner began
	// overlapped is set if another operation ran at its address, on a deposed object.
	// Terraform remembers one operation an address, and so logs only one end.
	overlapped bool
}

type event struct {
	Type    string    `json:"type"`
	Message string    `json:"@message"`
	Time    time.Time `json:"@timestamp"`
	Hook    struct {
		Resource struct{ Addr string }
		// Action is a word for a resource, and an address for an action block.
		Action json.RawMessage
		// Msg is all that OpenTofu says of what it does to an ephemeral resource.
		Msg string
		// Lifecycle says what has triggered an action block.
		Lifecycle trigger
	}
	Diagnostic Diagnostic
	Outputs    map[string]output
	State      json.RawMessage
}

// ephemeralTypes gives the two programs' events for an ephemeral resource the form that other events have.
var ephemeralTypes = strings.NewReplacer("ephemeral_op", "ephemeral", "ephemeral_action_started", "ephemeral_start", "ephemeral_action", "ephemeral")

func (l *Log) record(e event) {
	address, action := e.Hook.Resource.Addr, planfile.Action(strings.Trim(string(e.Hook.Action), `"`))
	family, phase, _ := strings.Cut(ephemeralTypes.Replace(e.Type), "_")
	switch family {
	case "diagnostic":
		if e.Diagnostic.Severity == "error" {
			l.Errors = append(l.Errors, e.Diagnostic)
		}
		return
	case "provision":
		for _, i := range l.running[address] {
			l.Operations[i].Provisioned = true
		}
		return
	case "action":
		var block struct{ Addr string }
		_ = json.Unmarshal(e.Hook.Action, &block) // without an address it matches no approved step
		address, action = block.Addr, planfile.Invoke
	case "ephemeral":
		// Renewing and closing give no new value. OpenTofu's words are "Opening..." and "Open complete".
		if action != "open" && !strings.HasPrefix(e.Hook.Msg, "Open") {
			return
		}
		action = planfile.Read
	case "apply":
		if !slices.Contains([]planfile.Action{planfile.Create, planfile.Update, planfile.Delete, planfile.Read}, action) {
			return
		}
	default:
		return
	}
	switch phase {
	case "start":
		l.running[address] = append(l.running[address], len(l.Operations))
		l.Operations = append(l.Operations, Operation{Address: address, Action: action, Trigger: e.Hook.Lifecycle.String()})
		for _, i := range l.running[address] {
			l.Operations[i].overlapped = l.Operations[i].overlapped || len(l.running[address]) > 1 && action != planfile.Invoke
		}
	case "complete":
		l.end(address, action, Succeeded, e)
	case "errored":
		l.end(address, action, Failed, e)
	}
}

func (l *Log) end(address string, action planfile.Action, status Status, e event) {
	open := l.running[address]
	if len(open) == 0 {
		return
	}
	n := max(0, slices.IndexFunc(open, func(i int) bool {
		return l.Operations[i].Action == action && l.Operations[i].Trigger == e.Hook.Lifecycle.String()
	}))
	l.Operations[open[n]].Status = status
	l.running[address] = slices.Delete(open, n, n+1)
}

// trigger is the resource and event for which an action is invoked.
type trigger struct {
	Resource struct{ Addr string }
	Event    string `json:"trigger_event"`
}

// eventNames turns the log's AfterCreate into the after_create of configurations and plans.
var eventNames = strings.NewReplacer("Before", "before_", "After", "after_")

func (t trigger) String() string {
	if t.Resource.Addr == "" {
		return ""
	}
	return strings.ToLower(eventNames.Replace(t.Event)) + " of " + t.Resource.Addr
}

// settleOverlaps gives an end to each operation that ran beside another at its address. The one end
// that was logged may be either's, so it is the errors that tell.
func (l *Log) settleOverlaps() {
	for i, op := range l.Operations {
		if op.overlapped {
			l.Operations[i].Status = Succeeded
			if slices.ContainsFunc(l.Errors, func(d Diagnostic) bool { return d.Address == op.Address || d.Address == "" }) {
				l.Operations[i].Status = Failed
			}
		}
	}
}

// settleDeposed gives an end to the failed delete of a deposed object. Terraform logs none, and its
// error has no address. Errors come only after the last operation, unless a signal has cut one off.
func (l *Log) settleDeposed() {
	failed := !l.Interrupted && slices.ContainsFunc(l.Errors, func(d Diagnostic) bool { return d.Address == "" })
	for i, op := range l.Operations {
		if failed && op.Action == planfile.Delete && op.Status == Running {
			l.Operations[i].Status = Failed
		}
	}
}
