package gate_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/edit"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override.
	_, _, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "600"), flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

const configuration = `
data "aws_eks_cluster_auth" "main" { name = "prod" }
data "aws_ssm_parameter" "login" {}
provider "helm" { kubernetes = { host = "approved", token = data.aws_eks_cluster_auth.main.token } }
provider "x" {
  host     = "approved"
  password = data.aws_ssm_parameter.login.value
}
resource "helm_release" "new" {
  sum    = sha256(data.aws_eks_cluster_auth.main.token)
  values = templatefile("values", { token = data.aws_eks_cluster_auth.main.token })
}`

// stack has a step of each kind. Its token, its password and the size of one object change with the hour.
func stack(hour int) *planfile.Plan {
	token := fixture.EKSToken(fmt.Sprintf("20250101T%d0000Z", hour))
	plan := &planfile.Plan{
		Modules: fixture.Modules("", configuration), Providers: map[string]string{}, Variables: map[string]planfile.Variable{"size": {Value: "large"}},
		Backend: planfile.Backend{Config: value.Object{"role": fmt.Sprint(hour)}}, Targets: []string{"module.all"},
		Outputs:     []planfile.Change{{Address: "output.name", Action: planfile.Create, After: "approved"}},
		Invocations: []planfile.Change{{Action: planfile.Invoke, Address: "action.x_y.z", Trigger: "after_create of helm_release.new", After: value.Object{"run": "this"}}},
		Changes: []planfile.Change{
			fixture.Change("helm_release.new", planfile.Create, "null", fmt.Sprintf(`{"name": "app", "sum": "hash", "values": "token: %s"}`, token)),
			fixture.Change("x_y.scaled", planfile.Update, fmt.Sprintf(`{"id": "s", "max": 1, "size": %d}`, hour), fmt.Sprintf(`{"id": "s", "max": 2, "size": %d}`, hour)),
			fixture.Change("x_y.done", planfile.Create, "null", `{"id": "?"}`),
			fixture.Change("x_y.half", planfile.DeleteThenCreate, `{"id": "h"}`, `{"id": "?", "name": "half"}`),
			fixture.Change("x_y.first", planfile.CreateThenDelete, `{"id": "f"}`, `{"id": "?"}`),
			fixture.Change("x_y.replaced", planfile.DeleteThenCreate, `{"id": "r"}`, `{"id": "?"}`),
			fixture.Change("x_y.old", planfile.Delete, `{"id": "o"}`, "null"),
			fixture.Change("x_y.idle", planfile.NoOp, `{"id": "i"}`, `{"id": "i"}`),
		},
		State: planfile.State{Lineage: "l", Serial: 1, Objects: []planfile.Object{
			fixture.Object("data.aws_eks_cluster_auth.main", fmt.Sprintf(`{"name": "prod", "token": %q}`, token)),
			fixture.Object("data.aws_ssm_parameter.login", fmt.Sprintf(`{"value": "password %d"}`, hour)),
		}},
	}
	for _, change := range plan.Changes {
		plan.Providers[change.Provider.Source] = "3.0.0"
		if change.Before != nil {
			plan.State.Objects = append(plan.State.Objects, planfile.Object{Address: change.Address, Provider: change.Provider, Attributes: change.Before})
		}
	}
	plan.Providers[fixture.Provider("aws").Source] = "6.0.0"
	return plan
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// validCopy returns the rest of the stack's plan after a failed round, with an edit of each kind.
func validCopy() (gate.Gate, edit.Written) {
	_, approved := fixture.File(stack(12))
	l, after := ledger.New(approved), stack(12).State
	after.Objects = slices.DeleteFunc(after.Objects, func(o planfile.Object) bool { return o.Address == "x_y.half" || o.Address == "x_y.first" })
	after.Serial, after.Objects = 2, append(after.Objects, fixture.Object("x_y.done", `{"id": "d"}`), fixture.Object("x_y.first", `{"id": "new"}`), fixture.Object("x_y.first deposed abcd1234", `{"id": "f"}`))
	input, saved := must(wire.ParseState(fixture.State(stack(12).State))), must(wire.ParseState(fixture.State(after)))
	l.Record(ledger.Round{Input: &input, Saved: &saved, Operations: []applylog.Operation{
		{Address: "x_y.done", Action: planfile.Create, Status: applylog.Succeeded}, {Address: "x_y.first", Action: planfile.Create, Status: applylog.Succeeded},
		{Address: "x_y.half", Action: planfile.Delete, Status: applylog.Succeeded}, {Address: "x_y.half", Action: planfile.Create, Status: applylog.Failed},
	}})
	restFile := must(edit.Rest(l))
	rest := must(planfile.Parse(restFile))
	edits := edit.New(rest, login.New(rest, login.Options{}), edit.Options{Approved: login.New(approved, login.Options{}), Ignores: func(string, planfile.Path) bool { return false }})
	freshFile, fresh := fixture.File(stack(13))
	edits.TakeFrom(fresh, must(wire.OpenFresh(freshFile)), planfile.Place{Address: "x_y.scaled", Path: planfile.Path{"size"}})
	return gate.Gate{Ledger: l, Self: "/bin/tfreplan"}, must(edits.Write([]string{"/bin/tfreplan", "socket"}))
}

func TestAValidCopyIsAdmitted(t *testing.T) {
	g, copied := validCopy()
	var got []string
	for _, c := range must(planfile.Parse(must(g.Admit(copied.Edits, copied.File)).File())).Changes {
		got = append(got, c.Name()+" "+string(c.Action))
	}
	want := "[helm_release.new create x_y.scaled update x_y.done no-op x_y.half create x_y.first (deposed object abcd1234) delete x_y.first no-op x_y.replaced replace x_y.old delete x_y.idle no-op]"
	if e := copied.Edits; fmt.Sprint(got) != want || len(e.Swapped) != 2 || len(e.Left) != 1 || len(e.Followed) != 1 || len(copied.Logins) != 1 {
		t.Errorf("got %v, with %+v", got, e)
	}
}

func TestNoOtherPlanIsAdmitted(t *testing.T) {
	g, copied := validCopy()
	fresh, _ := fixture.File(stack(13))
	for name, file := range map[string][]byte{"a fresh plan": fresh, "the approved plan, once a part is done": g.Ledger.Approved(), "nothing": nil} {
		if _, err := g.Admit(copied.Edits, file); err == nil {
			t.Errorf("%s was admitted", name)
		}
	}
	for _, undeclare := range []func(*gate.Edits){func(e *gate.Edits) { e.Swapped = nil }, func(e *gate.Edits) { e.Left = nil }, func(e *gate.Edits) { e.Followed = nil }, func(e *gate.Edits) { e.Fresh = nil }} {
		edits := copied.Edits
		undeclare(&edits)
		if _, err := g.Admit(edits, copied.File); err == nil {
			t.Errorf("an edit was admitted with only %+v declared", edits)
		}
	}
	g.Ledger.End("It has ended.")
	if _, err := g.Admit(copied.Edits, copied.File); err == nil {
		t.Error("a copy was admitted after the approval had ended")
	}
}

// alter returns a value with one leaf changed, or one key added, and the path of that.
func alter(t *rapid.T, v wire.Value, may func(value.Path) bool) (wire.Value, value.Path) {
	paths := []value.Path{}
	value.Leaves(wire.At(v), func(path value.Path, _ value.Value) {
		if paths = append(paths, slices.Clone(path)); len(path) > 0 && !value.IsIndex(path[len(path)-1]) {
			paths = append(paths, value.Extend(path[:len(path)-1], "added"))
		}
	})
	slices.SortFunc(paths, slices.Compare)
	path := rapid.SampledFrom(slices.DeleteFunc(paths, func(path value.Path) bool { return !may(path) })).Draw(t, "path")
	return wire.Put(v, path, rapid.SampledFrom([]string{"smuggled", fixture.EKSToken("20250101T140000Z") + " smuggled"}).Draw(t, "value")), path
}

func anyPath(value.Path) bool { return true }

// TestAnyOneChangeToACopyIsRejected also declares each changed value as swapped and as followed, as a faulty editor might.
func TestAnyOneChangeToACopyIsRejected(t *testing.T) {
	g, valid := validCopy()
	rapid.Check(t, func(t *rapid.T) {
		plan, members, edits := must(wire.Open(valid.File)), map[string][]byte{}, valid.Edits
		declare := func(address string, path value.Path) {
			edits.Swapped, edits.Followed = append(slices.Clip(edits.Swapped), planfile.Place{Address: address, Path: path}), append(slices.Clip(edits.Followed), planfile.Place{Address: address, Path: path})
		}
		i := rapid.IntRange(0, len(plan.Fields)-1).Draw(t, "field")
		step, isStep := wire.ParseStep(plan.Fields[i]), slices.Contains(wire.StepFields, plan.Fields[i].Number)
		state := must(wire.ParseState(plan.State))
		key := rapid.SampledFrom(slices.SortedFunc(maps.Keys(state.Objects), func(a, b wire.Key) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })).Draw(t, "object")
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(plan.Archive)), func(name string) bool { return name == wire.PlanMember || name == wire.StateMember })
		var path value.Path
		var v wire.Value
		switch kind := rapid.SampledFrom([]string{"new", "old", "action", "provider", "drop", "repeat", "stored", "unstored", "serial", "file", "add", "override"}).Draw(t, "kind"); {
		case kind == "new" && isStep && step.New != nil:
			v, path = alter(t, wire.Unpack(step.New), anyPath)
			step.New = wire.Pack(v)
			plan.Fields[i] = step.Field()
			declare(step.Address, path)
		case kind == "old" && isStep && step.Old != nil:
			v, _ = alter(t, wire.Unpack(step.Old), anyPath)
			step.Old = wire.Pack(v)
			plan.Fields[i] = step.Field()
		case kind == "action" && step.Kind == wire.PlanChange:
			step.Action = (step.Action + rapid.Uint64Range(1, 10).Draw(t, "action")) % 11
			plan.Fields[i] = step.Field()
		case kind == "provider" && step.Kind == wire.PlanChange:
			step.Outer = append(step.Outer.Without(wire.ResourceProvider), wire.BytesField(wire.ResourceProvider, "another"))
			plan.Fields[i] = step.Field()
		case kind == "repeat":
			plan.Fields = append(plan.Fields, plan.Fields[i])
		case kind == "stored":
			v, path = alter(t, state.Objects[key].Attributes(), anyPath)
			state.Objects[key] = state.Objects[key].WithAttributes(v)
			declare(key.Address, path)
		case kind == "unstored":
			delete(state.Objects, key)
		case kind == "serial":
			state.Header["serial"] = 9
		case kind == "file":
			members[rapid.SampledFrom(names).Draw(t, "name")] = []byte("edited")
		case kind == "add":
			members["tfconfig/m-/"+rapid.SampledFrom([]string{"more.tf", "more.tf.json", "more_override.tf.json"}).Draw(t, "name")] = []byte(rapid.SampledFrom([]string{
				`{"resource": {"x_y": {"old": {"provisioner": {}}}}}`, `{"variable": {"size": {"default": "x"}}}`, `{"output": {"tfreplan_x": {"value": 1}}}`,
				`{"provider": {"x": {"host": "smuggled"}}}`, `{"provider": {"y": {"token": "x"}}}`, `{"module": {"all": {"source": "smuggled"}}}`,
			}).Draw(t, "text"))
		case kind == "override":
			name := names[slices.IndexFunc(names, config.IsOverride)]
			_ = json.Unmarshal(must(plan.Read(name)), &v)
			// A login may have any value. So may the socket and the request, which only tfreplan reads.
			v, _ = alter(t, v, func(path value.Path) bool {
				return !slices.Contains([]string{"token", "password", "1", gate.RequestVariable}, path[len(path)-1]) && path[len(path)-1] != "added" || len(path) > 3 && path[len(path)-1] == "added"
			})
			members[name] = must(json.Marshal(v))
		default:
			plan.Fields = slices.Delete(plan.Fields, i, i+1)
		}
		members[wire.PlanMember], members[wire.StateMember] = plan.Fields.Bytes(), must(state.Bytes())
		if _, err := g.Admit(edits, must(plan.With(members))); err == nil {
			t.Fatal("it was admitted")
		}
	})
}

func TestAMintingPlanMayOnlyRead(t *testing.T) {
	plan := stack(12)
	plan.Backend, plan.Outputs, plan.Invocations = planfile.Backend{Config: value.Object{"path": "private/terraform.tfstate", "workspace_dir": "private"}}, nil, nil
	withSteps, _ := fixture.File(plan)
	plan.Changes = []planfile.Change{fixture.Change("data.x_y.z", planfile.Read, "null", `"?"`)}
	reading, _ := fixture.File(plan)
	_, steps := gate.AdmitMint(withSteps, "private")
	_, elsewhere := gate.AdmitMint(reading, "other")
	if _, err := gate.AdmitMint(reading, "private"); err != nil || steps == nil || elsewhere == nil {
		t.Errorf("got %v, %v and %v", err, steps, elsewhere)
	}
}

// FuzzAdmit gives the gate a copy with any protobuf and state.
func FuzzAdmit(f *testing.F) {
	g, valid := validCopy()
	plan := must(wire.Open(valid.File))
	f.Add(plan.Fields.Bytes(), plan.State)
	f.Fuzz(func(t *testing.T, fields, state []byte) {
		pass, err := g.Admit(valid.Edits, must(plan.With(map[string][]byte{wire.PlanMember: fields, wire.StateMember: state})))
		if steps := func(m wire.Message) int { return len(m.Only(wire.PlanChange)) }; err == nil && steps(must(wire.Open(pass.File())).Fields) != steps(plan.Fields) {
			t.Error("a copy with another number of steps was admitted")
		}
	})
}

func TestOnlyAVersionThatThePlanShowsCanBePinned(t *testing.T) {
	file, approved := fixture.File(&planfile.Plan{Modules: fixture.Modules("", `# releases`), Changes: []planfile.Change{
		fixture.Change("helm_release.shown", planfile.Create, "null", `{"version": "1.0.0"}`),
		fixture.Change("helm_release.mixed[0]", planfile.Create, "null", `{"version": "1.0.0"}`),
		fixture.Change("helm_release.mixed[1]", planfile.Create, "null", `{"version": "?"}`),
	}})
	for override, admitted := range map[string]bool{
		`{"helm_release": {"shown": {"version": "1.0.0"}}}`:                   true,
		`{"helm_release": {"mixed": {"version": "1.0.0"}}}`:                   false,
		`{"helm_release": {"shown": {"version": "1.0.0", "chart": "other"}}}`: false,
		`{"helm_release": [{"mixed": {"version": "1.0.0"}}]}`:                 false,
		`{"x_y": {"shown": {"version": "1.0.0"}}}`:                            false,
	} {
		copied := must(must(wire.Open(file)).With(map[string][]byte{wire.ModulePrefix + "/z_override.tf.json": []byte(`{"resource": ` + override + `}`)}))
		if _, err := (gate.Gate{Ledger: ledger.New(approved)}).Admit(gate.Edits{}, copied); (err == nil) != admitted {
			t.Errorf("%s: %v", override, err)
		}
	}
}
