package drift

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// input is a data source's result, or a refreshed object, that differs between the plans.
type input struct {
	address   string
	instance  address.Instance
	was, now  value.Value // absent{} where a plan has none
	managed   bool
	finished  bool // by this run; it is listed even if it has not changed since
	planned   bool // it is a new object, whose values are compared as a step's
	sensitive []value.Path
}

type changedInputs struct {
	byBlock map[string][]*input
	tracer  *trace.Tracer
	// deferred are the blocks of the data sources that the fresh plan leaves for the apply.
	deferred map[string]bool
}

// deferredReads returns the data sources that a plan leaves for the apply to read.
func deferredReads(plan *planfile.Plan) map[string]bool {
	deferred := map[string]bool{}
	for _, change := range plan.Changes {
		if change.Data && change.Action == planfile.Read {
			deferred[change.Address] = true
		}
	}
	return deferred
}

// referable returns what a reference to each object gave while the plan was made.
func referable(plan *planfile.Plan) map[string]planfile.Object {
	objects := objectsOf(plan.State)
	for _, change := range plan.Changes {
		switch object := objects[change.Address]; {
		case change.Deposed != "":
		case change.Action == planfile.Read, change.Action.Creates():
			delete(objects, change.Address) // a new object's values are all compared as a step's
		case change.Action == planfile.Update:
			object.Attributes, object.Sensitive = change.After, slices.Concat(object.Sensitive, change.Sensitive)
			objects[change.Address] = object
		}
	}
	return objects
}

func (c *hiddenInputs) findChangedInputs() {
	plans := c.history()
	was, now, deferred := referable(c.approved), referable(c.fresh), deferredReads(c.approved)
	// A read that was deferred at approval is held to the first plan that made it.
	for _, plan := range plans[1:] {
		if !c.resuming || len(deferred) == 0 {
			break
		}
		for addr, object := range referable(plan) {
			if _, seen := was[addr]; !seen && deferred[addr] {
				was[addr] = object
			}
		}
	}
	byBlock := map[string][]*input{}
	for _, addr := range allKeys(was, now) {
		a, inApproved := was[addr]
		f, inFresh := now[addr]
		in := &input{address: addr, was: a.Attributes, now: f.Attributes, managed: !a.Data && !f.Data, sensitive: slices.Concat(a.Sensitive, f.Sensitive)}
		work := c.opts.Progress.at(addr)
		switch {
		case in.managed && (!inApproved || !inFresh): // one that came or went is a step
			continue
		case work.Created || work.Updated, inApproved && inFresh && value.Equal(in.was, in.now):
			continue
		case !inApproved:
			in.was = absent{}
		case !inFresh:
			in.now = absent{}
		}
		in.instance = address.Parse(addr)
		byBlock[in.instance.Block()] = append(byBlock[in.instance.Block()], in)
	}
	for _, in := range append(c.finishedInputs(), c.plannedInputs()...) {
		byBlock[in.instance.Block()] = append(byBlock[in.instance.Block()], in)
	}
	stillDeferred := deferredReads(c.fresh)
	unread := blocksOf(deferred, stillDeferred)
	wanted := func(block string) bool {
		name, isVariable := strings.CutPrefix(block, "var.")
		if isVariable {
			return !value.Equal(c.approved.Variables[name].Value, c.fresh.Variables[name].Value)
		}
		return byBlock[block] != nil || unread[block] || slices.Contains([]string{trace.File, trace.Self, trace.Null, trace.PlanTimestamp, trace.WorkingDir}, block)
	}
	c.inputs = changedInputs{byBlock: byBlock, deferred: blocksOf(stillDeferred), tracer: c.config.Tracer(wanted, unread)}
}

// creates returns the planned values of the objects that a plan creates.
func creates(plan *planfile.Plan) map[string]value.Value {
	planned := map[string]value.Value{}
	for _, change := range plan.Changes {
		if change.Action.Creates() {
			planned[change.Address] = change.After
		}
	}
	return planned
}

// plannedInputs returns the new objects that differ, since a new token can pass through one.
func (c *hiddenInputs) plannedInputs() (inputs []*input) {
	fresh := creates(c.fresh)
	for addr, was := range creates(c.approved) {
		if now, pending := fresh[addr]; pending && !value.Equal(was, now) {
			inputs = append(inputs, &input{address: addr, instance: address.Parse(addr), was: was, now: now, managed: true, planned: true})
		}
	}
	return inputs
}

func blocksOf(addresses ...map[string]bool) map[string]bool {
	blocks := map[string]bool{}
	for _, addr := range allKeys(addresses...) {
		blocks[address.Parse(addr).Block()] = true
	}
	return blocks
}

// flow is a changed part of an input that a traced value uses.
type flow struct {
	*input
	path value.Path
}

func (c *hiddenInputs) flows(traced []trace.Input) (flows []flow) {
	for _, used := range traced {
		for _, in := range c.inputs.byBlock[used.Block] {
			if !in.planned && used.Selects(in.instance) {
				flows = append(flows, c.flowsFrom(in, used.Use)...)
			}
		}
	}
	return flows
}

func (c *hiddenInputs) flowsFrom(in *input, use []trace.Step) (flows []flow) {
	c.differAlong(in.was, in.now, use, nil, func(d delta) {
		// What an update leaves unknown is traced from that update.
		if unknown := value.IsUnknown(d.approved) || value.IsUnknown(d.fresh); !d.rotated && !unknown {
			flows = append(flows, flow{in, d.path})
		}
	})
	return flows
}

// differAlong is differ for only the parts that a projection takes.
func (c *hiddenInputs) differAlong(a, f value.Value, use []trace.Step, path value.Path, found func(delta)) {
	if was, now := decodeJSON(a, use), decodeJSON(f, use); was != nil && now != nil {
		// The path ends at the string, which is often a secret.
		c.differAlong(was, now, use[1:], nil, func(d delta) { found(delta{path: path, approved: a, fresh: f, rotated: d.rotated}) })
		return
	}
	_, isObject := a.(value.Object)
	list, isList := a.(value.List)
	_, bothLists := f.(value.List)
	if len(use) == 0 || use[0].Kind == trace.Decode || !sameShape(a, f) && (!isList || !bothLists || use[0].Kind != trace.Key) {
		c.differ(a, f, path, c.resuming, found)
		return
	}
	switch step := use[0]; {
	case step.Kind == trace.Splat && isObject:
		c.differAlong(a, f, use[1:], path, found)
	case step.Kind == trace.Key && (isObject || value.IsIndex(step.Key) && !holds(list, step.Key)):
		c.differAlong(child(a, step.Key), child(f, step.Key), use[1:], value.Extend(path, step.Key), found)
	case step.Kind == trace.Key, step.Kind == trace.Keys && isList: // it is a set, whose elements are its keys
		c.differ(a, f, path, c.resuming, found)
	default:
		for _, key := range value.Keys(a, f) {
			was, now := child(a, key), child(f, key)
			if step.Kind == trace.Any || step.Kind == trace.Splat || was == (absent{}) || now == (absent{}) {
				c.differAlong(was, now, use[1:], value.Extend(path, key), found)
			}
		}
	}
}

func holds(list value.List, element string) bool {
	return slices.ContainsFunc(list, func(v value.Value) bool { return value.Text(v) == element })
}

// decodeJSON returns what a string stands for, if a projection goes on by decoding it.
func decodeJSON(v value.Value, use []trace.Step) (decoded value.Value) {
	if len(use) == 0 || use[0].Kind != trace.Decode {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(value.Text(v)))
	if decoder.UseNumber(); !json.Valid([]byte(value.Text(v))) || decoder.Decode(&decoded) != nil {
		return nil
	}
	return decoded
}
