package eval_test

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

const root = `
data "x" "d" {}
data "x" "n" { count = 2 }
data "x" "none" { count = 0 }
data "x" "by" { for_each = toset(["a", "1"]) }
ephemeral "x" "e" {
  count = 1
  name  = data.x.d.name
}
resource "y" "new" {}
variable "given" { type = object({ on = bool, size = optional(number, 3) }) }
locals {
  both     = { name = data.x.d.name, token = data.x.d.token }
  replaced = "in the first file"
  loose    = true ? { on = true, n = 1, id = y.new.id } : {}
}
module "m" {
  for_each = { a = data.x.d.name, b = data.x.d.token }
  in       = each.value
}
module "off" {
  in = "a"
  lifecycle { enabled = data.x.d.name == "" }
}
module "typed" {
  _ { escaped = "given" }
  loose = { mode = null, list = data.x.d.list }
  mixed = [{}, { size = y.new.id }]
  rules = data.x.odd.rules
}
module "ping" { in = module.pong.fixed }
module "pong" { in = module.ping.fixed }
`

const child = `
variable "in" { type = string }
output "out" { value = var.in }
output "fixed" { value = "fixed" }
`

const typed = `{
  "variable": {
    "escaped": {}, "plain": {"default": "$${a}"},
    "loose": {"type": "object({ mode = optional(any, \"on\"), list = list(string) })"},
    "mixed": {"type": "list(object({ size = optional(any, 1) }))"},
    "rules": {"type": "list(object({ priority = optional(number, 1) }))"}
  },
  "output": {"var": {"value": {"escaped": "${var.escaped}", "plain": "${var.plain}", "loose": "${var.loose}", "mixed": "${var.mixed}", "rules": "${var.rules}"}}}
}`

func evaluate(t *testing.T, text string) *eval.Term {
	t.Helper()
	plan := &planfile.Plan{
		Modules:   fixture.Modules("", root, "m", child, "off", child, "ping", child, "pong", child, "typed", typed),
		Variables: map[string]planfile.Variable{"given": {Value: fixture.Value(`{"on": "true"}`)}},
		Changes:   []planfile.Change{fixture.Change("y.new", planfile.Create, "null", `{"id": "?", "name": "new"}`)},
		State: planfile.State{Objects: []planfile.Object{
			fixture.Object("data.x.d", `{"name": "a:b", "token": "t", "unset": null, "list": ["p", "q"], "map": {"k": "v"}}`),
			fixture.Object("data.x.odd", `{"rules": [{"priority": 2}, {"priority": null}]}`),
			fixture.Object("data.x.n[0]", `{"token": "t0"}`), fixture.Object("data.x.n[1]", `{"token": "t1"}`),
			fixture.Object(`data.x.by["a"]`, `{"token": "ta"}`), fixture.Object(`data.x.by["1"]`, `{"token": "tb"}`),
		}},
	}
	plan.Modules[""].Files["a_override.tf"] = []byte(`locals { replaced = "in the override" }`)
	plan.Modules[""].Files["asked.tf"] = []byte("output \"asked\" {\nvalue = " + text + "\n}")
	config := eval.Load(plan)
	term := config.World(eval.InputsOf(plan)).Block("output.asked").Argument("value")
	if err := config.Err(); err != nil {
		t.Fatal(err)
	}
	return term
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		`split(":", data.x.d.name)[1]`:                                        `"b"`,
		`data.x.n["01"].token`:                                                `"t1"`,
		`data.x.by[1].token`:                                                  `"tb"`,
		`one(data.x.none[*].token)`:                                           `null`,
		`element(concat(data.x.none[*].token, [""]), 0)`:                      `""`,
		`join("", data.x.n[*].token)`:                                         `"t0t1"`,
		`try(data.x.none[0].token, data.x.d.token)`:                           `"t"`,
		`can(data.x.d.map.other)`:                                             `false`,
		`coalesce(data.x.d.unset, "", data.x.d.token)`:                        `"t"`,
		`lookup(data.x.d.map, "other", "none")`:                               `"none"`,
		`[for i in range(2) : tostring(i)]`:                                   `["0", "1"]`,
		`var.given`:                                                           `{"on": true, "size": 3}`,
		`try(module.off.out, "off")`:                                          `"off"`,
		`try(one(data.x.d.list), "several")`:                                  `"several"`,
		`try(nonsensitive(data.x.d.token), data.x.d.token)`:                   `"t"`,
		`[local.both == null, data.x.d.unset == null, data.x.d.list != null]`: `[false, true, true]`,
		`true ? ["a", "b"] : data.x.d.list`:                                   `["a", "b"]`,
		`local.replaced`:                                                      `"in the override"`,
		`module.m["b"].out`:                                                   `"t"`,
		`[module.ping.out, module.pong.out]`:                                  `["fixed", "fixed"]`,
		`merge(local.both, { id = y.new.id })`:                                `{"name": "a:b", "token": "t", "id": "?"}`,
		`flatten([[{ id = y.new.id }], [{ id = y.new.name }]])`:               `[{"id": "?"}, {"id": "new"}]`,
		`length([y.new.id, y.new.id])`:                                        `2`,
		`try(data.x.d.list[0], "")`:                                           `"p"`,
		`module.typed.var.rules[*].priority`:                                  `[2, 1]`,
		`(true ? 1 : "a") == "1"`:                                             `"?"`,
		`module.typed.var.escaped`:                                            `"given"`,
		`module.typed.var.plain`:                                              `"$${a}"`,
		`module.typed.var.loose.mode`:                                         `"on"`,
		`local.loose.on ? "a" : "b"`:                                          `"a"`,
		`[!local.loose.on || local.loose.n > 0]`:                              `[true]`,
		`[replace("a1", "/[0-9]/", ""), replace("a/", "/", "")]`:              `["a", "a"]`,
		`[startswith("ab", "a"), endswith("ab", "a")]`:                        `[true, false]`,
		`[anytrue([false, true]), alltrue([false, true])]`:                    `[true, false]`,
		`[for a in [1, 2] : [for b in [0] : a]]`:                              `[[1], [2]]`,
		`[length("héllo"), base64decode("YQ=="), can(base64decode("!"))]`:     `[5, "a", false]`,
		`[contains(data.x.d.list, "q"), contains([1, null], "1")]`:            `[true, false]`,
		`try(merge(true ? null : { a = 1 }, { b = 1 }), "b")`:                 `{"b": 1}`,
		`try(yamldecode("a: x && ls *"), "b")`:                                `{"a": "x && ls *"}`,
		`[strcontains("ab", "a"), try(jsondecode("{"), "b")]`:                 `[true, "b"]`,

		// Our libraries and Terraform may disagree on whether these are errors.
		`try(strlen("a"), "b")`:                                   `"?"`,
		`try(contains(["a"], null), "b")`:                         `"?"`,
		`try(yamldecode("a: &a {x: 1}\nc: {<<: [*a, *a]}"), "b")`: `"?"`,

		// What we cannot be sure of.
		`try(true ? "a" : data.x.d.list, "b")`:                 `"?"`,
		`try(true ? "a" : [], "b")`:                            `"?"`,
		`(y.new.id ? [1] : [2])[local.loose.n]`:                `"?"`,
		`try(["a"]...)`:                                        `"?"`,
		`(true ? y.new.id + 1 : "a") == "2"`:                   `"?"`,
		`length(toset([y.new.id, y.new.id]))`:                  `"?"`,
		`data.x.d.list == ["p", "q"]`:                          `"?"`,
		`[for k, v in data.x.d.list : k]`:                      `["?", "?"]`,
		`try([y.new.id.inside, 1][1], 2)`:                      `"?"`,
		`try(notafunction(1), 2)`:                              `"?"`,
		`y.new.id == null`:                                     `"?"`,
		`[format("%3s", "a"), indent(1, "a")]`:                 `["  a", "a"]`,
		`[format("%999999999s", "a"), indent(999999999, "a")]`: `["?", "?"]`,
		`timestamp()`:                                          `"?"`,
	} {
		t.Run(text, func(t *testing.T) {
			if got := evaluate(t, text).Value(); !value.Equal(got, fixture.Value(want)) {
				t.Errorf("got %v, want %s", got, want)
			}
		})
	}
}

func TestADecodedSecretIsNotLogged(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	const key = "/3NlY3JldA==" // the byte 0xff, and "secret"
	if got := evaluate(t, fmt.Sprintf("try(base64decode(%q), %[1]q)", key)).Value(); got != key || logged.Len() > 0 {
		t.Errorf("got %v, and logged %q", got, logged.String())
	}
}

func TestSources(t *testing.T) {
	for text, want := range map[string]string{
		`upper(local.both.name)`:                                  "data.x.d.name",
		`merge(data.x.d, { a = 1 }).name`:                         "data.x.d.name",
		`one([for v in [local.both] : v]).name`:                   "data.x.d.name",
		`module.m["a"].out`:                                       "data.x.d.name",
		`data.x.d.name == "" ? data.x.d.token : ""`:               "data.x.d.name",
		`(y.new.id == "" ? local.both : data.x.d).name`:           "data.x.d.name y.new.id",
		`merge(yamldecode(y.new.id), local.both).name`:            "data.x.d.name y.new.id",
		`ephemeral.x.e[0].token`:                                  "data.x.d.name ephemeral.x.e[0].token",
		`length(data.x.d.list)`:                                   "",
		`templatefile("a", { token = data.x.n[1].token })`:        "data.x.n[1].token templatefile",
		`var.given.on ? "${path.cwd} ${plantimestamp()}" : "off"`: "path.cwd plantimestamp() var.given.on",
	} {
		t.Run(text, func(t *testing.T) {
			search := eval.Search[string]{Pick: func(s eval.Source) []string {
				if s.KeysOnly {
					return nil
				}
				return []string{value.Join(s.Address, s.Path)}
			}}
			if got := strings.Join(slices.Sorted(slices.Values(search.In(evaluate(t, text)))), " "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestProviderSettingsAreTakenApart(t *testing.T) {
	plan := &planfile.Plan{Modules: fixture.Modules("", `
locals { login = { host = "h", token = "t" } }
provider "helm" {
  kubernetes = local.login
  dynamic "registry" {
    for_each = ["a", "b"]
    content { url = registry.value }
  }
}`)}
	var got []string
	for _, setting := range eval.Load(plan).World(eval.InputsOf(plan)).Provider(fixture.Provider("helm")) {
		got = append(got, fmt.Sprint(value.FormatPath(setting.Path), "=", setting.Term.Value()))
	}
	if want := "kubernetes.host=h kubernetes.token=t registry.url=a registry.url=b"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestEachInstanceMakesItsOwnValueAnew(t *testing.T) {
	world := eval.Load(&planfile.Plan{Modules: fixture.Modules("", "resource \"y\" \"z\" {\ncount = 2\na = upper(timestamp())\nb = upper(uuid())\n}")}).World(eval.Inputs{})
	for _, argument := range []string{"a", "b"} {
		if eval.Same(world.Block("y.z[0]").Argument(argument), world.Block("y.z[1]").Argument(argument)) {
			t.Errorf("%s is the same in both", argument)
		}
	}
}
