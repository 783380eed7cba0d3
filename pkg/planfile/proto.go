package planfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/wire"
)

// The field numbers here are those of planfile.proto in Terraform and OpenTofu.

const formatVersion = 3

var modes = []Mode{Normal, Destroy, RefreshOnly}

// decoder fills a plan from its protobuf, and keeps the first error.
type decoder struct {
	*Plan
	err error
}

func (p *Plan) decodePlan(message []byte) error {
	fields, d := wire.Parse(message), &decoder{Plan: p}
	if len(fields.Only(wire.Malformed)) > 0 {
		return errors.New("it is not protobuf")
	} else if version := (wire.Field{Bytes: message}).Get(1).Integer; version != formatVersion {
		return fmt.Errorf("it is a plan of format %d where %d is known, and %w", version, formatVersion, ErrOpaque)
	}
	p.Variables, p.FunctionResults = map[string]Variable{}, map[string]string{}
	p.Changes = slices.Grow(p.Changes, len(fields)) // growing it bit by bit would take several times the memory
	for _, f := range fields {
		if !d.commonField(f) && !d.forkField(f) {
			name := fmt.Sprintf("field %d", f.Number)
			p.Unrecognised[name] = append(p.Unrecognised[name], f.Raw...)
		}
	}
	return d.err
}

func (d *decoder) commonField(f wire.Field) (known bool) {
	switch f.Number {
	case 1, 15, 16, 19: // format, relevant attributes, -replace (never written), check results
	case wire.PlanVariable:
		d.Variables[f.Get(1).Text()] = d.variable(wire.ParseStep(f).New)
	case wire.PlanChange:
		d.Changes = append(d.Changes, d.resourceChange(f))
	case wire.PlanOutput:
		d.Outputs = append(d.Outputs, d.outputChange(wire.ParseStep(f)))
	case wire.PlanTarget:
		d.Targets = append(d.Targets, f.Text())
	case wire.PlanBackend:
		d.Backend = d.backend(f)
	case 14:
		d.Version = f.Text()
	case 17:
		if f.Integer >= uint64(len(modes)) {
			return false
		}
		d.Mode = modes[f.Integer]
	case 18:
		d.Refreshed = append(d.Refreshed, d.resourceChange(f))
	case 20:
		d.Errored = f.Integer != 0
	case 21:
		created, err := time.Parse(time.RFC3339, f.Text())
		if d.err = cmp.Or(d.err, err); !created.IsZero() {
			d.Created = created.UTC()
		}
	default:
		return false
	}
	return true
}

func (d *decoder) forkField(f wire.Field) (known bool) {
	if d.Tool == OpenTofu {
		if f.Number == 6 {
			d.Excludes = append(d.Excludes, f.Text())
		}
		return f.Number == 6 || f.Number == 22 // 22: ephemeral variables, which the configuration declares too
	}
	switch f.Number {
	case 22:
		d.FunctionResults[f.Get(1).Text()] = f.Get(2).Text()
	case 25, 26, 28: // applyable and complete, which follow from the rest, and the ephemeral variables
	case wire.PlanStateStore:
		// A state store begins like a backend. Its provider is left unrecognised.
		d.Backend = d.backend(f)
		return false
	case wire.PlanInvocation:
		d.Invocations = append(d.Invocations, d.invocation(wire.ParseStep(f)))
	case 32:
		d.Invokes = append(d.Invokes, f.Text())
	default:
		return false
	}
	return true
}

func (d *decoder) backend(f wire.Field) Backend {
	config, _ := d.unpack(f.Get(2).Get(1).Bytes).(map[string]Value)
	return Backend{Type: f.Get(1).Text(), Config: config, Workspace: f.Get(3).Text()}
}

func newProvider(addr string) Provider {
	return Provider{Address: addr, Source: address.ParseProvider(addr).Source}
}

func (d *decoder) resourceChange(field wire.Field) Change {
	step := wire.ParseStep(wire.Field{Number: wire.PlanChange, Bytes: field.Bytes})
	c, instance := d.change(step), address.Parse(step.Address)
	c.Type, c.Data = instance.Type(), instance.IsData()
	for _, f := range step.Outer {
		switch f.Number {
		case wire.ResourceProvider:
			c.Provider = newProvider(f.Text())
		case 11:
			c.ForcedBy = append(c.ForcedBy, d.path(f))
		case 12:
			c.Tainted, c.ReplaceRequested = f.Integer == 1, f.Integer == 2
		case 14:
			c.MovedFrom = f.Text()
		}
	}
	if c.MovedFrom == c.Address {
		c.MovedFrom = ""
	}
	return c
}

func (d *decoder) outputChange(step wire.Step) Change {
	c := d.change(step)
	if len(step.Outer.Only(3)) > 0 { // it is declared sensitive
		c.Sensitive = append(c.Sensitive, Path{})
	}
	return c
}

// importedIdentity is the field of an import that has the object's identity.
var importedIdentity = map[Tool]wire.Number{Terraform: 3, OpenTofu: 2}

// change reads what the steps of resources and outputs have in common.
func (d *decoder) change(step wire.Step) Change {
	c := Change{Address: step.Address, Deposed: step.Deposed, Action: d.action(step.Action), Before: d.unpack(step.Old), After: d.unpack(step.New)}
	if c.Action == NoOp && step.New == nil {
		c.After = c.Before
	}
	for _, f := range step.Inner {
		switch f.Number {
		case 3, 4:
			c.Sensitive = append(c.Sensitive, d.path(f))
		case 5:
			if c.Import = d.unpack(f.Get(importedIdentity[d.Tool]).Get(1).Bytes); c.Import == nil {
				c.Import = f.Get(1).Text()
			}
		}
	}
	return c
}

var actions = map[uint64]Action{
	0: NoOp, 1: Create, 2: Read, 3: Update, 5: Delete, 6: DeleteThenCreate, 7: CreateThenDelete, 8: Forget,
}

func (d *decoder) action(number uint64) Action {
	switch action, ok := actions[number]; {
	case ok:
		return action
	case number == 9 && d.Tool == OpenTofu: // opening an ephemeral resource, which changes nothing
		return NoOp
	case number == 9 || number == 10 && d.Tool == OpenTofu:
		return ForgetAndCreate
	default:
		return Action(fmt.Sprintf("action %d", number))
	}
}

// path decodes a Path message. It ends at a set, whose elements have no index.
func (d *decoder) path(f wire.Field) Path {
	path := Path{}
	for _, step := range wire.Parse(f.Bytes).Only(1) {
		key := d.unpack(step.Get(2).Get(1).Bytes)
		if name := step.Get(1); name.Raw != nil {
			key = name.Text()
		}
		switch key.(type) {
		case string, json.Number:
			path = append(path, fmt.Sprint(key))
		default:
			return path
		}
	}
	return slices.Clip(path)
}

var triggerEvents = []string{"", "before_create", "after_create", "before_update", "after_update", "before_destroy", "after_destroy"}

func (d *decoder) invocation(step wire.Step) Change {
	inv := Change{Address: step.Address, Action: Invoke, After: d.unpack(step.New), Trigger: "-invoke"}
	for _, f := range step.Outer {
		switch f.Number {
		case 2:
			inv.Provider = newProvider(f.Text())
		case 5:
			inv.Sensitive = append(inv.Sensitive, d.path(f))
		case 6:
			number := f.Get(2).Integer
			event := fmt.Sprintf("event %d", number)
			if number < uint64(len(triggerEvents)) {
				event = triggerEvents[number]
			}
			inv.Trigger = event + " of " + f.Get(1).Text()
		}
	}
	return inv
}
