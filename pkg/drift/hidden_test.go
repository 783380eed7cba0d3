package drift_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// hidden compares two plans of a create with an unknown input. Between them, whatever is
// called "bad" has changed in data.x.d and in the second instance of data.x.n.
func hidden(address string, modules ...string) []report.Difference {
	plan := func(bad string) *planfile.Plan {
		result := fmt.Sprintf(`{"ok": "1", "bad": %[1]q, "list": [{"ok": "1", "bad": "1"}, {"ok": "1", "bad": %[1]q}], "map": {"a": {"ok": "1", "bad": %[1]q}}, "set": [%[1]q], "json": "{\"ok\": 1, \"bad\": %[1]s}", "grown": {%[1]q: "1"}}`, bad)
		return &planfile.Plan{
			Modules: fixture.Modules(modules...),
			Changes: []planfile.Change{fixture.Change(address, planfile.Create, "null", `{"input": "?", "plain": null, "key_wo": null, "ports": {"1": {"2": "?"}}, "rule": [{"verb": "1", "unset": null}], "block": [{"known": "1", "inner": "?"}]}`)},
			State: planfile.State{Objects: []planfile.Object{
				fixture.Object("data.x.d", result), fixture.Object("data.x.n[0]", `{"bad": "1"}`), fixture.Object("data.x.n[1]", result),
				fixture.Object("y_refreshed.r", result),
			}},
		}
	}
	return drift.Compare(plan("1"), plan("2"), drift.Options{}).Differences
}

const sources = `
data "x" "d" {}
data "x" "n" { count = 2 }
resource "y_refreshed" "r" {}
ephemeral "x" "e" { name = data.x.d.bad }
locals {
  key_ok  = "ok"
  key_bad = "bad"
  d   = data.x.d
  mix = { ok = data.x.d.ok, bad = data.x.d.bad }
}
`

func checkFlow(t *testing.T, what string, flows bool, got []report.Difference) {
	t.Helper()
	if (len(got) > 0) != flows || flows && got[0].Kind != report.HiddenInput {
		t.Errorf("%s: flows should be %v; got %+v", what, flows, got)
	}
}

// Each expression is tried with "ok" for PART, where it must pass, and with "bad", where it must not.
func TestOnlyThePartThatIsUsedCounts(t *testing.T) {
	for _, expression := range []string{
		`data.x.d.PART`, `data.x.d["PART"]`, `(local.d).PART`, `"${local.mix}".PART`, `"a-${upper(local.mix.PART)}"`,
		`y_refreshed.r.PART`, `resource.y_refreshed.r.PART`,
		`data.x.n[1].PART`, `data.x.n[*].PART`, `data.x.n.*.PART`, `data.x.d[*].PART`, `local.d.list[*].PART`, `local.mix[*].PART[0]`,
		`data.x.n[length("a")].PART`, `element(data.x.n, 3).PART`, `one(data.x.d[*]).PART`, `data.x.n[*].list[*].PART`,
		`try(local.mix, {}).PART`, `merge({ a = 1 }, local.d).PART`, `merge([local.d, {}]...).PART`, `coalesce(null, local.d).PART`,
		`lookup(local.mix, "PART", "")`, `lookup({}, "k", local.mix).PART`, `concat([], [local.mix])[0].PART`, `values(local.d.map)[0].PART`,
		`(local.d.ok ? local.mix : local.d).PART`, `local.mix.PART == "2" ? 1 : 2`, `!(local.mix.PART + 1)`, `{ a = 1 }[local.mix.PART]`,
		`[1, local.mix][1].PART`, `{ (local.mix.PART) = 1 }`, `{ a = local.mix }["a"].PART`,
		`[for v in local.d.list : v.PART]`, `[for v in [local.mix] : v][0].PART`, `[for v in [1] : v if local.mix.PART != "2"]`,
		`{ for k, v in local.mix : k => v }.PART`, `{ for k, v in local.d.map : "x${k}" => v }["xa"].PART`, `{ for v in local.d.list : v.PART => 1 }`,
		`[for local in [local.mix] : local.PART]`, `"%{ for v in local.d.list }${v.PART}%{ endfor }"`, `"%{ if local.mix.PART == "2" }a%{ endif }"`,
		`[for v in flatten([for a in [1] : [for b in [local.mix] : { c = b }]]) : v.c.PART]`,
		`local.mix[local.key_PART]`, `lookup(local.d, local.key_PART, "")`, `try(one(data.x.d[*]).PART, "")`, `try({ a = { "1" = 1 }[local.mix.PART], b = 1 }, { b = 2 }).b`,
		`jsondecode(local.d.json).PART`, `coalescelist([], [local.mix])[0].PART`, `[for v in toset(["1", local.mix.PART]) : 1]`,
	} {
		for part, flows := range map[string]bool{"ok": false, "bad": true} {
			text := strings.ReplaceAll(expression, "PART", part)
			checkFlow(t, text, flows, hidden("y_step.s", "", sources+`resource "y_step" "s" { input = `+text+` }`))
		}
	}
}

func TestWhatIsKnownIsComparedByValueAndTheRestWhole(t *testing.T) {
	for expression, flows := range map[string]bool{
		`local.d`: true, `jsonencode(local.mix)`: true, `jsondecode(jsonencode(local.mix)).ok`: false, `local.mix[uuid()]`: true,
		`try(tomap(local.mix).ok, "")`: false, `try(local.key_ok, local.mix.bad)`: false,
		`ephemeral.x.e.value`: true, `keys(local.d.grown)`: true, `length(local.d.grown)`: false, `[for k, v in local.d.set : k]`: true,
		`try(local.d.grown["2"], "")`: true, `length(local.d.bad)`: false, `notafunction(local.mix).ok`: true, `length(toset([y_step.s.input, local.mix.bad]))`: true,
		`data.x.n[0].bad`: false, `local.d.list[0].bad`: false, `keys(local.mix)`: false, `length(local.d.list)`: false, `length(data.x.n)`: false,
		`[for k, v in local.mix : k]`: false, `plantimestamp()`: false,
	} {
		checkFlow(t, expression, flows, hidden("y_step.s", "", sources+`resource "y_step" "s" { input = `+expression+` }`))
	}
}

func TestSinks(t *testing.T) {
	for body, flows := range map[string]bool{
		`block { inner = local.mix.bad }`:                                                                  true,
		`ports = { "1" = { "2" = local.mix.bad } }`:                                                        true,
		`block { known = local.mix.bad }`:                                                                  false,
		"dynamic \"block\" {\nfor_each = local.d.list\ncontent { inner = block.value.bad }\n}":             true,
		"dynamic \"block\" {\nfor_each = local.d.list\niterator = it\ncontent { inner = it.value.bad }\n}": true,
		"dynamic \"block\" {\nfor_each = local.d.list\ncontent { inner = block.value.ok }\n}":              false,
		"dynamic \"rule\" {\nfor_each = local.d.grown\ncontent { verb = 1 }\n}":                            false,
		`key_wo = local.d.ok ? local.mix.bad : null`:                                                       true,
		`plain = local.mix.bad`:                                                                            true, // write-only, under any name
		`plain = local.d.ok ? null : local.mix.bad`:                                                        false,
		"plain = local.mix.bad\nlifecycle { ignore_changes = [plain] }":                                    true, // which a create overlooks
		"_ { input = local.mix.bad }":                                                                      true,
		`provisioner "local-exec" { command = local.mix.bad }`:                                             true,
		"provisioner \"file\" {}\nconnection { host = local.mix.bad }":                                     true,
		`connection { host = local.mix.bad }`:                                                              false,
		"lifecycle {\nprecondition { condition = local.mix.bad != 1 }\n}":                                  false,
		`provider = y.by[local.mix.bad]`:                                                                   true,
		`provider = y.by[local.mix.ok]`:                                                                    false,
		`depends_on = [data.x.d]`:                                                                          false,
	} {
		checkFlow(t, body, flows, hidden("y_step.s", "", sources+"resource \"y_step\" \"s\" {\n"+body+"\n}"))
	}
	for provider, flows := range map[string]bool{
		`provider "y" { host = local.mix.bad }`:                                             true,
		`provider "y" { kubernetes = { host = local.mix.bad } }`:                            true,
		"provider \"y\" {\nassume_role { role_arn = local.mix.bad }\n}":                     true,
		`provider "y" { token = local.mix.bad }`:                                            false,
		`provider "y" { kubernetes = { host = local.mix.ok, client_key = local.mix.bad } }`: false,
		"provider \"y\" {\nalias = \"unused\"\nhost = local.mix.bad\n}":                     false,
		`provider "x" { address = local.mix.bad }`:                                          true, // it opens an ephemeral resource
		`provider "idle" { host = local.mix.bad }`:                                          false,
	} {
		checkFlow(t, provider, flows, hidden("y_step.s", "", sources+provider))
	}
}

func TestConstantsCloseBranches(t *testing.T) {
	const child = `
variable "bad" {}
variable "on" { default = false }
variable "text" { type = bool }
variable "unique" { type = set(string) }
variable "admins" { default = [] }
variable "shaped" { type = object({ on = optional(bool, true), off = optional(bool, false) }) }
variable "filled" {
  default  = true
  nullable = false
}
`
	const call = `module "m" {
  for_each = { a = { on = true }, b = {} }
  bad      = local.mix.bad
  on       = try(each.value.on, false)
  text     = "false"
  unique   = ["1", local.mix.bad]
  shaped   = {}
  filled   = null
  admins   = each.key == "a" ? [] : [y_refreshed.r.ok]
}`
	// Whether the changed input flows, in the instances a and b.
	for expression, flows := range map[string][2]bool{
		`var.on ? var.bad : ""`:                              {true, false},
		`{ for k, v in { k = var.bad } : k => v if var.on }`: {true, false},
		`coalescelist(var.admins, [var.bad])`:                {true, false},
		`length(var.admins) > 0 ? "" : var.bad`:              {true, false},
		`coalesce(var.on ? "" : "set", var.bad)`:             {true, false},
		`var.text == false ? var.bad : ""`:                   {true, true},
		`try(var.shaped.on, false) ? var.bad : ""`:           {true, true},
		`var.shaped.off ? var.bad : ""`:                      {false, false},
		`var.filled == null ? "" : var.bad`:                  {true, true},
		`try(tobool("true"), false) ? var.bad : ""`:          {true, true},
		`try(terraform.workspace, "") == "" ? "" : var.bad`:  {true, true},
		`lookup({ k = var.on }, "k", true) ? var.bad : ""`:   {true, false},
		`lookup({}, "k", var.on) ? var.bad : ""`:             {true, false},
		`length(var.unique)`:                                 {true, true},
		`[for v in [true] : var.bad if v]`:                   {true, true},
	} {
		for i, key := range []string{"a", "b"} {
			got := hidden(`module.m["`+key+`"].y_step.s`, "", sources+call, "m", child+`resource "y_step" "s" { input = `+expression+` }`)
			checkFlow(t, expression+" in "+key, flows[i], got)
		}
	}
}

// Each configuration is tried with "ok" for PART, where it must pass, and with "bad", where it must not.
func TestWhereTheInstancesOrBlocksAreNotKnown(t *testing.T) {
	const child = `
variable "in" {}
output "out" { value = var.in.PART }`
	for _, config := range []string{
		"module \"m\" {\nfor_each = yamldecode(file(\"a\"))\nin = merge(each.value, local.mix)\n}\n" + `resource "y_step" "s" { input = module.m["a"].out }`,
		"module \"m\" {\ncount = length(file(\"a\"))\nin = local.d.list[count.index]\n}\n" + `resource "y_step" "s" { input = module.m[*].out }`,
		"module \"m\" {\nfor_each = toset([\"a\"])\nin = { a = local.mix }[each.value]\n}\n" + `resource "y_step" "s" { input = module.m["a"].out }`,
		"module \"m\" {\nin = local.mix\nlifecycle { enabled = fileexists(\"a\") }\n}\n" + `resource "y_step" "s" { input = module.m.out }`,
		"resource \"y_step\" \"s\" {\ndynamic \"block\" {\nfor_each = fileset(\".\", \"*\")\ncontent {\nknown = local.mix.bad\ninner = local.mix.PART\n}\n}\n}",
		"resource \"y_step\" \"s\" {\nblock { inner = local.mix.PART }\nblock { known = local.mix.bad }\n}",
		"provider \"y\" {\nouter {\ninner { to = local.mix.PART }\ninner { to = 1 }\n}\n}",
	} {
		for part, flows := range map[string]bool{"ok": false, "bad": true} {
			text := strings.ReplaceAll(config, "PART", part)
			checkFlow(t, text, flows, hidden("y_step.s", "", sources+text, "m", strings.ReplaceAll(child, "PART", part)))
		}
	}
}

func TestAModuleOfUnknownInstancesReadsTheDataSourcesOfEach(t *testing.T) {
	plan := func(result string) *planfile.Plan {
		p := stepWith(`input = module.n["a"].out`, `{}`)
		p.Modules[""].Files["n.tf"] = []byte(`module "n" { for_each = fileset(".", "*") }`)
		p.Modules["n"] = fixture.Modules("n", "data \"x\" \"own\" {}\noutput \"out\" { value = data.x.own.used }")["n"]
		p.State.Objects = append(p.State.Objects, fixture.Object(`module.n["a"].data.x.own`, result))
		return p
	}
	for result, flows := range map[string]bool{`{"used": 1, "unused": 2}`: false, `{"used": 2, "unused": 1}`: true} {
		checkFlow(t, result, flows, drift.Compare(plan(`{"used": 1, "unused": 1}`), plan(result), drift.Options{}).Differences)
	}
}

func TestAModuleIsGivenAnInstanceOfAProvider(t *testing.T) {
	for part, flows := range map[string]bool{"ok": false, "bad": true} {
		call := `module "m" { providers = { y = y.by[local.mix.` + part + `] } }`
		checkFlow(t, call, flows, hidden("module.m.y_step.s", "", sources+call, "m", `resource "y_step" "s" {}`))
	}
}

func TestThroughModulesAndJSON(t *testing.T) {
	const child = `
variable "in" {}
resource "y_step" "s" { input = var.in.wanted }
output "out" { value = var.in }`
	calls := sources + `module "m" {
  for_each = { good = local.mix.ok, evil = local.mix.bad }
  in       = { wanted = each.value, other = local.mix.bad }
}
`
	checkFlow(t, "one instance", false, hidden(`module.m["good"].y_step.s`, "", calls, "m", child))
	checkFlow(t, "the other", true, hidden(`module.m["evil"].y_step.s`, "", calls, "m", child))
	for expression, flows := range map[string]bool{
		`module.m["good"].out.wanted`: false, `module.m["evil"].out.wanted`: true, `module.m["good"]`: true,
		`[for m in module.m : m.out.wanted]`: true, `keys(module.m)`: false,
	} {
		checkFlow(t, expression, flows, hidden("y_step.s", "", calls+`resource "y_step" "s" { input = `+expression+` }`, "m", child))
	}
	for part, flows := range map[string]bool{"ok": false, "bad": true} {
		for _, body := range []string{
			`{"input": "${local.a.PART}"}`, `{"ports": {"1": {"2": "?"}}, "block": [{"inner": ["${local.a.PART}"]}]}`,
			`{"dynamic": {"block": {"for_each": "${[local.a]}", "content": {"inner": "${block.value.PART}"}}}}`,
			`{"provider": "y.by[local.a.PART]"}`,
			`{"provisioner": [{"local-exec": {"command": "${local.a.PART}"}}]}`,
		} {
			text := `{"data": {"x": {"d": {}}}, "locals": [{"a": "${data.x.d}"}], "resource": {"y_step": {"s": ` + strings.ReplaceAll(body, "PART", part) + `}}}`
			checkFlow(t, text, flows, hidden("y_step.s", "", text))
		}
	}
}

// None of these would end within the test's time limit if its work grew with the number of routes.
func TestEvaluationEnds(t *testing.T) {
	chain := func(n int, link string) string {
		var b strings.Builder
		for i := 1; i <= n; i++ {
			fmt.Fprintf(&b, "l%d = %s\n", i, strings.ReplaceAll(link, "PREVIOUS", fmt.Sprint("local.l", i-1)))
		}
		return fmt.Sprintf("%slocals {\nl0 = local.mix\n%s}\nresource \"y_step\" \"s\" { input = local.l%d }", sources, b.String(), n)
	}
	// Each link is 21 expressions deep, and the limit is 30,000.
	if got := hidden("y_step.s", "", chain(1500, strings.Repeat("(", 20)+"PREVIOUS"+strings.Repeat(")", 20))); len(got) != 1 || got[0].Kind != report.Unverifiable {
		t.Errorf("past the limit: got %+v", got)
	}
	nested := "local.mix.bad"
	for range 60 {
		nested = "[for v in " + nested + " : [v.a, v.b]]"
	}
	for name, text := range map[string]string{
		"deep":               chain(5000, "PREVIOUS"),
		"doubling":           chain(100, "[PREVIOUS, PREVIOUS]"),
		"doubling paths":     chain(30, "merge(PREVIOUS.bad, PREVIOUS.b)"),
		"self-referring":     chain(3, "[local.l3.a, local.l2.b, PREVIOUS]"),
		"doubling constants": strings.Replace(chain(100, "[PREVIOUS, PREVIOUS]"), "input = local.l100", "input = length(local.l100) > 0 ? local.mix : 1", 1),
		"nested loops":       sources + `resource "y_step" "s" { input = ` + nested + ` }`,
	} {
		t.Run(name, func(t *testing.T) {
			if got := hidden("y_step.s", "", text); len(got) == 0 || got[0].Kind != report.HiddenInput {
				t.Errorf("got %+v", got)
			}
		})
	}
}

// withInput returns a plan of some changes, in which data.x.d.v has the given value.
func withInput(config, v string, changes ...planfile.Change) *planfile.Plan {
	p := planOf(changes...)
	p.Modules = fixture.Modules("", "data \"x\" \"d\" {}\n"+config)
	p.State.Objects = []planfile.Object{fixture.Object("data.x.d", `{"v": "`+v+`"}`)}
	return p
}

func TestTheProviderOfAStep(t *testing.T) {
	const config = `
provider "x" { region = data.x.d.v }
provider "x" {
  alias  = "west"
  region = data.x.d.v
}`
	for name, c := range map[string]struct{ step, alias, want string }{
		"a delete goes through it": {"delete", "", "changed, and flows into region of provider hashicorp/x"},
		"so does an import":        {"no-op imported", "", "changed, and flows into region of provider hashicorp/x"},
		"a move does not":          {"no-op moved", "", ""},
		"its alias is named":       {"delete", ".west", "changed, and flows into region of provider hashicorp/x (alias west)"},
	} {
		t.Run(name, func(t *testing.T) {
			steps := changes(c.step)
			steps[0].Provider.Address += c.alias
			if got := messages(drift.Compare(withInput(config, "a", steps...), withInput(config, "b", steps...), drift.Options{}).Differences); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestADefaultTagIsIgnoredOnlyIfEachStepIgnoresIt(t *testing.T) {
	const config = "provider \"x\" {\ndefault_tags { tags = { By = data.x.d.v } }\n}"
	steps := []planfile.Change{
		fixture.Change("x_y.one", planfile.Create, "null", `{"tags_all": "?"}`),
		fixture.Change("x_y.two", planfile.Create, "null", `{"tags_all": "?"}`),
		fixture.Change("x_y.untagged", planfile.Create, "null", `{}`),
	}
	for ignore, flows := range map[string]bool{"*:tags_all.By": false, "x_y.one:tags_all.By": true, "*:tags_all.Other": true} {
		checkFlow(t, ignore, flows, drift.Compare(withInput(config, "a", steps...), withInput(config, "b", steps...), ignoring(t, ignore)).Differences)
	}
}

func TestTheUnknownArgumentOfAnAction(t *testing.T) {
	for argument, flows := range map[string]bool{`data.x.d.v`: true, `"a"`: false} {
		plan := func(v string) *planfile.Plan {
			p := withInput("action \"y_do\" \"a\" {\nconfig { input = "+argument+" }\n}", v)
			p.Invocations = []planfile.Change{{Action: planfile.Invoke, Address: "action.y_do.a", Trigger: "-invoke", Provider: fixture.Provider("y"), After: fixture.Value(`{"input": "?"}`)}}
			return p
		}
		checkFlow(t, argument, flows, drift.Compare(plan("a"), plan("b"), drift.Options{}).Differences)
	}
}
