//go:build lab

package differential

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/lab"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

var (
	cases = flag.Int("cases", 50, "how many cases to generate")
	seed  = flag.Uint64("seed", 1, "the seed of the cases")
)

// batch is how many cases share one configuration, and so one run of each Terraform command.
const batch = 50

func TestVerdictsAgreeWithTerraform(t *testing.T) {
	differed, wrong, needless := 0, 0, 0
	for first := 0; first < *cases; first += batch {
		var all []*testCase
		for number := first; number < min(first+batch, *cases); number++ {
			all = append(all, generate(*seed, number))
		}
		for _, v := range judge(t, all) {
			switch {
			case v.differs && !v.refused:
				differed, wrong = differed+1, wrong+1
				t.Errorf("wrongly accepted: %s", v.story)
			case v.differs:
				differed++
			case v.refused:
				needless++
				t.Logf("needlessly refused: %s", v.story)
			}
		}
	}
	t.Logf("%d cases: %d got another value, of which %d were accepted; %d got the same value, of which %d were refused", *cases, differed, wrong, *cases-differed, needless)
	if differed < *cases/5 || differed > *cases*4/5 {
		t.Error("the cases test too little of one of the two verdicts")
	}
	// The share means little in a small run, where one case is a whole percent.
	if needless*50 >= max(*cases, 250) {
		t.Errorf("%d needless refusals are too many", needless)
	}
}

// verdict says whether a case's two applies got different values, and whether tfreplan refused the second.
type verdict struct {
	differs, refused bool
	story            string
}

// judge plans and applies some cases as one configuration, before and after their inputs change.
func judge(t *testing.T, all []*testCase) (verdicts []verdict) {
	lab.Need(t, "current")
	env, err := lab.Terraform.Setup(t.TempDir(), os.Getenv("PATH"))
	if err != nil {
		t.Fatal(err)
	}
	s := stack{t, lab.Stack{Dir: t.TempDir(), Env: append(slices.Concat(env, lab.Quick), "HOME="+t.TempDir())}}
	s.configure(all)
	refused := refusals(t, s.plan(all, "approved", false), s.plan(all, "fresh", true))
	approved, fresh := s.apply(all, "approved"), s.apply(all, "fresh")
	for _, c := range all {
		story := fmt.Sprintf("%s becomes %s, and the applies got %s and %s:\n%s", c.changed, c.value, approved[c.name], fresh[c.name], c.text)
		verdicts = append(verdicts, verdict{approved[c.name] != fresh[c.name], refused[c.name], story})
	}
	return verdicts
}

var caseName = regexp.MustCompile(`case\d+_`)

// refusals returns the cases that tfreplan finds a difference in.
func refusals(t *testing.T, approved, fresh *planfile.Plan) map[string]bool {
	refused := map[string]bool{}
	for _, d := range drift.Compare(approved, fresh, drift.Options{}).Differences {
		name := caseName.FindString(d.Address)
		if name == "" {
			t.Fatalf("a difference names no case's input: %+v", d)
		}
		refused[name] = true
	}
	return refused
}

type stack struct {
	t *testing.T
	lab.Stack
}

func (s stack) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s stack) write(name, text string) {
	path := filepath.Join(s.Dir, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.check(os.WriteFile(path, []byte(text), 0o644))
}

func (s stack) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(s.Dir, name))
	s.check(err)
	return data
}

func (s stack) terraform(args ...string) {
	cmd := s.Command(s.t.Context(), lab.Terraform.Program(), append([]string{args[0], "-no-color"}, args[1:]...)...)
	var failure strings.Builder
	if cmd.Stderr = &failure; cmd.Run() != nil {
		s.t.Fatalf("terraform %v:\n%s", args, failure.String())
	}
}

func (s stack) configure(all []*testCase) {
	text := "resource \"terraform_data\" \"first\" { input = \"b\" }\n"
	for _, c := range all {
		text += c.text
		for name, file := range c.files {
			s.write(name, file)
		}
	}
	s.write("main.tf", text)
	s.terraform("init")
}

func (s stack) plan(all []*testCase, name string, fresh bool) *planfile.Plan {
	for _, c := range all {
		s.write("inputs/"+c.name, c.input(fresh))
	}
	s.terraform("plan", "-out="+name)
	plan, err := planfile.Parse(s.read(name))
	s.check(err)
	return plan
}

// apply applies a plan to an empty state, and returns the value that each case's sink got.
func (s stack) apply(all []*testCase, name string) map[string]string {
	s.check(os.RemoveAll(filepath.Join(s.Dir, "terraform.tfstate")))
	s.check(os.RemoveAll(filepath.Join(s.Dir, "ran")))
	s.check(os.Mkdir(filepath.Join(s.Dir, "ran"), 0o755))
	s.terraform("apply", name)
	var state struct {
		Resources []struct {
			Name      string
			Instances []struct {
				Attributes struct{ Input struct{ Value string } }
			}
		}
	}
	s.check(json.Unmarshal(s.read("terraform.tfstate"), &state))
	got := map[string]string{}
	for _, resource := range state.Resources {
		if name, isSink := strings.CutSuffix(resource.Name, "sink"); isSink {
			got[name] = resource.Instances[0].Attributes.Input.Value
		}
	}
	for _, c := range all {
		if got[c.name] == "" {
			got[c.name] = string(s.read("ran/" + c.name))
		}
	}
	return got
}
