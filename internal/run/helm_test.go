package run_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/renew"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// loggedDelete is a delete, or the opening of an ephemeral resource, that Terraform logs some minutes after noon.
type loggedDelete struct {
	address string
	minute  int
	failure fault
}

// replay is a fake Engine whose apply logs the given deletes.
type replay struct {
	*files
	deletes []loggedDelete
}

func (r replay) Apply(_ context.Context, _ *planfile.Plan, out engine.Output) (err error) {
	for _, d := range r.deletes {
		end := map[bool]string{true: "complete", false: "errored"}[d.failure == none]
		action := map[bool]string{true: "read", false: "delete"}[strings.HasPrefix(d.address, "ephemeral.")]
		for _, phase := range []string{"start", end} {
			_, _ = fmt.Fprintf(out.Stdout(), `{"type": "apply_%s", "@timestamp": %q, "hook": {"resource": {"addr": %q}, "action": %q}}`+"\n",
				phase, noon.Add(time.Duration(d.minute)*time.Minute).Format(time.RFC3339), d.address, action)
		}
		if d.failure != none {
			err = fail(out, d.address, d.failure)
		}
	}
	return err
}

func TestWhenAHelmDeleteIsBelieved(t *testing.T) {
	const frozen, unseen, static = "data.aws_eks_cluster_auth.main.token", "var.once", `"static"`
	const ephemeral = "ephemeral.aws_eks_cluster_auth.a"
	release := func(minute int) loggedDelete { return loggedDelete{address: "helm_release.a", minute: minute} }
	namespace := func(minute int, failure fault) loggedDelete {
		return loggedDelete{"kubernetes_namespace.a", minute, failure}
	}
	for name, c := range map[string]struct {
		helm, kubernetes, version string
		renew, revoked            bool
		deletes                   []loggedDelete
		believed                  bool
	}{
		"in the token's time":               {helm: frozen, deletes: []loggedDelete{release(14)}, believed: true},
		"but the token is revoked":          {helm: frozen, revoked: true, deletes: []loggedDelete{namespace(0, none), release(1), {address: "helm_release.b", minute: 2}}},
		"perhaps by a later step":           {helm: frozen, revoked: true, deletes: []loggedDelete{release(1), {address: "aws_eks_access_entry.a", minute: 2}}, believed: true},
		"after it":                          {helm: frozen, deletes: []loggedDelete{release(16)}},
		"by provider 2, which would fail":   {helm: frozen, version: "2.17.0", deletes: []loggedDelete{release(16)}, believed: true},
		"soon after its token was opened":   {helm: ephemeral + ".token", deletes: []loggedDelete{{address: ephemeral, minute: 10}, release(20)}, believed: true},
		"long after":                        {helm: ephemeral + ".token", deletes: []loggedDelete{{address: ephemeral, minute: 10}, release(30)}},
		"before Helm's next call is denied": {helm: static, deletes: []loggedDelete{release(1), {"helm_release.b", 5, "Error checking release existence: Unauthorized"}}},
		"before that fails otherwise":       {helm: static, deletes: []loggedDelete{release(1), {"helm_release.b", 5, invalid}}, believed: true},
		"with a static token":               {helm: static, deletes: []loggedDelete{release(16)}, believed: true},
		"with a token that is not seen":     {helm: unseen, deletes: []loggedDelete{release(1)}},
		"which works afterwards":            {helm: unseen, kubernetes: unseen, deletes: []loggedDelete{release(1), namespace(2, none)}, believed: true},
		"which worked only before":          {helm: unseen, kubernetes: unseen, deletes: []loggedDelete{namespace(0, none), release(1)}},
		"while another token works":         {helm: unseen, kubernetes: static, deletes: []loggedDelete{release(1), namespace(2, none)}},
		"followed by another such delete":   {helm: unseen, deletes: []loggedDelete{release(1), {address: "helm_release.b", minute: 2}}},
		"as the cluster rejects a token":    {helm: static, kubernetes: static, deletes: []loggedDelete{release(1), namespace(1, unauthorized)}},
		"long before it rejects one":        {helm: static, kubernetes: static, deletes: []loggedDelete{release(1), namespace(5, unauthorized)}, believed: true},
		"through a plugin that never came":  {helm: frozen, renew: true, deletes: []loggedDelete{release(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			plan := reality{token: "old"}.plan(noon, nil)
			plan.Changes, plan.Providers[fixture.Provider("helm").Source] = nil, map[bool]string{true: "3.1.2", false: c.version}[c.version == ""]
			plan.Modules = fixture.Modules("", fmt.Sprintf(`
variable "once" { ephemeral = true }
ephemeral "aws_eks_cluster_auth" "a" {}
data "aws_eks_cluster_auth" "main" { name = "prod" }
provider "helm" { kubernetes = { host = "h", token = %s } }
provider "kubernetes" { token = %s }`, c.helm, map[bool]string{true: "null", false: c.kubernetes}[c.kubernetes == ""]))
			for _, d := range c.deletes {
				if d.address != ephemeral {
					plan.Changes = append(plan.Changes, fixture.Change(d.address, planfile.Delete, "{}", "null"))
				}
			}
			f := newFiles(t, noon)
			result := run.Apply(context.Background(), f.add(plan), run.Options{
				Engine: replay{f, c.deletes}, Clock: f, Out: f, Scrubber: &secret.Scrubber{}, Workspace: "default", MaxRounds: 1,
				Freshness: freshness.Options{Now: noon, Policy: freshness.Never}, Rejects: func(context.Context, renew.Access) bool { return c.revoked },
				Renew: c.renew, Self: "/", Getenv: func(string) string { return "" },
			})
			done := slices.ContainsFunc(result.Done, func(step report.Step) bool { return step.Address == "helm_release.a" })
			if done != c.believed || !done && result.Outcome != report.Incomplete {
				t.Errorf("got %+v", result)
			}
		})
	}
}
