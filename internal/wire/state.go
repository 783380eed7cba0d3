package wire

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/value"
)

// Key names an object in a state. Deposed is empty for the current one. The old object of a
// create-before-destroy is deposed, under a random key, from the create until its delete.
type Key struct{ Address, Deposed string }

// State is a state file.
type State struct {
	Lineage string
	Serial  uint64
	// Header is all of the file but its resources.
	Header  map[string]Value
	Objects map[Key]Object
	Order   []Key // as the file had them
}

// Object is one instance of a resource or data source. The zero Object stands for none.
type Object struct {
	// Resource has its type, name and provider, and is shared. Instance has the rest, but for its deposed key.
	Resource, Instance map[string]Value
}

// Exists is false for the zero Object.
func (o Object) Exists() bool { return o.Instance != nil }

// IsData reports whether the object is the result of a data source.
func (o Object) IsData() bool { return o.Resource["mode"] == "data" }

// Tainted reports whether the object's create failed half way.
func (o Object) Tainted() bool { return o.Instance["status"] == "tainted" }

// Attributes returns the object's values.
func (o Object) Attributes() Value { return o.Instance["attributes"] }

// Same reports whether two objects have the same values and status. An apply may rewrite the
// rest, such as the list of dependencies, without a step.
func (o Object) Same(other Object) bool {
	return o.Exists() == other.Exists() && o.Tainted() == other.Tainted() && reflect.DeepEqual(o.Attributes(), other.Attributes())
}

// ParseState reads a state. One that was never written has no bytes.
func ParseState(data []byte) (State, error) {
	state := State{Objects: map[Key]Object{}}
	if len(bytes.TrimSpace(data)) > 0 && value.Decode(bytes.NewReader(data), &state.Header) != nil {
		return state, errors.New("it is not a state, or nests deeper than the limit of 10000 levels") // the cause could quote a secret
	}
	state.Lineage, _ = state.Header["lineage"].(string)
	_, _ = fmt.Sscan(fmt.Sprint(state.Header["serial"]), &state.Serial) // it stays 0 if there is none
	resources, _ := state.Header["resources"].([]Value)
	delete(state.Header, "resources")
	for _, entry := range resources {
		resource, _ := entry.(map[string]Value)
		instances, _ := resource["instances"].([]Value)
		delete(resource, "instances")
		text := func(name string) string { s, _ := resource[name].(string); return s }
		for _, entry := range instances {
			instance, _ := entry.(map[string]Value)
			key := Key{Address: address.Of(text("module"), text("mode"), text("type"), text("name"), instance["index_key"])}
			key.Deposed, _ = instance["deposed"].(string)
			if delete(instance, "deposed"); state.Objects[key].Exists() {
				return state, fmt.Errorf("the state has %s twice", key.Address)
			}
			state.Objects[key], state.Order = Object{resource, instance}, append(state.Order, key)
		}
	}
	return state, nil
}

// WithAttributes returns a copy of the object that has other values.
func (o Object) WithAttributes(attributes Value) Object {
	o.Instance = maps.Clone(o.Instance)
	o.Instance["attributes"] = attributes
	return o
}
