package run_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/run"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

var (
	noon        = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	tokenByName = map[string]string{
		"old": fixture.EKSToken("20250101T120000Z"), "new": fixture.EKSToken("20250101T130000Z"),
		"minted": fixture.EKSToken("20250101T130001Z"), "foreign": fixture.EKSToken("20250101T130002Z"),
	}
)

// reality is what a plan of the stack below would find.
type reality struct {
	token, ami, roles, replicas string
	serial                      uint64
	mode                        planfile.Mode
	// more is further configuration. stamp adds a step whose provisioner uses plantimestamp().
	more  string
	stamp bool
	// targetError is how a plan with -target fails, and mintError how a mint does.
	targetError, mintError fault
	// template adds a step that is given the token through a template, which has been edited since.
	template bool
	// zip adds a step that uploads an archive with this hash.
	zip string
	// secret adds a step that writes the token to a secret. It is what the secret holds before: "none", or a token's name.
	secret string
}

// onDisk is the hash of each file.
const onDisk = "on disk"

const stackText = `
data "aws_eks_cluster_auth" "main" { name = "prod" }
data "aws_ami" "latest" {}
provider "kubernetes" { token = data.aws_eks_cluster_auth.main.token }
resource "aws_node_group" "nodes" { ami = data.aws_ami.latest.id }
resource "kubernetes_config_map" "a" { data = { roles = "approved" } }
resource "terraform_data" "stamp" {
  provisioner "local-exec" { command = plantimestamp() }
}
`

func (r reality) plan(made time.Time, targets []string) *planfile.Plan {
	object := func(roles string) string {
		return fmt.Sprintf(`{"data": {"roles": %q, "replicas": %q}}`, roles, r.replicas)
	}
	plan := &planfile.Plan{
		Created: made, Mode: r.mode, Targets: targets, Modules: fixture.Modules("", stackText+r.more),
		Providers: map[string]string{fixture.Provider("aws").Source: "6.0.0", fixture.Provider("kubernetes").Source: "3.0.0"},
		Changes:   []planfile.Change{fixture.Change("kubernetes_config_map.a", planfile.Update, object(r.roles), object("approved"))},
		State: planfile.State{Lineage: "l", Serial: r.serial, Objects: []planfile.Object{
			fixture.Object("data.aws_eks_cluster_auth.main", fmt.Sprintf(`{"name": "prod", "token": %q}`, tokenByName[r.token])),
			fixture.Object("data.aws_ami.latest", `{"id": "`+r.ami+`"}`), fixture.Object("kubernetes_config_map.a", object(r.roles)),
		}},
	}
	if r.ami != "" && len(targets) == 0 {
		plan.Changes = append(plan.Changes, fixture.Change("aws_node_group.nodes", planfile.Update, `{"ami": ""}`, `{"ami": "`+r.ami+`"}`))
	}
	if r.template {
		plan.Modules[""].Files["template.tf"] = []byte(`resource "x_y" "z" { text = "${uuid()}${templatefile("a.tpl", { token = data.aws_eks_cluster_auth.main.token })}" }`)
		plan.Changes = append(plan.Changes, fixture.Change("x_y.z", planfile.Create, "null", `{"text": "?"}`))
	}
	if r.zip != "" {
		plan.State.Objects = append(plan.State.Objects, fixture.Object("data.archive_file.a", `{"output_path": "a.zip", "output_base64sha256": "`+r.zip+`"}`))
		plan.Changes = append(plan.Changes, fixture.Change("aws_lambda_function.a", planfile.Create, "null", `{"filename": "./a.zip"}`))
	}
	if r.secret != "" {
		holding := func(name string) string { return fmt.Sprintf(`{"data": {"token": %q}}`, tokenByName[name]) }
		plan.Modules[""].Files["secret.tf"] = []byte(`resource "kubernetes_secret" "b" { data = { token = data.aws_eks_cluster_auth.main.token } }`)
		plan.State.Objects = append(plan.State.Objects, fixture.Object("kubernetes_secret.b", holding(r.secret)))
		plan.Changes = append(plan.Changes, fixture.Change("kubernetes_secret.b", planfile.Update, holding(r.secret), holding(r.token)))
	}
	if r.stamp {
		plan.Changes = append(plan.Changes, fixture.Change("terraform_data.stamp", planfile.Create, "null", `{"id": "?"}`))
	}
	return plan
}

// files is a fake Engine whose plans are real plan files. It notes each command in a few words.
type files struct {
	*world
	t     *testing.T
	today reality
	bytes map[*planfile.Plan][]byte
	// failures are the errors of the first applies, which finish no step but that of the secret.
	failures  []string
	commands  []string
	applies   int
	announced string
}

func (f *files) add(plan *planfile.Plan) *planfile.Plan {
	file, parsed := fixture.File(plan)
	if plan.Modules[""].Files["template.tf"] != nil {
		parsed.FunctionResults = map[string]string{"a call with " + field(plan.State.Objects[0].Attributes, "token"): "the hash of another text"}
	}
	f.bytes[parsed] = file
	return parsed
}

// options are the defaults of the command line.
func (f *files) options() run.Options {
	return run.Options{
		Engine: f, Clock: f, Out: f, Scrubber: &secret.Scrubber{}, Workspace: "default", MaxRounds: 20, Renew: true, Self: os.Args[0],
		Freshness: freshness.Options{Now: f.now, MaxAge: 5 * time.Minute}, Getenv: func(string) string { return "" },
	}
}

func newFiles(t *testing.T, now time.Time) *files {
	return &files{world: &world{now: now}, t: t, bytes: map[*planfile.Plan][]byte{}}
}

func (f *files) Announce(text string)                     { f.announced += text + "\n" }
func (f *files) HashOf(string) string                     { return onDisk }
func (f *files) NewDir() (string, error)                  { return f.t.TempDir(), nil }
func (f *files) File(plan *planfile.Plan) ([]byte, error) { return f.bytes[plan], nil }

func (f *files) Derive(_ *planfile.Plan, renewed []byte) (*planfile.Plan, error) {
	return planfile.Parse(renewed)
}

func (f *files) StateVersion(context.Context, *planfile.Plan, engine.Output) (string, uint64, error) {
	return "l", f.today.serial, nil
}

func (f *files) Replan(_ context.Context, request *planfile.Plan, _ []string, out engine.Output) (*planfile.Plan, error) {
	f.commands = append(f.commands, map[bool]string{false: "plan", true: "targeted plan"}[len(request.Targets) > 0])
	if len(request.Targets) > 0 && !slices.Contains(request.Targets, "data.aws_eks_cluster_auth.main") && f.applies == 0 {
		f.t.Errorf("a check of %v would not read the token", request.Targets)
	}
	if len(request.Targets) > 0 && f.today.targetError != none {
		return nil, fail(out, "", f.today.targetError)
	}
	return f.add(f.today.plan(f.now, request.Targets)), nil
}

func (f *files) Mint(_ context.Context, _ *planfile.Plan, minting engine.MintingPlan, out engine.Output) ([]byte, error) {
	f.commands = append(f.commands, "mint")
	if _, _, err := minting("dir"); err != nil {
		return nil, err
	}
	if f.today.mintError != none {
		return nil, fail(out, "", f.today.mintError)
	}
	return fixture.MintedState(fmt.Sprintf(`{"token": %q}`, tokenByName["minted"])), nil
}

func (f *files) Apply(_ context.Context, plan *planfile.Plan, out engine.Output) error {
	command := map[bool]string{true: "approved", false: "fresh"}[plan.Created.Equal(noon)]
	for name, token := range tokenByName {
		if field(plan.State.Objects[0].Attributes, "token") == token {
			command += " " + name
		}
	}
	if slices.ContainsFunc(plan.Changes, func(c planfile.Change) bool { return c.Action == planfile.Read }) {
		command += " read"
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(plan.Modules[""].Files)), func(name string) bool { return strings.Contains(name, "tfreplan") }) {
		command += " plugin"
	}
	f.commands, f.applies = append(f.commands, command), f.applies+1
	if len(f.failures) > 0 {
		failure := f.failures[0]
		f.failures = f.failures[1:]
		if f.today.secret != "" {
			operation{address: "kubernetes_secret.b", action: "update"}.log(out, "start", "complete")
		}
		return fail(out, "", fault(failure))
	}
	for _, op := range operations(plan) {
		op.log(out, "start", "complete")
	}
	return nil
}

func TestRenewal(t *testing.T) {
	never := func(o *run.Options) { o.Freshness.Policy = freshness.Never }
	check := func(c run.Check) func(*run.Options) { return func(o *run.Options) { o.Check = c } }
	young := func(o *run.Options) {
		o.Freshness.Now, o.Clock.(*files).now = noon.Add(time.Minute), noon.Add(time.Minute)
	}
	ignoreRoles := func(o *run.Options) {
		pattern, _ := drift.ParsePattern("kubernetes_config_map.a:data.roles")
		o.Drift.Ignore = []drift.Pattern{pattern}
	}
	noRole := reality{mintError: fault("no role for " + tokenByName["old"])}
	const stale = "Saved plan is stale"
	const pendingRole = "provider \"aws\" { profile = kubernetes_config_map.a.data.roles }\n"
	for name, c := range map[string]struct {
		then, today reality
		adjust      func(*run.Options)
		failures    []string
		// want is the commands that ran, and the outcome. says is in the announcements, the summary or the advice.
		want, says string
	}{
		"a young plan gets the plugin alone": {adjust: young, want: "approved old plugin: applied", says: "(1 step) is done, from the saved plan."},
		"an old one gets the fresh token":    {want: "plan, approved new plugin: applied", says: "after a new plan matched it"},
		"with renewal off":                   {adjust: func(o *run.Options) { o.Renew = false }, want: "plan, fresh new: applied", says: "from a new plan that matched it"},
		"a dry run":                          {adjust: func(o *run.Options) { o.DryRun = true }, want: "plan: dry-run"},
		"a dry run of a young plan":          {adjust: func(o *run.Options) { young(o); o.DryRun = true }, want: ": dry-run", says: "no need to plan again"},
		"of a young plan that is stale":      {today: reality{serial: 1}, adjust: func(o *run.Options) { young(o); o.DryRun = true }, want: ": refused"},
		"a stale plan":                       {adjust: young, failures: []string{stale}, want: "approved old plugin: refused", says: "--allow-state-change"},
		"a stale plan that may be": {
			today: reality{serial: 1}, adjust: func(o *run.Options) { young(o); o.Drift.AllowStateChange = true }, failures: []string{stale},
			want: "approved old plugin, plan, fresh new plugin: applied", says: "in 2 rounds",
		},
		"drift":                     {today: reality{ami: "next"}, want: "plan: refused", says: "--check=conflicts"},
		"the plan's time is kept":   {then: reality{stamp: true}, today: reality{stamp: true}, want: "plan, approved new plugin: applied"},
		"an object has moved on":    {today: reality{replicas: "7"}, want: "plan, fresh new plugin: applied", says: "has changed at data.replicas"},
		"and the time would differ": {then: reality{stamp: true}, today: reality{stamp: true, replicas: "7"}, want: "plan: refused"},
		"an ignored value":          {today: reality{roles: "edited"}, adjust: ignoreRoles, want: "plan, fresh new plugin: applied", says: "--ignore lets"},
		"a newer state":             {today: reality{serial: 1}, adjust: func(o *run.Options) { o.Drift.AllowStateChange = true }, want: "plan, fresh new plugin: applied", says: "state was written"},
		"a provider that is not covered": {
			adjust: func(o *run.Options) {
				young(o)
				o.Getenv = func(name string) string { return map[string]string{"KUBE_TOKEN": "set"}[name] }
			},
			want: "approved old: applied", says: "token of provider kubernetes will not be kept alive, because KUBE_TOKEN is set",
		},
		"an altered zip":            {then: reality{zip: "altered"}, today: reality{zip: "altered"}, adjust: young, want: "plan: refused"},
		"where no plan may be made": {then: reality{zip: "altered"}, adjust: never, want: ": refused"},
		"the approved zip":          {then: reality{zip: onDisk}, adjust: young, want: "approved old plugin: applied"},
		"no program for the plugin": {adjust: func(o *run.Options) { young(o); o.Self = "" }, want: "approved old: applied", says: "no token will be kept alive"},

		"never: a read":                {adjust: never, want: "approved old read plugin: applied"},
		"never: a destroy is minted":   {then: reality{mode: planfile.Destroy}, adjust: never, want: "mint, approved minted plugin: applied"},
		"never: no dead token":         {then: reality{mode: planfile.Destroy}, adjust: never, today: noRole, want: "mint: failed", says: "no role for (sensitive)"},
		"never: a variable is missing": {then: reality{mode: planfile.Destroy}, today: reality{mintError: `No value for required variable \"a\"`}, adjust: never, want: "mint: failed", says: "TF_VAR_a"},
		"never: nor a dead new one": {
			then: reality{mode: planfile.Destroy}, want: "mint: failed", says: "has expired too",
			adjust: func(o *run.Options) { never(o); o.Clock.(*files).now = noon.Add(2 * time.Hour) },
		},
		"never: one about to end": {
			then: reality{mode: planfile.Destroy}, today: noRole, want: "mint, approved old plugin: applied", says: "about to end",
			adjust: func(o *run.Options) { never(o); o.Clock.(*files).now = noon.Add(12 * time.Minute) },
		},

		"a rejected read is minted":       {adjust: never, failures: []string{"Cycle"}, want: "approved old read plugin, mint, approved minted plugin: applied", says: "minting the credential instead"},
		"a second rejection ends the run": {adjust: never, failures: []string{"Cycle", "Cycle"}, want: "approved old read plugin, mint, approved minted plugin: failed"},
		"a rejected plugin is left out":   {adjust: young, failures: []string{"Invalid"}, want: "approved old plugin, approved old: applied", says: "as with --renew=false"},
		"a rejected copy gives way":       {failures: []string{"Invalid"}, want: "plan, approved new plugin, plan, fresh new: applied"},
		"a lock is no rejection":          {failures: []string{"Error acquiring the state lock"}, want: "plan, approved new plugin: failed"},
		"nor is a saved state":            {today: reality{serial: 1}, adjust: young, failures: []string{"Invalid"}, want: "approved old plugin: failed"},

		"conflicts: a new AMI":         {today: reality{ami: "next"}, adjust: check(run.CheckConflicts), want: "targeted plan, approved new plugin: applied", says: "after a check found no conflict"},
		"conflicts: a destroy":         {then: reality{mode: planfile.Destroy}, today: reality{mode: planfile.Destroy}, adjust: check(run.CheckConflicts), want: "plan, approved new plugin: applied"},
		"conflicts: no -target":        {today: reality{targetError: "Moved resource instances excluded"}, adjust: check(run.CheckConflicts), want: "targeted plan, plan, approved new plugin: applied"},
		"conflicts: a lock":            {today: reality{targetError: "Error acquiring the state lock"}, adjust: check(run.CheckConflicts), want: "targeted plan: failed"},
		"conflicts: an edit":           {today: reality{roles: "edited"}, adjust: check(run.CheckConflicts), want: "targeted plan: refused"},
		"conflicts: an ignored edit":   {today: reality{roles: "edited"}, adjust: func(o *run.Options) { ignoreRoles(o); o.Check = run.CheckConflicts }, want: "targeted plan, approved new plugin: applied"},
		"conflicts: a used approval":   {today: reality{serial: 1}, adjust: check(run.CheckConflicts), want: "targeted plan: refused"},
		"conflicts: moved on":          {today: reality{replicas: "7"}, adjust: check(run.CheckConflicts), want: "targeted plan, plan, fresh new plugin: applied"},
		"conflicts: moved on, and AMI": {today: reality{replicas: "7", ami: "next"}, adjust: check(run.CheckConflicts), want: "targeted plan, plan: refused", says: "(1 difference)"},
		"conflicts: a newer state, and AMI": {
			today: reality{serial: 1, ami: "next"}, adjust: func(o *run.Options) { o.Check, o.Drift.AllowStateChange = run.CheckConflicts, true },
			want: "targeted plan, plan: refused",
		},
		"conflicts: an edited template": {then: reality{template: true}, today: reality{template: true}, adjust: check(run.CheckConflicts), want: "targeted plan: refused"},
		"none: an edited template":      {then: reality{template: true}, adjust: check(run.CheckNone), want: "mint: refused"},
		"never: an edited template":     {then: reality{template: true}, adjust: never, want: "mint: refused"},
		"none: no plan":                 {today: reality{roles: "edited"}, adjust: check(run.CheckNone), want: "approved old read plugin: applied"},
		"none: a plan for the token":    {then: reality{more: pendingRole}, today: reality{more: pendingRole, roles: "edited"}, adjust: check(run.CheckNone), want: "mint, targeted plan, approved new: applied"},
		"none: but of the same files":   {then: reality{more: pendingRole}, adjust: check(run.CheckNone), want: "mint, targeted plan: refused"},
		"none: resuming narrows":        {today: reality{ami: "next"}, adjust: check(run.CheckNone), failures: []string{"Unauthorized"}, want: "approved old read plugin, plan, targeted plan, fresh new plugin: applied"},
		"none: and still compares":      {today: reality{roles: "edited"}, adjust: check(run.CheckNone), failures: []string{"Unauthorized"}, want: "approved old read plugin, plan, targeted plan: refused"},
		"all: resuming does not":        {today: reality{ami: "next"}, adjust: young, failures: []string{"Unauthorized"}, want: "approved old plugin, plan: refused"},

		"a minted token that was written may rotate again": {
			then: reality{secret: "none"}, today: reality{secret: "minted"}, adjust: check(run.CheckNone), failures: []string{"Unauthorized"},
			want: "mint, approved minted plugin, plan, fresh new plugin: applied",
		},
		"one that someone else wrote may not be overwritten": {
			then: reality{secret: "none"}, today: reality{secret: "foreign"}, adjust: check(run.CheckNone), failures: []string{"Unauthorized"},
			want: "mint, approved minted plugin, plan, targeted plan: incomplete",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.then.token, c.today.token = "old", "new"
			f := newFiles(t, noon.Add(time.Hour))
			f.today, f.failures = c.today, c.failures
			opts := f.options()
			if c.adjust != nil {
				c.adjust(&opts)
			}
			result := run.Apply(context.Background(), f.add(c.then.plan(noon, nil)), opts)
			said := f.announced + result.Summary + strings.Join(result.Advice, "\n")
			if got := strings.Join(f.commands, ", ") + ": " + string(result.Outcome); got != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got %q, want %q and the words %q in:\n%s\n%+v", got, c.want, c.says, said, result.Differences)
			}
			if mints := strings.Count(c.want, "minted") + strings.Count(c.want, "mint: refused"); len(result.Renewals) != mints {
				t.Errorf("the report has the renewals %v", result.Renewals)
			}
			for i, round := range result.Rounds {
				if round.Number != i+1 || round.Path == report.Direct && round.Plan == report.FreshPlan || len(result.Rounds) == 1 && round.Path != result.Path {
					t.Errorf("the report has the rounds %v", result.Rounds)
				}
			}
			if last := len(result.Rounds) - 1; last >= 0 && (result.Rounds[last].Plan == report.FreshPlan) != strings.HasPrefix(f.commands[len(f.commands)-1], "fresh") {
				t.Errorf("the report has the rounds %v", result.Rounds)
			}
		})
	}
}
