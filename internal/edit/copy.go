package edit

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Options are what a Copy needs to know beside the plan.
type Options struct {
	// Approved surveys the approved plan, of which the copied one may be only the rest.
	Approved *login.Survey
	// Ignores reports whether --ignore selects a value.
	Ignores func(address string, path value.Path) bool
}

// Copy is a plan, and the edits that its copy is to have. It is not safe for concurrent use.
type Copy struct {
	*login.Survey
	plan *planfile.Plan
	opts Options

	fresh    *wire.Fresh
	followed []planfile.Place
	// today holds the newest known value of each object that a provider may log in with, by address.
	today map[string]value.Value
	// successors are the newest credentials, of which the copy takes those that pending work needs.
	successors []credential.Credential
	variables  map[string]string
	reads      []*login.Source
}

// New starts a copy of the approved plan, or of its Rest. survey is of plan.
func New(plan *planfile.Plan, survey *login.Survey, opts Options) *Copy {
	return &Copy{Survey: survey, plan: plan, opts: opts, today: map[string]value.Value{}, variables: map[string]string{}}
}

// TakeFrom takes from a fresh plan the backend's settings, the credentials and the logins.
// At the places to follow, updates keep the values that it has read.
func (c *Copy) TakeFrom(fresh *planfile.Plan, parts *wire.Fresh, follow ...planfile.Place) {
	c.fresh, c.followed, c.successors = parts, follow, c.CredentialsIn(fresh)
	// What a step makes is newer than any plan from before that step.
	steps := c.Pending()
	if fresh.State.Serial != c.plan.State.Serial {
		steps = c.opts.Approved.Pending()
	}
	for _, object := range fresh.State.Objects {
		c.today[object.Address] = object.Attributes
	}
	for _, step := range steps {
		if step.After != nil {
			delete(c.today, step.Address)
		}
	}
}

// SetVariable gives a new value to a root variable that holds a credential.
func (c *Copy) SetVariable(name, secret string) {
	if variable := c.plan.Variables[name]; !variable.Ephemeral && variable.Value != secret {
		c.variables["var."+name] = secret
	}
}

// Credentials returns all that are known, the newest first.
func (c *Copy) Credentials() []credential.Credential { return slices.Concat(c.successors, c.Frozen) }

// IsRenewed reports whether a fresh plan or a mint has read a source, and its credentials have not expired since.
func (c *Copy) IsRenewed(s *login.Source, now time.Time) bool {
	return c.succeed(s, slices.DeleteFunc(slices.Clone(c.successors), func(next credential.Credential) bool { return !next.Expires.IsZero() && !next.Expires.After(now) }))
}

// succeed reports whether some credentials can take the place of all of a source's that pending work needs.
func (c *Copy) succeed(s *login.Source, candidates []credential.Credential) bool {
	return !slices.ContainsFunc(c.CredentialsOf(s.Address), func(was credential.Credential) bool {
		used := c.UsedFor(was.Address, was.Path)
		return used != 0 && !slices.ContainsFunc(candidates, func(next credential.Credential) bool {
			return next.Succeeds(was) && (used&login.ForStep == 0 || credential.Rotation{Old: was, New: next}.AllowsTheSame())
		})
	})
}

// ReadAgain makes Terraform read a source again at the start of the apply, which takes no time
// of its own. It does nothing, and returns false, unless the read is sure to run and to change
// nothing but the way that providers log in.
func (c *Copy) ReadAgain(s *login.Source) bool {
	hasStep := slices.ContainsFunc(c.plan.Changes, func(change planfile.Change) bool {
		return change.Address == s.Address && change.Action != planfile.NoOp
	})
	// In a destroy plan, a read makes a cycle in Terraform's graph.
	possible := c.plan.Mode == planfile.Normal && !hasStep && s.Obstacle == nil && len(s.ReadFirst) == 0
	if !possible || !credential.ReturnsOnlyCredential(s.Type) || c.CredentialsUsedFor(s.Address)&(login.ForStep|login.ForOutput) != 0 {
		return false
	}
	c.reads = append(c.reads, s)
	return true
}

// ErrOtherCredential means that a source has given a credential that does not succeed the approved one.
var ErrOtherCredential = errors.New("it returned no credential of the same kind and for the same subject as the approved one")

// Put takes the credentials that a minting plan has read from a source.
func (c *Copy) Put(s *login.Source, minted []credential.Credential) error {
	if !c.succeed(s, minted) {
		return ErrOtherCredential
	}
	// The rest of the result stays as it is: a new password of ECR comes with no new endpoint.
	exchange := credential.Exchanger(slices.Concat(credential.Rotations(c.Frozen, minted), credential.Rotations(c.successors, minted)))
	for _, object := range c.plan.State.Objects {
		if object.Address == s.Address {
			if c.today[s.Address] == nil {
				c.today[s.Address] = object.Attributes
			}
			c.today[s.Address] = value.MapText(c.today[s.Address], exchange)
		}
	}
	c.successors = slices.Concat(minted, slices.DeleteFunc(c.successors, func(other credential.Credential) bool { return other.Address == s.Address }))
	return nil
}

// Written is a copy, and what the gate and the token server need to know of it.
type Written struct {
	File  []byte
	Edits gate.Edits
	// Logins are those of the providers that were given the plugin.
	Logins []*login.Login
}

// Write writes the copy. plugin is the program and the socket for keeping tokens alive, or nil.
// If nothing needs an edit, File is the plan's own.
func (c *Copy) Write(plugin []string) (w Written, err error) {
	changes, err := c.exchange()
	if err != nil {
		return w, err
	}
	overrides, served := c.Overrides(plugin)
	loginErr := c.overrideLogins(overrides, changes.inputs)
	members, err := overrides.Files()
	if err = cmp.Or(loginErr, err); err != nil {
		return w, err
	}
	c.pinCharts(members)
	w = Written{File: c.plan.File, Edits: gate.Edits{Fresh: c.fresh}, Logins: served}
	if len(members)+len(changes.parts)+len(c.reads) == 0 && c.fresh == nil {
		return w, nil
	}
	plan, err := wire.Open(c.plan.File)
	if err != nil {
		return w, err
	}
	steps, stored := changes.declare(&w.Edits)
	c.follow(steps, stored, &w.Edits)
	if len(stored) > 0 {
		if members[wire.StateMember], err = editState(plan.State, stored); err != nil {
			return w, err
		}
	}
	if fields := c.editFields(plan.Fields, steps, &w.Edits); !fields.Equal(plan.Fields) {
		members[wire.PlanMember] = fields.Bytes()
	}
	if len(members) > 0 {
		w.File, err = plan.With(members)
	}
	return w, err
}

// part is a new value for a path, and parts are those of several objects or steps, by address.
type (
	part struct {
		path  value.Path
		value wire.Value
	}
	parts map[string][]part
)

func (p parts) putInto(address string, v wire.Value) wire.Value {
	for _, one := range p[address] {
		v = wire.Put(v, one.path, one.value)
	}
	return v
}

// follow gives pending updates, and their stored objects, the current values at the places to follow.
func (c *Copy) follow(steps, stored parts, edits *gate.Edits) {
	for _, at := range c.followed {
		if !slices.ContainsFunc(c.plan.Changes, func(change planfile.Change) bool {
			return change.Address == at.Address && change.Action == planfile.Update
		}) {
			continue // it is done
		}
		steps[at.Address] = append(steps[at.Address], part{at.Path, wire.At(wire.Unpack(c.fresh.Step(at.Address).Old), at.Path...)})
		stored[at.Address] = append(stored[at.Address], part{at.Path, wire.At(c.fresh.Object(wire.Key{Address: at.Address}).Attributes(), at.Path...)})
		edits.Followed = append(edits.Followed, at)
	}
}

func editState(data []byte, stored parts) ([]byte, error) {
	state, err := wire.ParseState(data)
	if err != nil {
		return nil, err
	}
	for address := range stored {
		key := wire.Key{Address: address}
		state.Objects[key] = state.Objects[key].WithAttributes(stored.putInto(address, state.Objects[key].Attributes()))
	}
	return state.Bytes()
}

func (c *Copy) editFields(original wire.Message, steps parts, edits *gate.Edits) (fields wire.Message) {
	edits.Reads = value.Convert(c.reads, func(s *login.Source) string { return s.Address })
	for _, field := range original {
		if !slices.Contains(wire.StepFields, field.Number) {
			fields = append(fields, field)
			continue
		}
		switch step := wire.ParseStep(field); {
		case slices.Contains(edits.Reads, step.Address), c.variables[step.Address] != "": // these are added below
		case steps[step.Address] != nil && step.New != nil:
			step.New = wire.Pack(steps.putInto(step.Address, wire.Unpack(step.New)))
			fields = append(fields, step.Field())
		default:
			fields = append(fields, field)
		}
	}
	fields = append(fields, value.Convert(c.reads, func(s *login.Source) wire.Field { return deferredRead(s.Address, s.Provider.Address) })...)
	for _, name := range value.Names(c.variables) {
		fields = append(fields, wire.Step{Kind: wire.PlanVariable, Address: name, New: wire.Pack(wire.Typed("string", c.variables[name]))}.Field())
	}
	if c.fresh != nil && !fields.Only(wire.BackendFields...).Equal(c.fresh.Backend) {
		fields = append(fields.Without(wire.BackendFields...), c.fresh.Backend...)
	}
	return fields
}

// deferredRead returns the change that makes Terraform read a data source during the apply.
func deferredRead(address, provider string) wire.Field {
	outer := wire.Message{wire.BytesField(wire.ResourceProvider, provider)}
	return wire.Step{Kind: wire.PlanChange, Address: address, Action: wire.Read, Old: null, New: []byte(wire.Unknown), Outer: outer}.Field()
}
