package renew

import (
	"encoding/base64"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

func TestOnlyWhatPendingWorkNeedsIsRenewed(t *testing.T) {
	build := func(token, password, endpoint, role string) *planfile.Plan {
		plan := stack(token, "", sources+kubernetes+`
data "aws_ecr_authorization_token" "used" {}
data "aws_ecr_authorization_token" "idle" {}
resource "helm_release" "a" { repository_password = data.aws_ecr_authorization_token.used.password }
resource "helm_release" "b" { repository_password = data.aws_ecr_authorization_token.idle.password }`)
		for _, name := range []string{"used", "idle"} {
			addObject(plan, "data.aws_ecr_authorization_token."+name, fmt.Sprintf(`{"password": "%s-%s", "proxy_endpoint": %q}`, name, password, endpoint))
		}
		addChange(plan, "helm_release.a", planfile.Update, `{"repository_password": "stored"}`, `{"repository_password": "used-`+password+`"}`)
		plan.Backend.Config = value.Object{"role_arn": role}
		return plan
	}
	p := open(build(oldToken, "first", "approved", "plan"))
	if err := takeFrom(p, build(newToken, "second", "later", "apply")); err != nil {
		t.Fatal(err)
	}
	renewed := written(t, p)
	got := fmt.Sprint(renewed.State.Objects[1].Attributes, renewed.State.Objects[2].Attributes, renewed.Changes[1].Before, renewed.Changes[1].After, renewed.Backend.Config)
	want := "map[password:used-second proxy_endpoint:approved] map[password:idle-first proxy_endpoint:approved] map[repository_password:stored] map[repository_password:used-second] map[role_arn:apply]"
	if got != want || value.Text(renewed.State.Objects[0].Attributes, "token") != newToken {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestALoginThatIsKnownOnlyByItsUse(t *testing.T) {
	for name, c := range map[string]struct{ config, want string }{
		"in a provider's password": {`provider "kubernetes" { password = data.aws_ssm_parameter.a.value }`, "second"},
		"in an object of settings": {"provider \"kubernetes\" { login = local.login }\nlocals { login = { password = data.aws_ssm_parameter.a.value } }", "second"},
		"in a session's name":      {"provider \"kubernetes\" {\nassume_role { session_name = data.aws_ssm_parameter.a.value }\n}", "first"},
		"unused":                   {``, "first"},
		"in a step too":            {"provider \"kubernetes\" { password = data.aws_ssm_parameter.a.value }\nresource \"kubernetes_config_map\" \"a\" { data = md5(data.aws_ssm_parameter.a.value) }", "cannot be exchanged by itself"},
		"from a resource":          {`provider "kubernetes" { token = digitalocean_cluster.a.token }`, "stored values are never edited"},
	} {
		t.Run(name, func(t *testing.T) {
			build := func(secret string) *planfile.Plan {
				plan := stack(oldToken, "", "data \"aws_ssm_parameter\" \"a\" {}\nresource \"digitalocean_cluster\" \"a\" {}\n"+c.config)
				addObject(plan, "data.aws_ssm_parameter.a", `{"value": "`+secret+`"}`)
				addObject(plan, "data.aws_ssm_parameter.other", `{"value": "first"}`)
				addObject(plan, "digitalocean_cluster.a", `{"token": "`+secret+`"}`)
				return plan
			}
			p := open(build("first"))
			if err := takeFrom(p, build("second")); err != nil {
				if !strings.Contains(err.Error(), c.want) || len(c.want) < 10 {
					t.Fatal(err)
				}
				return
			}
			renewed := p.original
			if p.Exchanged() {
				renewed = written(t, p)
			}
			if got := fmt.Sprint(renewed.State.Objects[1].Attributes, renewed.State.Objects[2].Attributes); got != "map[value:"+c.want+"] map[value:first]" {
				t.Errorf("got %s", got)
			}
		})
	}
}

func put(t *testing.T, p *Plan, attributes string) error {
	t.Helper()
	minted, err := p.source(auth).Read(fixture.MintedState(attributes), noon)
	if err != nil {
		t.Fatal(err)
	}
	return p.Put(minted)
}

func TestPuttingACredentialIntoSteps(t *testing.T) {
	encoded := func(token string) string { return base64.StdEncoding.EncodeToString([]byte("token: " + token)) }
	for name, c := range map[string]struct {
		argument       string
		planned, want  value.Value
		stored, reason string
	}{
		"in text":                  {argument: `"Bearer ${local.token}"`, planned: "Bearer " + oldToken, want: "Bearer " + newToken},
		"in base64":                {argument: `base64encode("token: ${local.token}")`, planned: encoded(oldToken), want: encoded(newToken)},
		"beside another value":     {argument: `[local.token, "b"]`, planned: value.List{"b", oldToken}, want: value.List{"b", newToken}},
		"in a recorded start":      {argument: `"${local.token}${x_y.new.id}"`, planned: planfile.Unknown{Prefix: oldToken[:40]}, want: planfile.Unknown{}},
		"not in that start":        {argument: `"a-${x_y.new.id}"`, planned: planfile.Unknown{Prefix: "a-"}, want: planfile.Unknown{Prefix: "a-"}},
		"hashed":                   {argument: `sha256(local.token)`, planned: "a hash", reason: "computed from a credential"},
		"hashed in a list":         {argument: `[sha256(local.token), "b"]`, planned: value.List{"a hash", "b"}, reason: "computed from a credential"},
		"in an empty list":         {argument: `[for each in [] : local.token]`, planned: value.List{}, want: value.List{}},
		"kept by an idle resource": {argument: `"a"`, planned: "a", want: "a", stored: oldToken},
		"beside its hash":          {argument: `{ a = local.token, b = md5(local.token) }`, planned: value.Object{"a": oldToken, "b": "a hash"}, reason: "computed from a credential"},
		"kept by a resource":       {argument: `local.token`, planned: oldToken, stored: oldToken, reason: "holds the old credential"},
	} {
		t.Run(name, func(t *testing.T) {
			plan := stack(oldToken, "", sources+kubernetes+"resource \"x_y\" \"new\" {}\nresource \"kubernetes_config_map\" \"a\" { data = "+c.argument+" }")
			plan.Changes[0].After = value.Object{"data": c.planned}
			addChange(plan, "x_y.new", planfile.Create, "null", `{"id": "?"}`)
			addObject(plan, "x_y.old", fmt.Sprintf(`{"copy": %q}`, c.stored))
			p := open(plan)
			if err := put(t, p, fmt.Sprintf(`{"token": %q}`, newToken)); err != nil {
				t.Fatal(err)
			}
			if c.reason != "" {
				if _, err := p.Bytes(); err == nil || !strings.Contains(err.Error(), c.reason) {
					t.Fatalf("got %v", err)
				}
			} else if got := value.At(written(t, p).Changes[0].After, "data"); fmt.Sprint(got) != fmt.Sprint(c.want) {
				t.Errorf("got %v", got)
			}
		})
	}
}

// Karpenter's own example has a registry password under ignore_changes.
func TestAnIgnoredArgumentDoesNotUseItsCredential(t *testing.T) {
	for ignored, usable := range map[string]bool{"password": true, "values": false} {
		plan := stack(oldToken, "", sources+kubernetes+"resource \"helm_release\" \"a\" {\npassword = local.token\nlifecycle { ignore_changes = ["+ignored+"] }\n}")
		addChange(plan, "helm_release.a", planfile.Update, `{"password": "stored", "values": "old"}`, `{"password": "stored", "values": "new"}`)
		p := open(plan)
		if err := put(t, p, fmt.Sprintf(`{"token": %q}`, newToken)); err != nil {
			t.Fatal(err)
		}
		if _, err := p.Bytes(); (err == nil) != usable || open(plan).ReadAgain(p.source(auth)) != usable {
			t.Errorf("ignoring %s: got %v", ignored, err)
		}
	}
}

func TestNeededSources(t *testing.T) {
	plan := stack(oldToken, "", sources+`
data "aws_ssm_parameter" "login" {}
data "aws_ssm_parameter" "host" {}
provider "kubernetes" {
  password = data.aws_ssm_parameter.login.value
  host     = data.aws_ssm_parameter.host.value
}
output "token" { value = local.token }`)
	addObject(plan, "data.aws_ssm_parameter.login", `{"value": "a"}`)
	addObject(plan, "data.aws_ssm_parameter.host", `{"value": "b"}`)
	addObject(plan, "data.aws_eks_cluster_auth.idle", fmt.Sprintf(`{"token": %q}`, newToken))
	plan.Outputs = []planfile.Change{{Address: "output.token", Action: planfile.Create, After: oldToken}}
	if got := fmt.Sprint(open(plan).NeededSources()); got != "["+auth+" data.aws_ssm_parameter.login]" {
		t.Errorf("got %s", got)
	}
}

func TestAMintIsGivenTheFreshPlansCredentialAsItsArgument(t *testing.T) {
	build := func(token string) *planfile.Plan {
		plan := stack(token, "", sources+`data "external" "exchange" { query = local.token }`)
		addObject(plan, "data.external.exchange", fmt.Sprintf(`{"query": %q}`, token))
		return plan
	}
	p := open(build(oldToken))
	if err := takeFrom(p, build(newToken)); err != nil {
		t.Fatal(err)
	}
	file, _, err := p.source("data.external.exchange").MintingPlan(p.file, nil, "dir")
	if text := addedText(p.original, mustParse(t, file, err), ""); !strings.Contains(text, newToken) {
		t.Errorf("got %s", text)
	}
}

func TestAStepMustComeOutAsInTheFreshPlan(t *testing.T) {
	build := func(token, data string) *planfile.Plan {
		plan := stack(token, "", sources+kubernetes)
		plan.Changes[0].After = value.Object{"data": data}
		return plan
	}
	p := open(build(oldToken, oldToken))
	if err := takeFrom(p, build(newToken, oldToken)); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Bytes(); err == nil {
		t.Error("a copy that the fresh plan keeps was exchanged")
	}
}

// An encrypted state is read through show -json, which has another form.
func TestAMintIsReadFromShow(t *testing.T) {
	shown := `{"values": {"root_module": {"child_modules": [{"resources": [{"name": "other", "values": {}}, {"name": "tfreplan_mint", "values": {"token": %q}}]}]}}}`
	minted, err := open(stack(oldToken, "", sources)).source(auth).Read(fmt.Appendf(nil, shown, newToken), noon)
	if err != nil || fmt.Sprint(minted.Secrets()) != "["+newToken+"]" {
		t.Errorf("got %v and %v", minted, err)
	}
}

func TestAMintMustGiveTheSameKind(t *testing.T) {
	if err := put(t, open(stack(oldToken, "", sources+kubernetes)), fmt.Sprintf(`{"token": %q}`, fixture.JWT(`{"sub": "a"}`))); err == nil {
		t.Error("a JWT took the place of an EKS token")
	}
}

func TestSetVariable(t *testing.T) {
	plan := stack(oldToken, "", "variable \"a\" {}\nvariable \"b\" {}\nvariable \"unset\" { default = \"x\" }")
	plan.Variables = map[string]planfile.Variable{"a": {Value: "old"}, "b": {Value: "old"}}
	p := open(plan)
	if p.SetVariable("a", "new") != nil || p.SetVariable("b", "old") != nil || p.SetVariable("unset", "new") == nil {
		t.Fatal("only a variable that the plan holds can be set")
	}
	if got := written(t, p).Variables; got["a"].Value != "new" || got["b"].Value != "old" {
		t.Errorf("got %v", got)
	}
}

func TestEndingAndReadAgain(t *testing.T) {
	for name, c := range map[string]struct {
		config       string
		mode         planfile.Mode
		age          time.Duration
		ending, read bool
	}{
		"young":               {config: kubernetes, age: 9 * time.Minute},
		"about to end":        {config: kubernetes, age: 11 * time.Minute, ending: true, read: true},
		"unused":              {age: time.Hour},
		"in a destroy plan":   {config: kubernetes, mode: planfile.Destroy, age: time.Hour, ending: true},
		"in a step":           {config: `resource "kubernetes_config_map" "a" { data = local.token }`, age: time.Hour, ending: true},
		"in a provisioner":    {config: "resource \"kubernetes_config_map\" \"a\" {\nprovisioner \"x\" { command = local.token }\n}", age: time.Hour, ending: true},
		"its name in a step":  {config: kubernetes + `resource "kubernetes_config_map" "a" { data = ` + auth + `.name }`, age: time.Hour, ending: true, read: true},
		"behind another read": {config: kubernetes + "data \"vault_aws_access_credentials\" \"a\" {}\nprovider \"aws\" { secret_key = data.vault_aws_access_credentials.a.secret_key }", age: time.Hour, ending: true},
	} {
		t.Run(name, func(t *testing.T) {
			plan := stack(oldToken, "", sources+c.config)
			plan.Mode = c.mode
			addObject(plan, "data.vault_aws_access_credentials.a", `{"secret_key": "opaque", "lease_id": "l"}`)
			p := open(plan)
			ending := p.Ending(noon.Add(c.age))
			if read := len(ending) == 1 && p.ReadAgain(ending[0]); (len(ending) == 1) != c.ending || read != c.read {
				t.Fatalf("%d are ending, and read is %v", len(ending), read)
			}
			if !c.read {
				return
			}
			if added := written(t, p).Changes[1]; added.Address != auth || added.Action != planfile.Read || added.Provider != fixture.Provider("aws") {
				t.Errorf("got %+v", added)
			}
		})
	}
}

func TestAMintingPlanReadsAndDoesNothingElse(t *testing.T) {
	plan := stack(oldToken, "", `
data "vault_aws_access_credentials" "a" {}
provider "aws" {
  alias      = "east"
  secret_key = data.vault_aws_access_credentials.a.secret_key
}
module "eks" { providers = { aws = aws.east } }`, "eks", `data "aws_eks_cluster_auth" "x" { name = "$${literal}" }`)
	plan.Backend = planfile.Backend{Type: "s3", Workspace: "staging", Config: value.Object{"bucket": "real"}}
	plan.Targets, plan.Outputs = []string{"module.eks"}, []planfile.Change{{Address: "output.a", Action: planfile.Create, After: "a"}}
	addObject(plan, "data.vault_aws_access_credentials.a", `{"secret_key": "opaque", "lease_id": "l"}`)
	addObject(plan, "module.eks.data.aws_eks_cluster_auth.x", `{"name": "${literal}", "id": "computed"}`)
	plan.State.Objects[2].Provider.Address += ".east"
	p := open(plan)
	file, statePath, err := p.source("module.eks.data.aws_eks_cluster_auth.x").MintingPlan(p.file, nil, "private")
	minting := mustParse(t, file, err)
	previous, _ := minting.PreviousState()
	got := fmt.Sprintln(minting.Targets, minting.Backend, minting.Outputs, minting.State.Lineage+previous.Lineage, minting.State.Serial+previous.Serial, statePath)
	for _, change := range minting.Changes {
		got += fmt.Sprintln(change.Action, change.Address, path.Base(change.Provider.Address))
	}
	got += addedText(p.original, minting, "")
	want := `[data.aws_eks_cluster_auth.tfreplan_mint data.vault_aws_access_credentials.a] {local staging map[path:private/terraform.tfstate workspace_dir:private]} []  0 private/staging/terraform.tfstate
read data.aws_eks_cluster_auth.tfreplan_mint aws"].east
read data.vault_aws_access_credentials.a vault"]
{"data":{"aws_eks_cluster_auth":{"tfreplan_mint":{"name":"$${literal}","provider":"aws.east"}}}}`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	plan.State.Objects[2].Provider = fixture.Provider("aws")
	if open(plan).source("module.eks.data.aws_eks_cluster_auth.x").obstacle == nil {
		t.Error("the plan records another provider than the one that would mint")
	}
}
