package run_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

var update = flag.Bool("update", false, "rewrite the reviews in testdata")

func eksPlan() *planfile.Plan {
	nodes := fixture.Change("aws_eks_node_group.main", planfile.CreateThenDelete, `{"id": "a"}`, `{"id": "?"}`)
	nodes.ForcedBy = []planfile.Path{{"subnet_ids"}, {"labels", "hunter2-the-secret"}, {"launch_template", "0", "name"}}
	plan := &planfile.Plan{
		Modules: fixture.Modules("", `
data "aws_eks_cluster_auth" "main" { name = "prod" }
variable "token" {}
provider "helm" { kubernetes = { token = data.aws_eks_cluster_auth.main.token } }
provider "kubernetes" { token = var.token }
resource "helm_release" "ingress" { chart = "ingress-nginx" }
resource "kubernetes_namespace_v1" "team" {
  metadata { name = plantimestamp() }
}`),
		Variables: map[string]planfile.Variable{"token": {Value: fixture.EKSToken("20250101T120000Z")}},
		Providers: map[string]string{fixture.Provider("aws").Source: "6.0.0"},
		Changes: []planfile.Change{
			nodes,
			fixture.Change("helm_release.ingress", planfile.Create, "null", `{"chart": "ingress-nginx", "repository": "https://charts.example.com", "version": "4.11.2"}`),
			fixture.Change("kubernetes_namespace_v1.team", planfile.Create, "null", `{}`),
			fixture.Change("kubernetes_config_map_v1.old[\"@everyone <b>\"]", planfile.Delete, `{}`, "null"),
		},
		State: planfile.State{Objects: []planfile.Object{
			fixture.Object("data.aws_eks_cluster_auth.main", fmt.Sprintf(`{"name": "prod", "token": %q}`, fixture.EKSToken("20250101T120000Z"))),
			fixture.Object("data.aws_ssm_parameter.ami", `{"name": "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/release_version"}`),
			fixture.Object("data.aws_ssm_parameter.own", `{"name": "/team/latest"}`),
		}},
	}
	for _, change := range plan.Changes {
		plan.Providers[change.Provider.Source] = "3.0.0"
	}
	return plan
}

func TestWhatAReviewerSees(t *testing.T) {
	large := &planfile.Plan{}
	for i := range 2000 {
		change := fixture.Change(fmt.Sprintf("aws_instance.worker[%d]", i), planfile.DeleteThenCreate, `{}`, `{}`)
		change.ForcedBy = []planfile.Path{{"ami"}}
		large.Changes = append(large.Changes, change)
	}
	large.Changes[1999] = fixture.Change("aws_rds_cluster.orders", planfile.Delete, `{}`, "null")
	small := &planfile.Plan{Changes: []planfile.Change{fixture.Change("aws_s3_bucket.logs", planfile.Update, `{}`, `{}`)}}
	for name, plan := range map[string]*planfile.Plan{"small": small, "eks": eksPlan(), "large": large} {
		t.Run(name, func(t *testing.T) {
			plan.Created = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
			inspection := run.Inspect(plan, run.Options{Freshness: freshness.Options{Now: plan.Created, MaxAge: time.Minute}, Renew: true, Getenv: func(string) string { return "" }})
			if name == "eks" {
				inspection.Plan.Files = []report.PlanFile{{Path: "charts/app"}, {Path: "scripts/smoke.sh"}}
				inspection.Plan.Sealed, inspection.Plan.Commit = true, strings.Repeat("9f2c", 10)
			}
			path, got := "testdata/review-"+name+".md", render.InspectionMarkdown(inspection, "envs/prod", &secret.Scrubber{})
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || string(want) != got {
				t.Errorf("%v\n%s\nIf the change is meant, run this test with -update", err, got)
			}
			const githubComment = 65536
			if len(got) > githubComment/2 || name == "small" && strings.Count(got, "\n") > 3 {
				t.Errorf("it takes %d bytes", len(got))
			}
		})
	}
}

func TestAWarningOfASharedValueNamesNoSecretKey(t *testing.T) {
	plan := &planfile.Plan{Modules: fixture.Modules("", `
locals { id = uuid() }
resource "x_y" "a" { data = { hunter2 = local.id } }
resource "x_y" "b" { data = { hunter2 = local.id } }`)}
	for _, addr := range []string{"x_y.a", "x_y.b"} {
		change := fixture.Change(addr, planfile.Create, "null", `{"data": {"hunter2": "?"}}`)
		change.Sensitive = []planfile.Path{{"data", "hunter2"}, {"data"}}
		plan.Changes = append(plan.Changes, change)
	}
	if got := fmt.Sprint(run.Inspect(plan, run.Options{}).Warnings); strings.Contains(got, "hunter2") || !strings.Contains(got, "--ignore x_y.a:data --ignore x_y.b:data ") {
		t.Errorf("got %s", got)
	}
}
