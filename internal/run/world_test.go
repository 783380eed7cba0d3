package run_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// world is a model of Terraform, its state and a cluster: a fake Engine, Clock and Printer.
// It plans from what exists, so it knows nothing of what was approved.
type world struct {
	resources []*resource
	approved  *planfile.Plan // only to be told from a fresh one
	file      []byte
	dir       string
	// more is more configuration.
	more string
	// tokens counts those that were issued. Only the last is accepted.
	tokens, mints int
	// afterApply may change the world.
	afterApply func()
	// applied are the plans that were given to Apply.
	applied []*planfile.Plan
	serial  uint64
	objects int

	// fault says how the nth operation of the run goes, counting from 0.
	fault    func(n int, op operation) fault
	attempts int
	// beforePlan may change the world, or fail the plan.
	beforePlan func() fault
	cancel     func()
	// rejects may fail an apply before it does anything.
	rejects func(*planfile.Plan) fault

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
	cutOff       fault = `Post \"https://cluster/api\": EOF`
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
func (op operation) log(out *applylog.Log, phases ...string) {
	for _, phase := range phases {
		_, _ = fmt.Fprintf(out.Stdout, `{"type": "apply_%s", "hook": {"resource": {"addr": %q}, "action": %q}}`+"\n", phase, op.address, op.action)
	}
}

func fail(out *applylog.Log, address string, f fault) error {
	_, _ = fmt.Fprintf(out.Stdout, `{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "%s", "address": %q}}`+"\n", f, address)
	return errors.New("exit status 1")
}

func (w *world) Apply(_ context.Context, _ *planfile.Plan, pass gate.Pass, out *applylog.Log) error {
	plan, err := planfile.Parse(pass.File())
	if err != nil {
		panic(err)
	}
	if w.applied = append(w.applied, plan); w.afterApply != nil {
		defer w.afterApply()
	}
	if plan.State.Serial != w.serial {
		return fail(out, "", "Saved plan is stale")
	}
	if w.rejects != nil && w.rejects(plan) != none {
		return fail(out, "", w.rejects(plan))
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
		r.have = &object{id: fmt.Sprint("new", w.objects), value: op.subject, trigger: "same"}
	case op.action == "update":
		r.have.value = op.subject
	case r.have != nil && r.have.id == op.subject:
		r.have = nil
	default:
		r.deposed = slices.DeleteFunc(r.deposed, func(o *object) bool { return o.id == op.subject })
	}
	return r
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
func (w *world) Preserve(map[string]string) (func() error, error) {
	return func() error { return nil }, nil
}
func (w *world) Bare() bool      { return false }
func (w *world) Print(string)    {}
func (w *world) Notice(string)   {}
func (w *world) Announce(string) {}
func (w *world) Now() time.Time  { return w.now }

func (w *world) Sleep(_ context.Context, d time.Duration) {
	w.slept, w.now = append(w.slept, d), w.now.Add(d)
}

const auth = "data.aws_eks_cluster_auth.main"

// configuration has a provider whose token can be kept alive.
const configuration = `
data "aws_eks_cluster_auth" "main" { name = "prod" }
provider "kubernetes" { token = data.aws_eks_cluster_auth.main.token }
`

func (w *world) token() string {
	w.tokens++
	return fmt.Sprintf(`{"name": "prod", "token": "%s"}`, fixture.EKSToken(w.now.Format("20060102T150405Z")+fmt.Sprint("&n=", w.tokens)))
}

func (w *world) state() planfile.State {
	state := planfile.State{Lineage: "l", Serial: w.serial}
	for _, r := range w.resources {
		for _, o := range append(slices.Clone(r.deposed), r.have) {
			if o != nil {
				stored := fixture.Object(r.address, "null")
				if stored.Attributes, stored.Tainted = o.planned(), o.tainted; o != r.have {
					stored.Address += " deposed " + o.id
				}
				state.Objects = append(state.Objects, stored)
			}
		}
	}
	return state
}

func (w *world) plan(replace []string) ([]byte, *planfile.Plan) {
	plan := &planfile.Plan{Created: w.now, State: w.state(), Modules: fixture.Modules("", configuration+w.more), Providers: map[string]string{}}
	plan.State.Objects = append(plan.State.Objects, fixture.Object(auth, w.token()))
	for _, name := range []string{"aws", "kubernetes", "vault"} {
		plan.Providers[fixture.Provider(name).Source] = "3.0.0"
	}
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
			change.ReplaceRequested = slices.Contains(replace, r.address)
		default:
			change.Action = map[bool]planfile.Action{false: planfile.Update, true: planfile.NoOp}[r.have.value == r.want.value]
			change.After = (&object{id: r.have.id, value: r.want.value, trigger: r.want.trigger}).planned()
		}
		plan.Changes = append(plan.Changes, change)
	}
	return fixture.File(plan)
}

func (w *world) Replan(_ context.Context, request *planfile.Plan, _ map[string]string, out *applylog.Log) (*planfile.Plan, *wire.Fresh, error) {
	if w.plans++; w.beforePlan != nil {
		if f := w.beforePlan(); f != none {
			return nil, nil, fail(out, w.resources[0].address, f)
		}
	}
	var replace []string
	for _, change := range request.Changes {
		if change.ReplaceRequested {
			replace = append(replace, change.Address)
		}
	}
	file, plan := w.plan(replace)
	parts, err := wire.OpenFresh(file)
	return plan, parts, err
}

func (w *world) Mint(_ context.Context, _ *planfile.Plan, minting engine.MintingPlan, _ *applylog.Log) ([]byte, error) {
	w.mints++
	_, _, err := minting(w.dir)
	return fixture.MintedState(w.token()), err
}

func (w *world) State(context.Context, *planfile.Plan, *applylog.Log) ([]byte, error) {
	return fixture.State(w.state()), nil
}

func (w *world) NewDir() (string, error) { return w.dir, nil }
func (w *world) Rescued([]byte) string   { return "" }
