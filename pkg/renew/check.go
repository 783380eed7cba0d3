package renew

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// This file is the last word on what a renewed plan may differ in. It calls none of the code that
// writes one. It walks the two files side by side and demands equal bytes, with these exceptions:
//
//   - a string in which a declared credential is exchanged: in a variable, in a data source's
//     result, or in the new value of a step or output;
//   - an unknown value in a step that has lost its recorded start;
//   - the declared reads of data sources, added at the end;
//   - the backend, which may be the fresh plan's;
//   - added configuration files that give providers an exec plugin.

type checker struct {
	plan *planfile.Plan
	edits
	outdated outdatedStarts
}

// check returns how the renewed file differs from the original in a way that the edits do not allow.
func check(plan *planfile.Plan, originalFile, renewedFile []byte, allowed edits, outdated outdatedStarts) error {
	original, err := readMembers(originalFile)
	renewed, renewedErr := readMembers(renewedFile)
	if err = errors.Join(err, renewedErr); err != nil {
		return err
	}
	c := checker{plan, allowed, outdated}
	for name := range original {
		if _, kept := renewed[name]; !kept {
			return fmt.Errorf("%s is missing", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(renewed)) {
		was, existed := original[name]
		switch now := renewed[name]; {
		case !existed:
			err = c.addedFile(name, now)
		case bytes.Equal(was, now):
		case name == planMember:
			err = c.planFields(was, now)
		case name == stateMember:
			err = c.state(was, now)
		default:
			err = errDiffers
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

var errDiffers = errors.New("it differs in more than credentials")

func readMembers(file []byte) (map[string][]byte, error) {
	members, err := openArchive(file)
	contents := map[string][]byte{}
	for _, member := range members {
		if _, twice := contents[member.Name]; twice {
			return nil, fmt.Errorf("%s is in the archive twice", member.Name)
		}
		if contents[member.Name], err = readMember(member); err != nil {
			break
		}
	}
	return contents, err
}

func (c checker) planFields(originalData, renewedData []byte) error {
	original, err := parseMessage(originalData)
	renewed, renewedErr := parseMessage(renewedData)
	if err = errors.Join(err, renewedErr); err != nil {
		return err
	}
	if c.backend != nil {
		backend := slices.DeleteFunc(slices.Clone(renewed), func(f field) bool { return !isBackend(f) })
		if !bytes.Equal(backend.bytes(), c.backend.bytes()) {
			return errors.New("its backend is not the fresh plan's")
		}
		original, renewed = slices.DeleteFunc(original, isBackend), slices.DeleteFunc(renewed, isBackend)
	}
	for _, addr := range slices.Sorted(maps.Keys(c.reads)) {
		original = append(original, deferredRead(addr, c.reads[addr]))
	}
	if len(original) != len(renewed) {
		return errDiffers
	}
	for i, was := range original {
		if !bytes.Equal(was.raw, renewed[i].raw) && !c.fieldIsRenewed(was, renewed[i]) {
			return fmt.Errorf("field %d: %w", was.number, errDiffers)
		}
	}
	return nil
}

// fieldIsRenewed reports whether two fields of the plan differ only in a value that may be renewed.
func (c checker) fieldIsRenewed(was, now field) bool {
	fields, _ := parseMessage(was.content)
	var route []protowire.Number
	var source string
	var outdated []string
	switch was.number {
	case planVariable:
		route, source = []protowire.Number{mapEntryValue}, "var."+string(fields.last(1).content)
	case planChange:
		route, outdated = []protowire.Number{resourceChange, changeValue}, c.outdated[string(fields.last(resourceAddress).content)]
	case planOutput:
		route = []protowire.Number{outputChange, changeValue}
	case planInvocation:
		route = []protowire.Number{invocationConfig}
	default:
		return false
	}
	if len(route) == 2 && !hasNewValue(fields.last(route[0]).content) {
		return false
	}
	for _, number := range append(route, valueMsgpack) {
		var ok bool
		if was, now, ok = onlyDifference(was, now, number); !ok {
			return false
		}
	}
	old, err := splitPacked(was.content)
	renewed, renewedErr := splitPacked(now.content)
	replace := replacer(c.swaps, source)
	return err == nil && renewedErr == nil && slices.EqualFunc(old, renewed, func(was, now []byte) bool {
		oldText, wasText := packedText(was)
		newText, isText := packedText(now)
		lostStart := bytes.Equal(now, packedUnknown) && slices.ContainsFunc(outdated, func(start string) bool { return hasStart(was, start) })
		return bytes.Equal(was, now) || wasText && isText && newText == replace(oldText) || lostStart
	})
}

// hasNewValue reports whether the last value of a change is the one that it writes.
func hasNewValue(data []byte) bool {
	change, _ := parseMessage(data)
	action := change.last(changeAction).integer
	values := len(slices.DeleteFunc(change, func(f field) bool { return f.number != changeValue }))
	return action == actionCreate || action != 0 && values == 2
}

// onlyDifference returns the last field with a number of two messages, if all their others are equal.
func onlyDifference(was, now field, number protowire.Number) (_, _ field, ok bool) {
	old, err := parseMessage(was.content)
	renewed, renewedErr := parseMessage(now.content)
	if err != nil || renewedErr != nil || was.number != now.number || len(old) != len(renewed) {
		return was, now, false
	}
	for i := len(old) - 1; i >= 0; i-- {
		if !ok && old[i].number == number && renewed[i].number == number {
			was, now, ok = old[i], renewed[i], true
		} else if !bytes.Equal(old[i].raw, renewed[i].raw) {
			return was, now, false
		}
	}
	return was, now, ok
}

// state makes the swaps in the decoded original, which must then equal the renewed state.
func (c checker) state(originalData, renewedData []byte) error {
	var states [2]value.Value
	for i, data := range [][]byte{originalData, renewedData} {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&states[i]); err != nil || !json.Valid(data) {
			return errors.New("it is not JSON")
		}
	}
	sources := slices.DeleteFunc(slices.Clone(c.plan.State.Objects), func(o planfile.Object) bool { return !o.Data })
	resources, _ := value.At(states[0], "resources").(value.List)
	for _, resource := range resources {
		instances, _ := value.At(resource, "instances").(value.List)
		for i := 0; value.Text(resource, "mode") == "data" && i < len(instances); i++ {
			instance, isObject := instances[i].(value.Object)
			if !isObject || len(sources) == 0 {
				return errDiffers
			}
			instance["attributes"], sources = replaced(instance["attributes"], replacer(c.swaps, sources[0].Address)), sources[1:]
		}
	}
	if !reflect.DeepEqual(states[0], states[1]) {
		return errDiffers
	}
	return nil
}

func replaced(v value.Value, replace func(string) string) value.Value {
	if text, isText := v.(string); isText {
		return replace(text)
	}
	return value.Map(v, func(_ string, element value.Value) value.Value { return replaced(element, replace) })
}

// addedFile accepts a configuration file that holds nothing but what the plugin needs.
func (c checker) addedFile(name string, text []byte) error {
	key, inModule := strings.CutPrefix(path.Dir(name), moduleMemberPrefix)
	source, isModule := c.plan.Modules[key]
	if !inModule || !isModule || path.Ext(name) != ".tf" {
		return errors.New("it is not in the original")
	}
	original, err := parseModule(source)
	file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	if err != nil || diags.HasErrors() {
		return errors.New("it does not parse")
	}
	top, _ := file.Body.(*hclsyntax.Body)
	if len(top.Attributes) > 0 || slices.ContainsFunc(top.Blocks, func(added *hclsyntax.Block) bool {
		return len(added.Labels) != 1 || !isPluginBlock(added, block{body{added.Body, text}}, original, isOverrideFile(path.Base(name)))
	}) {
		return errors.New("it does more than give a provider its plugin")
	}
	return nil
}

func isPluginBlock(added *hclsyntax.Block, b block, original *module, inOverride bool) bool {
	only := func(names ...string) bool {
		return !slices.ContainsFunc(b.names(), func(name string) bool { return !slices.Contains(names, name) })
	}
	isOurs := func(name string) bool { return strings.HasPrefix(name, addedPrefix) }
	switch added.Type {
	case "variable":
		return !inOverride && isOurs(added.Labels[0]) && only("default", "ephemeral")
	case "output":
		return !inOverride && isOurs(added.Labels[0]) && only("value", "ephemeral")
	case "module":
		return inOverride && len(b.names()) == 1 && isOurs(b.names()[0])
	case "provider":
		overridden := original.blocks["provider."+added.Labels[0]+"."+constant(b.argument("alias"))]
		if !inOverride || overridden == nil {
			return false
		}
		if only("alias", "token", "exec") {
			return bare(b.argument("token")) == "null"
		}
		return only("alias", "kubernetes") && keepsSettings(b, overridden)
	default:
		return false
	}
}

// keepsSettings reports whether an override of Helm's kubernetes repeats the original's, but for the login.
func keepsSettings(added, original block) bool {
	if object := bare(added.argument("kubernetes")); object != "" {
		call, isCall := parseExpression(object).(*hclsyntax.FunctionCallExpr)
		if !isCall || call.Name != "merge" || len(call.Args) != 2 {
			return false
		}
		login := items(textOf(call.Args[1], object))
		return bare(textOf(call.Args[0], object)) == bare(original.argument("kubernetes")) &&
			len(login) == 2 && bare(login["token"]) == "null" && login["exec"] != ""
	}
	return slices.EqualFunc(added.nested("kubernetes"), original.nested("kubernetes"), func(now, was nestedBlock) bool {
		sameText := func(a, b string) bool { return bare(a) == bare(b) }
		others := slices.DeleteFunc(block{now.body}.names(), func(name string) bool { return name == "exec" })
		return sameText(now.forEach, was.forEach) && now.iterator == was.iterator &&
			len(others) == len(was.settings()) && maps.EqualFunc(now.settings(), was.settings(), sameText)
	})
}
