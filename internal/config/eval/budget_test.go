package eval_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// large returns a configuration in which the resource y.z has a body, and inputs with a name for data.x.d.
func large(body string) (*eval.Config, func(name string) eval.Inputs) {
	laughs := `a0: &a0 [1, 1]\n`
	for i := range 40 {
		laughs += fmt.Sprintf(`a%d: &a%[1]d [*a%d, *a%[2]d]\n`, i+1, i)
	}
	config := eval.Load(&planfile.Plan{Modules: fixture.Modules("", `
data "x" "d" {}
resource "y" "many" { count = 999999999 }
locals {
  big    = format("%s%03000000d", data.x.d.name, 0)
  some   = range(1000)
  keys   = toset([for pair in setproduct(range(30), range(50)) : join("-", pair)])
  laughs = "`+laughs+`${data.x.d.name}: 1"
}
resource "y" "z" {
`+body+`
}`)})
	return config, func(name string) eval.Inputs {
		return eval.Inputs{Objects: map[string]value.Value{"data.x.d": value.Object{"name": name}}}
	}
}

func megabytesAllocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

// Each of these would take gigabytes. Its formula must still tell apart the inputs that reach it.
func TestWhatIsOverTheBudgetIsUnknown(t *testing.T) {
	for _, text := range []string{
		`replace(local.big, "0", local.big)`,
		`replace(local.big, "/0/", local.big)`,
		`join(local.big, local.some)`,
		`split("", local.big)`,
		`regexall("(.)", local.big)`,
		`format("%999999999s", data.x.d.name)`,
		`format(join("", [for i in local.some : "%[1]s"]), local.big)`,
		`formatlist("%s%s", local.big, local.some)`,
		`indent(999999999, data.x.d.name)`,
		`setproduct(local.some, local.some, local.some, [data.x.d.name])`,
		`yamldecode(local.laughs)`,
		`jsonencode([for i in local.some : local.big])`,
		`"${data.x.d.name}${1e99999999}"`,
		`[for i in local.some : "${local.big}${i}"][999]`,
		`[for i in local.some : trimsuffix(local.big, i)][999]`,
		// The template spends the budget sooner, only to keep the test short.
		`[for a in local.some : ["${local.big}${local.big}${local.big}${local.big}${local.big}", [for b in local.some : [for c in local.some : [a, b, data.x.d.name][2]]]]][999][1][999][999]`,
		`[y.many[*].id, data.x.d.name][y.many[0].id]`,
	} {
		t.Run(text, func(t *testing.T) {
			config, named := large("a = " + text)
			var term *eval.Term
			n := megabytesAllocatedBy(func() { term = config.World(named("a")).Block("y.z").Argument("a") })
			if n > 500 { // all that was allocated, which is more under the race detector
				t.Errorf("it took %d MB", n)
			}
			if !value.IsUnknown(term.Value()) || config.Err() != nil {
				t.Errorf("it is known, or an error: %v", config.Err())
			}
			if eval.Same(term, config.World(named("b")).Block("y.z").Argument("a")) {
				t.Error("another input gives the same term")
			}
		})
	}
}

func TestWhatFitsTheBudgetIsKnown(t *testing.T) {
	for _, text := range []string{
		`replace(local.big, "a", local.big)`,
		`join(local.big, [1, 2])`,
		`[for i in local.some : md5(local.big)]`,
		`[for key in local.keys : contains(local.keys, key)]`,
	} {
		config, named := large("a = " + text)
		if value.HasUnknown(config.World(named("a")).Block("y.z").Argument("a").Value()) {
			t.Errorf("%s is not known", text)
		}
	}
}

// Otherwise two plans with the same inputs would seem to differ.
func TestTheBudgetDoesNotDependOnEarlierQuestions(t *testing.T) {
	config, named := large(`
a = [for i in range(20) : trimsuffix(local.big, i)]
b = [for i in range(20) : trimsuffix(local.big, 19 - i)]`)
	used := config.World(named("a")).Block("y.z")
	used.Argument("a")
	if !eval.Same(used.Argument("b"), config.World(named("a")).Block("y.z").Argument("b")) {
		t.Error("the terms differ")
	}
}

func TestEachInstanceCanLookForItsKey(t *testing.T) {
	config, named := large("for_each = local.keys\na = contains(local.keys, each.key)\nb = contains(local.keys, \"${each.key}!\")")
	world := config.World(named("a"))
	world.Block(`y.z["0-0"]`).Argument("a")
	n := megabytesAllocatedBy(func() {
		for i := range 1500 {
			got := world.Block(fmt.Sprintf(`y.z["%d-%d"]`, i/50, i%50)).At(nil, nil).Value()
			if !value.Equal(got, value.Object{"a": true, "b": false}) {
				t.Fatalf("instance %d: got %v", i, got)
			}
		}
	})
	if n > 50 {
		t.Errorf("it took %d MB", n)
	}
}

func TestALocalThatRefersToItselfIsAnError(t *testing.T) {
	config := eval.Load(&planfile.Plan{Modules: fixture.Modules("", "locals { a = [for x in local.a : x] }\noutput \"o\" { value = local.a }")})
	config.World(eval.Inputs{}).Block("output.o").Argument("value")
	if err := config.Err(); err == nil || !strings.Contains(err.Error(), "local.a refers to itself") {
		t.Errorf("got %v", err)
	}
}
