// Package drift compares a fresh plan with an approved one, or with what is left
// of it. It is pure: it starts nothing, prints nothing and changes neither plan.
package drift

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/trace"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// Options loosen a comparison. The zero Options loosen nothing.
type Options struct {
	// Ignore tolerates differing values.
	Ignore []Pattern
	// RefreshVars name the variables that hold a credential, and so may rotate.
	RefreshVars []string
	// AllowStateChange accepts a newer serial of the same state.
	AllowStateChange bool
	// ReadFile reads a file by its name relative to the root module. Without it, a template
	// that feeds what no plan shows cannot be verified if its arguments differ, as a token does.
	ReadFile func(name string) ([]byte, error)
	// Progress is what earlier rounds have done, or nil before the first apply.
	Progress *Progress
	// ApplyApproved says that the approved plan, not the fresh one, is what will be applied.
	ApplyApproved bool
}

// Compare returns each way in which fresh would do something other than what is left
// of approved. Differences show values only if both plans have SensitivityKnown.
func Compare(approved, fresh *planfile.Plan, opts Options) report.Comparison {
	c := &comparison{
		approved: approved, fresh: fresh, opts: opts, resuming: opts.Progress != nil, underWay: opts.Progress.changed(), config: trace.Load(approved),
		result: report.Comparison{Differences: []report.Difference{}, Tolerated: []report.Difference{}},
	}
	if approved.Partial || fresh.Partial {
		c.drift(report.Difference{Kind: report.Unverifiable, Address: "plan", Message: "is encrypted or of a newer format, so its configuration and state cannot be compared"})
		return c.result
	}
	c.findRotations()
	c.findChangedInputs()
	c.compareSettings()
	c.compareConfiguration()
	c.compareSteps()
	c.compareInvocations()
	c.compareRecorded()
	c.compareOutputs()
	c.compareHidden()
	if err := c.config.Err(); err != nil {
		c.drift(report.Difference{Kind: report.Unverifiable, Address: "plan", Message: "has inputs that changed, and where they flow is not known", Cause: err.Error()})
	}
	sortDifferences(c.result.Differences)
	sortDifferences(c.result.Tolerated)
	return c.result
}

type comparison struct {
	approved, fresh *planfile.Plan
	opts            Options
	resuming        bool // an apply has run
	underWay        bool // and it changed something, which can move other objects' values
	config          *trace.Config
	result          report.Comparison

	rotation rotation
	inputs   changedInputs
	scrubber *secret.Scrubber // built when a value is first shown
	// edited names the first thing in the configuration that differs.
	edited string
	// editedFiles are the files that functions read and whose recorded hash differs.
	editedFiles []string
	// matched are the fresh steps that have an approved twin.
	matched []pair
}

// pair is the same object in both plans.
type pair struct{ approved, fresh *planfile.Change }

func (c *comparison) drift(d report.Difference) {
	c.result.Differences = append(c.result.Differences, d)
}

func (c *comparison) tolerate(kind report.Kind, address, path, message string) {
	c.result.Tolerated = append(c.result.Tolerated, report.Difference{Kind: kind, Address: address, Path: path, Message: message})
}

// causesFirst are the kinds that explain other differences, and so are listed before them.
var causesFirst = []report.Kind{
	report.HiddenInput, report.Variable, report.Config, report.Options, report.State, report.Backend, report.Workspace,
}

func sortDifferences(all []report.Difference) {
	slices.SortStableFunc(all, func(a, b report.Difference) int {
		return cmp.Or(
			slices.Index(causesFirst, b.Kind)-slices.Index(causesFirst, a.Kind),
			strings.Compare(a.Address, b.Address),
			strings.Compare(a.Path, b.Path),
			strings.Compare(a.Message, b.Message),
		)
	})
}

// byAddress groups the changes of managed objects: the current one, then deposed ones.
func byAddress(changes []planfile.Change) map[string][]*planfile.Change {
	grouped := make(map[string][]*planfile.Change, len(changes))
	for i := range changes {
		if change := &changes[i]; !change.Data {
			grouped[change.Address] = append(grouped[change.Address], change)
		}
	}
	for _, group := range grouped {
		slices.SortFunc(group, func(a, b *planfile.Change) int { return strings.Compare(a.Deposed, b.Deposed) })
	}
	return grouped
}

func allKeys[V any](maps ...map[string]V) []string {
	var keys []string
	for _, m := range maps {
		for key := range m {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
