package drift_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// stepWith returns a plan that creates y_step.s with the given body, and in which data.x.d has the given result.
func stepWith(body, result string) *planfile.Plan {
	const more = `
data "x" "d" {}
locals { d = data.x.d }
module "m" { rules = local.d.rules }
`
	const module = `
variable "rules" { type = set(object({ priority = number, target = string })) }
output "rules" { value = var.rules }
`
	return &planfile.Plan{
		Created: time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC),
		Modules: fixture.Modules("", more+"resource \"y_step\" \"s\" {\n"+body+"\n}", "m", module),
		Changes: []planfile.Change{fixture.Change("y_step.s", planfile.Create, "null", `{"input": "?", "plain": null, "rule": [{"to": "a", "id": "?"}, {"to": "b", "id": "?"}]}`)},
		State:   planfile.State{Objects: []planfile.Object{fixture.Object("data.x.d", result)}},
	}
}

func ignoring(t *testing.T, patterns ...string) (opts drift.Options) {
	t.Helper()
	for _, text := range patterns {
		pattern, err := drift.ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		opts.Ignore = append(opts.Ignore, pattern)
	}
	return opts
}

func TestTheValueThatWouldBeAppliedDecides(t *testing.T) {
	const (
		session = `{"role": "r", "arn": "arn:aws:sts::111:assumed-role/ci/1"}`
		rules   = `{"rules": [{"priority": %d, "target": "a"}, {"priority": 2, "target": "b"}]}`
		zones   = `{"names": ["a", "b", "c"]}`
	)
	another, elsewhere := strings.Replace(session, "ci/1", "ci/2", 1), strings.Replace(session, "111", "999", 1)
	for name, c := range map[string]struct {
		body, was, now string
		flows          bool
	}{
		"a set is ordered by another attribute": {`input = tolist(module.m.rules)[0].target`, fmt.Sprintf(rules, 1), fmt.Sprintf(rules, 3), true},
		"a set keeps its order":                 {`input = tolist(module.m.rules)[0].target`, fmt.Sprintf(rules, 1), fmt.Sprintf(rules, 0), false},
		"an index is converted to a number":     {`input = local.d.names["01"]`, zones, `{"names": ["a", "x", "c"]}`, true},
		"coalesce stops before the session":     {`input = coalesce(local.d.role, local.d.arn)`, session, another, false},
		"coalesce comes to the session":         {`input = coalesce("", local.d.arn)`, session, another, true},
		"the account stays":                     {`input = "${y_step.s.input}${split(":", local.d.arn)[4]}"`, session, another, false},
		"the account changes":                   {`input = "${y_step.s.input}${split(":", local.d.arn)[4]}"`, session, elsewhere, true},
		"a fourth zone":                         {`input = slice(local.d.names, 0, 3)`, zones, `{"names": ["a", "b", "c", "d"]}`, false},
		"a new first zone":                      {`input = slice(local.d.names, 0, 3)`, zones, `{"names": ["0", "a", "b", "c"]}`, true},
		"null in both plans":                    {`plain = lookup(local.d, local.d.arn, null)`, session, another, false},
		"null, and then write-only":             {`plain = local.d.v`, `{"v": null}`, `{"v": "x"}`, true},
		"null, and then empty":                  {`plain = local.d.v`, `{"v": null}`, `{"v": ""}`, false},
		"a plan writes 0.1 as text":             {`input = local.d.n == 0.1 ? local.d.v : 0`, `{"n": "0.1", "v": 1}`, `{"n": "0.1", "v": 2}`, true},
		"an unknown may fail in try":            {`input = try([y_step.s.input.a, 0][1], local.d.v)`, `{"v": 1}`, `{"v": 2}`, true},
		"a set fails where a list would not":    {`input = try(element(toset(["a"]), 0), local.d.v)`, `{"v": 1}`, `{"v": 2}`, true},
		"zipmap gives the unknown value":        {`input = zipmap(["a", "b"], [y_step.s.input, local.d.v]).a`, `{"v": 1}`, `{"v": 2}`, false},
		"zipmap gives the changed value":        {`input = zipmap(["a", "b"], [y_step.s.input, local.d.v]).b`, `{"v": 1}`, `{"v": 2}`, true},
		"slice leaves the change out":           {`input = slice([y_step.s.input, local.d.v], 0, 1)`, `{"v": 1}`, `{"v": 2}`, false},
		"slice takes more":                      {`input = slice([y_step.s.input, "b"], 0, local.d.v)`, `{"v": 1}`, `{"v": 2}`, true},
		"reverse moves the change away":         {`input = reverse([y_step.s.input, local.d.v])[1]`, `{"v": 1}`, `{"v": 2}`, false},
		"reverse moves the change there":        {`input = reverse([y_step.s.input, local.d.v])[0]`, `{"v": 1}`, `{"v": 2}`, true},
		"unknown values change places in a set": {
			"rule {\nto = local.d.names[0]\nid = y_step.s.input.a\n}\nrule {\nto = local.d.names[1]\nid = y_step.s.input.b\n}",
			`{"names": ["a", "b"]}`, `{"names": ["b", "a"]}`, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			approved, fresh := stepWith(c.body, c.was), stepWith(c.body, c.now)
			got := drift.Compare(approved, fresh, drift.Options{}).Differences
			checkFlow(t, c.body, c.flows, got)
			var flags []string
			for _, d := range got {
				flags = append(flags, d.Ignore)
			}
			if again := drift.Compare(approved, fresh, ignoring(t, flags...)); len(again.Differences) > 0 || (len(again.Tolerated) > 0) != c.flows {
				t.Errorf("with --ignore %q: got %+v", flags, again)
			}
		})
	}
}

// An ignored input can open a branch through which another one flows.
func TestAnIgnoredInputHidesNoOther(t *testing.T) {
	const body = `input = local.d.on ? local.d.v : 0`
	got := drift.Compare(stepWith(body, `{"on": false, "v": 0}`), stepWith(body, `{"on": true, "v": 1}`), ignoring(t, "data.x.d:on")).Differences
	if len(got) != 1 || got[0].Path != "v" {
		t.Errorf("got %+v", got)
	}
}

func TestAnUpdateKeepsANullThatItsBlockIgnores(t *testing.T) {
	const body = "plain = local.d.v\nlifecycle { ignore_changes = [plain] }"
	approved, fresh := stepWith(body, `{"v": "a"}`), stepWith(body, `{"v": "b"}`)
	approved.Changes[0].Action, fresh.Changes[0].Action = planfile.Update, planfile.Update
	checkFlow(t, body, false, drift.Compare(approved, fresh, drift.Options{}).Differences)
}

func TestTheTimeOfThePlan(t *testing.T) {
	const cutover = `input = timecmp(plantimestamp(), "2025-01-01T13:00:00Z") < 0 ? "blue" : "green"`
	for name, c := range map[string]struct {
		later   time.Duration
		opts    drift.Options
		refused bool
	}{
		"before the cutover":                           {later: time.Minute},
		"after it, as the apply has the approved time": {later: 2 * time.Hour},
		"it is ignored":                                {later: 2 * time.Hour, opts: ignoring(t, "plantimestamp()")},
		"no other --ignore is credited":                {later: 2 * time.Hour, opts: ignoring(t, "x_y.other")},
	} {
		t.Run(name, func(t *testing.T) {
			approved, fresh := stepWith(cutover, `{}`), stepWith(cutover, `{}`)
			fresh.Created = fresh.Created.Add(c.later)
			got := drift.Compare(approved, fresh, c.opts)
			checkFlow(t, cutover, c.refused, got.Differences)
			if len(got.Tolerated) > 0 {
				t.Errorf("tolerated %+v", got.Tolerated)
			}
		})
	}
}

func TestTheArgumentsOfADeferredRead(t *testing.T) {
	plan := func(result, after string) *planfile.Plan {
		p := stepWith("", result)
		p.Modules[""].Files["read.tf"] = []byte("data \"x\" \"late\" {\nversion = file(\"version\")\nname = local.d.name\nboth = \"${file(\"text\")}-${local.d.name}\"\nid = \"${y_step.s.input}${local.d.id}\"\n}")
		p.Changes = append(p.Changes, fixture.Change("data.x.late", planfile.Read, "null", after))
		return p
	}
	const result, after = `{"name": "a", "id": "1"}`, `{"version": "v1", "name": "a", "both": "text-a", "id": "?", "answer": "1"}`
	for name, c := range map[string]struct {
		result, after string
		opts          drift.Options
		want          report.Kind
	}{
		"one that the plan shows":              {result, strings.Replace(after, "v1", "v2", 1), drift.Options{}, report.NewValue},
		"one that is unknown":                  {`{"name": "a", "id": "2"}`, after, drift.Options{}, report.HiddenInput},
		"one that no ignored input explains":   {result, strings.Replace(after, `"a"`, `"b"`, 1), ignoring(t, "data.x.d:name"), report.NewValue},
		"one from an ignored input and a file": {`{"name": "b", "id": "1"}`, strings.Replace(after, "text-a", "edited-b", 1), ignoring(t, "data.x.d:name"), report.NewValue},
		"one from an ignored input":            {`{"name": "b", "id": "1"}`, strings.Replace(after, `"a"`, `"b"`, 1), ignoring(t, "data.x.d:name"), ""},
		"the result, as in a check block":      {result, strings.Replace(after, `"answer": "1"`, `"answer": "2"`, 1), drift.Options{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := drift.Compare(plan(result, after), plan(c.result, c.after), c.opts).Differences
			if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || got[0].Kind != c.want) {
				t.Errorf("got %+v, want %q", got, c.want)
			}
		})
	}
}

func TestManyInstancesThatEachUseTheirOwnPart(t *testing.T) {
	plan := func(unused string) *planfile.Plan {
		p := &planfile.Plan{Modules: fixture.Modules("", `
data "x" "d" {}
locals { all = { for k, v in data.x.d.teams : k => merge(v, { a = 1, b = 2 }) } }
resource "y_step" "s" {
  for_each = local.all
  input    = [local.all[each.key].a, local.all[each.key].b, local.all[each.key].c]
}`)}
		teams := map[string]planfile.Value{}
		for i := range 500 {
			teams[fmt.Sprint("t", i)] = map[string]planfile.Value{"c": "3", "d": unused}
			p.Changes = append(p.Changes, fixture.Change(fmt.Sprintf(`y_step.s["t%d"]`, i), planfile.Create, "null", `{"input": "?"}`))
		}
		p.State.Objects = []planfile.Object{{Address: "data.x.d", Data: true, Attributes: map[string]planfile.Value{"teams": teams}}}
		return p
	}
	checkFlow(t, "an attribute that none uses", false, drift.Compare(plan("1"), plan("2"), drift.Options{}).Differences)
}

// Allocations stand for time here, because they do not depend on the machine.
func TestWorkGrowsNoFasterThanThePlan(t *testing.T) {
	for name, body := range map[string]string{
		"an unknown key":          `input = local.d.teams["${y_other.o.id}${each.key}"].c`,
		"a loop in a provisioner": `provisioner "p" { command = [for team in local.d.teams : team.c][0] }`,
		"a loop in a loop":        `input = [for key in [each.key] : { for name, team in local.d.teams : name => team.c }[key]]`,
	} {
		allocations := func(size int) float64 {
			plan := func(unused string) *planfile.Plan {
				p, teams := stepWith(body, `{}`), map[string]planfile.Value{}
				p.Changes, p.State.Objects[0].Attributes = nil, map[string]planfile.Value{"teams": teams}
				p.Modules[""].Files["override.tf"] = []byte(`resource "y_step" "s" { for_each = local.d.teams }`)
				for i := range size {
					teams[fmt.Sprint("t", i)] = map[string]planfile.Value{"c": "3", "d": unused}
					p.Changes = append(p.Changes, fixture.Change(fmt.Sprintf(`y_step.s["t%d"]`, i), planfile.Create, "null", `{"input": "?"}`))
				}
				return p
			}
			return testing.AllocsPerRun(1, func() { checkFlow(t, body, false, drift.Compare(plan("1"), plan("2"), drift.Options{}).Differences) })
		}
		if growth := allocations(200) / allocations(20); growth > 12 {
			t.Errorf("%s: ten times the instances take %.0f times the allocations", name, growth)
		}
	}
}

func TestANarrowedPlanCountsOnlyTheEphemeralResourcesThatItNeeds(t *testing.T) {
	for body, flows := range map[string]bool{`key_wo = ephemeral.z.e.value`: true, `key_wo = "a"`: false} {
		plan := func(result string) *planfile.Plan {
			p := stepWith(body, result)
			p.Modules[""].Files["z.tf"] = []byte("ephemeral \"z\" \"e\" {}\nprovider \"z\" { host = local.d.host }")
			return p
		}
		checkFlow(t, body, flows, drift.Compare(plan(`{"host": "a"}`), plan(`{"host": "b"}`), drift.Options{Check: drift.Conflicts}).Differences)
	}
}

func TestWhichPartOfAnInputIsNamed(t *testing.T) {
	numbered := func(size int, v string) string {
		return `{"names": [` + strings.Repeat(v+",", size-1) + v + `]}`
	}
	for name, c := range map[string]struct{ expression, was, now, want string }{
		"an element of a list that grew":   {`local.d.names[0]`, `{"names": ["a"]}`, `{"names": ["b", "c"]}`, "hidden-input names[0]"},
		"the list that gained an element":  {`try(local.d.names[1], "")`, `{"names": ["a"]}`, `{"names": ["a", "b"]}`, "hidden-input names"},
		"the list that lost an element":    {`try(local.d.names[1], "")`, `{"names": ["a", "b"]}`, `{"names": ["a"]}`, "hidden-input names"},
		"the list whose length is used":    {`length(local.d.names)`, `{"names": ["a"]}`, `{"names": ["a", "b"]}`, "hidden-input names"},
		"a key that came":                  {`keys(local.d.m)`, `{"m": {"a": 1}}`, `{"m": {"a": 2, "b": 1}}`, "hidden-input m.b"},
		"a key that went":                  {`keys(local.d.m)`, `{"m": {"a": 1, "b": 1}}`, `{"m": {"a": 2}}`, "hidden-input m.b"},
		"no key further down":              {`keys(local.d.m)`, `{"m": {"a": {}}}`, `{"m": {"a": {"x": 1}, "b": {}}}`, "hidden-input m.b"},
		"the whole, if many parts changed": {`local.d.names`, numbered(33, "1"), numbered(33, "2"), "hidden-input names"},
	} {
		body := "input = " + c.expression
		if got := brief(drift.Compare(stepWith(body, c.was), stepWith(body, c.now), drift.Options{}).Differences); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	const body = `input = local.d.names`
	if got := drift.Compare(stepWith(body, numbered(32, "1")), stepWith(body, numbered(32, "2")), drift.Options{}).Differences; len(got) != 32 {
		t.Errorf("each of 32 parts should be named; got %q", brief(got))
	}
}

func TestWhatIsSaidOfAHiddenInput(t *testing.T) {
	const planRole, applyRole = `{"v": "arn:aws:sts::1:assumed-role/a/plan"}`, `{"v": "arn:aws:sts::1:assumed-role/a/apply"}`
	const input = "changed, and flows into y_step.s.input (known after apply)"
	for name, c := range map[string]struct{ body, was, now, message, cause string }{
		"one place":                  {`input = local.d.v`, `{"v": 1}`, `{"v": 2}`, input, ""},
		"three places":               {"input = local.d.v\nplain = local.d.v\nprovisioner \"p\" { command = local.d.v }", `{"v": 1}`, `{"v": 2}`, input + " and 2 more", ""},
		"two keys of one secret":     {`input = local.d.secret`, `{"secret": {"a": 1, "b": 1}}`, `{"secret": {"a": 2, "b": 2}}`, input, ""},
		"one that differs each time": {`input = local.d.v`, planRole, applyRole, input, "data.x.d.v says who is calling, and plan and apply run as different roles or sessions (recurs)"},
	} {
		t.Run(name, func(t *testing.T) {
			approved := stepWith(c.body, c.was)
			approved.State.Objects[0].Sensitive = []planfile.Path{{"secret"}}
			got := drift.Compare(approved, stepWith(c.body, c.now), drift.Options{}).Differences
			if len(got) != 1 || got[0].Message != c.message || causeOf(got[0]) != c.cause {
				t.Errorf("got %+v, want %q and the cause %q", got, c.message, c.cause)
			}
		})
	}
}

// Each configuration gives data.x.d.v to a provisioner, through names and forms that a loader could mistake.
func TestNoWayOfWritingHidesAnInput(t *testing.T) {
	step := func(command string) string {
		return "data \"x\" \"d\" {}\nresource \"y_step\" \"s\" {\nprovisioner \"local-exec\" { command = " + command + " }\n}\n"
	}
	inJSON := func(body string) string {
		return `{"data": {"x": {"d": {}}}, "resource": {"y_step": {"s": {` + body + `}}}}`
	}
	const harmless, using = `"local-exec": {"command": "true"}`, `"local-exec": {"command": "${data.x.d.v}"}`
	for name, text := range map[string]string{
		"a local named dynamic.tf":               "locals { dynamic = data.x.d.v }\n" + step("local.dynamic"),
		"a local named iterator.tf":              "locals { iterator = data.x.d.v }\n" + step("local.iterator"),
		"a module's dynamic.tf":                  "module \"m\" { dynamic = { a = data.x.d.v } }\n" + step("module.m.both[0]"),
		"a module's iterator.tf":                 "module \"m\" { iterator = data.x.d.v }\n" + step("module.m.both[1]"),
		"a key like a comment.tf":                step(`jsonencode({ "//" = data.x.d.v })`) + "locals { a = 1 }",
		"a bare key like a comment.tf":           `locals { a = { "//" = data.x.d.v } }` + "\n" + step("jsonencode(local.a)"),
		"a map like a dynamic block.tf":          "locals { a = { dynamic = { b = { content = 1, c = data.x.d.v } } } }\n" + step("jsonencode(local.a)"),
		"a repeated block.tf.json":               inJSON(`"provisioner": {` + harmless + `}, "provisioner": {` + using + `}`),
		"a repeated label.tf.json":               inJSON(`"provisioner": {` + harmless + `, ` + using + `}`),
		"a name with a combining accent.tf.json": `[{"locals": {"e\u0301": "${data.x.d.v}"}}, ` + inJSON(`"provisioner": {"local-exec": {"command": "${local.e\u0301}"}}`) + `]`,
		"a body in a list.tf.json":               `{"data": {"x": {"d": {}}}, "resource": {"y_step": {"s": [[{"provisioner": {` + using + `}}], null]}}}`,
		"a value like a comment.tf.json":         `[{"locals": {"a": {"//": "${data.x.d.v}"}}}, ` + inJSON(`"provisioner": {"local-exec": {"command": "${local.a[\"//\"]}"}}`) + `]`,
		"a value like a dynamic block.tf.json":   `[{"module": {"m": {"dynamic": {"k": {"content": "1"}, "j": "${data.x.d.v}"}}}}, ` + inJSON(`"provisioner": {"local-exec": {"command": "${module.m.both[0].j}"}}`) + `]`,
		"a list at the top.tf.json":              `[{"locals": {"a": 1}}, ` + inJSON(`"provisioner": {`+using+`}`) + `]`,
		"dynamic in a list.tf.json":              inJSON(`"dynamic": [{"rule": {"for_each": [1], "content": {"id": "${data.x.d.v}"}}}]`),
	} {
		t.Run(name, func(t *testing.T) {
			plan := func(result string) *planfile.Plan {
				p := stepWith("", result)
				p.Modules = fixture.Modules("", "", "m", "variable \"dynamic\" { default = 1 }\nvariable \"iterator\" { default = 1 }\noutput \"both\" { value = [var.dynamic, var.iterator] }")
				p.Modules[""].Files[name] = []byte(text)
				return p
			}
			if got := brief(drift.Compare(plan(`{"v": 1}`), plan(`{"v": 2}`), drift.Options{}).Differences); got != "hidden-input v" {
				t.Errorf("a change of v: got %q", got)
			}
			if got := drift.Compare(plan(`{"v": 1, "w": 1}`), plan(`{"v": 1, "w": 2}`), drift.Options{}).Differences; len(got) > 0 {
				t.Errorf("a change of w: got %+v", got)
			}
		})
	}
}

func TestAWriteOnlyArgumentInSeveralBlocks(t *testing.T) {
	const body = "rule {\nto = \"a\"\nkey = \"k\"\n}\nrule {\nto = \"b\"\nkey = local.d.v\n}"
	plan := func(result string) *planfile.Plan {
		p := stepWith(body, result)
		p.Changes[0].After = fixture.Value(`{"rule": [{"to": "a", "key": null}, {"to": "b", "key": null}]}`)
		return p
	}
	checkFlow(t, body, true, drift.Compare(plan(`{"v": "1"}`), plan(`{"v": "2"}`), drift.Options{}).Differences)
}

// A token that only logs a provider in may come with other claims, as long as it names the same identity.
func TestATokenInAProvidersArguments(t *testing.T) {
	plan := func(claims string) *planfile.Plan {
		p := stepWith("", `{}`)
		p.Modules[""].Files["login.tf"] = []byte("data \"http\" \"t\" {}\nprovider \"y\" {\nexec { args = [\"--jwt\", data.http.t.body] }\n}")
		p.State.Objects = append(p.State.Objects, fixture.Object("data.http.t", `{"body": "`+fixture.JWT(`{"iss": "i", "aud": "a", `+claims+`}`)+`"}`))
		return p
	}
	for claims, want := range map[string]string{`"sub": "s", "run_id": 2`: "", `"sub": "other", "run_id": 2`: "hidden-input body"} {
		if got := brief(drift.Compare(plan(`"sub": "s", "run_id": 1`), plan(claims), drift.Options{}).Differences); got != want {
			t.Errorf("%s: got %q, want %q", claims, got, want)
		}
	}
}

func TestAnUnknownStringThatStartsWithAFile(t *testing.T) {
	plan := func(start string) *planfile.Plan {
		p := stepWith(`input = "${file("a")}${y_other.o.id}"`, `{}`)
		p.Changes[0].After = map[string]planfile.Value{"input": planfile.Unknown{Prefix: start}}
		return p
	}
	for start, want := range map[string]string{"as approved": "", "edited": "new-value input", "as approved, and more": "new-value input"} {
		if got := brief(drift.Compare(plan("as approved"), plan(start), drift.Options{}).Differences); got != want {
			t.Errorf("%s: got %q, want %q", start, got, want)
		}
	}
}
