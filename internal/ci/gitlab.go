package ci

import (
	"regexp"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/report"
)

// gitlabProgress leaves room for the result in a runner's default log of 4 MiB.
const gitlabProgress = 3 << 19

type gitlab struct{}

func (g *gitlab) Start(step *Step) error {
	step.Out.Limit = gitlabProgress
	return nil
}

func (g *gitlab) Describe(step *Step, result *report.Report) {
	env := step.Getenv
	result.Host = &report.Host{
		Name: "gitlab-ci", Repository: env("CI_PROJECT_PATH"), PullRequest: number(env("CI_MERGE_REQUEST_IID")),
		Commit: env("CI_COMMIT_SHA"), Project: env("CI_ENVIRONMENT_NAME"), User: env("GITLAB_USER_LOGIN"), URL: env("CI_JOB_URL"),
	}
}

func (g *gitlab) Finish(_ *Step, _ *report.Report, verdict func()) { verdict() }

var outputName = regexp.MustCompile(`\w+=`)

// Dotenv is a result as a GitLab dotenv report. Later jobs inherit it, so no flag's name may start with "result-".
func Dotenv(result *report.Report) string {
	return outputName.ReplaceAllStringFunc(outputs(result), func(name string) string { return "TFREPLAN_RESULT_" + strings.ToUpper(name) })
}
