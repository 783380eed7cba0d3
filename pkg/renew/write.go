package renew

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Bytes returns the renewed plan file, or nil if it would not differ from the original. An error
// says why the credentials cannot be put in.
func (p *Plan) Bytes() ([]byte, error) {
	outdated, err := p.checkSteps()
	if err != nil {
		return nil, err
	}
	original, err := openArchive(p.file)
	if err != nil {
		return nil, err
	}
	members, err := writer{p.original, p.edits, outdated}.changedMembers(original)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	renewed, err := original.with(members)
	if err != nil {
		return nil, err
	}
	if err := check(p.original, p.file, renewed, p.edits, outdated); err != nil {
		return nil, fmt.Errorf("the renewed copy did not pass its check: %w", err)
	}
	return renewed, nil
}

// replacer returns a function that makes the swaps in a text, also where the credential is in
// base64. source is the data source or variable that the text is from, or "" for a step's.
func replacer(swaps []swap, source string) func(string) string {
	whole, anywhere := map[string]string{}, map[string]string{}
	for _, s := range swaps {
		if !s.local {
			anywhere[s.old] = s.new
		}
		// A short value could stand elsewhere by chance.
		if s.source == source || !s.local && len(s.old) >= credential.MinLength {
			whole[s.old] = s.new
		}
	}
	inside := credential.Replacer(anywhere)
	encode := func(content string) string { return base64.StdEncoding.EncodeToString([]byte(content)) }
	return func(text string) string {
		if replaced, ok := whole[text]; ok {
			return replaced
		}
		if len(anywhere) == 0 {
			return text
		}
		return credential.Rewrite(text, inside, encode)
	}
}

// outdatedStarts holds, by a step's address, the recorded starts of unknown strings that are to be
// dropped. From Terraform 1.6 a plan has the start of "Bearer ${token} ${id}" although id is unknown.
type outdatedStarts map[string][]string

type writer struct {
	plan *planfile.Plan
	edits
	outdated outdatedStarts
}

// changedMembers returns the members of the archive that the edits change or add.
func (w writer) changedMembers(original archive) (map[string][]byte, error) {
	members := map[string][]byte{}
	maps.Copy(members, w.files)
	for name, edit := range map[string]func([]byte) ([]byte, error){planMember: w.editPlan, stateMember: w.editState} {
		before, err := original.read(name)
		if err != nil {
			return nil, err
		}
		after, err := edit(before)
		if err != nil {
			return nil, fmt.Errorf("cannot edit the plan's %s: %w", name, err)
		}
		if !bytes.Equal(before, after) {
			members[name] = after
		}
	}
	return members, nil
}

func (w writer) editPlan(data []byte) ([]byte, error) {
	fields, err := parseMessage(data)
	if err != nil {
		return nil, err
	}
	if len(w.swaps) > 0 {
		inSteps := replacer(w.swaps, "")
		for i, f := range fields {
			if fields[i], err = w.editField(f, inSteps); err != nil {
				return nil, err
			}
		}
	}
	if at := slices.IndexFunc(fields, isBackend); w.backend != nil && at >= 0 {
		fields = slices.Insert(slices.DeleteFunc(fields, isBackend), at, w.backend...)
	}
	for _, addr := range slices.Sorted(maps.Keys(w.reads)) {
		fields = append(fields, deferredRead(addr, w.reads[addr]))
	}
	return fields.bytes(), nil
}

// edit changes a field, and returns it as it is if there is nothing to change.
type edit func(field) (field, error)

// within returns an edit of a message that edits the last of its fields with a number.
func within(number protowire.Number, inner func(siblings message) edit) edit {
	return func(f field) (field, error) {
		fields, err := parseMessage(f.content)
		for i := len(fields) - 1; i >= 0; i-- {
			if fields[i].number == number {
				fields[i], err = inner(fields)(fields[i])
				return withContent(f, fields.bytes()), err
			}
		}
		return f, err
	}
}

func withContent(f field, content []byte) field {
	if bytes.Equal(f.content, content) {
		return f
	}
	return bytesField(f.number, content)
}

func (w writer) editField(f field, inSteps func(string) string) (field, error) {
	switch f.number {
	case planVariable:
		return within(mapEntryValue, func(entry message) edit {
			return editValue(replacer(w.swaps, "var."+string(entry.last(1).content)), nil)
		})(f)
	case planChange:
		return within(resourceChange, func(resource message) edit {
			return editNewValue(editValue(inSteps, w.outdated[string(resource.last(resourceAddress).content)]))
		})(f)
	case planOutput:
		return within(outputChange, func(message) edit { return editNewValue(editValue(inSteps, nil)) })(f)
	case planInvocation:
		if w.plan.Tool == planfile.Terraform {
			return within(invocationConfig, func(message) edit { return editValue(inSteps, nil) })(f)
		}
	}
	return f, nil
}

// editNewValue returns an edit of a change that edits its new value, if it has one. A create has
// only that value. Any other change with one value has only the old one.
func editNewValue(editValue edit) edit {
	return within(changeValue, func(change message) edit {
		values := slices.DeleteFunc(slices.Clone(change), func(f field) bool { return f.number != changeValue })
		if action := change.last(changeAction).integer; action == actionCreate || action != 0 && len(values) == 2 {
			return editValue
		}
		return func(f field) (field, error) { return f, nil }
	})
}

// editValue returns an edit of a value that replaces its strings and drops the given starts.
func editValue(replace func(string) string, outdated []string) edit {
	return within(valueMsgpack, func(message) edit {
		return func(f field) (field, error) {
			items, err := splitPacked(f.content)
			for i, item := range items {
				if text, isText := packedText(item); isText {
					if replaced := replace(text); replaced != text {
						items[i], _ = msgpack.Marshal(replaced) // a string always encodes
					}
				} else if slices.ContainsFunc(outdated, func(start string) bool { return hasStart(item, start) }) {
					items[i] = packedUnknown
				}
			}
			return withContent(f, bytes.Join(items, nil)), err
		}
	})
}

// hasStart reports whether an item is an unknown value for which a start is recorded.
func hasStart(item []byte, start string) bool {
	return msgpcode.IsExt(item[0]) && bytes.HasSuffix(item, []byte(start))
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// editState makes the swaps in the results of data sources, and leaves each other byte alone.
func (w writer) editState(data []byte) ([]byte, error) {
	if len(w.swaps) == 0 {
		return data, nil
	}
	var state struct{ Resources []json.RawMessage }
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, err
	}
	sources := slices.DeleteFunc(slices.Clone(w.plan.State.Objects), func(o planfile.Object) bool { return !o.Data })
	var edited []byte
	for _, raw := range state.Resources {
		var resource struct {
			Mode      string
			Instances []struct{ Attributes json.RawMessage }
		}
		if err := json.Unmarshal(raw, &resource); err != nil {
			return nil, err
		}
		before, after, _ := bytes.Cut(data, raw)
		edited, data = append(edited, before...), after
		for i := 0; resource.Mode == "data" && i < len(resource.Instances); i++ {
			if len(sources) == 0 {
				return nil, errors.New("it has more data sources than were decoded")
			}
			attributes := resource.Instances[i].Attributes
			before, after, _ := bytes.Cut(raw, attributes)
			edited = append(append(edited, before...), replaceInJSON(attributes, replacer(w.swaps, sources[0].Address))...)
			raw, sources = after, sources[1:]
		}
		edited = append(edited, raw...)
	}
	return append(edited, data...), nil
}

func replaceInJSON(data []byte, replace func(string) string) []byte {
	return jsonString.ReplaceAllFunc(data, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // it is part of valid JSON
		if replaced := replace(text); replaced != text {
			quoted, _ = json.Marshal(replaced) // a string always encodes
		}
		return quoted
	})
}
