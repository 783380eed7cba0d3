// Package ci fits an apply into the CI host that runs it.
package ci

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// Step is what a host may read and adjust of one apply.
type Step struct {
	Getenv   func(string) string
	Out      *render.Writer
	Scrubber *secret.Scrubber
	Engine   *engine.Config
	// PlanPath is the approved plan.
	PlanPath string
}

// Host is a CI system.
type Host interface {
	// Start runs before anything else. Finish runs even if it fails.
	Start(step *Step) error
	// Describe adds to a result what the host knows, before the result is written anywhere.
	Describe(step *Step, result *report.Report)
	// Finish hands the result to the host. It calls verdict once, to print the result.
	Finish(step *Step, result *report.Report, verdict func())
}

// Detect returns the host that the environment shows, or nil.
func Detect(getenv func(string) string) Host {
	switch {
	case getenv("PLANFILE") != "" && getenv("PULL_NUM") != "":
		return &atlantis{}
	case getenv("GITHUB_ACTIONS") != "" || getenv("GITHUB_OUTPUT") != "" || getenv("GITHUB_STEP_SUMMARY") != "":
		return &github{}
	case getenv("GITLAB_CI") != "":
		return &gitlab{}
	default:
		return nil
	}
}

// outputs are the values that later steps can read, as lines of NAME=VALUE. None comes from the plan.
func outputs(result *report.Report) string {
	return fmt.Sprintf("outcome=%s\npath=%s\nrounds=%d\ndifferences=%d\n", result.Outcome, result.Path, len(result.Rounds), len(result.Differences))
}

// Directory names a root module as its users know it: by its path in the repository, such
// as "envs/prod". For Terragrunt that is the unit's path, not that of its working copy in
// .terragrunt-cache. Outside any repository it is the absolute path.
func Directory(getenv func(string) string, dir string) string {
	absolute, _ := filepath.Abs(dir) // it fails only without a working directory
	unit, _, _ := strings.Cut(absolute, terragruntCache)
	// In Atlantis the path of a step's own directory is given.
	if own := getenv("REPO_REL_DIR"); own != "" && engine.SameFile(unit, getenv("DIR")) {
		return own
	}
	if root := Repository(getenv, unit); root != "" {
		unit, _ = filepath.Rel(root, unit) // root is unit or a directory above it
	}
	return filepath.ToSlash(unit)
}

// Repository returns the top of the checkout that an absolute path lies in, or "" if there is none.
func Repository(getenv func(string) string, dir string) string {
	// Terragrunt's working copy may be a clone of its own.
	dir, _, _ = strings.Cut(dir, terragruntCache)
	for root := dir; ; root = filepath.Dir(root) {
		_, noGit := os.Stat(filepath.Join(root, ".git"))
		if noGit == nil || engine.SameFile(root, getenv("GITHUB_WORKSPACE")) || engine.SameFile(root, getenv("CI_PROJECT_DIR")) {
			return root
		}
		if root == filepath.Dir(root) {
			return ""
		}
	}
}

const terragruntCache = string(filepath.Separator) + ".terragrunt-cache" + string(filepath.Separator)

// number returns a pull request's number, or 0 if the text is none.
func number(text string) int {
	n, _ := strconv.ParseUint(text, 10, 31)
	return int(n)
}
