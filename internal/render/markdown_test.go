package render

import (
	"bytes"
	"flag"
	"fmt"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldmarkhtml "github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

var update = flag.Bool("update", false, "rewrite the comments in testdata")

var (
	started  = time.Date(2026, 3, 2, 14, 5, 0, 0, time.UTC)
	cluster  = report.Step{Address: "module.eks.aws_eks_cluster.this[0]", Action: "update"}
	release  = report.Step{Address: `helm_release.addon["ingress"]`, Action: "update"}
	rejected = report.Error{Kind: "unauthorized", Address: release.Address, Summary: "Kubernetes cluster unreachable", Detail: "the server has asked for the client to provide credentials"}
)

func example(outcome report.Outcome, summary string) *report.Report {
	r := report.New()
	r.Outcome, r.Summary, r.Path, r.Directory = outcome, summary, report.Replan, "envs/prod"
	r.Host = &report.Host{Name: "atlantis", Repository: "acme/platform", PullRequest: 412, Commit: strings.Repeat("9f2c", 10), Project: "prod-eks", User: "reviewer"}
	r.Plan = &report.Plan{Tool: "Terraform", Version: "1.15.5", Workspace: "default", AgeSeconds: 2520, SHA256: strings.Repeat("5e1d", 16)}
	r.Reasons = []report.Reason{{Text: "the plan has cluster changes and is past --max-age 5m"}}
	r.NotDone = []report.Step{cluster, release}
	return r
}

func examples() map[string]*report.Report {
	applied := example(report.Applied, "The approved plan (2 steps) is done, in 2 rounds.")
	applied.Done, applied.NotDone = applied.NotDone, nil
	applied.Rounds = []report.Round{
		{Number: 1, Plan: report.RenewedPlan, Seconds: 1080.4, Finished: []report.Step{cluster}, Errors: []report.Error{rejected}},
		{Number: 2, Plan: report.RestOfPlan, Seconds: 41, Finished: []report.Step{release}},
	}
	applied.Renewals = []report.Renewal{{Source: "data.aws_eks_cluster_auth.this", Time: started, Expires: started.Add(15 * time.Minute)}}
	applied.Tolerated = []report.Difference{{Kind: report.LeftForNextPlan, Address: "aws_eks_node_group.main", Message: "would now be updated"}}

	refused := example(report.Refused, "The plan is no longer what was approved (2 differences). Nothing was changed.")
	refused.Differences = []report.Difference{
		{Address: release.Address, Path: "version", Message: "would get another value", Approved: `"4.11.2"`, Fresh: `"4.12.0"`, Cause: "data.http.chart returns another value"},
		{Address: "kubernetes_config_map_v1.aws_auth", Path: "data.mapRoles", Message: "was changed outside Terraform", Lines: []string{"  - rolearn: nodes", "+ - rolearn: on-call"}},
	}
	refused.Advice = []string{"Make a new plan and have it reviewed.", "If any value will do there, add to the apply step: --ignore 'helm_release.addon:version'"}

	incomplete := example(report.Incomplete, "The apply failed. Done: 1 of 2 approved steps.")
	incomplete.Done, incomplete.NotDone = []report.Step{cluster}, []report.Step{{Address: release.Address, Action: "update", Note: "it began and failed"}}
	incomplete.Rounds, incomplete.Errors = applied.Rounds[:1], []report.Error{rejected}
	incomplete.Advice = []string{"See which role this step runs as with `aws sts get-caller-identity`."}

	dryRun := example(report.DryRun, "The approved plan (12 steps) would be applied. Nothing was changed.")
	dryRun.Host, dryRun.Plan.Workspace = nil, "staging"
	for i := range 10 {
		dryRun.NotDone = append(dryRun.NotDone, report.Step{Address: fmt.Sprintf("kubernetes_namespace_v1.team[%d]", i), Action: "create"})
	}

	failed := report.New()
	failed.Directory, failed.Summary = "envs/prod", "Cannot use approved.tfplan: there is no such file. Nothing was changed."
	return map[string]*report.Report{"applied": applied, "refused": refused, "incomplete": incomplete, "dry-run": dryRun, "failed": failed}
}

func TestMarkdownOfEachOutcome(t *testing.T) {
	for name, result := range examples() {
		t.Run(name, func(t *testing.T) { golden(t, name, Markdown(result, &secret.Scrubber{})) })
	}
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := "testdata/" + name + ".md"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%v\n%s\nIf the change is meant, run this test with -update", err, diff)
	}
}

// filledWith has the text in each field that can come from a user, with count items in each list.
func filledWith(text string, count int) *report.Report {
	r := report.New()
	r.Outcome, r.Summary, r.Directory = report.Incomplete, text, text
	r.Host = &report.Host{Repository: text, Commit: text, Project: text, User: text}
	r.Plan = &report.Plan{Tool: "Terraform", Version: text, Workspace: text}
	for range count {
		failure, step := report.Error{Address: text, Summary: text, Detail: text}, report.Step{Address: text, Action: text, Note: text}
		for _, kind := range []report.Kind{report.Rotated, report.Ignored, report.LeftForNextPlan} {
			d := report.Difference{Kind: kind, Address: text, Path: text, Message: text, Approved: text, Fresh: text, Cause: text, Lines: strings.SplitN(text, "\n", 2)}
			r.Differences, r.Tolerated = append(r.Differences, d), append(r.Tolerated, d)
		}
		r.Errors, r.Done, r.NotDone, r.Advice = append(r.Errors, failure), append(r.Done, step), append(r.NotDone, step), append(r.Advice, text)
		r.Reasons, r.Renewals = append(r.Reasons, report.Reason{Text: text}), append(r.Renewals, report.Renewal{Source: text})
		r.Rounds = append(r.Rounds, report.Round{Errors: []report.Error{failure}})
	}
	return r
}

// toHTML renders as GitHub does, but lets all HTML through, so that any of a user's would show.
func toHTML(t rapid.TB, markdown string) string {
	var page bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldmarkhtml.WithUnsafe()))
	if err := renderer.Convert([]byte(markdown), &page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

var (
	codeElement = regexp.MustCompile(`<code[^>]*>[^<]*</code>`)
	tag         = regexp.MustCompile(`<[^>]*>`)
)

func TestUsersTextStaysText(t *testing.T) {
	structure := func(page string) []string { return tag.FindAllString(codeElement.ReplaceAllString(page, ""), -1) }
	want := structure(toHTML(t, Markdown(filledWith("word", 1), &secret.Scrubber{})))
	pieces := []string{
		"`", "``", "```", "~~~", "|", `\`, "\n", "\r", " ", "    ", "(", ")", ".", ":", "1", "word", "- ", "# ", "> ", "*", "_", "~~", "$x$", "&lt;", "\u202e", "\u00a0",
		"<img src=x>", "</details>", "<!--", "[a](b)", "![a](b)", "@team", "#12", ":tada:", "www.example.com", "https://example.com", "a@example.com",
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8).Draw(t, "pieces"), "") + rapid.SampledFrom([]string{"x", " x`", " x|", ` x\`}).Draw(t, "end")
		page := toHTML(t, Markdown(filledWith(text, 1), &secret.Scrubber{}))
		if diff := cmp.Diff(want, structure(page)); diff != "" {
			t.Fatalf("%q changes the page's structure:\n%s", text, diff)
		}
		// The hosts make mentions, references, emoji and formulas of what is outside code.
		outside := html.UnescapeString(tag.ReplaceAllString(codeElement.ReplaceAllString(page, " "), " "))
		if active := regexp.MustCompile(`[@#$\x{202e}]|:\w+:`).FindString(outside); active != "" {
			t.Fatalf("%q leaves %q outside code", text, active)
		}
	})
}

func TestValuesAreShownExactly(t *testing.T) {
	for _, value := range []string{"a|b", `a\|b`, "`a` ``b", `<b>&amp;</b>\`, "*a*  _b_"} {
		r := report.New()
		r.Differences = []report.Difference{{Address: "a", Approved: value}}
		if page := toHTML(t, Markdown(r, &secret.Scrubber{})); !strings.Contains(html.UnescapeString(page), "<code>"+value+"</code>") {
			t.Errorf("%q is not in\n%s", value, page)
		}
	}
}

func TestMarkdownFitsACommentAndHoldsNoCredential(t *testing.T) {
	scrubber, credential := &secret.Scrubber{}, "do-not-show\n"+strings.Repeat("z", 400)
	scrubber.LearnCredential(credential)
	// Each text comes with a number of rows that is too many for a section.
	for text, count := range map[string]int{"word": 120, strings.Repeat("y", 40): 120, strings.Repeat("\x00| a ", 350): 20, strings.Repeat("`", 2000): 20, "a " + credential: 120} {
		markdown := Markdown(filledWith(text, count), scrubber)
		if len(markdown) > 65_536 || strings.Contains(markdown, "do-not-show") || !strings.Contains(markdown, "more are in the JSON report") {
			t.Errorf("%.20q: a comment of %d bytes that starts %.300q", text, len(markdown), markdown)
		}
	}
}
