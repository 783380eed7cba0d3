package ci

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// atlantisProgress leaves room for the result in a comment of 65,536 bytes, past
// which Atlantis splits it.
const atlantisProgress = 18_000

type atlantis struct{ lock *flock.Flock }

// Hints returns the names of the programs that the host says a plan is for.
func Hints(getenv func(string) string) []string {
	version := getenv("ATLANTIS_TERRAFORM_VERSION")
	switch {
	case !engine.IsVersion(version):
		return nil
	case strings.HasSuffix(getenv("ATLANTIS_TERRAFORM_DISTRIBUTION"), "tofu"):
		return []string{"tofu" + version}
	default:
		return []string{"terraform" + version}
	}
}

func (a *atlantis) Start(step *Step) error {
	step.Out.Limit = atlantisProgress
	step.Engine.Workspace = step.Getenv("WORKSPACE")
	step.Engine.SharedDir = true

	// Anyone who may comment sets these, so they must not loosen the check.
	flags, refused := engine.ParseFlags(splitCommentArgs(step.Getenv("COMMENT_ARGS")))
	if len(refused) > 0 {
		name, _, _ := strings.Cut(cmp.Or(strings.TrimSuffix("-"+refused[0].Name, "-"), refused[0].Value), "=") // a value may be a secret
		return fmt.Errorf("the apply comment passes %.60q, which is not allowed there or has a bad value. A comment may pass only -%s. tfreplan's own flags belong in the server's workflow",
			name, strings.Join(engine.Harmless(), ", -"))
	}
	maps.Copy(step.Engine.Flags, flags)
	return a.lockPlan(step.PlanPath)
}

// lockPlan keeps two steps from applying one plan, as Atlantis can start a step after a
// cancel while the last one still runs. Projects that share a directory each have their own
// plan, so they can run at once. The lock leaves no file and ends with the process.
func (a *atlantis) lockPlan(path string) error {
	a.lock = flock.New(path, flock.SetFlag(os.O_RDONLY))
	locked, err := a.lock.TryLock()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no plan at %s: it was applied or discarded, or never made. Comment `atlantis plan` to make a new one", path)
	case err != nil:
		return fmt.Errorf("cannot lock the plan: %w", err)
	case !locked:
		return errors.New("another tfreplan is still running on this project's plan. Wait for it to end, then comment `atlantis apply` again")
	default:
		return nil
	}
}

func (a *atlantis) Describe(step *Step, result *report.Report) {
	env := step.Getenv
	result.Host = &report.Host{
		Name: "atlantis", Repository: strings.Trim(env("BASE_REPO_OWNER")+"/"+env("BASE_REPO_NAME"), "/"), PullRequest: number(env("PULL_NUM")),
		Commit: env("HEAD_COMMIT"), Project: env("PROJECT_NAME"), User: env("USER_NAME"), URL: env("PULL_URL"),
	}
	if result.Outcome != report.Applied && result.Outcome != report.DryRun {
		result.Advice = append(result.Advice, AdviseFlags(env, append([]string{result.Summary}, result.Advice...))...)
	}
}

// flagName matches one of tfreplan's flags or, without its group, another program's command.
var flagName = regexp.MustCompile("`(?:aws|helm|kubectl|terra|tofu)[^`]*`|(--[a-z][a-z-]*)")

// AdviseFlags says where tfreplan's flags go, if the host is Atlantis and one of the texts names a flag that a comment cannot pass.
func AdviseFlags(getenv func(string) string, texts []string) []string {
	_, isAtlantis := Detect(getenv).(*atlantis)
	for _, match := range flagName.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		if isAtlantis && match[1] != "" && !slices.Contains(engine.Harmless(), match[1][2:]) {
			return []string{"An Atlantis comment cannot pass tfreplan's flags, such as " + match[1] + ". They belong in the server's workflow: " +
				"ask whoever runs Atlantis to add them to `run: tfreplan apply` in repos.yaml, and to restart it. The flags --check, --replan and --ignore also go to `run: tfreplan inspect`."}
		}
	}
	return nil
}

// Atlantis puts commas between a comment's arguments, and a backslash before every byte.
var commentArgument, escapedByte = regexp.MustCompile(`(?s)(?:\\.|[^,])+`), regexp.MustCompile(`(?s)\\(.)`)

func splitCommentArgs(encoded string) []string {
	return value.Convert(commentArgument.FindAllString(encoded, -1), func(arg string) string { return escapedByte.ReplaceAllString(arg, "$1") })
}

func (a *atlantis) Finish(step *Step, result *report.Report, verdict func()) {
	// As long as the file is there, Atlantis counts the plan as pending.
	if result.Outcome == report.Applied && engine.SameFile(step.PlanPath, step.Getenv("PLANFILE")) {
		if err := os.Remove(step.Getenv("PLANFILE")); err != nil {
			step.Out.Announce("warning: cannot delete the applied plan: " + err.Error())
		}
	}
	verdict()
	if a.lock != nil {
		_ = a.lock.Close() // the lock ends with the process anyway
	}
}
