package files_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/files"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// checkout writes files, given as pairs of a name and a content, into the root module of a new repository.
func checkout(t *testing.T, pairs ...string) files.Checkout {
	root := t.TempDir()
	c := files.Checkout{Dir: filepath.Join(root, "repository", "stack"), Root: filepath.Join(root, "repository")}
	c.Cwd = c.Dir
	write(t, c, append(pairs, "main.tf", "")...)
	return c
}

func write(t *testing.T, c files.Checkout, pairs ...string) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if err := errors.Join(os.MkdirAll(filepath.Dir(c.Resolve(pairs[0])), 0o755), os.WriteFile(c.Resolve(pairs[0]), []byte(pairs[1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// creating returns a plan that creates x_y.z, which has a body and a planned value.
func creating(body, planned string) *planfile.Plan {
	return &planfile.Plan{
		Modules:   fixture.Modules("", "provider \"x\" { config_path = \"kubeconfig\" }\nresource \"x_y\" \"z\" {\n"+body+"\n}"),
		Providers: map[string]string{fixture.Provider("x").Source: "1.0.0"},
		Changes:   []planfile.Change{fixture.Change("x_y.z", planfile.Create, "null", planned)},
	}
}

func addresses(findings []files.Finding) (names string) {
	for _, f := range findings {
		names += " " + f.Address
	}
	return strings.TrimSpace(names)
}

func TestWhichFilesCount(t *testing.T) {
	c := checkout(t, "a.sh", "", "dir/b c.sh", "", "log", "", "key", "", "kubeconfig", "", "terraform.tfstate", "", "../shared.yaml", "", "../../outside", "", "outer.tpl", `${file("a.sh")}`,
		"kubeconfig_empty", "", "kubeconfig_prod", "clusters:\n- name: prod\n", "kubeconfig-setup.sh", "cat >x <<END\nclusters:\n- name: prod\nEND\n")
	command := func(text string) string { return fmt.Sprintf("provisioner \"local-exec\" { command = %q }", text) }
	for _, row := range []struct{ body, planned, want string }{
		{command("sh ./a.sh ${x_y.other.id} >>log"), `{}`, "a.sh"},
		{command(`cd dir && sh "b c.sh"`), `{}`, "dir/b c.sh"},
		{command(`sh a.sh | tee log; cat log`), `{}`, "a.sh"},
		{command(`D=dir; sh "$D/b c.sh"; sh $(pwd)/a.sh; rm -f log; curl -o key`), `{}`, "a.sh dir/b c.sh"},
		{command(`aws iam create-policy --policy-document file://key --zip-file fileb://$PWD/log && docker run -v ./a.sh:/a.sh x`), `{}`, "a.sh key log"},
		{command(`echo "==> a.sh" && ./a.sh; ssh -o "ProxyCommand=./log %h" host 'cat > key' < key`), `{}`, "a.sh key log"},
		{command("apt-get install zip\n./a.sh\nzip -r key x; curl -H 'a: b' \\\n -sSo log x; cat key log"), `{}`, "a.sh"},
		{command(`cd dir && envsubst < ../a.sh > a.sh`), `{}`, "a.sh"},
		{command(`sh dir/b\ c.sh && rm dir/b\ c.sh; for f in *.sh; do :; done; echo * * *`), `{}`, "*.sh dir/b c.sh"},
		{`provisioner "local-exec" { command = format("sh %s/a.sh %s", path.module, x_y.other.id) }`, `{}`, "a.sh"},
		{`tags = { Name = "key" }`, `{"tags": {"Name": "key"}}`, ""},
		{command(`sh -c 'kubectl --kubeconfig=kubeconfig apply -f ../shared.yaml'`), `{}`, "../shared.yaml"},
		{command(`KUBECONFIG=kubeconfig_prod:kubeconfig_empty sh kubeconfig-setup.sh`), `{}`, "kubeconfig-setup.sh"},
		{command(`unzip -d out -o key && rsync -o a.sh host: && curl -o log`), `{}`, "a.sh key"},
		{command("cat terraform.tfstate ../../outside ${path.cwd}/a.sh"), `{}`, "a.sh"},
		{command("true") + "\nconnection { private_key = file(\"key\") }", `{}`, ""},
		{`source = "a.sh"`, `{"source": "a.sh", "id": "log"}`, "a.sh"},
		{`text = templatefile("outer.tpl", {})`, `{"text": "?"}`, "a.sh outer.tpl"},
		{`sums = [for name in fileset(path.module, "./**/*.sh") : filemd5(abspath(name))]`, `{"sums": "?"}`, "**/*.sh a.sh dir/b c.sh kubeconfig-setup.sh"},
	} {
		var got []string
		for _, f := range files.Find(creating(row.body, row.planned), c, allPending).Files {
			got = append(got, f.Path)
		}
		if strings.Join(got, " ") != row.want {
			t.Errorf("%s: got %q, want %q", row.body, got, row.want)
		}
	}
}

func TestAFunctionMustGiveThePlannedValue(t *testing.T) {
	c := checkout(t, "a", "today", "policy", "{ \"a\": 1 }\n", "doc", "ports: [1, 2]")
	for _, row := range []struct{ body, planned, want string }{
		{`v = file("a")`, `{"v": "today"}`, ""},
		{`v = file("a")`, `{"v": "approved"}`, "a"},
		{`v = filebase64("a")`, `{"v": "dG9kYXk="}`, ""},
		{`v = file("a")`, `{"v": null}`, ""},
		{`v = file("policy")`, `{"v": "{\"a\":1}"}`, ""},
		{`v = file("gone")`, `{"v": "approved"}`, "gone"},
		{`v = fileexists("gone") ? file("gone") : "none"`, `{"v": "none"}`, ""},
		{`v = yamldecode(file("doc"))`, `{"v": {"ports": [2, 1]}}`, ""},
		{`v = yamldecode(file("doc"))`, `{"v": {"ports": [1, 2, 3]}}`, "doc"},
		{`v = yamldecode(file("doc"))`, `{"v": {"ports": [1, 2], "host": "a"}}`, "doc"},
		{"set {\nname = \"x\"\nvalue = file(\"a\")\n}", `{"set": [{"name": "rewritten", "value": "today", "type": "default"}]}`, ""},
		{"set {\nname = \"x\"\nvalue = file(\"a\")\n}", `{"set": [{"name": "x", "value": "approved"}]}`, "a"},
	} {
		plan := creating(row.body, row.planned)
		list := files.Find(plan, c, allPending)
		if got := addresses(list.Verify(files.Evidence{})); got != row.want {
			t.Errorf("%s for %s: got %q, want %q", row.body, row.planned, got, row.want)
		}
		// A provider may have rewritten the value, and does so again in a fresh plan.
		if got := addresses(list.Verify(files.Evidence{Fresh: plan})); got != "" {
			t.Errorf("%s: a fresh plan has not removed the doubt about %s", row.body, got)
		}
	}
}

func TestAnUnknownStringMustStartAsPlanned(t *testing.T) {
	c := checkout(t, "a", "today: ${id}")
	for _, body := range []string{`v = templatefile("a", { id = y_other.o.id })`, `v = "${templatefile("a", { id = 1 })}${y_other.o.id}"`} {
		plan := func(start string) *planfile.Plan {
			p := creating(body, "{}")
			p.Changes[0].After = map[string]planfile.Value{"v": planfile.Unknown{Prefix: start}}
			return p
		}
		for start, want := range map[string]string{"": "", "tod": "", "today: ": "", "approved: ": "a"} {
			if got := addresses(files.Find(plan(start), c, allPending).Verify(files.Evidence{Fresh: plan("today: ")})); got != want {
				t.Errorf("%s, planned to start with %q: got %q, want %q", body, start, got, want)
			}
		}
	}
}

func packaged(content string, at time.Time) string {
	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	members := tar.NewWriter(zipped)
	_ = members.WriteHeader(&tar.Header{Name: "common/values.yaml", Size: int64(len(content)), ModTime: at})
	_, _ = members.Write([]byte(content))
	_, _ = members.Close(), zipped.Close()
	return file.String()
}

func sealed(t *testing.T, plan *planfile.Plan, c files.Checkout) (file []byte, byHashAlone []string) {
	file, byHashAlone, err := files.Find(plan, c, allPending).Sealed(fixture.Zip(map[string][]byte{"tfplan": nil}), files.Seal{})
	if err != nil {
		t.Fatal(err)
	}
	return file, byHashAlone
}

func heldTo(t *testing.T, file []byte, plan *planfile.Plan, c files.Checkout, isPending func(string) bool) *files.List {
	seal, err := files.ReadSeal(file)
	if err != nil {
		t.Fatal(err)
	}
	return files.Find(plan, c, isPending).HoldTo(seal)
}

func TestAPackagedDependencyCountsByItsContent(t *testing.T) {
	const name = "chart/charts/common-1.0.0.tgz"
	c, plan := checkout(t, "chart/Chart.yaml", "name: app", name, packaged("reviewed", time.Unix(1, 0))), creating(`chart = "chart"`, `{"chart": "chart"}`)
	file, _ := sealed(t, plan, c)
	for content, want := range map[string]string{"reviewed": "", "edited": name} {
		write(t, c, name, packaged(content, time.Unix(2, 0)), "chart/Chart.lock", content)
		if got := addresses(heldTo(t, file, plan, c, allPending).Verify(files.Evidence{})); got != want {
			t.Errorf("%s: got %q, want %q", content, got, want)
		}
		if got := addresses(heldTo(t, file, plan, c, func(string) bool { return false }).Verify(files.Evidence{})); got != "" {
			t.Errorf("%s counts, although its step is done", got)
		}
	}
}

func withArchive(t *testing.T, c files.Checkout, name string) *planfile.Plan {
	sum, err := files.Hash(c.Resolve(name))
	digest, _ := hex.DecodeString(sum)
	if err != nil {
		t.Fatal(err)
	}
	plan := creating(`source = "`+name+`"`, `{"source": "`+name+`"}`)
	plan.State.Objects = append(plan.State.Objects, fixture.Object("data.archive_file.a", fmt.Sprintf(`{"output_path": %q, "output_base64sha256": %q}`, name, base64.StdEncoding.EncodeToString(digest))))
	return plan
}

func TestAnArchivePastTheLimitIsSealedByItsHashAlone(t *testing.T) {
	c := checkout(t, "big.zip", "")
	if err := os.Truncate(c.Resolve("big.zip"), files.MaxArchives+1); err != nil {
		t.Fatal(err)
	}
	if file, byHashAlone := sealed(t, withArchive(t, c, "big.zip"), c); len(file) > 1000 || fmt.Sprint(byHashAlone) != "[big.zip]" {
		t.Errorf("got %d bytes and %v", len(file), byHashAlone)
	}
}

func TestAnArchiveGoesOnlyWhereItsDataSourceSays(t *testing.T) {
	c := checkout(t, "f.zip", "approved")
	plan := withArchive(t, c, "f.zip")
	file, _ := sealed(t, plan, c)
	members, _ := wire.OpenArchive(file)
	text, _ := members.Read("tfreplan/seal.json")
	file, _ = members.With(map[string][]byte{"tfreplan/seal.json": bytes.ReplaceAll(text, []byte("f.zip"), []byte("main.tf"))})

	clean := checkout(t)
	placed, err := heldTo(t, file, plan, clean, allPending).PlaceArchives()
	archive, _ := clean.Read("f.zip")
	if other, _ := clean.Read("main.tf"); err != nil || fmt.Sprint(placed) != "[f.zip]" || string(archive) != "approved" || len(other) > 0 {
		t.Errorf("placed %v, with %q and %q: %v", placed, archive, other, err)
	}

	file, _ = members.With(map[string][]byte{"tfreplan/archives/" + fmt.Sprintf("%x", sha256.Sum256([]byte("approved"))): []byte("other")})
	if _, err := heldTo(t, file, plan, checkout(t), allPending).PlaceArchives(); err == nil {
		t.Error("content with another hash was put in place")
	}
}

// The first of these is format 1 as it was released. Each later tfreplan has to read it.
func TestReadingASeal(t *testing.T) {
	for text, want := range map[string]string{
		`{"format":1,"commit":"9f2c","files":[{"path":"a.sh","kind":"file","steps":["x_y.z"],"sha256":{"a.sh":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}}],"inputs":{"a":"00"}}`: "<nil>",
		`{"format":2,"files":{}}`:     "has format 2",
		`{"format":1,"files":[null]}`: "damaged",
		`{"format":1`:                 "damaged",
	} {
		seal, err := files.ReadSeal(fixture.Zip(map[string][]byte{"tfreplan/seal.json": []byte(text)}))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
		for content, want := range map[string]string{"": "", "edited": "a.sh"} {
			if got := addresses(files.Find(creating("", `{}`), checkout(t, "a.sh", content), allPending).HoldTo(seal).Verify(files.Evidence{})); err == nil && got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestRunsTakeTurnsOnlyWhereOneMayWriteTheFileOfAnother(t *testing.T) {
	c := checkout(t, "a.zip", "a", "b.zip", "b", "values", "")
	reader := creating(`v = file("values")`, `{"v": ""}`)
	for _, row := range []struct {
		first, second *planfile.Plan
		waits         bool
	}{{withArchive(t, c, "a.zip"), withArchive(t, c, "./a.zip"), true}, {withArchive(t, c, "a.zip"), withArchive(t, c, "b.zip"), false}, {reader, reader, false}} {
		ctx, cancel := context.WithCancel(t.Context())
		unlockFirst, _ := files.Find(row.first, c, allPending).Lock(ctx, nil)
		unlockSecond, err := files.Find(row.second, c, allPending).Lock(ctx, func(string) { cancel() })
		if (err != nil) != row.waits {
			t.Errorf("%v: got %v", row.second.Changes[0].After, err)
		}
		unlockFirst()
		unlockSecond()
		cancel()
	}
}

func allPending(string) bool { return true }
