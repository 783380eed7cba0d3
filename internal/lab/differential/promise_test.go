//go:build lab

package differential

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfreplan/tfreplan/internal/lab"
	"github.com/tfreplan/tfreplan/internal/wire"
)

var stacks = flag.Int("stacks", 2, "how many stacks to generate; each gives about eight cases")

// TestAFinishedPlanEqualsOnePlainApply holds the promise to Terraform's own judgement. For each write of
// a generated plan in turn, the apply fails there and the data sources change. tfreplan then has to end
// with the state and the side effects of one uninterrupted apply: in the same run, or in a second one.
func TestAFinishedPlanEqualsOnePlainApply(t *testing.T) {
	lab.Need(t, "current", "previous")
	cluster, err := lab.Start()
	if err != nil {
		t.Fatal(err)
	}
	tfreplan := filepath.Join(t.TempDir(), "tfreplan")
	if out, err := exec.Command("go", "build", "-o", tfreplan, "../../../cmd/tfreplan").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var agreed atomic.Int64
	t.Cleanup(func() {
		cluster.Stop()
		t.Logf("%d cases agree", agreed.Load())
	})
	for number := range *stacks {
		tools := lab.Programs[number%4]
		t.Run(fmt.Sprint(number, "-", tools), func(t *testing.T) {
			t.Parallel()
			generated := generateStack(*seed, number)
			b := newBench(t, cluster, tools, generated)
			b.run(0, tools.Program(), "apply", "approved.tfplan")
			want, cuts := b.outcome(), slices.Concat(b.writes, generated.provisioned)
			for i, cut := range cuts {
				// A rejected token is met with another round. Any other error takes another run.
				sameRun := i%2 == number/4%2 && !slices.Contains(generated.provisioned, cut)
				b.reset(cut, map[bool]int{true: http.StatusUnauthorized, false: http.StatusUnprocessableEntity}[sameRun])
				if !sameRun {
					b.run(4, tfreplan, "apply", "--max-age=1h", "approved.tfplan")
				}
				b.run(0, tfreplan, "apply", "--max-age=1h", "approved.tfplan")
				if diff := cmp.Diff(want, b.outcome()); diff != "" || !strings.Contains(b.printed, "Error: ") {
					t.Fatalf("cut at %s (-plain +tfreplan):\n%s\n%s\n%s", cut, diff, b.printed, generated.after)
				}
				agreed.Add(1)
			}
		})
	}
}

// bench is a stack with an approved plan, and a proxy before its cluster that records and fails writes.
type bench struct {
	lab.Stack
	t       *testing.T
	role    *lab.Role
	objects string
	// printed is the output since the last reset.
	printed string
	// state and configMaps are as they were when the plan was made.
	state      []byte
	configMaps []configMapObject

	mu     sync.Mutex
	writes []string
	cut    string
	status int
}

type configMapObject struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Data map[string]string `json:"data"`
}

func check[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func newBench(t *testing.T, cluster *lab.Cluster, tools lab.Toolset, generated generatedStack) *bench {
	role := check[*lab.Role](t)(cluster.NewRole())
	t.Cleanup(role.Close)
	b := &bench{t: t, role: role, objects: "/api/v1/namespaces/" + role.Name + "/configmaps"}
	proxy := httptest.NewServer(b.proxy())
	t.Cleanup(proxy.Close)
	env := check[[]string](t)(tools.Setup(t.TempDir(), os.Getenv("PATH")))
	b.Stack = lab.Stack{Dir: t.TempDir(), Env: append(slices.Concat(env, lab.Quick), "HOME="+t.TempDir(), "TF_VAR_host="+proxy.URL, "TF_VAR_namespace="+role.Name)}
	b.write("pair/main.tf", stackModule)
	b.write("provision.sh", `if rm "fail-$1" 2>/dev/null; then echo '{"word": "changed"}' > input.json; exit 1; fi; echo "provisioned $1 with $2" >> effects`)
	b.write("input.json", `{"word": "approved"}`)
	b.write("main.tf", generated.before)
	b.run(0, tools.Program(), "init")
	check[bool](t)(true, lab.DropHashes(b.Dir))
	b.run(0, tools.Program(), "apply", "-auto-approve")
	b.write("terraform.tfstate", string(depose(b.read("terraform.tfstate"), generated.deposed)))
	for _, name := range generated.imported {
		check[string](t)(role.API("POST", b.objects, `{"metadata": {"name": "`+name+`"}, "data": {"value": "old"}}`))
	}
	b.write("main.tf", generated.after)
	b.run(0, tools.Program(), "plan", "-out=approved.tfplan")
	b.state, b.configMaps, b.writes = b.read("terraform.tfstate"), b.list(), nil
	return b
}

// depose sets the objects of some resources aside, as a create-before-destroy does that fails half way.
func depose(state []byte, names []string) []byte {
	for _, name := range names {
		state = regexp.MustCompile(`("name": "`+name+`",[^\[]*\[[^\[]*\[\s*\{)`).ReplaceAll(state, []byte(`$1 "deposed": "0000abcd",`))
	}
	return state
}

var configMapName = regexp.MustCompile(`cm-r\d-\w`)

func (b *bench) proxy() http.Handler {
	target, roots := check[*url.URL](b.t)(url.Parse(b.role.Host())), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(b.role.CA))
	relay, token := httputil.NewSingleHostReverseProxy(target), check[string](b.t)(b.role.Token())
	relay.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		if request.Method != http.MethodGet {
			b.mu.Lock()
			defer b.mu.Unlock()
			write := request.Method + " " + configMapName.FindString(request.URL.Path+string(body))
			if write == b.cut {
				b.cut = ""
				b.write("input.json", `{"word": "changed"}`)
				w.WriteHeader(b.status)
				return
			}
			b.writes = append(b.writes, write)
		}
		relay.ServeHTTP(w, request)
	})
}

func (b *bench) write(name, text string) {
	path := filepath.Join(b.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		b.t.Error(err)
	}
}

func (b *bench) read(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(b.Dir, name)) // a stack may have no effects
	return data
}

// run holds a program to an exit code.
func (b *bench) run(want int, program string, args ...string) {
	cmd := b.Command(b.t.Context(), program, args...)
	printed, _ := cmd.CombinedOutput()
	b.printed += string(printed)
	if code := cmd.ProcessState.ExitCode(); code != want {
		b.t.Fatalf("%s %v: exit code %d:\n%s\n%s", filepath.Base(program), args, code, b.printed, b.read("main.tf"))
	}
}

func (b *bench) list() []configMapObject {
	var list struct{ Items []configMapObject }
	check[bool](b.t)(true, json.Unmarshal([]byte(check[string](b.t)(b.role.API("GET", b.objects, ""))), &list))
	return list.Items
}

// reset puts all back as it was at the approval, and has one write or provisioner fail once.
func (b *bench) reset(cut string, status int) {
	check[string](b.t)(b.role.API("DELETE", b.objects, ""))
	for _, object := range b.configMaps {
		check[string](b.t)(b.role.API("POST", b.objects, string(check[[]byte](b.t)(json.Marshal(object)))))
	}
	for name, text := range map[string]string{"terraform.tfstate": string(b.state), "input.json": `{"word": "approved"}`, "effects": "", "fail-" + cut: ""} {
		b.write(name, text)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.printed, b.writes, b.cut, b.status = "", nil, cut, status
}

// chosen matches what differs from one apply to the next: random IDs, counters and the time.
var chosen = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|"(resource_version|serial)": ?"?\d+"?|\d{4}-\d\d-\d\dT[\d:]{8}Z`)

// outcome returns the state, the cluster's objects and the side effects, in a form that can be compared.
func (b *bench) outcome() map[string][]string {
	var state struct {
		Outputs   wire.Value
		Resources []wire.Value
		Checks    []struct {
			Address string `json:"config_addr"`
			Status  string
		} `json:"check_results"`
	}
	check[bool](b.t)(true, json.Unmarshal(chosen.ReplaceAllFunc(b.read("terraform.tfstate"), func(text []byte) []byte {
		return map[bool][]byte{true: []byte(`"chosen": 0`), false: []byte("chosen")}[text[0] == '"']
	}), &state))
	result := map[string][]string{
		"outputs": {fmt.Sprint(state.Outputs)}, "cluster": {fmt.Sprint(b.list())}, "writes": slices.Clone(b.writes), "effects": strings.Split(string(b.read("effects")), "\n"),
	}
	for _, resource := range state.Resources {
		result["resources"] = append(result["resources"], fmt.Sprint(resource))
	}
	for _, condition := range state.Checks {
		result["conditions"] = append(result["conditions"], condition.Address+" "+condition.Status)
	}
	for _, lines := range result {
		slices.Sort(lines)
	}
	return result
}
