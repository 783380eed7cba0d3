//go:build lab

package differential

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// idiom is a case that the generator would not come up with. In its texts, CASE stands for
// the case's name, and UNKNOWN for a string that is known only after the apply.
type idiom struct {
	result string
	// in is passed to a module whose variable has the given body. Its output is then OUT.
	in, variable string
	text, sink   string
	files        map[string]string
	// same is a change that leaves the result as it is, and other is one that does not. Each is an attribute, "=" and JSON.
	same, other string
}

const (
	newSession = `arn="arn:aws:sts::111:assumed-role/ci/run-2"`
	newAccount = `arn="arn:aws:sts::999:assumed-role/ci/run-1"`
	newName    = `name="app-2"`
	newEnv     = `env="dev"`
)

var idioms = map[string]idiom{
	"the order of a set of objects": {
		in: `IN.rules`, variable: `type = set(object({ priority = number, target = string }))`, result: `tolist(OUT)[0].target`,
		same: `rules=[{"priority": 0, "target": "a"}, {"priority": 2, "target": "b"}]`, other: `rules=` + ruleLists[1],
	},
	"an instance's index as text": {
		text:   "data \"terraform_remote_state\" \"CASEn\" {\ncount = 2\nbackend = \"local\"\nconfig = { path = \"inputs/CASE\" }\n}\n",
		result: `data.terraform_remote_state.CASEn["01"].outputs.name`, same: newEnv, other: newName,
	},
	"a role before the caller's ARN": {result: `coalesce(IN.name, IN.arn)`, same: newSession, other: `name=""`},
	"the account in an ARN":          {result: `split(":", IN.arn)[4]`, same: newSession, other: newAccount},
	"the first three zones":          {result: `slice(IN.zones, 0, 3)`, same: `zones=["a", "b", "c", "d"]`, other: `zones=["0", "a", "b", "c"]`},
	"one attribute of a local for each instance": {
		text:   "locals {\nCASEall = { for i in range(90) : \"k${i}\" => { a = IN.name, b = i, c = UNKNOWN, d = IN.arn } }\n}\n",
		result: `[for k, v in local.CASEall : [local.CASEall[k].a, local.CASEall[k].b, local.CASEall[k].c]]`, same: newSession, other: newName,
	},
	"a label as Cloud Posse makes it": {
		in:       `{ attributes = IN.zones, tags = merge(IN.tags, { by = IN.arn }), name = IN.name, delimiter = null, id = UNKNOWN }`,
		variable: `type = any`, same: newSession, other: newName,
		result: `join(coalesce(OUT.delimiter, "-"), compact(concat([lower(replace(OUT.name, "/[^-a-zA-Z0-9]/", ""))], distinct(OUT.attributes))))`,
	},
	"a flag in a map that a condition has converted": {
		text:   "locals {\nCASEgroups = IN.on ? { a = { own = true, size = 2, id = UNKNOWN, by = IN.arn } } : {}\n}\n",
		result: `[for v in local.CASEgroups : v.own ? IN.name : v.by]`, same: newSession, other: newName,
	},
	"a flag in a map(any)": {
		in: `{ a = { own = true, zones = IN.tags } }`, variable: `type = map(any)`,
		result: `OUT.a.own ? IN.name : IN.arn`, same: newSession, other: newName,
	},
	"null for an optional attribute of any type": {
		in: `{ mode = null, zones = IN.zones }`, variable: `type = object({ mode = optional(any, "on"), zones = list(string) })`,
		result: `OUT.mode == null ? IN.env : IN.name`, same: newEnv, other: newName,
	},
	"a default that is converted with the elements beside it": {
		in: `[{}, { size = UNKNOWN }]`, variable: `type = list(object({ size = optional(any, 1) }))`,
		result: `OUT[0].size == "1" ? IN.name : "no"`, same: newEnv, other: newName,
	},
	"null for a variable that is not nullable": {
		in: `IN.note`, variable: "default = \"on\"\nnullable = false", result: `OUT == "on" ? IN.name : IN.env`, same: newEnv, other: newName,
	},
	"an unknown number that a condition makes a string": {
		result: `(IN.on ? length(UNKNOWN) + 1 : "none") == "2" ? IN.name : "no"`, same: newEnv, other: newName,
	},
	"a condition whose results do not fit":  {result: `try(IN.on ? "a" : IN.zones, IN.name)`, same: newEnv, other: newName},
	"try with its arguments in a list":      {result: `try(try([{ a = IN.name }]...).a, "none")`, same: newEnv, other: newName},
	"an argument in the block for escaping": {sink: "_ {\n" + sinks[0] + "\n}", result: `IN.name`, same: newEnv, other: newName},
	"a variable in the block for escaping": {
		text:   "module \"CASEm\" {\nsource = \"./CASEm\"\n_ { in = IN.name }\n}\n",
		files:  map[string]string{"CASEm/main.tf": "variable \"in\" { default = \"\" }\noutput \"out\" { value = var.in }"},
		result: `OUT`, same: newEnv, other: newName,
	},
	"JSON syntax": {
		files:  map[string]string{"CASE.tf.json": `{"locals": {"//": "a ${comment", "CASEj": {"used": ["${IN.name}"], "${IN.env}": 1}}}`},
		result: `local.CASEj.used[0]`, same: newEnv, other: newName,
	},
	"a default in JSON is no template": {
		text:   "module \"CASEm\" { source = \"./CASEm\" }\n",
		files:  map[string]string{"CASEm/main.tf.json": `{"variable": {"in": {"default": "$${a}"}}, "output": {"out": {"value": "${var.in}"}}}`},
		result: `length(OUT) == 5 ? IN.name : IN.env`, same: newEnv, other: newName,
	},
	"an override file": {
		text:   "locals { CASEo = IN.env }\n",
		files:  map[string]string{"CASE_override.tf": `locals { CASEo = IN.name }`},
		result: `local.CASEo`, same: newEnv, other: newName,
	},
	"a template": {
		files:  map[string]string{"CASE.tpl": `${id} ${account}`},
		result: `templatefile("CASE.tpl", { id = UNKNOWN, account = split(":", IN.arn)[4] })`, same: newSession, other: newAccount,
	},
	"instances from a file": {
		text:   "module \"CASEm\" {\nsource = \"./CASEm\"\nfor_each = yamldecode(file(\"CASE.yaml\"))\nin = merge(each.value, { name = IN.name, by = IN.arn })\n}\n",
		files:  map[string]string{"CASE.yaml": "a: {size: 1}", "CASEm/main.tf": "variable \"in\" {}\noutput \"out\" { value = var.in.name }"},
		result: `[for m in module.CASEm : m.out]`, same: newSession, other: newName,
	},
	"a deferred read": {
		text: "data \"terraform_remote_state\" \"CASElate\" {\nbackend = \"local\"\nconfig = { path = \"inputs/CASE\" }\n" +
			"defaults = { more = \"${UNKNOWN}${IN.name}\" }\n}\n",
		result: `data.terraform_remote_state.CASElate.outputs.more`, same: newEnv, other: newName,
	},
}

func (i idiom) testCase(number int, change string) *testCase {
	c := &testCase{name: fmt.Sprintf("case%d_", number), text: i.text, files: map[string]string{}}
	c.changed, c.value, _ = strings.Cut(change, "=")
	for name, file := range i.files {
		c.files[c.fillIn(name)] = c.fillIn(file)
	}
	if i.in != "" {
		c.text += fmt.Sprintf("module \"CASEm\" {\nsource = \"./CASEm\"\nin = %s\n}\n", i.in)
		c.files[c.name+"m/main.tf"] = fmt.Sprintf("variable \"in\" {\n%s\n}\noutput \"out\" { value = var.in }", i.variable)
	}
	c.addSink(cmp.Or(i.sink, sinks[number%len(sinks)]), strings.ReplaceAll(i.result, "OUT", "module.CASEm.out"))
	c.text = strings.ReplaceAll(c.text, "UNKNOWN", unknownString)
	c.addInput()
	return c
}

func TestIdioms(t *testing.T) {
	names := slices.Sorted(maps.Keys(idioms))
	var all []*testCase
	for _, name := range names {
		all = append(all, idioms[name].testCase(len(all), idioms[name].same), idioms[name].testCase(len(all)+1, idioms[name].other))
	}
	for i, v := range judge(t, all) {
		if other := i%2 == 1; v.differs != other || v.refused != other {
			t.Errorf("%s: differs is %v and refused is %v, and both should be %v. %s", names[i/2], v.differs, v.refused, other, v.story)
		}
	}
}
