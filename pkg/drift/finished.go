package drift

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
)

// finishedInputs returns the objects that this run has created or updated, each as the last
// apply left it and as it is now. What the approved plan left unknown may have become anything.
func (c *hiddenInputs) finishedInputs() (inputs []*input) {
	if !c.underWay {
		return nil
	}
	previous, _ := c.fresh.PreviousState() // without it, the planned values stand in
	left, now := objectsOf(previous), objectsOf(c.fresh.State)
	for _, change := range c.approved.Changes {
		work := c.opts.Progress.at(change.Address)
		object, exists := now[change.Address]
		if change.Data || change.Deposed != "" || !work.Created && !work.Updated || !exists {
			continue
		}
		was := change.After
		if applied, ok := left[change.Address]; ok {
			was = withUnknownsOf(change.After, applied.Attributes)
		}
		inputs = append(inputs, &input{
			address: change.Address, instance: address.Parse(change.Address), managed: true, finished: true,
			was: steady(was, nil), now: steady(object.Attributes, nil), sensitive: slices.Concat(change.Sensitive, object.Sensitive),
		})
	}
	return inputs
}

// withUnknownsOf returns v with each part unknown that is so in planned.
func withUnknownsOf(planned, v value.Value) value.Value {
	if value.IsUnknown(planned) {
		return planned
	}
	return value.Map(v, func(key string, part value.Value) value.Value { return withUnknownsOf(value.At(planned, key), part) })
}

// steady leaves out of a value what a mere refresh changes: the resource version, and
// whether what is not set is null or empty.
func steady(v value.Value, path value.Path) value.Value {
	v = value.Map(v, func(key string, part value.Value) value.Value { return steady(part, value.Extend(path, key)) })
	if isEmpty(v) || v == false || v == json.Number("0") || isResourceVersion(path) {
		return nil
	}
	return v
}

// copiesOwnWork reports whether a planned value differs only because it is taken from an object
// that this run has finished. A step's may go from null to empty; an output only records the object.
func (c *hiddenInputs) copiesOwnWork(p pair, change delta) bool {
	if !c.underWay || !strings.HasPrefix(p.approved.Address, "output.") && (!isEmpty(change.approved) || !isEmpty(change.fresh)) {
		return false
	}
	traced := c.inputs.tracer.Value(p.approved.Address, p.approved.After, change.path)
	finished := func(used trace.Input) bool {
		return slices.ContainsFunc(c.inputs.byBlock[used.Block], func(in *input) bool { return in.finished && used.Selects(in.instance) })
	}
	return slices.ContainsFunc(traced, finished) && !hasSource(c.sources(traced), func(k sourceKind) bool { return k != deferredRead })
}
