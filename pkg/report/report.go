// Package report is the result of a run and its JSON form. Nothing in it holds a secret.
//
// Later versions add fields and kinds, so readers should pass over those they do not know.
package report

import "time"

// Schema is the version of the JSON form.
const Schema = 1

// Report is the result of `tfreplan apply`.
type Report struct {
	Schema  int     `json:"schema"`
	Outcome Outcome `json:"outcome"`
	Path    Path    `json:"path"`
	// Summary is the verdict in a sentence or two.
	Summary string `json:"summary"`
	// Reasons say why Path was taken.
	Reasons []Reason `json:"reasons"`
	// Checked is the check that a new plan has passed, "all" or "conflicts". It is absent if drift was not checked.
	Checked string `json:"checked,omitempty"`
	// Started is when the run began.
	Started time.Time `json:"started,omitzero"`
	// Directory is the root module's path in its repository, or else its absolute path.
	Directory string `json:"directory,omitempty"`
	// Host is absent outside a CI system that tfreplan knows.
	Host *Host `json:"host,omitempty"`
	// Plan is absent if the plan could not be read.
	Plan *Plan `json:"plan,omitempty"`
	Comparison
	Rounds []Round `json:"rounds"`
	// Renewals are the credentials that were minted, before an apply or during one.
	Renewals []Renewal `json:"renewals"`
	// Done and NotDone divide the approved steps between them.
	Done    []Step `json:"done"`
	NotDone []Step `json:"not_done"`
	// Errors are those that ended the run.
	Errors []Error `json:"errors"`
	// Advice says what to do next.
	Advice []string `json:"advice"`
}

// New returns the report of a run that has done nothing. Its lists are empty, not null.
func New() *Report {
	return &Report{
		Schema: Schema, Outcome: Failed, Path: Direct, Reasons: []Reason{},
		Comparison: Comparison{Differences: []Difference{}, Tolerated: []Difference{}},
		Rounds:     []Round{}, Renewals: []Renewal{}, Done: []Step{}, NotDone: []Step{}, Errors: []Error{}, Advice: []string{},
	}
}

// Host is what a CI system tells of the change that is applied. What it does not tell is left empty.
type Host struct {
	// Name is "atlantis", "github-actions" or "gitlab-ci".
	Name        string `json:"name"`
	Repository  string `json:"repository,omitempty"`
	PullRequest int    `json:"pull_request,omitempty"`
	Commit      string `json:"commit,omitempty"`
	// Project is the Atlantis project or the GitLab environment.
	Project string `json:"project,omitempty"`
	// User is who asked for the apply.
	User string `json:"user,omitempty"`
	// URL leads to the pull request, workflow run or job that shows the run's log.
	URL string `json:"url,omitempty"`
}

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Applied    Outcome = "applied"    // every approved step was done
	DryRun     Outcome = "dry-run"    // it would have been applied
	Failed     Outcome = "failed"     // it could not run; nothing changed
	Refused    Outcome = "refused"    // it is no longer what was approved; nothing changed
	Incomplete Outcome = "incomplete" // an apply began and the plan was not finished
)

// Path says whether a new plan was made, and compared with the approved one, before the apply.
type Path string

// The paths.
const (
	Direct Path = "direct"
	Replan Path = "replan"
)

// Reason is one ground for a Path.
type Reason struct {
	Code string `json:"code"`
	Text string `json:"text"`
}

// Inspection is the result of `tfreplan inspect`: what an apply would do now.
type Inspection struct {
	Schema  int      `json:"schema"`
	Path    Path     `json:"path"`
	Reasons []Reason `json:"reasons"`
	Plan    Plan     `json:"plan"`
	// Destroys are the steps that delete or replace an object. The Note of a replace says what forces it.
	Destroys []Step `json:"destroys,omitempty"`
	// Logins has an entry for each configuration of a cluster provider.
	Logins []Login `json:"logins,omitempty"`
	// Obstacle, if set, is why an apply would stop before it began.
	Obstacle string `json:"obstacle,omitempty"`
	// Warnings name what may get the plan refused later, such as a value that differs on every run, each with its cure.
	Warnings []string `json:"warnings,omitempty"`
	// Advice holds the permanent fixes that fit this plan.
	Advice []string `json:"advice"`
}

// Plan describes an approved plan.
type Plan struct {
	Tool        string       `json:"tool"`
	Version     string       `json:"version"`
	Workspace   string       `json:"workspace"`
	Mode        string       `json:"mode"`
	Created     time.Time    `json:"created"`
	AgeSeconds  int64        `json:"age_seconds"`
	Pending     []Pending    `json:"pending"`
	Credentials []Credential `json:"credentials"`
	// SHA256 is the checksum of the plan file, in hexadecimal.
	SHA256 string `json:"sha256,omitempty"`
	// Create, Update, Delete and Import count objects as Terraform's own summary does.
	Create int `json:"create"`
	Update int `json:"update"`
	Delete int `json:"delete"`
	Import int `json:"import,omitempty"`
	// Files are those that the steps will read. Sealed says that the plan has their hashes, and Commit is the one that it was sealed in.
	Files  []PlanFile `json:"files,omitempty"`
	Sealed bool       `json:"sealed,omitempty"`
	Commit string     `json:"commit,omitempty"`
}

// PlanFile is a file that a plan does not hold, and that one of its steps will read.
type PlanFile struct {
	// Path is relative to the root module.
	Path string `json:"path"`
	// Kind is "file", "chart" (a directory) or "archive" (built by planning). For a pattern it is "glob",
	// or "names" if it counts only which files match.
	Kind string `json:"kind"`
}

// Pending counts what an apply asks of one provider.
type Pending struct {
	Provider string `json:"provider"`
	Cluster  bool   `json:"cluster"`
	// Changes counts the objects that change, a replaced one once, and the invocations of actions.
	Changes int `json:"changes"`
	// Reads counts the deferred data sources and the ephemeral blocks.
	Reads int `json:"reads,omitempty"`
}

// Credential describes a credential that a plan has frozen.
type Credential struct {
	Kind    string    `json:"kind"`
	Source  string    `json:"source"`
	Expires time.Time `json:"expires,omitzero"`
}

// Round is one apply.
type Round struct {
	Number  int       `json:"number"`
	Path    Path      `json:"path"`
	Plan    PlanKind  `json:"plan"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	// Finished lists what succeeded. A replace appears as its delete and its create.
	Finished []Step  `json:"finished"`
	Errors   []Error `json:"errors"`
}

// PlanKind says which plan file a round applied.
type PlanKind string

// The kinds of plan file.
const (
	ApprovedPlan PlanKind = "approved" // the approved plan, byte for byte
	RenewedPlan  PlanKind = "renewed"  // a copy of it with new credentials or other edits that the gate admits
	RestOfPlan   PlanKind = "rest"     // a copy of it without the steps that are done
)

// Renewal is one credential that was minted by reading its data source again.
type Renewal struct {
	Source string    `json:"source"`
	Time   time.Time `json:"time"`
	// Expires is the time up to which the new credential is known to last.
	Expires time.Time `json:"expires,omitzero"`
}

// Login says whether the token of one cluster provider will be kept alive during an apply.
type Login struct {
	// Provider names the provider block, as in helm or module.addons.kubernetes.east.
	Provider  string `json:"provider"`
	KeptAlive bool   `json:"kept_alive"`
	// Safe is set if its login needs no keeping alive: it has an exec plugin of its own, or a certificate with no known end.
	Safe bool `json:"safe"`
	// Source is the data source or ephemeral resource that new tokens will come from.
	Source string `json:"source,omitempty"`
	// Reason says why the token will not be kept alive.
	Reason string `json:"reason,omitempty"`
}

// Step is something that a plan does.
type Step struct {
	Address string `json:"address"`
	Action  string `json:"action"`
	// Note says how far a step that is not done got, or in an Inspection what forces a replace.
	Note string `json:"note,omitempty"`
	// Earlier is set on a step that an earlier run has done.
	Earlier bool `json:"earlier,omitempty"`
}

// Error is an error of Terraform's or a provider's.
type Error struct {
	Kind    string `json:"kind"`
	Address string `json:"address,omitempty"`
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
}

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
