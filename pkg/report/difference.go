package report

// Comparison is how a fresh plan differs from the approved one.
type Comparison struct {
	// Differences are drift. With none, the approved plan may be applied.
	Differences []Difference `json:"differences"`
	// Tolerated are the differences that were let through. They show no values.
	Tolerated []Difference `json:"tolerated"`
}

// Difference is one way in which two plans differ.
type Difference struct {
	Kind Kind `json:"kind"`
	// Address is a resource, data source, output, variable, file or provider, or one
	// of the words "workspace", "backend", "state" and "plan".
	Address string `json:"address"`
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`

	// Approved and Fresh are the two values, written for people. Both are empty where
	// Lines is used instead, or where it is not known to be safe to show them.
	Approved string `json:"approved,omitempty"`
	Fresh    string `json:"fresh,omitempty"`
	// Lines is a short line diff, each line starting with "-", "+" or " ".
	Lines []string `json:"lines,omitempty"`

	// Cause is the likely cause, where one can be told.
	Cause string `json:"cause,omitempty"`
	// Recurs means that a new plan would be refused for the same cause.
	Recurs bool `json:"recurs,omitempty"`
	// MayRecur means that there are signs of that, but no proof.
	MayRecur bool `json:"may_recur,omitempty"`
	// Ignore is the argument of --ignore that tolerates the difference, if one can.
	Ignore string `json:"ignore,omitempty"`
}

// Kind is the kind of a Difference.
type Kind string

// The kinds of drift.
const (
	StepAdded    Kind = "step-added"
	StepMissing  Kind = "step-missing"
	StepChanged  Kind = "step-changed" // another action, import, former address or provider
	NewValue     Kind = "new-value"    // what would be written
	OldValue     Kind = "old-value"    // what would be overwritten
	Identity     Kind = "identity"
	HiddenInput  Kind = "hidden-input"
	Config       Kind = "configuration" // a file, module, provider version or file read by a function
	File         Kind = "file"          // one that a step reads during the apply
	Variable     Kind = "variable"
	Options      Kind = "options" // program, version, mode or targets
	Workspace    Kind = "workspace"
	Backend      Kind = "backend"
	State        Kind = "state"
	Unverifiable Kind = "unverifiable" // a part of the plan that cannot be shown to match
)

// The kinds that are only ever tolerated. OldValue and State can be too.
const (
	Rotated Kind = "rotated"
	Ignored Kind = "ignored"
	Output  Kind = "output" // one that the approved plan left alone
)

// MovedOn is the kind of a change to an object that is to be updated, at a path that no plan would
// write. It is tolerated, and the update keeps the current value, unless other approved work reads that.
const MovedOn Kind = "moved-on"

// LeftForNextPlan is the kind of what --check=conflicts saw and did not apply. It is only ever tolerated.
const LeftForNextPlan Kind = "left-for-next-plan"
