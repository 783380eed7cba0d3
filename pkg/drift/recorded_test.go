package drift_test

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// places lists differences by kind, address and path.
func places(differences []report.Difference) string {
	var parts []string
	for _, d := range differences {
		parts = append(parts, strings.TrimSpace(fmt.Sprint(d.Kind, " ", d.Address, " ", d.Path)))
	}
	return strings.Join(parts, ", ")
}

// TestRecordedPairs compares plans that the real Terraform made: see testdata/plans/pairs/make.sh.
func TestRecordedPairs(t *testing.T) {
	const same = "as for Compare"
	for name, want := range map[string]struct{ drift, conflicts string }{
		"approved":     {"", ""},
		"unused-input": {"", ""},
		"new-value":    {"new-value terraform_data.app input", ""},
		"provisioner":  {"hidden-input data.terraform_remote_state.inputs outputs.all.command", ""},
		"output":       {"new-value output.result", ""},
		"extra-step":   {"step-added terraform_data.extra[0]", ""},
		"targeted":     {"options plan", ""},
		"edited-code":  {"configuration main.tf", same},
		"edited-file":  {"configuration script.sh", same},
		"variable":     {"variable var.unused", same},
		"old-value":    {"old-value terraform_data.app input, old-value terraform_data.app output", same},
		"other-object": {"identity terraform_data.app id", same},
		"lineage":      {"state state", same},
		"serial":       {"state state", same},
		"backend":      {"backend backend path", same},
		"workspace":    {"workspace workspace", same},
	} {
		t.Run(name, func(t *testing.T) {
			approved, fresh := fixture.Plan(t, "pairs/approved"), fixture.Plan(t, "pairs/"+name)
			if got := places(drift.Compare(approved, fresh, drift.Options{}).Differences); got != want.drift {
				t.Errorf("Compare: got %q, want %q", got, want.drift)
			}
			if want.conflicts == same {
				want.conflicts = want.drift
			}
			if got := places(conflicts(approved, fresh, drift.Options{}).Differences); got != want.conflicts {
				t.Errorf("Conflicts: got %q, want %q", got, want.conflicts)
			}
		})
	}
}

// mayDiffer lists the fields of a fresh plan that Compare leaves alone, each with the reason.
// A field that is added to planfile.Plan has to be compared, or listed here.
var mayDiffer = map[string]string{
	`^\.(File|SHA256)`:                             "is what all the rest was read from",
	`^\.Created$`:                                  "each plan has its own time",
	`^\.SensitivityKnown$|\.Sensitive\b`:           "says only what may be shown",
	`^\.State\.Objects`:                            "counts where it flows into a step or a hidden input",
	`^\.Named\.`:                                   "is the user's word, and not read from the plan",
	`^\.Refreshed`:                                 "is written only by a refresh-only plan",
	`^\.Variables\[\w+\]\.(Written|Structured)`:    "says how the Value was given",
	`^\.Variables\[\w+\]\.Ephemeral`:               "follows from the configuration",
	`^\.Modules\[\w*\]\.Dir$`:                      "says where the files lie, and the files are compared",
	`\]\.(Type|Data)$|\.Provider\.Source$`:         "is a part of an address, which is compared",
	`\.(ReplaceRequested|Tainted|ForcedBy)$`:       "is the reason for a replace, and the replace is compared",
	`^\.Outputs\[0\]\.(Before|Action)$`:            "only an output's new value is written",
	`^\.Outputs\[0\]\.(MovedFrom|Import|Provider)`: "no output has one",
	`^\.Invocations\[0\]\.Before$`:                 "no invocation has one",
	`^\.Backend\.Config\[token\]`:                  "a backend's login may rotate",
	`^\.Changes\[1\]\.Before$`:                     "a create overwrites nothing",
}

// planWithEveryField is a recorded plan, with an example of each thing that it lacks.
func planWithEveryField(t *testing.T) *planfile.Plan {
	plan := fixture.Plan(t, "pairs/approved")
	plan.Changes = []planfile.Change{
		fixture.Change("x_y.updated", planfile.Update, `{"a": "old"}`, `{"a": "new"}`),
		fixture.Change("x_y.created", planfile.Create, "null", `{"a": ["b"]}`),
	}
	plan.Invocations = []planfile.Change{{Action: planfile.Invoke, Address: "action.x_y.z", Trigger: "-invoke", Provider: fixture.Provider("x"), After: "a"}}
	plan.Providers = map[string]string{fixture.Provider("x").Source: "1.0.0"}
	plan.Unrecognised = map[string][]byte{"field 99": {1}}
	plan.Backend.Config = map[string]planfile.Value{"path": "a", "token": "b"}
	return plan
}

// eachEdit changes each smallest part of a value in turn, calls visit, and puts the part back.
func eachEdit(t *testing.T, path string, v reflect.Value, set func(reflect.Value), visit func(path string)) {
	try := func(other any) {
		old := reflect.New(v.Type()).Elem()
		old.Set(v)
		set(reflect.ValueOf(other).Convert(v.Type()))
		visit(path)
		set(old)
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		try(time.Unix(1, 0))
	case kind == reflect.Struct:
		edited := reflect.New(v.Type()).Elem()
		edited.Set(v)
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				eachEdit(t, path+"."+field.Name, edited.Field(i), func(part reflect.Value) { edited.Field(i).Set(part); set(edited) }, visit)
			}
		}
	case kind == reflect.Map:
		for _, key := range v.MapKeys() {
			eachEdit(t, fmt.Sprintf("%s[%s]", path, key), v.MapIndex(key), func(part reflect.Value) { v.SetMapIndex(key, part) }, visit)
		}
	case kind == reflect.Slice && (v.Len() == 0 || v.Type().Elem().Kind() == reflect.Uint8):
		try(reflect.MakeSlice(v.Type(), v.Len()+1, v.Len()+1).Interface())
	case kind == reflect.Slice:
		for i := range v.Len() {
			eachEdit(t, fmt.Sprintf("%s[%d]", path, i), v.Index(i), v.Index(i).Set, visit)
		}
	case kind == reflect.String, kind == reflect.Interface:
		try("edited")
	case kind == reflect.Bool:
		try(!v.Bool())
	case v.CanInt():
		try(v.Int() + 1)
	case v.CanUint():
		try(v.Uint() + 1)
	default:
		t.Errorf("%s is a %s, which this test cannot edit yet", path, kind)
	}
}

func TestAChangeToAnyFieldIsFound(t *testing.T) {
	approved, fresh := planWithEveryField(t), planWithEveryField(t)
	whole, used := reflect.ValueOf(fresh).Elem(), map[string]bool{}
	eachEdit(t, "", whole, whole.Set, func(path string) {
		if len(drift.Compare(approved, fresh, drift.Options{}).Differences) > 0 {
			return
		}
		for pattern := range mayDiffer {
			if regexp.MustCompile(pattern).MatchString(path) {
				used[pattern] = true
				return
			}
		}
		t.Errorf("a change to Plan%s gives no difference", path)
	})
	if got := drift.Compare(approved, fresh, drift.Options{}).Differences; len(got) > 0 {
		t.Errorf("the edits were not put back, so they prove nothing: %+v", got)
	}
	for pattern := range mayDiffer {
		if !used[pattern] {
			t.Errorf("%s is listed as free to differ, but is compared", pattern)
		}
	}
}
