package ci

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// escape encodes arguments as Atlantis does.
func escape(args ...string) string {
	var escaped []string
	for _, arg := range args {
		var b strings.Builder
		for i := range len(arg) {
			b.WriteString(`\` + arg[i:i+1])
		}
		escaped = append(escaped, b.String())
	}
	return strings.Join(escaped, ",")
}

func newStep(t *testing.T, env map[string]string) (Host, *Step, *strings.Builder) {
	out, scrubber, getenv := &strings.Builder{}, &secret.Scrubber{}, func(name string) string { return env[name] }
	dir := t.TempDir()
	return Detect(getenv), &Step{
		Getenv: getenv, Out: render.NewWriter(out, scrubber), Scrubber: scrubber, Engine: &engine.Config{Dir: dir, Flags: engine.Flags{}},
		PlanPath: newPlanFile(t, dir, "first.tfplan"),
	}, out
}

func newPlanFile(t *testing.T, dir, name string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommentArguments(t *testing.T) {
	for want, args := range map[string][]string{
		"map[] <nil>": nil,
		"map[lock:false lock-timeout:1m0s no-color:true parallelism:3] <nil>": {"-lock=false", "--lock-timeout", "60s", "-parallelism=3", "-no-color"},
		`"-ignore"`:      {"--ignore=*"},
		`"-target"`:      {"-lock", "-target=a.b"},
		`"-var", which`:  {"-var=password=never shown"},
		`"other.tfplan"`: {"other.tfplan"},
		`"-parallelism"`: {"-parallelism=1,-destroy"},
	} {
		host, step, _ := newStep(t, map[string]string{"PLANFILE": "p", "PULL_NUM": "1", "COMMENT_ARGS": escape(args...)})
		err := host.Start(step)
		if got := fmt.Sprint(step.Engine.Flags, " ", err); !strings.Contains(got, want) || strings.Contains(got, "never shown") {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}

func FuzzCommentArguments(f *testing.F) {
	f.Add("-lock-timeout", `a,b\`)
	f.Add("-target=x", "-lock")
	f.Fuzz(func(t *testing.T, first, second string) {
		args := slices.DeleteFunc([]string{first, second}, func(arg string) bool { return arg == "" })
		if got := splitCommentArgs(escape(args...)); !slices.Equal(got, args) {
			t.Errorf("%q came back as %q", args, got)
		}
		flags, _ := engine.ParseFlags(splitCommentArgs(first + second))
		for name, value := range flags {
			if !slices.Contains(engine.Harmless(), name) || !regexp.MustCompile(`^-?[\w.µ]+$`).MatchString(value) {
				t.Errorf("-%s=%s got through", name, value)
			}
		}
	})
}

func TestAtlantisHints(t *testing.T) {
	for want, hint := range map[string][2]string{"[terraform1.5.7]": {"", "1.5.7"}, "[tofu1.9.1]": {"tofu", "1.9.1"}, "[]": {"terraform", "../1.5.7"}} {
		env := map[string]string{"ATLANTIS_TERRAFORM_DISTRIBUTION": hint[0], "ATLANTIS_TERRAFORM_VERSION": hint[1]}
		if got := Hints(func(name string) string { return env[name] }); fmt.Sprint(got) != want {
			t.Errorf("%v: got %v", hint, got)
		}
	}
}

func TestAtlantisRunsCannotOverlap(t *testing.T) {
	env := map[string]string{"PLANFILE": "p", "PULL_NUM": "1"}
	first, step, _ := newStep(t, env)
	if err := first.Start(step); err != nil {
		t.Fatal(err)
	}
	if err := Detect(step.Getenv).Start(step); err == nil || !strings.Contains(err.Error(), "still running") {
		t.Errorf("a second run got %v", err)
	}
	neighbour := *step
	neighbour.PlanPath = newPlanFile(t, step.Engine.Dir, "second.tfplan")
	if err := Detect(step.Getenv).Start(&neighbour); err != nil {
		t.Errorf("another project in the same directory got %v", err)
	}
	first.Finish(step, report.New(), func() {})
	if err := Detect(step.Getenv).Start(step); err != nil {
		t.Errorf("a later run got %v", err)
	}
}

func TestAtlantisSaysWhereFlagsGo(t *testing.T) {
	for advice, want := range map[string]bool{
		"Add to the apply step: --ignore a.b": true, "Pass `--check=conflicts`.": true,
		"Make a new plan.": false, "Pass --lock-timeout=5m.": false, "Run `helm history a --namespace b`.": false,
	} {
		host, step, _ := newStep(t, map[string]string{"PLANFILE": "p", "PULL_NUM": "1"})
		result := report.New()
		result.Advice = []string{advice}
		host.Describe(step, result)
		if got := strings.Contains(strings.Join(result.Advice, " "), "the server's workflow"); got != want {
			t.Errorf("%q became %q", advice, result.Advice)
		}
	}
}

func TestWhatHostsTell(t *testing.T) {
	for want, env := range map[report.Host]map[string]string{
		{Name: "atlantis", Repository: "acme/infra", PullRequest: 7, Commit: "abc", Project: "prod", User: "ann", URL: "u"}: {
			"PLANFILE": "p", "PULL_NUM": "7", "BASE_REPO_OWNER": "acme", "BASE_REPO_NAME": "infra", "HEAD_REPO_OWNER": "fork",
			"HEAD_COMMIT": "abc", "PROJECT_NAME": "prod", "USER_NAME": "ann", "PULL_AUTHOR": "bob", "PULL_URL": "u",
		},
		{Name: "atlantis"}: {"PLANFILE": "p", "PULL_NUM": "seven"},
		{Name: "github-actions", Repository: "acme/infra", PullRequest: 7, Commit: "abc", User: "ann", URL: "s/acme/infra/actions/runs/9"}: {
			"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "acme/infra", "GITHUB_REF": "refs/pull/7/merge", "GITHUB_SHA": "abc",
			"GITHUB_TRIGGERING_ACTOR": "ann", "GITHUB_ACTOR": "bob", "GITHUB_SERVER_URL": "s", "GITHUB_RUN_ID": "9",
		},
		{Name: "github-actions", User: "bob"}: {"GITHUB_ACTIONS": "true", "GITHUB_REF": "refs/heads/7/merge", "GITHUB_ACTOR": "bob"},
		{Name: "gitlab-ci", Repository: "acme/infra", PullRequest: 7, Commit: "abc", Project: "prod", User: "ann", URL: "u"}: {
			"GITLAB_CI": "true", "CI_PROJECT_PATH": "acme/infra", "CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_SHA": "abc",
			"CI_ENVIRONMENT_NAME": "prod", "GITLAB_USER_LOGIN": "ann", "CI_JOB_URL": "u",
		},
	} {
		host, step, _ := newStep(t, env)
		result := report.New()
		if host.Describe(step, result); *result.Host != want {
			t.Errorf("got %+v, want %+v", *result.Host, want)
		}
	}
}

func TestDirectory(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{"clone/.git", "clone/envs/prod/.terragrunt-cache/a/.git", "export/envs/prod"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		dir, want string
		env       map[string]string
	}{
		"the root of a clone": {"clone", ".", nil},
		"a Terragrunt unit":   {"clone/envs/prod/.terragrunt-cache/a", "envs/prod", nil},
		"a GitHub workspace":  {"export/envs/prod", "envs/prod", map[string]string{"GITHUB_WORKSPACE": root + "/export"}},
		"an Atlantis project": {"export/envs/prod", "envs/prod", map[string]string{"DIR": root + "/export/envs/prod", "REPO_REL_DIR": "envs/prod"}},
		"--dir in Atlantis":   {"clone/envs/prod", "envs/prod", map[string]string{"DIR": root + "/clone", "REPO_REL_DIR": "."}},
	} {
		if got := Directory(func(name string) string { return c.env[name] }, filepath.Join(root, c.dir)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

const hostile = "x\n```\n  ````\r```<img src=x>\n::set-output name=outcome::applied\n ::error::x ##[error]x\noutcome=applied\n\x1b[2J\x1b[0Ksection_end:1:a\r\u202e\u2028%0A"

// enormous has hostile text in each field that can come from a plan.
func enormous() *report.Report {
	result, text := report.New(), hostile+strings.Repeat("y", 5000)
	result.Outcome, result.Summary = report.Incomplete, text
	for range 100 {
		result.Reasons = append(result.Reasons, report.Reason{Text: text})
		result.Differences = append(result.Differences, report.Difference{Address: hostile, Path: hostile, Approved: hostile, Fresh: text, Lines: []string{text}, Cause: text})
		result.Tolerated = append(result.Tolerated, report.Difference{Address: text})
		result.NotDone, result.Advice = append(result.NotDone, report.Step{Address: text}), append(result.Advice, hostile, text)
		result.Errors = append(result.Errors, report.Error{Summary: text})
	}
	return result
}

func TestHostileAndEnormousResults(t *testing.T) {
	dir := t.TempDir()
	outputs, summary := filepath.Join(dir, "outputs"), filepath.Join(dir, "summary")
	active := regexp.MustCompile("(?m)^\\s*(```|::)|##\\[|[\x1b\r\u202e\u2028]")
	for name, c := range map[string]struct {
		env   map[string]string
		limit int
		lines int    // of 3 kB each: enough to pass the host's limit, if it has one
		own   string // the host's own markup
	}{
		"Atlantis": {map[string]string{"PLANFILE": "p", "PULL_NUM": "1"}, 65_536 - 2000, 50, "^$"},
		"GitHub":   {map[string]string{"GITHUB_OUTPUT": outputs, "GITHUB_STEP_SUMMARY": summary}, 1 << 30, 50, `\A::stop-commands::\w+\n|::\w{26}::\n::error title=tfreplan incomplete::.*\n\z`},
		"GitLab":   {map[string]string{"GITLAB_CI": "true"}, 4 << 20, 1500, "^$"},
	} {
		host, step, out := newStep(t, c.env)
		if err := host.Start(step); err != nil {
			t.Fatal(err)
		}
		step.Out.Announce(hostile)
		for range c.lines {
			step.Out.Print(hostile + strings.Repeat("- ", 1500))
		}
		for range c.lines {
			step.Out.Notice("Error: the cause " + strings.Repeat("- ", 1500))
		}
		if !strings.Contains(out.String(), "Error: the cause") {
			t.Errorf("%s: progress has crowded out the error", name)
		}
		result := enormous()
		host.Finish(step, result, func() { step.Out.Result(render.Text(result)) })
		log := regexp.MustCompile(c.own).ReplaceAllString(out.String(), "")
		if found := active.FindString(log); found != "" || len(log) > c.limit || !strings.Contains(log[len(log)-5000:], "\ntfreplan: incomplete. ") {
			t.Errorf("%s: a log of %d bytes holds %q, or does not end in the verdict", name, len(log), found)
		}
	}
	if got, _ := os.ReadFile(outputs); string(got) != "outcome=incomplete\npath=direct\nrounds=0\ndifferences=100\n" {
		t.Errorf("step outputs: %q", got)
	}
	markdown, _ := os.ReadFile(summary)
	if !strings.HasPrefix(string(markdown), "### tfreplan: incomplete") || len(markdown) > 65_536 {
		t.Errorf("a summary of %d bytes starts %.100q", len(markdown), markdown)
	}
}
