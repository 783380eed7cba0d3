package run_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// failedApply is a fake Engine whose apply prints some events, fails, and leaves some objects in the state.
type failedApply struct {
	*files
	events     []string
	objects    []planfile.Object
	unreadable bool
}

func (f failedApply) Apply(_ context.Context, _ *planfile.Plan, out engine.Output) error {
	_, _ = fmt.Fprintln(out.Stdout(), strings.Join(f.events, "\n"))
	return errors.New("exit status 1")
}

func (f failedApply) States(context.Context, *planfile.Plan, []byte) ([]planfile.State, error) {
	if f.unreadable {
		return nil, errors.New("the backend does not answer")
	}
	return []planfile.State{{Objects: f.objects}}, nil
}

func (f failedApply) Rescue([]byte) (string, error) { return "rescued.tfstate", nil }

// logged returns the events of one operation, in the given phases.
func logged(address, action string, phases ...string) string {
	var lines []string
	for _, phase := range phases {
		lines = append(lines, fmt.Sprintf(`{"type": %q, "hook": {"resource": {"addr": %q}, "action": %q}}`, phase, address, action))
	}
	return strings.Join(lines, "\n")
}

func errorAt(address, summary string) string {
	return fmt.Sprintf(`{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": %q, "address": %q}}`, summary, address)
}

func failed(address, action, summary string) string {
	return logged(address, action, "apply_start", "apply_errored") + "\n" + errorAt(address, summary)
}

// errorInBlock is an error that names only a file and a block's header, as that of a condition does.
func errorInBlock(file, header string) string {
	return fmt.Sprintf(`{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "Resource postcondition failed", `+
		`"range": {"filename": %q}, "snippet": {"context": %q}}}`, file, header)
}

func TestWhatIsSaidAfterAFailedApply(t *testing.T) {
	const job, manifest, release, password = "kubernetes_job.a", "kubectl_manifest.a", "helm_release.a", "random_password.a"
	create := func(address, after string) planfile.Change {
		return fixture.Change(address, planfile.Create, "null", after)
	}
	update := func(address string) planfile.Change {
		return fixture.Change(address, planfile.Update, `{"name": "same", "body": "old"}`, `{"name": "same", "body": "new"}`)
	}
	tainted := func(address string) []planfile.Object {
		object := fixture.Object(address, "{}")
		object.Tainted = true
		return []planfile.Object{object}
	}
	withBody := func(address, body string) []planfile.Object {
		return []planfile.Object{fixture.Object(address, `{"name": "same", "body": "`+body+`"}`)}
	}
	exists := func(name string) string { return errorAt(`provider["x/kubernetes"]`+name, `jobs "n" already exists`) }
	made := func(address string) string { return logged(address, "create", "apply_start", "apply_complete") }
	for name, c := range map[string]struct {
		change planfile.Change
		apply  failedApply
		// login is the token of the kubernetes provider. writes is how often the apply saves the state.
		login  string
		writes uint64
		// want and unwanted are regular expressions for the outcome, the summary, the errors, the notes and the advice.
		want, unwanted string
	}{
		"a tainted Job": {
			change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", "timed out")}, objects: tainted(job)},
			want: "^incomplete.*Done: 0 of 1 approved step.*terraform untaint kubernetes_job.a.*For the rest",
		},
		"one whose provisioner failed": {
			change: create(job, "{}"), apply: failedApply{events: []string{logged(job, "create", "apply_start", "provision_start", "apply_errored"), errorAt(job, "failed")}, objects: tainted(job)},
			want: "its provisioner did not finish", unwanted: "untaint",
		},
		"one that cannot be read": {
			change: create(job, `{"metadata": [{"name": "n", "namespace": "ns"}]}`), want: "state rm kubernetes_job.a.*import kubernetes_job.a ns/n`", unwanted: "untaint",
			apply: failedApply{events: []string{failed(job, "create", `Unexpected Identity Change Current Identity: x "kind":cty.NullVal`)}, objects: tainted(job)},
		},
		"a tainted release": {
			change: create(release, `{"name": "n", "namespace": "ns"}`), apply: failedApply{events: []string{failed(release, "create", "hooks failed")}, objects: tainted(release)},
			want: "helm history n --namespace ns", unwanted: "untaint",
		},
		"a manifest that exists": {
			change: create("kubernetes_manifest.a", `{"manifest": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}}}`),
			apply:  failedApply{events: []string{failed("kubernetes_manifest.a", "create", `nodes "n" already exists`)}}, want: "apiVersion=v1,kind=Node,name=n`",
		},
		"a replace under the same name": {
			change: fixture.Change(job, planfile.CreateThenDelete, `{"name": "n"}`, `{"name": "n"}`),
			apply:  failedApply{events: []string{failed(job, "create", `jobs "n" already exists`)}}, want: "another name", unwanted: "import",
		},
		"an update that only the state has": {
			change: update(manifest), apply: failedApply{events: []string{failed(manifest, "update", "invalid")}, objects: withBody(manifest, "new")},
			want: "plan -replace=kubectl_manifest.a", unwanted: "make a new plan",
		},
		"one that the state lacks too": {
			change: update(manifest), apply: failedApply{events: []string{failed(manifest, "update", "invalid")}, objects: withBody(manifest, "old")},
			want: "make a new plan", unwanted: "-replace",
		},
		"one that a refresh corrects": {
			change: update(job), apply: failedApply{events: []string{failed(job, "update", "invalid")}, objects: withBody(job, "new")},
			want: "make a new plan", unwanted: "-replace",
		},
		"a new password in an error": {
			change: create(password, `{"result": "?"}`), want: `x_y.z: bad \(sensitive\)`, unwanted: "made-just-now",
			apply: failedApply{events: []string{made(password), errorAt("x_y.z", "bad made-just-now")}, objects: []planfile.Object{fixture.Object(password, `{"result": "made-just-now"}`)}},
		},
		"which cannot be looked up": {
			change: create(password, `{"result": "?"}`), apply: failedApply{events: []string{made(password), errorAt("x_y.z", "bad made-just-now")}, unreadable: true},
			want: "not shown", unwanted: "made-just-now",
		},
		"no secret was made": {change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", "invalid")}, unreadable: true}, want: "a: invalid"},
		"a secret that was read": {
			change: fixture.Change("data.random_x.a", planfile.Read, "null", "{}"), want: "not shown",
			apply: failedApply{events: []string{logged("data.random_x.a", "read", "apply_start", "apply_complete"), errorAt("x_y.z", "bad")}, unreadable: true},
		},
		"an error at the limit": {change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", strings.Repeat("x", 2000))}}, want: `x{1000}x{1000}\[`},
		"advice for three errors": {
			change: create(job, "{}"), want: `import .provider[^ ]*c.`, unwanted: `import .provider[^ ]*d. `,
			apply: failedApply{events: []string{exists("a"), exists("b"), exists("c"), exists("d")}},
		},
		"a long error": {change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", strings.Repeat("x", 2001))}}, want: `: x{1000}x{1000}\.\.\.`},
		"a state that was printed": {
			change: create(job, "{}"), apply: failedApply{events: []string{made(job), `{"type": "log", "state": {}}`, errorAt("", "Failed to persist state")}},
			want: "could not be saved.*state push rescued.tfstate", unwanted: "neither to the backend",
		},
		"a lock that was left": {change: create(job, "{}"), apply: failedApply{events: []string{made(job), errorAt("", "Error releasing the state lock")}}, want: "still locked", unwanted: "still locked.*still locked"},
		"a condition": {
			change: create(job, "{}"), apply: failedApply{events: []string{made(job), errorInBlock("main.tf", `resource "kubernetes_job" "a"`)}},
			want: "had no step left to run.*does not hold for kubernetes_job.a,.*outputs may not have been saved",
		},
		"one in a module":         {change: create(job, "{}"), apply: failedApply{events: []string{errorInBlock("m/main.tf", `data "x_y" "z"`)}}, want: "hold for module.m.data.x_y.z,"},
		"nothing was begun":       {change: create(job, "{}"), apply: failedApply{events: []string{errorAt("", "invalid")}}, want: "^failed.*Nothing was changed", unwanted: "new plan"},
		"but the state saved":     {change: create(job, "{}"), apply: failedApply{events: []string{errorAt("", "invalid")}}, writes: 1, want: "^failed.*refreshed state was saved.*stale"},
		"a variable's token":      {change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", "Unauthorized")}}, login: "var.token", want: "keeps the value.*--refresh-var token", unwanted: "access-entry"},
		"one that has changed":    {change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", "invalid")}}, login: "var.changed", want: "TF_VAR_changed has changed"},
		"a kubeconfig's token":    {change: create(job, "{}"), apply: failedApply{events: []string{errorAt("", "Unauthorized")}}, login: "null", want: "update-kubeconfig", unwanted: "access-entry"},
		"and no token's fault":    {change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", `jobs is forbidden: User "u"`)}}, login: "var.changed", want: "TF_VAR_changed has changed.*lacks rights"},
		"an error of no provider": {change: create(job, "{}"), apply: failedApply{events: []string{errorAt("", "invalid")}}, login: "var.changed", want: "invalid", unwanted: "TF_VAR"},
		"a token that was new":    {change: create(job, "{}"), apply: failedApply{events: []string{failed(job, "create", "Unauthorized")}}, want: "access-entry", unwanted: "kubeconfig"},
		"an unnamed failure of another provider": {
			change: create("vault_thing.a", "{}"), apply: failedApply{events: []string{logged("vault_thing.a", "create", "apply_start", "apply_errored"), errorAt("", "Unauthorized")}},
			want: "other : Unauthorized", unwanted: "access-entry|--provider",
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := reality{token: "old", serial: 7}.plan(noon, nil)
			plan.Changes = []planfile.Change{c.change}
			plan.Variables = map[string]planfile.Variable{"token": {Value: "frozen"}, "changed": {Value: "frozen"}}
			plan.Modules = fixture.Modules("m", "", "", `
variable "token" {}
variable "changed" {}
data "aws_eks_cluster_auth" "main" {}
provider "kubernetes" { token = `+cmp.Or(c.login, "data.aws_eks_cluster_auth.main.token")+` }`)
			c.apply.files = newFiles(t, noon)
			c.apply.today.serial = plan.State.Serial + c.writes
			opts := c.apply.options()
			opts.Engine, opts.Renew, opts.MaxRounds = c.apply, false, 1
			opts.Getenv = func(name string) string { return map[string]string{"TF_VAR_changed": "today"}[name] }
			result := run.Apply(context.Background(), c.apply.add(plan), opts)
			said := fmt.Sprint(result.Outcome, " ", result.Summary)
			for _, e := range result.Errors {
				said += fmt.Sprintf(" %s %s: %s", e.Kind, e.Address, e.Summary)
			}
			said += fmt.Sprint(result.NotDone, result.Advice)
			if !regexp.MustCompile(c.want).MatchString(said) || c.unwanted != "" && regexp.MustCompile(c.unwanted).MatchString(said) {
				t.Errorf("want %q and not %q in:\n%s", c.want, c.unwanted, said)
			}
		})
	}
}
