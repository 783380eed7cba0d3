package drift

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// cause is the likely reason for a difference.
type cause struct {
	text    string
	outlook outlook
}

// outlook says whether a new plan would meet a difference again.
type outlook int

const (
	unexplained outlook = iota
	guessed             // nothing shows the change, so any other cause is likelier
	once
	perhapsAgain
	always
)

const taintedCause = "it is tainted, as a create that fails half way leaves it; replacing it was not approved"

// source is something that a value is computed from, and that differs between the plans or may.
// hiddenInputs finds sources, and the explainer words them.
type source struct {
	kind sourceKind
	// address is that of a data source, object or variable, or the name of a file if it is known.
	address string
	// For a changedInput: the part that differs, and the input's sensitive paths.
	delta
	sensitive []value.Path
	// why is kept, since one large input can be behind thousands of values.
	why cause
}

type sourceKind int

const (
	_               sourceKind = iota
	changedInput               // the result of a data source, or an object as it was refreshed
	changedVariable            // of the root module
	planTime                   // plantimestamp()
	workingDir                 // path.cwd
	readFile                   // by file() or its like, whether or not it is known to have changed
	deferredRead               // a data source that the fresh plan leaves for the apply
)

// stepCause says why the plans have different actions for an object.
func (e explainer) stepCause(s pair) cause {
	approved, fresh := s.approved, s.fresh
	exists := func(w *eval.World) *eval.Term { return w.Block(fresh.Address).Existence() }
	sources := e.hidden.sources(exists)
	// An update that only one of the plans has is best explained by the first values that it writes.
	for _, update := range []*planfile.Change{fresh, approved} {
		if written := e.rotation.deltas(update.Before, update.After); update.Action == planfile.Update {
			for _, d := range written[:min(len(written), maxLines)] {
				sources = slices.Concat(sources, e.sourcesAt(update, d.path))
			}
		}
	}
	switch why := e.sourcesCause(sources); {
	case fresh.Tainted && !approved.Tainted:
		return cause{taintedCause, once}
	case approved.Before != nil && fresh.Before == nil && (fresh.IsStep() || approved.Action.Deletes() && why.outlook < once):
		return cause{"it was deleted " + e.where(approved), once}
	case approved.Before == nil && fresh.Before != nil && approved.IsStep():
		return cause{"it was created " + e.where(fresh), once}
	case why.outlook >= once:
		return why
	case approved.Before != nil && !value.Equal(approved.Before, fresh.Before):
		return cause{"it was changed " + e.where(fresh), once}
	default:
		return cause{e.sourcesCause(e.hidden.sources(valueAt(fresh, nil))).text, once}
	}
}

// valueCause says why a step would write, or overwrite, another value.
func (e explainer) valueCause(f finding) (why cause) {
	a, fresh, path := f.step.approved, f.step.fresh, f.delta.path
	if f.Kind == report.NewValue {
		why = e.sourcesCause(e.sourcesAt(a, path))
	}
	recorded := e.approved.Mode == planfile.RefreshOnly && cmp.Or(a.Type, fresh.Type) != "" // an output has no type
	switch {
	case why.outlook >= once:
		return why
	case recorded || !value.Equal(value.At(a.Before, path...), value.At(fresh.Before, path...)):
		return cause{"it was changed " + e.where(fresh), once}
	default:
		return why
	}
}

// sourcesAt returns the sources of one of a step's new values. No configuration sets tags_all, for
// example: a tag in it comes from the object's own tags or else from the provider's default_tags.
func (e explainer) sourcesAt(change *planfile.Change, path value.Path) []*source {
	if len(path) == 0 || providerDefaults[path[0]].setting == "" {
		return e.hidden.sources(valueAt(change, path))
	}
	merged := providerDefaults[path[0]]
	own := append(value.Path{merged.argument}, path[1:]...)
	sources := e.hidden.sources(valueAt(change, own))
	if len(path) > 1 && value.At(change.After, own...) != nil {
		return sources
	}
	// A setting has the name of one tag, unless it is too large or too little known to be taken apart.
	e.hidden.settingsOf(change.Provider, func(setting eval.Setting, ask question) {
		if setting.Path[0] == merged.setting && (len(path) == 1 || setting.Name() == path[1] || value.IsUnknown(setting.Term.Value())) {
			sources = slices.Concat(sources, e.hidden.sources(ask))
		}
	})
	return sources
}

func (e explainer) where(change *planfile.Change) string {
	switch {
	case e.approved.State.Serial != e.fresh.State.Serial:
		return "by another apply"
	case provider.IsCluster(change.Provider.Source, nil):
		return "on the cluster"
	default:
		return "outside Terraform"
	}
}

// sourcesCause picks the source that best explains why a value differs.
func (e explainer) sourcesCause(sources []*source) (why cause) {
	if firstOf(sources, planTime) != nil {
		return cause{"it uses plantimestamp(), which differs in every plan", always}
	}
	for _, s := range sources {
		if s.kind == changedInput && s.why.outlook == unexplained {
			s.why = e.inputCause(s)
		}
		// If one input has really changed, name that one: an --ignore for the others would hide it.
		if why = cmp.Or(s.why, why); why.outlook == once {
			return why
		}
	}
	variable, file := firstOf(sources, changedVariable), firstOf(sources, readFile)
	switch {
	case why.outlook != unexplained:
		return why
	case variable != nil:
		return cause{variable.address + " has another value", once}
	case firstOf(sources, workingDir) != nil:
		return cause{"it uses the working directory. If you can, start tfreplan where the plan was started; --dir, like -chdir, does not change path.cwd", always}
	case file != nil:
		return cause{"it reads " + cmp.Or(file.address, "a file") + ", which may have changed", guessed}
	default:
		return why
	}
}

// inputCause words a change in a data source's result or in a refreshed object.
func (e explainer) inputCause(s *source) cause {
	name := value.Join(s.address, e.cut(s.path, s.sensitive))
	session := strings.Contains(value.Text(s.approved), ":assumed-role/") && strings.Contains(value.Text(s.fresh), ":assumed-role/")
	if session || slices.Contains(identitySources, address.Parse(s.address).Type()) {
		return cause{name + " says who is calling, and plan and apply run as different roles or sessions", always}
	}
	if !address.Parse(s.address).IsData() {
		return cause{name + " was changed outside Terraform", once}
	}
	// This is no proof. A release during the review of the one before it looks the same.
	earlier := value.At(e.storedThen()[s.address].Attributes, s.path...)
	if earlier != nil && !value.Equal(earlier, s.approved) && !value.Equal(earlier, s.fresh) {
		return cause{name + " changed, and had another value at each of its last three reads", perhapsAgain}
	}
	return cause{name + " changed", once}
}

func previousObjects(plan *planfile.Plan) func() map[string]planfile.Object {
	return sync.OnceValue(func() map[string]planfile.Object {
		state, _ := plan.PreviousState() // without it there is only a hint less
		return objectsOf(state)
	})
}
