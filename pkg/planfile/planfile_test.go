package planfile_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestRealPlans(t *testing.T) {
	for name, made := range map[string]string{"approved": "Terraform 1.15.5", "opentofu": "OpenTofu 1.11.5", "terraform-1.3": "Terraform 1.3.9"} {
		t.Run(name, func(t *testing.T) {
			plan := fixture.Plan(t, name)
			const oddKey = `null_resource.keyed["a \"b\" $${c}\né"]`
			changes := map[string]planfile.Change{}
			for _, change := range plan.Changes {
				changes[change.Address] = change
			}
			app := changes["kubernetes_config_map_v1.app"].After.(map[string]planfile.Value)
			inState := slices.ContainsFunc(plan.State.Objects, func(o planfile.Object) bool { return o.Address == oddKey })
			for what, pair := range map[string][2]planfile.Value{
				"program":          {made, fmt.Sprint(plan.Tool, " ", plan.Version)},
				"backend":          {"local default", plan.Backend.Type + " " + plan.Backend.Workspace},
				"exact number":     {json.Number("1000000000000000000000000"), plan.Variables["big"].Value},
				"default":          {planfile.Variable{Value: json.Number("2"), Written: "2"}, plan.Variables["replicas"]},
				"sensitive":        {true, plan.Variables["password"].Sensitive},
				"values":           {fixture.Value(`{"image": "app:1.0", "replicas": "2"}`), app["data"]},
				"unknown":          {planfile.Unknown{}, app["id"]},
				"action":           {planfile.DeleteThenCreate, changes[oddKey].Action},
				"sensitive path":   {planfile.Path{"triggers", "password"}, changes[oddKey].Sensitive[0]},
				"forced by":        {[]planfile.Path{{"triggers"}}, changes[oddKey].ForcedBy},
				"address in state": {true, inState},
				"provider version": {"3.1.0", plan.Providers[changes["kubernetes_config_map_v1.app"].Provider.Source]},
				"configuration":    {true, bytes.Contains(plan.Modules[""].Files["main.tf"], []byte("null_resource"))},
				"unrecognised":     {0, len(plan.Unrecognised)},
				"same sitting":     {true, plan.Created.Sub(fixture.Plan(t, "approved").Created).Abs() < 10*time.Minute},
			} {
				if diff := cmp.Diff(pair[0], pair[1]); diff != "" {
					t.Errorf("%s (-want +got):\n%s", what, diff)
				}
			}
		})
	}
}

type member struct {
	name    string
	content io.Reader
}

// rezip returns the approved plan with members replaced or added.
func rezip(t testing.TB, members ...member) []byte {
	data := fixture.Bytes(t, "approved")
	original, _ := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	var err error
	for _, file := range original.File {
		if !slices.ContainsFunc(members, func(m member) bool { return m.name == file.Name }) {
			err = errors.Join(err, writer.Copy(file))
		}
	}
	for _, m := range members {
		file, _ := writer.CreateHeader(&zip.FileHeader{Name: m.name})
		_, copyErr := io.Copy(file, m.content)
		err = errors.Join(err, copyErr)
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func memberOf(t testing.TB, plan, name string) []byte {
	data := fixture.Bytes(t, plan)
	archive, _ := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	file, err := archive.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	content, _ := io.ReadAll(file)
	return content
}

// nest wraps content in fields of the given numbers, outermost first.
func nest(content []byte, numbers ...protowire.Number) []byte {
	for _, number := range slices.Backward(numbers) {
		content = protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	return content
}

func withField(t testing.TB, field []byte) []byte {
	return rezip(t, member{"tfplan", bytes.NewReader(append(memberOf(t, "approved", "tfplan"), field...))})
}

func TestBadFiles(t *testing.T) {
	text := func(name, content string) []byte { return rezip(t, member{name, strings.NewReader(content)}) }
	plan := fixture.Bytes(t, "approved")
	flipped := slices.Clone(plan)
	flipped[100] ^= 1
	var bomb bytes.Buffer
	writer := zip.NewWriter(&bomb)
	_, _ = writer.CreateRaw(&zip.FileHeader{Name: "tfplan", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	_ = writer.Close()

	for want, data := range map[string][]byte{
		"it is empty":                 []byte("\n"),
		"cut short":                   plan[:len(plan)/2],
		"damaged plan (tfplan":        flipped,
		"in the archive twice":        rezip(t, member{"x", strings.NewReader("")}, member{"x", strings.NewReader("")}),
		"remote operations":           []byte("Atlantis: this plan was created by remote ops\n"),
		"text that `terraform plan`":  []byte("\xff\xfeN\x00o\x00 \x00c\x00h\x00a\x00n\x00g\x00e\x00s\x00.\x00"),
		"output of `terraform show":   []byte("\xef\xbb\xbf{\"format_version\": \"1.2\"}"),
		"encrypted OpenTofu plan":     []byte(`{"meta": {}, "encrypted_data": "x"}`),
		"an encrypted state":          []byte(`{"lineage": "x", "encrypted_data": "x"}`),
		"not a saved plan. Pass":      []byte("hello"),
		"format 4 where 3 is known":   withField(t, []byte{1 << 3, 4}),
		"limit of 512 MiB":            bomb.Bytes(),
		"limit of 100000 members":     bytes.Repeat([]byte("PK\x01\x02"), 100_001),
		"limit of 500 levels":         withField(t, nest(bytes.Repeat([]byte{0x91}, 100_000), 3, 9, 2, 1)),
		"(tfstate: it is not a state": text("tfstate", `{"resources": [{"instances": [{"attributes": `+strings.Repeat("[", 100_000)),
		"limit of 5000 levels":        text("tfconfig/m-/main.tf", "variable = "+strings.Repeat("(", 1_000_000)),
		"damaged plan (tfplan: EOF":   withField(t, nest([]byte{0xdd, 0x7f, 0xff, 0xff, 0xff}, 3, 9, 2, 1)),
	} {
		if _, err := planfile.Parse(data); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(want, "limit") && strings.Contains(err.Error(), "damaged") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryValueIsWithinTheLimits(t *testing.T) {
	deep := append(bytes.Repeat([]byte{0x91}, 600), 0xc0)
	places := [][]protowire.Number{{2, 2}, {13, 2}, {29, 2}, {30, 4}, {30, 5, 1, 2}, {3, 11, 1, 2}, {18, 11, 1, 2}}
	for _, change := range [][]protowire.Number{{3, 9}, {18, 9}, {4, 2}} {
		for _, inside := range [][]protowire.Number{{2}, {3, 1, 2}, {4, 1, 2}, {5, 3}} {
			places = append(places, slices.Concat(change, inside))
		}
	}
	for _, place := range places {
		if _, err := planfile.Parse(withField(t, nest(nest(deep, 1), place...))); err == nil || !strings.Contains(err.Error(), "limit of 500 levels") {
			t.Errorf("in fields %v: got %v", place, err)
		}
	}
}

func TestAnObjectThatLooksLikeADynamicValueStaysWhole(t *testing.T) {
	const after = `{"parameter": {"type": "string", "value": "a"}}`
	_, plan := fixture.File(&planfile.Plan{Changes: []planfile.Change{fixture.Change("x_y.z", planfile.Create, "null", after)}})
	if diff := cmp.Diff(fixture.Value(after), plan.Changes[0].After); diff != "" {
		t.Error(diff)
	}
}

func TestRefinementsAreBounded(t *testing.T) {
	nested := append([]byte{0x81, 0x02}, bytes.Repeat([]byte{0x91}, 20<<20)...)
	unknown := append(binary.BigEndian.AppendUint32([]byte{0xc9}, uint32(len(nested))), 12)
	if _, err := planfile.Parse(withField(t, nest(append(unknown, nested...), 3, 9, 2, 1))); err != nil {
		t.Error(err)
	}
}

func TestWhatIsNotKnownMustBeEqual(t *testing.T) {
	approved := fixture.Plan(t, "approved")
	for part, data := range map[string][]byte{
		"field 99":     withField(t, nest([]byte("new"), 99)),
		"field 6":      withField(t, nest([]byte("OpenTofu's excludes mean nothing in Terraform"), 6)),
		"member extra": rezip(t, member{"extra", strings.NewReader("new")}),
	} {
		newer, err := planfile.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		if got := drift.Compare(approved, newer, drift.Options{}).Differences; len(got) != 1 || got[0].Path != part {
			t.Errorf("%s: got %+v", part, got)
		}
		if got := drift.Compare(newer, newer, drift.Options{}).Differences; len(got) != 0 {
			t.Errorf("%s differs from itself: %+v", part, got)
		}
	}
}

func TestOurOwnMembersAreNoPartOfThePlan(t *testing.T) {
	plan, err := planfile.Parse(rezip(t, member{"tfreplan/seal.json", strings.NewReader("{}")}))
	if err != nil || len(plan.Unrecognised) != 0 {
		t.Errorf("got %v, or an unrecognised member", err)
	}
}

func TestOpenTofusSchemasAreNotCompared(t *testing.T) {
	withSchemas := func(content string) *planfile.Plan {
		plan, err := planfile.Parse(rezip(t, member{"tfschemas", strings.NewReader(content)},
			member{".terraform.lock.hcl", bytes.NewReader(memberOf(t, "opentofu", ".terraform.lock.hcl"))},
			member{"tfplan", bytes.NewReader(memberOf(t, "opentofu", "tfplan"))}))
		if err != nil {
			t.Fatal(err)
		}
		return plan
	}
	if got := drift.Compare(withSchemas("in one order"), withSchemas("in another"), drift.Options{}).Differences; len(got) != 0 {
		t.Errorf("got %+v", got)
	}
}

// exercise takes whatever parses through all that works on a plan.
func exercise(t *testing.T, data []byte) {
	plan, err := planfile.Parse(data)
	if (plan == nil) == (err == nil) {
		t.Fatalf("got plan %v with error %v", plan != nil, err)
	}
	if err != nil {
		return
	}
	if decision := freshness.Decide(plan, freshness.Options{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}); len(decision.Reasons) == 0 {
		t.Error("a decision has no reason")
	}
	other := fixture.Plan(t, "drifted")
	plan.SensitivityKnown, other.SensitivityKnown = true, true
	drift.Compare(plan, other, drift.Options{})
	drift.Compare(other, plan, drift.Options{Check: drift.Conflicts})
}

func FuzzFile(f *testing.F) {
	for _, name := range fixture.Names {
		f.Add(fixture.Bytes(f, name))
	}
	f.Add([]byte(`{"encrypted_data": ""}`))
	f.Fuzz(exercise)
}

// FuzzMember gets past the archive's checksums, to the decoders behind them.
func FuzzMember(f *testing.F) {
	names := []string{"tfplan", "tfstate", "tfconfig/m-/main.tf", "tfconfig/modules.json", ".terraform.lock.hcl"}
	for i, name := range names {
		f.Add(uint8(i), memberOf(f, "approved", name))
		f.Add(uint8(i), memberOf(f, "opentofu", name))
	}
	f.Fuzz(func(t *testing.T, which uint8, content []byte) {
		exercise(t, rezip(t, member{names[int(which)%len(names)], bytes.NewReader(content)}))
	})
}

func TestThePlansProvidersAreThoseOfItsLockFile(t *testing.T) {
	plan, err := planfile.Parse(fixture.Bytes(t, "approved"))
	if err != nil || len(plan.Providers) == 0 {
		t.Fatalf("got %v: %v", plan, err)
	}
	for source, version := range plan.Providers {
		if strings.Count(source, "/") != 2 || version == "" {
			t.Errorf("%q at version %q is no provider", source, version)
		}
	}
}
