//go:build lab

package differential

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// An expression is made by filling the holes of a form. A hole such as <list> names the type that goes there.
// In <string:@.target> the expression may also use the string @.target, where @ is the form's loop variable.
// IN is the data source's result. Every form is valid for any values, since one error would end the whole plan.
var leaves = map[string][]string{
	"string": {`IN.name`, `IN.env`, `IN.arn`, `IN.rule.target`, `IN.tags["team"]`, `split(":", IN.arn)[4]`, `IN.zones["01"]`, `"a"`, `"prod"`},
	"number": {`IN.size`, `IN.rule.priority`, `1`},
	"bool":   {`IN.on`, `IN.env == "prod"`, `IN.note == null`},
	"list":   {`IN.zones`, `slice(IN.zones, 0, 2)`, `["b", "a"]`},
	"set":    {`IN.ids`},
	"map":    {`IN.tags`, `jsondecode(IN.json)`, `{ team = "a" }`},
	"rule":   {`IN.rule`, `IN.rules[0]`},
	"rules":  {`IN.rules`, `tolist(IN.ruleset)`},
}

// unknownString is "b" once it is applied.
const unknownString = `terraform_data.first.output`

var forms = map[string][]string{
	"string": {
		`"${<string>}-${<string>}"`, `upper(<string>)`, `substr(<string>, 0, 1)`, `replace(<string>, "/[0-9]+/", "")`, `trimsuffix(<string>, "2")`,
		`format("%s/%d", <string>, <number>)`, `join(",", <list>)`, `join(",", <set>)`, `md5(<string>)`, `tostring(<number>)`,
		`(<bool> ? <string> : <string>)`, `coalesce(IN.note, <string>, "z")`, `coalesce(<string>, <string>, "z")`,
		`try(<map>["owner"], <string>)`, `try(<list>[2], "none")`, `try(regex("^[a-z]+", <string>), "none")`, `try(one(<list>), "several")`,
		`lookup(<map>, "owner", "nobody")`, `lookup(<map>, <string>, <string>)`, `element(concat(<list>, ["z"]), <number>)`,
		`<rule>.target`, `try(<rules>[0].target, "")`, `"%{for @ in <list>}${<string:@>};%{endfor}"`, `"%{if <bool>}${<string>}%{endif}."`,
	},
	"number": {
		`length(<list>)`, `length(<set>)`, `length(<map>)`, `length(<string>)`, `(<number> + <number>)`, `(<number> % 2)`, `min(<number>, 2)`,
		`max(0, <rules>[*].priority...)`, `<rule>.priority`, `(<bool> ? <number> : <number>)`, `try(tonumber(<string>), 0)`,
	},
	"bool": {
		`(<string> == <string>)`, `(<number> > 1)`, `!(<bool>)`, `(<bool> && <bool>)`, `(<bool> || <bool>)`, `contains(<list>, <string>)`,
		`contains(<set>, "a")`, `can(<map>["owner"])`, `startswith(<string>, "a")`, `anytrue([for @ in <list> : @ == "c"])`,
		`(<list> == tolist(["a", "b", "c"]))`,
	},
	"list": {
		`[<string>, <string>]`, `concat(<list>, <list>)`, `sort(<list>)`, `distinct(<list>)`, `compact(<list>)`, `reverse(<list>)`, `tolist(<set>)`,
		`keys(<map>)`, `values(<map>)`, `flatten([<list>, [<string>]])`, `split("-", <string>)`, `coalescelist(<list>, ["z"])`, `<rules>[*].target`,
		`[for @ in <list> : <string:@>]`, `[for @ in <list> : @ if <bool:@>]`, `[for @ in <rules> : <string:@.target>]`,
		`[for k@, @ in <set> : k@]`, `[for k@, @ in <list> : "${k@}=${@}"]`, `[for k@, @ in <map> : k@ if @ != "a"]`, `(<bool> ? <list> : <list>)`,
	},
	"set": {`toset(<list>)`, `setunion(<set>, ["a"])`, `setintersection(<set>, ["a", "b"])`, `setsubtract(<set>, ["c"])`, `(<bool> ? <set> : toset(["a"]))`},
	"map": {
		`{ team = <string>, owner = <string> }`, `merge(<map>, <map>)`, `merge(<map>, { owner = <string> })`, `{ for @ in <set> : @ => <string:@> }`,
		`{ for k@, @ in <map> : k@ => <string:@> if k@ != "owner" }`, `zipmap(["team", "owner"], [<string>, <string>])`, `tomap(<map>)`,
		`(<bool> ? <map> : {})`, `{ (<string>) = <string> }`,
	},
	"rule": {`{ priority = <number>, target = <string> }`, `merge(<rule>, { priority = <number> })`, `(<bool> ? <rule> : <rule>)`, `try(<rules>[1], <rule>)`},
	"rules": {
		`[<rule>, <rule>]`, `[for @ in <rules> : @ if @.priority > 1]`, `concat(<rules>, [<rule>])`, `tolist(toset(<rules>))`,
		`[for @ in <list> : { priority = <number>, target = @ }]`,
	},
}

const ruleType = `object({ priority = number, target = string, weight = optional(number, 1) })`

// variableTypes are the types of module variable through which a value can be passed.
var variableTypes = map[string][]string{
	"string": {"string", "any"}, "number": {"number"}, "bool": {"bool"}, "list": {"list(string)", "set(string)", "any"},
	"set": {"set(string)", "list(string)"}, "map": {"map(string)", "map(any)", "any"},
	"rule": {ruleType, "any"}, "rules": {"list(" + ruleType + ")", "set(" + ruleType + ")"},
}

// outputs turn such a variable back into the type that went in.
var outputs = map[string]string{
	"list": "[for v in var.in : v]", "set": "toset(var.in)",
	"rule": "{ priority = var.in.priority, target = var.in.target }", "rules": "[for v in var.in : { priority = v.priority, target = v.target }]",
}

// field is an attribute of the data source, with its type and the values that it can take. The first one is approved.
type field struct {
	name, kind string
	values     []string
}

const ruleJSON = `["object", {"priority": "number", "target": "string"}]`

var fields = []field{
	{"name", `"string"`, []string{`"app-1"`, `"app-2"`, `"web-1"`, `""`, `"7"`}},
	{"env", `"string"`, []string{`"prod"`, `"dev"`, `"team"`}},
	{"arn", `"string"`, []string{`"arn:aws:sts::111:assumed-role/ci/run-1"`, `"arn:aws:sts::111:assumed-role/ci/run-2"`, `"arn:aws:sts::999:assumed-role/ci/run-1"`}},
	{"note", `"string"`, []string{`null`, `""`, `"a"`}},
	{"size", `"number"`, []string{`2`, `1`, `4`}},
	{"on", `"bool"`, []string{`true`, `false`}},
	{"zones", `["list", "string"]`, []string{`["a", "b", "c"]`, `["a", "b", "c", "d"]`, `["b", "a", "c"]`, `["a", "b"]`, `["a", "b", "b"]`}},
	{"ids", `["set", "string"]`, []string{`["a", "b"]`, `["a", "b", "c"]`, `["a", "d"]`}},
	{"tags", `["map", "string"]`, []string{`{"team": "a", "cost": "1"}`, `{"team": "a", "cost": "2"}`, `{"team": "b", "cost": "1"}`, `{"team": "a", "cost": "1", "owner": "c"}`}},
	{"json", `"string"`, []string{`"{\"team\": \"a\", \"owner\": \"b\"}"`, `"{\"owner\": \"b\", \"team\": \"a\"}"`, `"{\"team\": \"c\", \"owner\": \"b\"}"`, `"{\"team\": \"a\"}"`}},
	{"rule", ruleJSON, []string{`{"priority": 1, "target": "a"}`, `{"priority": 3, "target": "a"}`, `{"priority": 1, "target": "c"}`}},
	{"rules", `["list", ` + ruleJSON + `]`, ruleLists},
	{"ruleset", `["set", ` + ruleJSON + `]`, ruleLists},
}

var ruleLists = []string{
	`[{"priority": 1, "target": "a"}, {"priority": 2, "target": "b"}]`, `[{"priority": 3, "target": "a"}, {"priority": 2, "target": "b"}]`,
	`[{"priority": 1, "target": "a"}, {"priority": 2, "target": "c"}]`, `[{"priority": 1, "target": "a"}]`,
}

// testCase is a part of a configuration. The name of each of its blocks starts with its own.
type testCase struct {
	name  string
	text  string
	files map[string]string // beside main.tf, by name
	// changed is the attribute that has another value in the fresh plan.
	changed, value string

	random *rand.Rand
	blocks int
}

func one[T any](c *testCase, choices []T) T { return choices[c.random.IntN(len(choices))] }

func generate(seed uint64, number int) *testCase {
	c := &testCase{name: fmt.Sprintf("case%d_", number), files: map[string]string{}, random: rand.New(rand.NewPCG(seed, uint64(number)))}
	result := c.expression(one(c, []string{"string", "string", "string", "number", "bool", "list", "map"}), 3, nil)
	c.addSink(one(c, sinks), result)

	// The attribute that changes is one that the case uses, if there is any.
	used := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !regexp.MustCompile(`IN\.` + f.name + `\b`).MatchString(c.text) })
	if len(used) == 0 {
		used = fields
	}
	changed := one(c, used)
	c.changed, c.value = changed.name, one(c, changed.values[1:])
	c.addInput()
	return c
}

// sinks are the ways in which a resource can use RESULT without a plan showing it.
var sinks = []string{
	`input = "${terraform_data.first.output}${jsonencode(RESULT)}"`,
	"for_each = { one = 1 }\n  input = jsonencode([terraform_data.first.output, each.key, RESULT])",
	"provisioner \"local-exec\" {\n    command = \"printf %s \\\"$RAN\\\" > ran/CASE\"\n    environment = { RAN = jsonencode(RESULT) }\n  }",
}

func (c *testCase) addSink(sink, result string) {
	c.text += fmt.Sprintf("resource \"terraform_data\" \"CASEsink\" {\n  %s\n}\n", strings.Replace(sink, "RESULT", result, 1))
}

// addInput adds the data source. It then puts its result for IN, and the case's name for CASE.
func (c *testCase) addInput() {
	c.text += "data \"terraform_remote_state\" \"CASEin\" {\n  backend = \"local\"\n  config  = { path = \"inputs/CASE\" }\n}\n"
	c.text = c.fillIn(c.text)
}

func (c *testCase) fillIn(text string) string {
	return strings.NewReplacer("IN.", "data.terraform_remote_state."+c.name+"in.outputs.", "CASE", c.name).Replace(text)
}

var hole = regexp.MustCompile(`<([a-z]+)(?::([\w.]+))?>`)

// expression returns one of a type. bound are the strings that loops around it offer.
func (c *testCase) expression(kind string, depth int, bound []string) string {
	c.blocks++
	name, roll := fmt.Sprint(c.name, c.blocks), c.random.IntN(100)
	switch {
	case (depth == 0 || roll < 15) && kind == "string" && len(bound) > 0 && c.random.IntN(3) > 0:
		return one(c, bound)
	case (depth == 0 || roll < 15) && kind == "string" && c.random.IntN(20) == 0:
		return unknownString
	case depth == 0 || roll < 15 && depth < 3:
		return "(" + one(c, leaves[kind]) + ")"
	case roll >= 90:
		value := c.expression(kind, depth-1, nil)
		c.text += fmt.Sprintf("locals {\n  %s = { used = %s, beside = %s }\n}\n", name, value, one(c, append(leaves["string"], unknownString)))
		return "local." + name + ".used"
	case roll >= 78:
		return c.throughModule(name, kind, c.expression(kind, depth-1, nil))
	}
	form := strings.ReplaceAll(one(c, forms[kind]), "@", fmt.Sprint("v", c.blocks))
	return hole.ReplaceAllStringFunc(form, func(written string) string {
		parts, offered := hole.FindStringSubmatch(written), bound
		if parts[2] != "" {
			offered = append(slices.Clip(bound), parts[2])
		}
		return c.expression(parts[1], depth-1, offered)
	})
}

func (c *testCase) throughModule(name, kind, value string) string {
	choice := c.random.IntN(len(variableTypes[kind]))
	dir, output := fmt.Sprint(kind, choice), outputs[kind]
	if output == "" {
		output = "var.in"
	}
	c.files[dir+"/main.tf"] = fmt.Sprintf("variable \"in\" { type = %s }\noutput \"out\" { value = %s }\n", variableTypes[kind][choice], output)
	call := one(c, []struct{ arguments, instance string }{
		{"in = VALUE", ""}, {"count = 1\n  in = VALUE", "[0]"}, {"for_each = { a = { v = VALUE } }\n  in = each.value.v", `["a"]`},
	})
	c.text += fmt.Sprintf("module %q {\n  source = \"./%s\"\n  %s\n}\n", name, dir, strings.Replace(call.arguments, "VALUE", value, 1))
	return "module." + name + call.instance + ".out"
}

// input returns the state file that the case's data source reads.
func (c *testCase) input(fresh bool) string {
	var written []string
	for _, f := range fields {
		value := f.values[0]
		if fresh && f.name == c.changed {
			value = c.value
		}
		written = append(written, fmt.Sprintf(`%q: {"type": %s, "value": %s}`, f.name, f.kind, value))
	}
	return `{"version": 4, "terraform_version": "1.3.0", "serial": 1, "lineage": "input", "resources": [], "outputs": {` + strings.Join(written, ", ") + `}}`
}
