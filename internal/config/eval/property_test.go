package eval_test

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

var expressions = flag.Int("expressions", 4000, "how many random expressions to try")

var (
	anyLeaf = strings.Fields(`null 0 1 "1" "a" "" true [] {} ["b","a"] toset(["b","a"]) {a=1} data.x.d.v data.x.d.v data.x.d.v y.new.id y.new.id (true?1:y.new.id)`)
	anyForm = strings.Split(`[_, _];{ a = _, b = _ };{ a = _, (_) = _ };(_)[_];(_)[0];(_).a;(_)[*].a;(_)[*];(_ ? _ : _);(true ? _ : _);(y.new.id == 1 ? _ : _);`+
		`(_ == _);(_ && _);"${_}${_}";[for k, v in _ : [k, v] if _];[for k, v in _ : k];[for v in _ : v.a];{ for k, v in _ : k => _ };{ for v in _ : v => _... };`+
		`try(_, _);try(_, _);F(_);F(_);F(_, _);F(_, _);F(_, _, _);F(_ ...)`, ";")
	anyFunction = strings.Fields(`can merge concat flatten values keys length lookup element one slice zipmap tolist tomap toset
		coalesce coalescelist contains reverse distinct jsonencode join setunion`)

	// Each row is a type. Each entry is a value as a plan stores it, and as Terraform has it.
	anyResult = [][][2]string{
		{{`"a"`, `"a"`}, {`"1"`, `"1"`}, {`""`, `""`}, {`null`, `tostring(null)`}},
		{{`0`, `0`}, {`1`, `1`}},
		{{`true`, `true`}, {`false`, `false`}},
		{{`["a", "b"]`, `tolist(["a", "b"])`}, {`["b", "a"]`, `tolist(["b", "a"])`}, {`["a"]`, `tolist(["a"])`}, {`["a", "a"]`, `tolist(["a", "a"])`}},
		{{`["a", "b"]`, `toset(["a", "b"])`}, {`["a", "c"]`, `toset(["a", "c"])`}, {`["a"]`, `toset(["a"])`}},
		{{`{"a": "1", "b": "1"}`, `tomap({ a = "1", b = "1" })`}, {`{"a": "1", "b": "2"}`, `tomap({ a = "1", b = "2" })`}, {`{"b": "1"}`, `tomap({ b = "1" })`}},
		{{`[{"a": 1, "b": "x"}]`, `tolist([{ a = 1, b = "x" }])`}, {`[{"a": 1, "b": "y"}]`, `tolist([{ a = 1, b = "y" }])`}, {`[{"a": 2, "b": "x"}]`, `tolist([{ a = 2, b = "x" }])`}},
	}
	anyUnknown = []string{`"a"`, `1`, `0`, `true`, `false`, `tostring(null)`, `tolist(["a"])`, `toset(["a"])`, `{ a = 1 }`, `tolist([{ a = 1 }])`}
)

func one[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func anyExpression(random *rand.Rand, depth int) string {
	if depth == 0 || depth < 3 && random.IntN(3) == 0 {
		return one(random, anyLeaf)
	}
	parts := strings.Split(strings.Replace(one(random, anyForm), "F", one(random, anyFunction), 1), "_")
	for i := range parts[1:] {
		parts[i] += anyExpression(random, depth-1)
	}
	return strings.Join(parts, "")
}

// If an expression gives the same term for two results of a data source, it must give the same value once
// the unknown values and the types are filled in. Most of the expressions are nonsense, as what stands in a try may be.
func TestTheSameTermMeansTheSameValue(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 1)), 0
	load := func(text string) *eval.Config {
		return eval.Load(&planfile.Plan{Modules: fixture.Modules("", "output \"o\" { value = "+text+" }")})
	}
	for range *expressions {
		text, results, unknown := anyExpression(random, 3), one(random, anyResult), one(random, anyUnknown)
		first := random.IntN(len(results))
		pair, config := [][2]string{results[first], results[(first+1)%len(results)]}, load(text)
		var terms []*eval.Term
		for _, result := range pair {
			inputs := eval.Inputs{Objects: map[string]value.Value{"data.x.d": fixture.Value(`{"v": ` + result[0] + `}`)}}
			terms = append(terms, config.World(inputs).Block("output.o").Argument("value"))
		}
		if !eval.Same(terms[0], terms[1]) || !strings.Contains(text, "data.x.d.v") {
			continue
		}
		var applied []value.Value
		for _, result := range pair {
			filled := strings.NewReplacer("data.x.d.v", "("+result[1]+")", "y.new.id", "("+unknown+")").Replace(text)
			applied = append(applied, load("try("+filled+", uuid())").World(eval.Inputs{}).Block("output.o").Argument("value").Value())
		}
		if value.HasUnknown(applied) {
			continue // the apply would fail
		}
		if compared++; !value.Equal(applied[0], applied[1]) {
			t.Errorf("%s with the unknown %s: %s gives %v, and %s gives %v", text, unknown, pair[0][1], applied[0], pair[1][1], applied[1])
		}
	}
	if compared < *expressions/100 {
		t.Errorf("only %d expressions were compared", compared)
	}
}
