package advice

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func recurringValues(count int, address, path string) (all []report.Difference) {
	for i := range count {
		at := fmt.Sprintf(address, i)
		all = append(all, report.Difference{Kind: report.NewValue, Address: at, Path: path, Ignore: at + ":" + path, Recurs: true})
	}
	return all
}

func checkAdvice(t *testing.T, advice []string, want, unwanted string) {
	t.Helper()
	text := strings.Join(advice, "\n")
	if !regexp.MustCompile("(?s)"+want).MatchString(text) || regexp.MustCompile(unwanted).MatchString(text) {
		t.Errorf("got %q, want %q and not %q", text, want, unwanted)
	}
}

func TestAdviceOnDrift(t *testing.T) {
	caller := report.Difference{Kind: report.HiddenInput, Address: "data.a.me", Path: "arn", Ignore: "data.a.me:arn", Recurs: true}
	edit := report.Difference{Kind: report.OldValue, Address: "a.b", Path: "c", Ignore: "a.b:c"}
	stamp := report.Difference{Kind: report.NewValue, Address: "a.b", Path: "d", Ignore: "a.b:d", MayRecur: true}
	step := report.Difference{Kind: report.StepMissing, Address: "a.c", Recurs: true}
	for name, c := range map[string]struct {
		differences    []report.Difference
		want, unwanted string
	}{
		"a real change":            {[]report.Difference{edit}, "^Make a new plan", "--ignore|every run"},
		"all of it recurs":         {append(recurringValues(1, "a.r%d", "tags_all.By"), caller), `refused again.*step: --ignore a.r0:tags_all.By --ignore data.a.me:arn$`, "Make a new plan"},
		"some of it recurs":        {[]report.Difference{caller, edit}, "every run.*Then plan again", "--ignore|refused again"},
		"a step recurs":            {[]report.Difference{caller, step}, "refused again", "--ignore|Make a new plan"},
		"it may recur":             {[]report.Difference{stamp}, "^Make a new plan.*step: --ignore a.b:d$", "refused again"},
		"beside a real change":     {[]report.Difference{stamp, edit}, "^Make a new plan.*changes on every run", "--ignore"},
		"as many as are listed":    {recurringValues(MaxFlags, "a.r%d", "value"), `--ignore a.r7:value$`, `\*|too many`},
		"many instances":           {recurringValues(9, `module.m["k"].a.b[%d]`, "input"), `step: --ignore 'module.m\[\*\].a.b\[\*\]:input'$`, "Make a new plan"},
		"one tag of many blocks":   {append(recurringValues(9, "a.r%d", "tags_all.By"), caller), `step: --ignore '\*:tags_all.By' --ignore data.a.me:arn$`, "Make a new plan"},
		"too many and too general": {recurringValues(9, "a.r%d", "value"), `differences\[\].ignore`, `\*`},
	} {
		t.Run(name, func(t *testing.T) { checkAdvice(t, Drift(c.differences), c.want, c.unwanted) })
	}
}

func TestAdviceOnADeferredRead(t *testing.T) {
	checkAdvice(t, PutOff("data.a.late", drift.All), "(?s)puts off reading data.a.late.*depends_on.*--check=conflicts", "^$")
	checkAdvice(t, PutOff("data.a.late", drift.Conflicts), "depends_on", "--check")
	checkAdvice(t, PutOff("", drift.All), "^$", ".")
}

func TestAdviceOnAnIgnoreThatCannotHelp(t *testing.T) {
	opts, added := drift.Options{Ignore: []drift.Pattern{{}}}, []report.Difference{{Kind: report.StepAdded, Address: "module.eks.a.b"}}
	checkAdvice(t, Unignorable(opts, added), "values only.*module.eks.a.b", "^$")
	checkAdvice(t, Unignorable(opts, recurringValues(1, "a.r%d", "tags_all.By")), "^$", ".")
	checkAdvice(t, Unignorable(drift.Options{}, added), "^$", ".")
}

// The real AWS provider made these plans, as two roles and at two times.
func TestDefaultTagsThatDifferInEachRun(t *testing.T) {
	approved, fresh := fixture.Plan(t, "pairs/default-tags-plan"), fixture.Plan(t, "pairs/default-tags-apply")
	differences := drift.Compare(approved, fresh, drift.Options{}).Differences
	said := strings.Join(Drift(differences), "\n")
	if !strings.Contains(said, "A new plan would be refused again") || !strings.Contains(said, "--ignore aws_ssm_parameter.a:tags_all.By") {
		t.Errorf("got %s\nfor %+v", said, differences)
	}
	var opts drift.Options
	for _, flag := range strings.Split(said, " --ignore ")[1:] {
		pattern, err := drift.ParsePattern(strings.Trim(flag, "'"))
		if opts.Ignore = append(opts.Ignore, pattern); err != nil {
			t.Fatal(err)
		}
	}
	if left := drift.Compare(approved, fresh, opts).Differences; len(left) > 0 {
		t.Errorf("the advised flags leave %+v", left)
	}
}
