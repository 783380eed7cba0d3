package planfile

import (
	"bytes"
	"fmt"
	"io"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
)

// ParseState decodes a state, as `terraform state pull` prints it.
func ParseState(data []byte) (state State, _ error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return state, io.EOF
	}
	file, err := wire.ParseState(data)
	if err != nil {
		return state, err
	}
	state.Lineage, state.Serial = file.Lineage, file.Serial
	for _, key := range file.Order {
		if o := file.Objects[key]; o.Exists() && key.Deposed == "" && o.Resource["mode"] != "ephemeral" {
			state.Objects = append(state.Objects, Object{
				Address: key.Address, Type: value.Text(o.Resource, "type"), Data: o.IsData(), Provider: newProvider(value.Text(o.Resource, "provider")),
				Attributes: replaceElements(o.Attributes(), fromState), Sensitive: storedPaths(o.Instance["sensitive_attributes"]), Tainted: o.Tainted(),
			})
		}
	}
	return state, nil
}

// fromState takes the values of a dynamic type out of their wrappers. Inside one, no more are used.
func fromState(v Value) Value {
	if inner, dynamicType := wire.Unwrap(v); dynamicType != nil && inner != nil {
		return inner
	}
	return replaceElements(v, fromState)
}

func storedPaths(stored Value) (paths []Path) {
	all, _ := stored.([]Value)
	for _, entry := range all {
		steps, _ := entry.([]Value)
		path := Path{}
		for _, step := range steps {
			key := value.At(step, "value")
			if index, isTyped := key.(map[string]Value); isTyped {
				key = index["value"]
			}
			path = append(path, fmt.Sprint(key))
		}
		paths = append(paths, path)
	}
	return paths
}
