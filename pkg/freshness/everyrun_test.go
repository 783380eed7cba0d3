package freshness_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

func TestWarnsOfValuesThatDifferOnEveryRun(t *testing.T) {
	const arn = "arn:aws:sts::111:assumed-role/ci/run-1"
	step := func(body string) string { return "resource \"aws_vpc\" \"a\" {\n" + body + "\n}\n" }
	tagged := func(more string) string {
		return "provider \"aws\" {\ndefault_tags { tags = { By = local.me.arn } }\n" + more + "\n}\n" + step("")
	}
	for name, c := range map[string]struct {
		config string
		action planfile.Action
		want   string // a part of the one warning, or "" for none
	}{
		"the ARN":               {config: step(`tags = { By = local.me.arn }`), want: "reaches aws_vpc.a.tags. A re-plan is then likely to be refused. Give the AWS provider's assume_role a fixed session_name"},
		"the user ID":           {config: step(`name = local.me.user_id`), want: "data.aws_caller_identity.me holds the name of the caller's session"},
		"through a data source": {config: step(`policy = data.aws_iam_policy_document.p.json`), want: "reaches aws_vpc.a.policy"},
		"in default_tags":       {config: tagged(""), want: "reaches default_tags.tags.By of provider hashicorp/aws"},
		"in a provisioner":      {config: step(`provisioner "local-exec" { command = local.me.arn }`), want: "reaches a provisioner of aws_vpc.a"},
		"through each.value":    {config: step("for_each = { a = local.me.arn }\nname = each.value"), want: "reaches aws_vpc.a.name"},
		"the time":              {config: step(`name = formatdate("YYYYMMDDhhmm", plantimestamp())`), want: "plantimestamp() gives the time of the plan"},

		"a fixed session name":   {config: tagged(`assume_role { session_name = "run-1" }`)},
		"only the account":       {config: step(`name = "${split(":", local.me.arn)[4]}-${local.me.account_id}"`)},
		"only the year":          {config: step(`name = formatdate("YYYY", plantimestamp())`)},
		"a branch not taken":     {config: step(`name = coalesce("role", local.me.arn)`)},
		"a delete":               {config: step(`name = local.me.arn`), action: planfile.Delete},
		"under ignore_changes":   {config: step("name = local.me.arn\nlifecycle { ignore_changes = [name] }"), action: planfile.Update},
		"a plan with no changes": {config: tagged(""), action: planfile.NoOp},
	} {
		t.Run(name, func(t *testing.T) {
			if c.action == "" {
				c.action = planfile.Create
			}
			plan := &planfile.Plan{
				Created: noon, Changes: []planfile.Change{change("aws_vpc.a", c.action)},
				Modules: fixture.Modules("", "locals { me = data.aws_caller_identity.me }\n"+c.config),
				State: planfile.State{Objects: []planfile.Object{
					fixture.Object("data.aws_caller_identity.me", `{"account_id": "111", "arn": "`+arn+`", "user_id": "AROA:run-1"}`),
					fixture.Object("data.aws_iam_policy_document.p", `{"json": "{\"Principal\": \"`+arn+`\"}"}`),
				}},
			}
			got := freshness.Decide(plan, freshness.Options{Now: noon}).Warnings
			if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.want)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestCountsAreTerraformsOwn(t *testing.T) {
	imported := change("aws_vpc.imported", planfile.NoOp)
	imported.Import = "vpc-1"
	got := freshness.Decide(planWith(
		change("aws_vpc.new", planfile.Create), change("aws_vpc.again", planfile.DeleteThenCreate), change("aws_vpc.edited", planfile.Update),
		change("data.aws_vpc.later", planfile.Read), imported, change("aws_vpc.idle", planfile.NoOp),
	), freshness.Options{Now: noon}).Plan
	if got.Create != 2 || got.Update != 1 || got.Delete != 1 || got.Import != 1 {
		t.Errorf("got %+v", got)
	}
	want := []report.Pending{{Provider: "hashicorp/aws", Changes: 3, Reads: 1}}
	if diff := cmp.Diff(want, got.Pending); diff != "" {
		t.Error(diff)
	}
}

func TestAPlanWithNoChangesGetsNoAdvice(t *testing.T) {
	for action, advised := range map[planfile.Action]bool{planfile.NoOp: false, planfile.Update: true} {
		plan := planWith(change("helm_release.a", action))
		plan.Providers = map[string]string{fixture.Provider("helm").Source: "3.0.0"} // it has no block, so its login is at risk
		if got := freshness.Decide(plan, freshness.Options{Now: noon}).Advice; (len(got) > 0) != advised {
			t.Errorf("%s: got %q", action, got)
		}
	}
}

func TestAWarningNamesOnlyTheInstancesThatDiffer(t *testing.T) {
	plan := &planfile.Plan{
		Created: noon, Changes: []planfile.Change{change(`aws_vpc.a["fixed"]`, planfile.Create), change(`aws_vpc.a["timed"]`, planfile.Create)},
		Modules: fixture.Modules("", "resource \"aws_vpc\" \"a\" {\nfor_each = { fixed = \"x\", timed = plantimestamp() }\nname = each.value\n}"),
	}
	if got := freshness.Decide(plan, freshness.Options{Now: noon}).Warnings; len(got) != 1 || !strings.Contains(got[0], `reaches aws_vpc.a["timed"].name. `) {
		t.Errorf("got %q", got)
	}
}
