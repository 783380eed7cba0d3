// Package advice words what a user can do about a run that stopped. It decides nothing.
package advice

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/pkg/freshness"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Advice that needs no facts.
const (
	SameCommand      = "Mend the cause, then run the same command again. It will finish the approved plan, and repeat nothing that is done, unless the state is written meanwhile. A fix to the configuration or to a sealed file needs a new plan. In CI, retry only the failed job."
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

// holds counts the files of the plan's root module that a directory has.
func (a Adviser) holds(dir string) int {
	sources := config.Sources(os.DirFS(dir), true)
	maps.DeleteFunc(sources, func(name string, text []byte) bool { return !bytes.Equal(text, a.Plan.Modules[""].Files[name]) })
	return len(sources)
}

// IsInRootModule reports whether the directory of the run has some of the plan's configuration, and no less than lies beside the plan.
func (a Adviser) IsInRootModule(planPath string) bool {
	return a.OtherDir(planPath) == nil && a.holds(a.Dir) >= min(1, len(a.Plan.Modules[""].Files))
}

// OtherDir catches a forgotten --dir: more of the plan's configuration lies beside its file than in the directory of the run.
func (a Adviser) OtherDir(planPath string) []string {
	beside := filepath.Dir(planPath)
	if planPath == "" || a.holds(beside) <= a.holds(a.Dir) {
		return nil
	}
	return []string{fmt.Sprintf("This plan's configuration is in %s, not here. Run tfreplan there, or pass `--dir %s`; either way the plan is then `%s`.",
		beside, applylog.ShellQuote(beside), applylog.ShellQuote(filepath.Base(planPath)))}
}

// Aftermath is what a run has left for the user to mend, whatever stopped it.
type Aftermath struct {
	Ledger *ledger.Ledger
	// Problems are those of the last round.
	Problems []applylog.Problem
	// Rescued is the file with a state that the backend did not take.
	Rescued string
	// Cut is set if Terraform ended in the middle of a step.
	Cut bool
	// GoesOn is set if a later run can finish the plan.
	GoesOn bool
}

func concernsState(kind applylog.Kind) bool {
	return kind == applylog.Unsaved || kind == applylog.StillLocked
}

// Aftermath returns the advice that has to be followed before any other, and that which comes last.
func (a Adviser) Aftermath(left Aftermath) (first, last []string) {
	for _, p := range left.Problems {
		if concernsState(p.Kind) {
			first = append(first, applylog.Advise(p.Kind, p.Diagnostic, applylog.Subject{Program: a.program(), RescuedState: left.Rescued})...)
		}
	}
	if left.Cut {
		first = append(first, fmt.Sprintf("The state may lack what was under way, and may still be locked. Compare `%[1]s state list` with what exists, "+
			"import what is missing, and use `%[1]s force-unlock` if the lock is left.", a.program()))
	}
	var objects []string
	for _, e := range left.Ledger.Pending() {
		switch quoted := applylog.ShellQuote(e.Address); {
		case e.Lost:
			first = append(first, a.Scrub(a.subject(e.Address, true).Fill("{block} has left the state, and its release may still be running: see `helm status {release}`. "+
				"Unless this plan is finished, remove it with `helm uninstall {release}`, or get it back with `{program} import {address} {id}`.", "")))
		case left.GoesOn || !e.Failed:
		case e.Op == planfile.Update && a.Freshness.IsCluster(a.Survey.ProviderOf(e.Address).Source) && address.Parse(e.Address).Type() != "helm_release":
			objects = append(objects, fmt.Sprintf("The update of %s failed, but the state may have its new values, so an ordinary plan may not show it. Check the object in the cluster. "+
				"If the change is missing, make it with `kubectl apply`, or have the object made again with `%s plan -replace=%s`.", e.Address, a.program(), quoted))
		case e.Op == planfile.Create && !e.Provisioned && slices.Contains(left.Ledger.Tainted(), e.Address):
			objects = append(objects, e.Address+" exists, but its create did not finish, so it is tainted and the next plan will replace it. "+a.Untaint(e.Address))
		}
	}
	first = append(first, objects[:min(len(objects), 2*maxAdvised)]...)
	if !left.GoesOn && (left.Ledger.Begun() || left.Ledger.Saved()) {
		last = []string{"The approved plan cannot be finished. For the rest, make a new plan and have it reviewed."}
	}
	return first, last
}

// ReplaceTainted says how a later run gets past a tainted object that may hold data.
func ReplaceTainted(address string) string {
	return address + " exists, but its create did not finish, so it is tainted. To have it deleted and made again, with whatever data it has taken, add: --replace-tainted " + applylog.ShellQuote(address)
}

// Untaint says how to keep a tainted object.
func (a Adviser) Untaint(address string) string {
	return fmt.Sprintf("If %s is healthy, you can keep it with `%s untaint %s`. That writes the state, so the rest then needs a new plan.", address, a.program(), applylog.ShellQuote(address))
}
