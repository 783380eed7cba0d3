// Package advice words what a user can do about a run that stopped. It decides nothing.
package advice

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Advice that needs no facts.
const (
	SameCommand      = "Mend the cause, then run the same command again. It will finish the approved plan, and repeat nothing that is done, unless the state is written meanwhile."
	CheckConflicts   = "None of this conflicts with the approved steps. To apply just those, with the approved values, and leave the rest for the next plan, add to the apply step: --check=conflicts"
	AllowStateChange = "The changes still match. Where other applies share this state, accept a newer one by adding to the apply step: --allow-state-change"
	GateRefused      = "That is a fault in tfreplan, which has applied nothing of that copy. Please report it. Meanwhile, make a new plan and apply it while it is young."
)

// Adviser knows the approved plan and the settings of the run.
type Adviser struct {
	Plan      *planfile.Plan
	Survey    *login.Survey
	Dir       string
	Freshness freshness.Options
	Getenv    func(name string) string
	Scrub     func(text string) string
}

// program is how the commands in advice start.
func (a Adviser) program() string {
	if a.Dir == "" || a.Dir == "." {
		return engine.Command(a.Plan.Tool)
	}
	return engine.Command(a.Plan.Tool) + " -chdir=" + applylog.ShellQuote(a.Dir)
}

// OtherDir catches a forgotten --dir: more of the plan's configuration lies beside its file than in the directory of the run.
func (a Adviser) OtherDir(planPath string) []string {
	holds := func(dir string) int {
		sources := config.Sources(os.DirFS(dir), true)
		maps.DeleteFunc(sources, func(name string, text []byte) bool { return !bytes.Equal(text, a.Plan.Modules[""].Files[name]) })
		return len(sources)
	}
	beside := filepath.Dir(planPath)
	if planPath == "" || holds(beside) <= holds(a.Dir) {
		return nil
	}
	return []string{fmt.Sprintf("This plan's configuration is in %s, not here. Run tfreplan there, or pass `--dir %s`; either way the plan is then `%s`.",
		beside, applylog.ShellQuote(beside), applylog.ShellQuote(filepath.Base(planPath)))}
}
