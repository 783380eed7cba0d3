package run

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/advice"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/files"
	"github.com/tfreplan/tfreplan/internal/ledger"
	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// keeper holds a run to the plan's files. See package files.
type keeper struct {
	*job
	checker checker
	later   *later
	seal    *files.Seal
	// mend is set if planning again may build a file, or show that it is in order.
	mend   bool
	unlock func()
	// putBack restores the archives of another plan, which have had to make way for the approved ones.
	putBack func() error
	// settled is set once the files are known to be in order.
	settled bool
}

// find lists the files of the steps that are left.
func (k *keeper) find() *files.List {
	isPending := func(step string) bool {
		entries := k.ledger.At(step)
		return len(entries) == 0 || slices.ContainsFunc(entries, func(e ledger.Entry) bool { return !e.Done })
	}
	list := files.Find(k.approved, k.Checkout, isPending).HoldTo(k.seal)
	if k.later.record != nil {
		list.OwnWork = k.later.record.Files
	}
	return list
}

// open takes its turn on the files, and refuses what no re-plan can mend. That comes first, since a re-plan may run an edited program.
func (k *keeper) open(ctx context.Context) *stop {
	var err error
	if k.seal, err = files.ReadSeal(k.ledger.Approved()); err != nil {
		return &stop{reason: Sentence(err)}
	}
	k.list = k.find()
	k.list.Describe(k.journal.Plan)
	k.noteExceptions()
	waited := false
	k.unlock, err = k.list.Lock(ctx, func(path string) {
		waited = true
		k.Out.Announce("waiting for another run in this directory, which also uses " + path)
	})
	if err != nil {
		return interruptedOr(ctx, &stop{reason: Sentence(err)})
	}
	if changed := k.list.ChangedInputs(k.Getenv); len(changed) > 0 {
		return k.drifted(changed)
	}
	var placed []string
	if k.putBack, err = k.Engine.Preserve(k.list.Displaced()); err == nil {
		placed, err = k.list.PlaceArchives()
	}
	if err != nil {
		return &stop{reason: Sentence(err)}
	}
	if len(placed) > 0 {
		k.Out.Announce("put in place from the plan's seal: " + render.SomeOf(placed))
	}
	if waited || len(placed) > 0 {
		k.list = k.find()
	}

	findings := k.list.Verify(files.Evidence{})
	if k.mend = len(findings) > 0; k.mend && (!k.mayPlan() || k.approved.Partial) || slices.ContainsFunc(findings, func(f files.Finding) bool { return !f.Mendable }) {
		return k.refuse(findings)
	}
	if k.seal == nil && len(k.list.Files) > 0 {
		paths := value.Convert(k.list.Files, func(f *files.File) string { return f.Path })
		k.Out.Announce("the plan is not sealed, so its files were not verified to be the reviewed ones (" + render.SomeOf(paths) + "); run `tfreplan seal` after planning")
	}
	return nil
}

// noteExceptions reports the files that --ignore leaves out, and says which --ignore and --credential name nothing in the plan.
func (k *keeper) noteExceptions() {
	for _, name := range k.list.Ignored() {
		k.journal.Tolerated = append(k.journal.Tolerated, report.Difference{Kind: report.Ignored, Address: name, Message: "is not verified, since --ignore leaves it out"})
	}
	for _, warning := range k.Drift.Unmatched(k.approved, k.list.Ignored()) {
		k.Out.Announce("warning: " + warning)
	}
	for _, at := range k.approved.Named.Places {
		isThere := func(c credential.Credential) bool { return c.Address == at.Address && value.HasPrefix(c.Path, at.Path) }
		isDeferred := func(c planfile.Change) bool { return c.Address == at.Address && c.Action == planfile.Read }
		if !strings.HasPrefix(at.Address, "var.") && !slices.ContainsFunc(k.survey.Frozen, isThere) && !slices.ContainsFunc(k.approved.Changes, isDeferred) {
			k.Out.Announce("warning: --credential " + applylog.ShellQuote(at.Address+":"+value.FormatPath(at.Path)) + " matches nothing in this plan")
		}
	}
}

// settle comes just before the first step. check is the run's fresh plan, or nil, and swapped the credentials that the copy has renewed.
func (k *keeper) settle(ctx context.Context, check *checked, swapped []planfile.Place) *stop {
	if k.settled {
		return nil
	}
	evidence := files.Evidence{Swapped: swapped}
	for name := range k.Freshness.RefreshVars {
		evidence.Swapped = append(evidence.Swapped, planfile.Place{Address: "var." + name})
	}
	if check != nil {
		evidence.Fresh = check.fresh
	}
	today := k.list
	if k.replanned {
		today = k.find()
	}
	findings := today.Verify(evidence)
	if k.mend && len(findings) > 0 && (check == nil || check.opts.Check != drift.All) { // a narrowed plan may have left them out
		k.Out.Announce("planning again, only to build or to judge " + findings[0].Address)
		left, stop := k.rest()
		if stop != nil {
			return stop
		}
		result, stop := k.checker.replan(ctx, left, left.Plan)
		if stop != nil && (ctx.Err() != nil || !stop.onlyUnknownErrors()) {
			return stop
		} else if stop == nil {
			if today = k.find(); !result.fresh.Errored {
				evidence.Fresh = result.fresh
			}
			findings = today.Verify(evidence)
		}
	}
	if findings = append(findings, today.Unapproved(k.list)...); len(findings) > 0 {
		return k.refuse(findings)
	}
	k.settled = true
	return nil
}

func (k *keeper) refuse(findings []files.Finding) *stop {
	differences := value.Convert(findings, func(f files.Finding) report.Difference { return f.Difference })
	stop := k.drifted(differences)
	stop.advice = advice.Files(differences, k.mend && !k.mayPlan())
	return stop
}

// close ends the turn. If nothing was applied, the checkout gets back its own archives. It also loses
// the unapproved files that a re-plan has built, which a later run would take for its own.
func (k *keeper) close(hasApplied bool) {
	if k.putBack != nil && !hasApplied {
		if err := k.putBack(); err != nil {
			k.warn("an archive could not be put back", err)
		}
	}
	if k.replanned && !k.settled {
		for _, f := range k.find().Unapproved(k.list) {
			if err := os.Remove(k.Checkout.Resolve(f.Address)); err != nil {
				k.warn("planning again has built "+f.Address+", which nobody approved, and it is still there", err)
			}
		}
	}
	if k.unlock != nil {
		k.unlock()
	}
}
