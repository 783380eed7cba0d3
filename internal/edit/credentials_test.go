package edit

import (
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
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
	takeFrom(p, build(newToken, "second", "later", "apply"))
	renewed := written(t, p)
	got := fmt.Sprint(renewed.State.Objects[1].Attributes, renewed.State.Objects[0].Attributes, renewed.Changes[1].Before, renewed.Changes[1].After, renewed.Backend.Config)
	want := "map[password:used-second proxy_endpoint:approved] map[password:idle-first proxy_endpoint:approved] map[repository_password:stored] map[repository_password:{}] map[role_arn:apply]"
	if got != want || value.Text(renewed.State.Objects[2].Attributes, "token") != newToken {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestALoginGoesIntoItsProvidersBlockAlone(t *testing.T) {
	const stored, literal = "data.aws_ssm_parameter.a.value", `${sensitive(\"second\")}`
	for name, c := range map[string]struct{ settings, others, want string }{
		"a password":               {settings: "password = " + stored, want: `{"password":"` + literal + `"}`},
		"in a step too":            {"password = " + stored, `resource "kubernetes_config_map" "a" { data = ` + stored + ` }`, `{"password":"` + literal + `"}`},
		"from a resource":          {settings: "token = digitalocean_cluster.a.token", want: `{"token":"` + literal + `"}`},
		"in a block":               {settings: "login {\nrole = \"r\"\npassword = " + stored + "\n}", want: `{"login":[{"password":"` + literal + `","role":"r"}]}`},
		"in the second of a list":  {settings: `all = [{ password = "x" }, { password = ` + stored + ` }]`, want: `{"all":[{"password":"x"},{"password":"` + literal + `"}]}`},
		"in an object of settings": {"login = local.login", "locals { login = { password = " + stored + " } }", `${merge(local.login\n, { \"password\" = (sensitive(\"second\")`},
		"in a session's name":      {settings: "assume_role { session_name = " + stored + " }"},
		"unused":                   {},
	} {
		t.Run(name, func(t *testing.T) {
			build := func(secret string) *planfile.Plan {
				plan := stack(oldToken, "", "data \"aws_ssm_parameter\" \"a\" {}\nresource \"digitalocean_cluster\" \"a\" {}\nprovider \"kubernetes\" {\n"+c.settings+"\n}\n"+c.others)
				addObject(plan, "data.aws_ssm_parameter.a", `{"value": "`+secret+`"}`)
				addObject(plan, "digitalocean_cluster.a", `{"token": "`+secret+`"}`)
				return plan
			}
			p := open(build("first"))
			takeFrom(p, build("second"))
			renewed := written(t, p)
			if text := addedText(p.plan, renewed); !strings.Contains(text, c.want) || c.want == "" && text != "" || strings.Contains(fmt.Sprint(renewed.State), "second") {
				t.Errorf("got %s and %v", text, renewed.State)
			}
		})
	}
}

// Vault issues a user's name with each lease. It may be the name of something else too.
func TestAShortCredentialIsExchangedOnlyWhereItWasIssued(t *testing.T) {
	build := func(username string) *planfile.Plan {
		plan := stack(oldToken, "", `
data "vault_ldap_dynamic_credentials" "a" {}
resource "kubernetes_config_map" "a" {
  user     = data.vault_ldap_dynamic_credentials.a.username
  database = data.vault_ldap_dynamic_credentials.a.role_name
}`)
		addObject(plan, "data.vault_ldap_dynamic_credentials.a", `{"lease_id": "l", "role_name": "shopping", "username": "`+username+`"}`)
		plan.Changes[0].After = value.Object{"user": username, "database": "shopping"}
		return plan
	}
	p := open(build("shopping"))
	takeFrom(p, build("shopping_clone"))
	renewed := written(t, p)
	if got := fmt.Sprint(renewed.State.Objects[1].Attributes, renewed.Changes[0].After); got != "map[lease_id:l role_name:shopping username:shopping_clone] map[database:shopping user:{}]" {
		t.Errorf("got %s", got)
	}
}

func TestThePluginPassesTheGateInEachLayout(t *testing.T) {
	const emptyExec = "dynamic \"exec\" {\nfor_each = []\ncontent {}\n}\n"
	for name, c := range map[string]struct{ provider, version, block string }{
		"top level":       {"kubernetes", "3.0.0", "provider \"kubernetes\" {\ntoken = local.token\n" + emptyExec + "}"},
		"an object":       {"helm", "3.0.0", `provider "helm" { kubernetes = { host = "h", insecure = true, token = local.token } }`},
		"one expression":  {"helm", "3.0.0", "locals { all = { token = local.token } }\nprovider \"helm\" { kubernetes = local.all }"},
		"a block":         {"helm", "2.17.0", "provider \"helm\" {\nkubernetes {\ntoken = local.token\n" + emptyExec + "}\n}"},
		"a dynamic block": {"helm", "2.17.0", "provider \"helm\" {\ndynamic \"kubernetes\" {\nfor_each = [local.token]\niterator = t\ncontent { token = t.value }\n}\n}"},
		"a block in JSON": {"helm", "2.17.0", `{"provider": {"helm": {"kubernetes": {"insecure": true, "token": "${local.token}"}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			plan := stack(oldToken, "", c.block)
			plan.Modules[""].Files["sources.tf"] = []byte(sources)
			plan.Changes[0].Provider = fixture.Provider(c.provider)
			plan.Providers[plan.Changes[0].Provider.Source] = c.version
			p := open(plan)
			if text := addedText(p.plan, written(t, p, "tfreplan", "socket")); !strings.Contains(text, gate.RequestVariable) {
				t.Errorf("got %q for %+v", text, p.Logins()[0])
			}
		})
	}
}

func put(t *testing.T, p *Copy, attributes string) error {
	t.Helper()
	minted, err := ReadMinted(p.Source(auth), fixture.MintedState(attributes), noon)
	if err != nil {
		t.Fatal(err)
	}
	return p.Put(p.Source(auth), minted)
}

func TestPuttingACredentialIntoSteps(t *testing.T) {
	const template = `templatefile("a", { token = local.token })`
	left := planfile.Unknown{}
	encoded := func(token string) string { return base64.StdEncoding.EncodeToString([]byte("token: " + token)) }
	for name, c := range map[string]struct {
		argument       string
		planned, want  value.Value
		stored, reason string
	}{
		"in text":                {argument: `"Bearer ${local.token}"`, planned: "Bearer " + oldToken, want: left},
		"hashed":                 {argument: `sha256(local.token)`, planned: "a hash", want: left},
		"beside another value":   {argument: `{ a = local.token, b = "b" }`, planned: value.Object{"a": oldToken, "b": "b"}, want: value.Object{"a": left, "b": "b"}},
		"through another step":   {argument: `x_y.new.sum`, planned: "a hash", want: left},
		"in a recorded start":    {argument: `"${local.token}${x_y.new.id}"`, planned: planfile.Unknown{Prefix: oldToken[:40]}, want: left},
		"not in that start":      {argument: `"a-${x_y.new.id}"`, planned: planfile.Unknown{Prefix: "a-"}, want: planfile.Unknown{Prefix: "a-"}},
		"in an empty list":       {argument: `[for each in [] : local.token]`, planned: value.List{}, want: value.List{}},
		"from a resource":        {argument: `x_y.old.copy`, planned: oldToken, stored: oldToken, want: oldToken},
		"in a template":          {argument: template, planned: "Bearer " + oldToken, want: "Bearer " + newToken},
		"in a template's base64": {argument: "base64encode(" + template + ")", planned: encoded(oldToken), want: encoded(newToken)},
		"beside a file":          {argument: `[local.token, file("b")]`, planned: value.List{oldToken, "b"}, want: value.List{newToken, "b"}},
		"in a template's hash":   {argument: "sha256(" + template + ")", planned: "a hash", reason: "--ignore 'kubernetes_config_map.a:data'"},
		"which is ignored":       {argument: "{ ignored = sha256(" + template + ") }", planned: value.Object{"ignored": "a hash"}, want: value.Object{"ignored": left}},
		"an ignored path":        {argument: `{ ignored = path.cwd, b = path.cwd }`, planned: value.Object{"ignored": "/a", "b": "/a"}, want: value.Object{"ignored": left, "b": "/a"}},
		"an ignored constant":    {argument: `{ ignored = "a" }`, planned: value.Object{"ignored": "a"}, want: value.Object{"ignored": "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			plan := stack(oldToken, "", sources+kubernetes+"resource \"x_y\" \"new\" { sum = md5(local.token) }\nresource \"kubernetes_config_map\" \"a\" { data = "+c.argument+" }")
			plan.Changes[0].After = value.Object{"data": c.planned}
			addChange(plan, "x_y.new", planfile.Create, "null", `{"id": "?", "sum": "a hash"}`)
			addObject(plan, "x_y.old", fmt.Sprintf(`{"copy": %q}`, c.stored))
			p := open(plan)
			if err := put(t, p, fmt.Sprintf(`{"token": %q}`, newToken)); err != nil {
				t.Fatal(err)
			}
			if c.reason != "" {
				if _, err := p.Write(nil); err == nil || !strings.Contains(err.Error(), c.reason) {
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
		if got := value.At(written(t, p).Changes[1].After, "password"); (got == "stored") != usable || open(plan).ReadAgain(p.Source(auth)) != usable {
			t.Errorf("ignoring %s: got %v", ignored, got)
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
		plan := stack(token, "", sources+`data "external" "exchange" { query = local.token }`+"\nprovider \"kubernetes\" { token = data.external.exchange.query }")
		addObject(plan, "data.external.exchange", fmt.Sprintf(`{"query": %q}`, token))
		return plan
	}
	p := open(build(oldToken))
	takeFrom(p, build(newToken))
	copied, _ := p.Write(nil)
	file, _, err := MintingPlan(p.plan, copied.File, p.Source("data.external.exchange"), nil, "dir")
	if text := addedText(p.plan, mustParse(t, file, err)); !strings.Contains(text, newToken) {
		t.Errorf("got %s", text)
	}
}

// An encrypted state is read through show -json, which has another form.
func TestAMintIsReadFromShow(t *testing.T) {
	shown := `{"values": {"root_module": {"child_modules": [{"resources": [{"name": "other", "values": {}}, {"name": "tfreplan_mint", "values": {"token": %q}}]}]}}}`
	minted, err := ReadMinted(open(stack(oldToken, "", sources)).Source(auth), fmt.Appendf(nil, shown, newToken), noon)
	if err != nil || len(minted) != 1 || minted[0].Secret != newToken {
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
	p.SetVariable("a", "new")
	p.SetVariable("b", "old")
	p.SetVariable("unset", "new")
	if got := written(t, p).Variables; got["a"].Value != "new" || got["b"].Value != "old" || got["unset"].Value != "new" {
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
			ending := slices.DeleteFunc(p.Issuers(), func(s *login.Source) bool { return !p.IsEnding(s, noon.Add(c.age)) })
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
	file, statePath, err := MintingPlan(p.plan, p.plan.File, p.Source("module.eks.data.aws_eks_cluster_auth.x"), nil, "private")
	if _, err := gate.AdmitMint(file, "private"); err != nil {
		t.Error(err)
	}
	minting := mustParse(t, file, err)
	previous, _ := minting.PreviousState()
	got := fmt.Sprintln(minting.Targets, minting.Backend, minting.Outputs, minting.State.Lineage+previous.Lineage, minting.State.Serial+previous.Serial, statePath)
	for _, change := range minting.Changes {
		got += fmt.Sprintln(change.Action, change.Address, path.Base(change.Provider.Address))
	}
	got += addedText(p.plan, minting)
	want := `[data.aws_eks_cluster_auth.tfreplan_mint data.vault_aws_access_credentials.a] {local staging map[path:private/terraform.tfstate workspace_dir:private]} []  0 private/staging/terraform.tfstate
read data.aws_eks_cluster_auth.tfreplan_mint aws"].east
read data.vault_aws_access_credentials.a vault"]
{"data":{"aws_eks_cluster_auth":{"tfreplan_mint":{"name":"$${literal}","provider":"aws.east"}}}}`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	plan.State.Objects[2].Provider = fixture.Provider("aws")
	if open(plan).Source("module.eks.data.aws_eks_cluster_auth.x").Obstacle == nil {
		t.Error("the plan records another provider than the one that would mint")
	}
}

// The gate admits a host only where it is read from the kubeconfig that the approved block names.
func TestAGeneratedKubeconfigGivesWayToThePlugin(t *testing.T) {
	const fromFile = "config_path = local_sensitive_file.a.filename\n"
	const cluster = "clusters: [{cluster: {server: h, certificate-authority-data: Y2E=}}]\n"
	user := "users: [{user: {token: " + oldToken + "}}]\n"
	for name, c := range map[string]struct {
		settings, content string
		keptAlive         bool
	}{
		"one cluster and a token": {fromFile, cluster + user, true},
		"a host of its own":       {fromFile + `host = "other"`, cluster + user, false},
		"a token of its own":      {fromFile + `token = local.token`, cluster + user, false},
		"a proxy":                 {fromFile, strings.Replace(cluster, "server", "proxy-url: p, server", 1) + user, false},
		"two clusters":            {fromFile, strings.Replace(cluster, "[", "[{}, ", 1) + user, false},
		"not known yet":           {fromFile, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			plan := stack(oldToken, "", sources+"resource \"local_sensitive_file\" \"a\" { content = local.token }\nprovider \"kubernetes\" {\n"+c.settings+"\n}")
			plan.Changes = append(plan.Changes, fixture.Change("local_sensitive_file.a", planfile.Create, "null", fmt.Sprintf(`{"filename": "k", "content": %q}`, c.content)))
			p := open(plan)
			if text := addedText(p.plan, written(t, p, "tfreplan", "socket")); strings.Contains(text, `"config_path":null`) != c.keptAlive || (text != "") != c.keptAlive {
				t.Errorf("got %q for %+v", text, p.Logins()[0].Login)
			}
		})
	}
}
