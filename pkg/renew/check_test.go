package renew

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// drawValue returns a function that builds one value around whichever token it is given.
func drawValue(t *rapid.T, depth int) func(token string) value.Value {
	kind := rapid.IntRange(0, 5+2*min(depth, 1)).Draw(t, "kind")
	word := rapid.SampledFrom([]string{"", "word ", "é\n\"<", strings.Repeat("long ", 60)}).Draw(t, "word")
	var parts []func(string) value.Value
	for kind > 5 && len(parts) < 2 {
		parts = append(parts, drawValue(t, depth-1))
	}
	return func(token string) value.Value {
		switch kind {
		case 6:
			return value.List{parts[0](token), parts[1](token)}
		case 7:
			return value.Object{"a": parts[0](token), "b": parts[1](token)}
		default:
			return value.List{nil, true, fixture.Value("7"), word, word + token, base64.StdEncoding.EncodeToString([]byte(word + token))}[kind]
		}
	}
}

// drawPlans returns an approved plan, and what the design says that its renewed copy is. The token
// is all over both: where it has to be exchanged, and in old values, where it must not be.
func drawPlans(t *rapid.T) (approved, want *planfile.Plan) {
	config := sources + kubernetes + "variable \"a\" {}\n"
	approved, want = stack(oldToken, "", config), stack(newToken, "", config)
	add := func(change func(plan *planfile.Plan, token string)) {
		change(approved, oldToken)
		change(want, newToken)
	}
	actions := []planfile.Action{planfile.NoOp, planfile.Create, planfile.Update, planfile.Delete, planfile.DeleteThenCreate, planfile.CreateThenDelete}
	for i := range rapid.IntRange(1, 5).Draw(t, "steps") {
		action, before, after, result := rapid.SampledFrom(actions).Draw(t, "action"), drawValue(t, 2), drawValue(t, 2), drawValue(t, 2)
		add(func(plan *planfile.Plan, token string) {
			change := fixture.Change(fmt.Sprint("x_y.r", i), action, "null", "null")
			change.Before, change.After = value.Object{"v": before(oldToken)}, value.Object{"v": after(token), "id": planfile.Unknown{Prefix: "kept"}}
			plan.Changes = append(plan.Changes, change)
			change.Address = fmt.Sprint("output.o", i)
			plan.Outputs = append(plan.Outputs, change)
			source := fixture.Object(fmt.Sprint("data.x_y.d", i), "null")
			source.Attributes = value.Object{"v": result(token)}
			plan.State.Objects = append(plan.State.Objects, source, fixture.Object(fmt.Sprint("x_y.r", i), `{"v": "stored"}`))
		})
	}
	add(func(plan *planfile.Plan, token string) {
		plan.Variables = map[string]planfile.Variable{"a": {Value: "Bearer " + token}}
	})
	return approved, want
}

var futureField = textField(99, "of a later Terraform, with "+oldToken).raw

func renewedForProperty(t *rapid.T) (p *Plan, renewed []byte, want *planfile.Plan) {
	approved, want := drawPlans(t)
	p = open(approved, futureField)
	if err := takeFrom(p, want); err != nil {
		t.Fatal(err)
	}
	p.UsePlugin([]string{"tfreplan"})
	renewed, err := p.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return p, renewed, want
}

func TestARenewedPlanDiffersOnlyAsAllowed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, renewed, want := renewedForProperty(t)
		wantFile, _ := fixture.File(want, futureField)
		got, _ := readMembers(renewed)
		wanted, _ := readMembers(wantFile)
		original, _ := readMembers(p.file)
		wanted[previousStateMember] = original[previousStateMember]
		maps.DeleteFunc(got, func(name string, _ []byte) bool { return strings.HasSuffix(name, "tfreplan_override.tf") })
		if !reflect.DeepEqual(got, wanted) {
			t.Fatalf("got\n%q\nwant\n%q", got, wanted)
		}
	})
}

func TestTheCheckRejectsAnyOtherEdit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, renewed, _ := renewedForProperty(t)
		members, _ := readMembers(renewed)
		// The plugin's own block is free text, and has the test below.
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(name string) bool { return p.edits.files[name] != nil })
		name := rapid.SampledFrom(append(names, planMember, planMember, planMember, stateMember)).Draw(t, "member")
		content := members[name]
		at := rapid.IntRange(0, len(content)-1).Draw(t, "offset")
		switch rapid.IntRange(0, 4).Draw(t, "edit") {
		case 0:
			delete(members, name)
		case 1:
			members[name] = append(content, deferredRead("data.x_y.d0", "p").raw...)
		case 2:
			members[name] = bytes.Replace(content, []byte(oldToken), []byte(newToken), 1) // one that had to stay
			if bytes.Equal(members[name], content) {
				members["another"] = nil
			}
		default:
			members[name] = slices.Replace(content, at, at+1, content[at]^0x41)
		}
		if check(p.original, p.file, fixture.Zip(members), p.edits, nil) == nil {
			t.Fatalf("an edit of %s at %d passed", name, at)
		}
	})
}

func TestTheCheckRejectsOtherConfiguration(t *testing.T) {
	plan := stack(oldToken, "", sources+kubernetes+"provider \"helm\" { kubernetes = { host = \"h\" } }\nprovider \"flux\" {\nkubernetes { host = \"h\" }\n}")
	p := open(plan)
	for text, allowed := range map[string]bool{
		"provider \"kubernetes\" {\ntoken = null\nexec {}\n}":                                 true,
		`provider "helm" { kubernetes = merge({ host = "h" }, { token = null, exec = {} }) }`: true,
		"provider \"flux\" {\nkubernetes {\nhost = \"h\"\nexec {}\n}\n}":                      true,
		`module "m" { tfreplan_a = 1 }`:                                                       true,

		"provider \"kubernetes\" {\ntoken = null\nhost = \"other\"\n}":                                    false,
		`provider "kubernetes" { token = "other" }`:                                                       false,
		`provider "aws" { token = null }`:                                                                 false,
		`provider "helm" { kubernetes = merge({ host = "other" }, { token = null, exec = {} }) }`:         false,
		`provider "helm" { kubernetes = merge({ host = "h" }, { token = null, exec = {}, host = "o" }) }`: false,
		`provider "helm" { kubernetes = { host = "h" } }`:                                                 false,
		"provider \"flux\" {\nkubernetes { host = \"other\" }\n}":                                         false,
		"provider \"flux\" {\nkubernetes {}\n}":                                                           false,
		"provider \"flux\" {\nkubernetes {\nhost = \"h\"\ntoken = \"t\"\n}\n}":                            false,
		"provider \"flux\" {\nkubernetes {\nhost = \"h\"\ntoken = \"t\"\nexec {}\n}\n}":                   false,
		`module "m" { replicas = 1 }`:                                                                     false,
		`variable "a" { default = 1 }`:                                                                    false,
		`output "a" { value = 1 }`:                                                                        false,
		`locals { token = "other" }`:                                                                      false,
		`resource "x_y" "z" {}`:                                                                           false,
	} {
		members, _ := readMembers(p.file)
		members["tfconfig/m-/z_override.tf"] = []byte(text)
		if err := check(p.original, p.file, fixture.Zip(members), p.edits, nil); (err == nil) != allowed {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// FuzzWrite gives the writers whatever plan still parses. They may refuse it, and must not crash
// or write something that does not parse.
func FuzzWrite(f *testing.F) {
	for _, name := range fixture.Names {
		members, _ := readMembers(fixture.Bytes(f, name))
		f.Add(members[planMember], members[stateMember], members["tfconfig/m-/main.tf"])
	}
	base, _ := readMembers(fixture.Bytes(f, "approved"))
	fresh, freshFile := fixture.Plan(f, "fresh"), fixture.Bytes(f, "fresh")
	f.Fuzz(func(t *testing.T, fields, state, config []byte) {
		members := maps.Clone(base)
		members[planMember], members[stateMember], members["tfconfig/m-/main.tf"] = fields, state, config
		file := fixture.Zip(members)
		plan, err := planfile.Parse(file)
		if err != nil {
			return
		}
		p := New(plan, file, Options{})
		_ = p.TakeFrom(fresh, freshFile, false)
		for _, login := range p.UsePlugin([]string{"tfreplan"}) {
			if minting, _, err := login.Issuer.MintingPlan(file, nil, "dir"); err == nil {
				if parsed := mustParse(t, minting, nil); slices.ContainsFunc(parsed.Changes, func(c planfile.Change) bool { return c.Action != planfile.Read }) {
					t.Fatal("a minting plan has a step")
				}
			}
		}
		if renewed, err := p.Bytes(); err == nil && renewed != nil {
			if parsed := mustParse(t, renewed, nil); len(parsed.Changes) != len(plan.Changes) {
				t.Fatal("the copy has other steps")
			}
		}
	})
}
