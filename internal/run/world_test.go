package run_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// world is a model of Terraform, its state and a cluster: a fake Engine, Clock and Printer.
// It plans from what exists, so it knows nothing of what was approved.
type world struct {
	resources []*resource
	approved  *planfile.Plan // only to be told from a fresh one
	serial    uint64
	objects   int

	// fault says how the nth operation of the run goes, counting from 0.
	fault    func(n int, op operation) fault
	attempts int
	// beforePlan may change the world, or fail the plan.
	beforePlan func() fault
	cancel     func()

	succeeded []operation
	plans     int
	shows     int
	now       time.Time
	slept     []time.Duration
}

type resource struct {
	address     string
	want        *object // nil if it has left the configuration
	have        *object
	deposed     []*object
	createFirst bool
	volatile    bool // its trigger is timestamp()
}

type object struct {
	id, value, trigger string
	tainted            bool
}

type operation struct{ address, action, subject string }

type fault string

const (
	none         fault = ""
	unauthorized fault = "Unauthorized"
	forbidden    fault = `configmaps is forbidden: User \"u\" cannot`
	taints       fault = "Unauthorized, after the object was made"
	invalid      fault = "the value is invalid"
	killed       fault = "killed"
	signalled    fault = "signalled"
	skipped      fault = "skipped, with exit code 0"
)

func (o *object) planned() planfile.Value {
	if o == nil {
		return nil
	}
	var id planfile.Value = o.id
	if o.id == "" {
		id = planfile.Unknown{}
	}
	return map[string]planfile.Value{"id": id, "value": o.value, "trigger": o.trigger}
}

func (w *world) plan(replace []string) *planfile.Plan {
	plan := &planfile.Plan{Tool: planfile.Terraform, Created: w.now, Mode: planfile.Normal, State: planfile.State{Lineage: "l", Serial: w.serial}, Modules: fixture.Modules("", "")}
	for _, r := range w.resources {
		change := fixture.Change(r.address, planfile.Delete, "null", "null")
		for _, old := range r.deposed {
			change.Deposed, change.Before = old.id, old.planned()
			plan.Changes = append(plan.Changes, change)
		}
		change.Deposed, change.Before, change.After = "", r.have.planned(), r.want.planned()
		switch {
		case r.have == nil && r.want == nil:
			continue
		case r.want == nil:
		case r.have == nil:
			change.Action = planfile.Create
		case r.have.trigger != r.want.trigger || r.have.tainted || r.volatile || slices.Contains(replace, r.address):
			change.Action = map[bool]planfile.Action{false: planfile.DeleteThenCreate, true: planfile.CreateThenDelete}[r.createFirst]
			change.Tainted, change.ReplaceRequested = r.have.tainted, slices.Contains(replace, r.address)
		default:
			change.Action = map[bool]planfile.Action{false: planfile.Update, true: planfile.NoOp}[r.have.value == r.want.value]
			change.After = (&object{id: r.have.id, value: r.want.value, trigger: r.want.trigger}).planned()
		}
		if plan.Changes = append(plan.Changes, change); r.have != nil {
			plan.State.Objects = append(plan.State.Objects, planfile.Object{Address: r.address, Provider: change.Provider, Attributes: change.Before})
		}
	}
	return plan
}

func field(v planfile.Value, name string) string {
	text, _ := v.(map[string]planfile.Value)[name].(string)
	return text
}

// operations lists what a plan does, in the order in which Apply does it.
func operations(plan *planfile.Plan) []operation {
	var first, last []operation
	for _, c := range plan.Changes {
		if c.Action.Deletes() && c.Action != planfile.CreateThenDelete {
			first = append(first, operation{c.Address, "delete", field(c.Before, "id")})
		}
		if c.Action.Creates() {
			first = append(first, operation{c.Address, "create", field(c.After, "value")})
		}
		if c.Action == planfile.Update {
			first = append(first, operation{c.Address, "update", field(c.After, "value")})
		}
		if c.Action == planfile.CreateThenDelete {
			last = append(last, operation{c.Address, "delete", field(c.Before, "id")})
		}
	}
	return append(first, last...)
}

// log writes Terraform's event for each of the phases of an operation.
func (op operation) log(out engine.Output, phases ...string) {
	for _, phase := range phases {
		_, _ = fmt.Fprintf(out.Stdout(), `{"type": "apply_%s", "hook": {"resource": {"addr": %q}, "action": %q}}`+"\n", phase, op.address, op.action)
	}
}

func fail(out engine.Output, address string, f fault) error {
	_, _ = fmt.Fprintf(out.Stdout(), `{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "%s", "address": %q}}`+"\n", f, address)
	return errors.New("exit status 1")
}

func (w *world) Apply(_ context.Context, plan *planfile.Plan, out engine.Output) error {
	if plan.State.Serial != w.serial {
		return fail(out, "", "Saved plan is stale")
	}
	w.serial++
	for _, op := range operations(plan) {
		f := w.fault(w.attempts, op)
		if w.attempts++; f == skipped && op.action != "update" {
			return nil
		} else if f == skipped {
			f = invalid // Terraform may leave an update unlogged, if it changes nothing
		}
		op.log(out, "start")
		switch f {
		case none:
			w.perform(op)
			w.succeeded = append(w.succeeded, op)
			op.log(out, "complete")
			continue
		case killed:
			return engine.ErrKilled
		case signalled:
			w.cancel()
			f = unauthorized
		case taints:
			if op.action == "create" {
				w.perform(op).have.tainted = true
			}
		}
		op.log(out, "errored")
		return fail(out, op.address, f)
	}
	return nil
}

func (w *world) perform(op operation) *resource {
	r := w.resources[slices.IndexFunc(w.resources, func(r *resource) bool { return r.address == op.address })]
	switch {
	case op.action == "create":
		if r.have != nil {
			r.deposed = append(r.deposed, r.have)
		}
		w.objects++
		r.have = &object{id: fmt.Sprint("new", w.objects), value: op.subject, trigger: r.want.trigger}
	case op.action == "update":
		r.have.value = op.subject
	case r.have != nil && r.have.id == op.subject:
		r.have = nil
	default:
		r.deposed = slices.DeleteFunc(r.deposed, func(o *object) bool { return o.id == op.subject })
	}
	return r
}

func (w *world) Replan(_ context.Context, _ *planfile.Plan, replace []string, out engine.Output) (*planfile.Plan, error) {
	if w.plans++; w.beforePlan != nil {
		if f := w.beforePlan(); f != none {
			return nil, fail(out, w.resources[0].address, f)
		}
	}
	return w.plan(replace), nil
}

func (w *world) StateVersion(context.Context, *planfile.Plan, engine.Output) (string, uint64, error) {
	return "l", w.serial, nil
}

func (w *world) States(context.Context, *planfile.Plan, []byte) ([]planfile.State, error) {
	return nil, nil
}

// AddSensitivity is called for both plans at once, and counts one of them.
func (w *world) AddSensitivity(_ context.Context, plan *planfile.Plan) error {
	if plan.SensitivityKnown = true; plan == w.approved {
		w.shows++
	}
	return nil
}

func (w *world) Prepare(context.Context, *planfile.Plan) error { return nil }
func (w *world) OnDisk(plan *planfile.Plan) *planfile.Plan     { return plan }
func (w *world) LikelierDir(*planfile.Plan, string) string     { return "" }
func (w *world) HashOf(string) string                          { return "" }
func (w *world) Bare() bool                                    { return false }
func (w *world) Rescue([]byte) (string, error)                 { panic("the model prints no state") }
func (w *world) Print(string)                                  {}
func (w *world) Notice(string)                                 {}
func (w *world) Announce(string)                               {}
func (w *world) Now() time.Time                                { return w.now }

func (w *world) Sleep(_ context.Context, d time.Duration) {
	w.slept, w.now = append(w.slept, d), w.now.Add(d)
}

// The model's plans have no file, so a run on it has renewal off. TestRenewal uses real plan files.
func (w *world) File(*planfile.Plan) ([]byte, error) { return nil, errNoFile }
func (w *world) NewDir() (string, error)             { return "", errNoFile }

func (w *world) Derive(*planfile.Plan, []byte) (*planfile.Plan, error) { return nil, errNoFile }

func (w *world) Mint(context.Context, *planfile.Plan, engine.MintingPlan, engine.Output) ([]byte, error) {
	return nil, errNoFile
}

var errNoFile = errors.New("the model has no plan files")
