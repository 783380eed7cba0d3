package planfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/tfreplan/tfreplan/internal/value"
)

// AddSensitivity completes the sensitive paths of the plan's changes from the
// output of show -json for the same file, and sets SensitivityKnown.
func (p *Plan) AddSensitivity(shown *tfjson.Plan) {
	addMasks(p.Changes, shown.ResourceChanges)
	addMasks(p.Refreshed, shown.ResourceDrift)
	for i := range p.Outputs {
		if change := shown.OutputChanges[p.Outputs[i].Address[len("output."):]]; change != nil {
			p.Outputs[i].Sensitive = append(p.Outputs[i].Sensitive, sensitivePaths(change)...)
		}
	}
	p.SensitivityKnown = true
}

func addMasks(changes []Change, shown []*tfjson.ResourceChange) {
	masks := map[string][]Path{}
	for _, resource := range shown {
		if resource != nil && resource.Change != nil {
			masks[resource.Address] = append(masks[resource.Address], sensitivePaths(resource.Change)...)
		}
	}
	for i := range changes {
		paths, ok := masks[changes[i].Address]
		if !ok && changes[i].IsStep() {
			paths = []Path{{}} // nothing says that any of it is safe to show
		}
		changes[i].Sensitive = append(changes[i].Sensitive, paths...)
	}
}

func sensitivePaths(change *tfjson.Change) []Path {
	return append(markedPaths(change.BeforeSensitive), markedPaths(change.AfterSensitive)...)
}

func markedPaths(mask Value) (paths []Path) {
	value.Leaves(mask, func(at Path, leaf Value) {
		if leaf == true {
			paths = append(paths, slices.Clone(at))
		}
	})
	return paths
}

// FromJSON builds a Partial plan from the output of show -json, for a file on
// which Parse returned ErrOpaque. It is enough to decide whether to re-plan.
func FromJSON(tool Tool, file []byte, shown *tfjson.Plan) (*Plan, error) {
	created, err := time.Parse(time.RFC3339, shown.Timestamp)
	if err != nil {
		return nil, errors.New("show -json does not say when the plan was made")
	}
	p := &Plan{Tool: tool, Version: shown.TerraformVersion, Created: created, Mode: Normal, Partial: true, File: file, Variables: map[string]Variable{}}
	for name, variable := range shown.Variables {
		v := Variable{Value: variable.Value}
		if config := shown.Config; config != nil && config.RootModule != nil && config.RootModule.Variables[name] != nil {
			v.Sensitive = config.RootModule.Variables[name].Sensitive
		}
		p.Variables[name] = v
	}
	p.Changes = value.Convert(shown.ResourceChanges, shownChange)
	if shown.PriorState != nil && shown.PriorState.Values != nil {
		p.State.Objects = shownObjects(shown.PriorState.Values.RootModule)
	}
	return p, nil
}

var shownActions = map[string]Action{
	"[open]": NoOp, "[delete create]": DeleteThenCreate, "[create delete]": CreateThenDelete,
	"[forget create]": ForgetAndCreate, "[create forget]": ForgetAndCreate,
}

func shownProvider(source string) Provider {
	return newProvider(fmt.Sprintf("provider[%q]", source))
}

func shownChange(resource *tfjson.ResourceChange) Change {
	shown := resource.Change
	c := Change{
		Address: resource.Address, Deposed: resource.DeposedKey, MovedFrom: resource.PreviousAddress,
		Type: resource.Type, Data: resource.Mode == tfjson.DataResourceMode, Provider: shownProvider(resource.ProviderName),
		Action: shownActions[fmt.Sprint(shown.Actions)], Before: shown.Before, After: shown.After, Sensitive: sensitivePaths(shown),
	}
	if c.Action == "" && len(shown.Actions) > 0 {
		c.Action = Action(shown.Actions[0])
	}
	if shown.Importing != nil {
		c.Import = shown.Importing.ID
	}
	return c
}

func shownObjects(module *tfjson.StateModule) (objects []Object) {
	if module == nil {
		return nil
	}
	for _, resource := range module.Resources {
		var mask Value
		_ = json.Unmarshal(resource.SensitiveValues, &mask) // absent where nothing is sensitive
		objects = append(objects, Object{
			Address: resource.Address, Type: resource.Type, Data: resource.Mode == tfjson.DataResourceMode,
			Provider: shownProvider(resource.ProviderName), Attributes: resource.AttributeValues, Sensitive: markedPaths(mask),
		})
	}
	for _, child := range module.ChildModules {
		objects = append(objects, shownObjects(child)...)
	}
	return objects
}
