// Package planfile reads a plan saved by Terraform 1.3 or later, or by
// OpenTofu, without running either of them.
//
// A Plan holds real values, secrets included. Never print one.
package planfile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
)

// Plan is the content of a saved plan.
type Plan struct {
	Tool    Tool
	Version string    // of the Tool that made the plan; as found in the file, not validated
	Created time.Time // when planning began, or up to Terraform 1.4 when it ended
	Mode    Mode
	Errored bool // planning failed, so the plan cannot be applied
	Backend Backend

	// Variables holds every root variable, also those left at their default.
	Variables map[string]Variable
	// Targets, Excludes and Invokes are the arguments of -target, -exclude and -invoke.
	Targets, Excludes, Invokes []string

	Changes     []Change // of resources and data sources, no-ops included
	Refreshed   []Change // what the refresh found changed outside Terraform
	Outputs     []Change // of root outputs, addressed output.NAME
	Invocations []Change // of actions

	State     State             // as refreshed while planning
	Modules   map[string]Module // by call path: "" is the root, then "a", "a.b"
	Providers map[string]string // selected version by source address

	// FunctionResults maps the SHA-256 of a function call, such as file("x"),
	// to that of its result. Terraform 1.13 and later record file functions.
	FunctionResults map[string]string
	// Unrecognised holds, by name, the parts of the file that this package does not know.
	Unrecognised map[string][]byte

	// Partial is set by FromJSON: backend, options, configuration and state
	// serial are missing, so the plan can be neither repeated nor compared.
	Partial bool
	// SensitivityKnown is set by AddSensitivity. Until then Change.Sensitive
	// can miss attributes that only a provider's schema marks.
	SensitivityKnown bool

	// Named are the values that the user has called credentials. Parse leaves it empty.
	Named Named

	// SHA256 is the checksum of the file as it is stored, which may be encrypted. Parse leaves it empty.
	SHA256 string
	// File is what the plan was read from.
	File    []byte
	members wire.Archive
}

// PreviousState returns the state as the last apply left it, before this
// plan's refresh. It is decoded on each call.
func (p *Plan) PreviousState() (State, error) {
	data, _ := p.members.Read(wire.PreviousStateMember) // what is damaged is no state either
	return ParseState(data)
}

// Tool is the program that made a plan.
type Tool string

// The programs that make plans.
const (
	Terraform Tool = "Terraform"
	OpenTofu  Tool = "OpenTofu"
)

// Mode is the planning mode.
type Mode string

// The planning modes. A plan made with -invoke is RefreshOnly.
const (
	Normal      Mode = "normal"
	Destroy     Mode = "destroy"
	RefreshOnly Mode = "refresh-only"
)

// Backend says where a plan's state lives.
type Backend struct {
	Type      string
	Workspace string
	Config    map[string]Value
}

// Variable is a root module variable.
type Variable struct {
	Value Value
	// Written is Value as a .tfvars file must spell it. It is empty for one that is Ephemeral.
	Written string
	// Structured is set if the declared type is not primitive, so that a -var gives it an expression.
	Structured bool
	Sensitive  bool
	Ephemeral  bool // the plan does not hold its value
}

// Action is what a Change does.
type Action string

// The actions. One that this package does not know is named "action N".
const (
	NoOp             Action = "no-op"
	Create           Action = "create"
	Read             Action = "read"
	Update           Action = "update"
	Delete           Action = "delete"
	DeleteThenCreate Action = "replace"
	CreateThenDelete Action = "create-before-destroy"
	Forget           Action = "forget"
	ForgetAndCreate  Action = "forget-and-create"
	Invoke           Action = "invoke" // one run of an action block
)

// Creates reports whether the action makes a new object.
func (a Action) Creates() bool {
	return a == Create || a == DeleteThenCreate || a == CreateThenDelete || a == ForgetAndCreate
}

// Deletes reports whether the action destroys an existing object.
func (a Action) Deletes() bool {
	return a == Delete || a == DeleteThenCreate || a == CreateThenDelete
}

// Change is the planned change of one object or output.
type Change struct {
	Address   string
	Deposed   string // key of a deposed object, or empty
	MovedFrom string // former address, or empty
	Type      string
	Data      bool // a data source
	Provider  Provider

	Action        Action
	Before, After Value
	Sensitive     []Path // on either side
	ForcedBy      []Path // the parts whose change forces a replace

	Import           Value // the ID or identity to import, or nil
	ReplaceRequested bool  // by -replace
	Tainted          bool  // replaced because it is tainted

	// Trigger is the resource and event that run an invocation, or "-invoke". After is its configuration.
	Trigger string
}

// IsStep reports whether applying the change does something to a managed
// object or to its place in the state.
func (c *Change) IsStep() bool {
	return !c.Data && (c.Action != NoOp || c.Import != nil || c.MovedFrom != "")
}

// Provider identifies a provider configuration.
type Provider struct {
	Address string // such as provider["host/namespace/name"].alias
	Source  string // such as host/namespace/name
}

// State is a snapshot of Terraform's state.
type State struct {
	Lineage string
	Serial  uint64
	Objects []Object // current objects only, not deposed ones
}

// Object is a resource instance or a data source's result.
type Object struct {
	Address    string
	Type       string
	Data       bool
	Provider   Provider
	Attributes Value
	Tainted    bool // its create failed half way, so the next plan replaces it
	Sensitive  []Path
}

// Module is the plan's own copy of one module.
type Module struct {
	Source  string
	Version string
	Dir     string            // relative to the root module
	Files   map[string][]byte // by file name
}

// Value is a Terraform value: nil, bool, string, json.Number, []Value,
// map[string]Value or Unknown. Sets look like lists and objects like maps.
// A number that fits neither an int64 nor a float64 can appear as a string.
type Value = any

// Unknown stands for a value that is known only after the apply. Its Prefix is how a string is known to start.
type Unknown = value.Unknown

// Path leads into a Value. A list index is its decimal text.
type Path = value.Path

// Place is a part of a resource, a data source, an output (output.NAME) or a root variable (var.NAME).
type Place struct {
	Address string
	Path    Path
}

// Named lists credentials that tfreplan could not tell from other values by itself.
type Named struct {
	Places []Place
	// Life is how long one from a data source is taken to last.
	Life time.Duration
}

// Is reports whether two places are the same.
func (p Place) Is(other Place) bool {
	return p.Address == other.Address && slices.Equal(p.Path, other.Path)
}

// Name returns the address, and says so if the object is a deposed one.
func (c *Change) Name() string {
	if c.Deposed != "" {
		return fmt.Sprintf("%s (deposed object %s)", c.Address, c.Deposed)
	}
	return c.Address
}

// Describe says all that a step does, without values.
func (c *Change) Describe() string {
	var parts []string
	if c.Import != nil {
		parts = append(parts, "import")
	}
	if c.MovedFrom != "" {
		parts = append(parts, "move from "+c.MovedFrom)
	}
	if c.Action != NoOp || parts == nil {
		parts = append(parts, string(c.Action))
	}
	return strings.TrimSuffix(strings.Join(parts, ", ")+" on "+c.Trigger, " on ")
}

// Flags returns the flags of `terraform plan` that say what the plan covers, in order.
func (p *Plan) Flags() (flags []string) {
	if p.Mode != Normal && len(p.Invokes) == 0 { // -invoke implies its mode
		flags = append(flags, "-"+string(p.Mode))
	}
	for flag, addresses := range map[string][]string{"-target=": p.Targets, "-exclude=": p.Excludes, "-invoke=": p.Invokes} {
		for _, address := range addresses {
			flags = append(flags, flag+address)
		}
	}
	slices.Sort(flags)
	return slices.Compact(flags)
}
