package gate

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// judge is one walk of a copy beside the approved plan.
type judge struct {
	Gate
	Edits
	approved, copied *wire.Plan
	// rotations are the credentials in the copy's variables and data sources that succeed approved ones.
	rotations []credential.Rotation
}

// rule reports whether the value at a place may go from one thing to another.
type rule func(at planfile.Place, was, now wire.Value) bool

// compare finds a part in which two values differ although none of the rules allows it.
func compare(at planfile.Place, was, now wire.Value, rules ...rule) error {
	if reflect.DeepEqual(was, now) {
		return nil
	}
	was, wasType := wire.Unwrap(was)
	now, nowType := wire.Unwrap(now)
	sameType := reflect.DeepEqual(wasType, nowType)
	if sameType && slices.ContainsFunc(rules, func(allows rule) bool { return allows(at, was, now) }) {
		return nil
	}
	keys := value.Keys(was, now)
	if !sameType || reflect.TypeOf(was) != reflect.TypeOf(now) || len(keys) == 0 {
		return fmt.Errorf("a value of %s is not as approved", at.Address) // a key could be a secret
	}
	for _, key := range keys {
		if err := compare(planfile.Place{Address: at.Address, Path: value.Extend(at.Path, key)}, value.Element(was, key), value.Element(now, key), rules...); err != nil {
			return err
		}
	}
	return nil
}

// plain returns a value without the wrappers of dynamic types.
func plain(v wire.Value) wire.Value {
	return value.Map(wire.At(v), func(_ string, part wire.Value) wire.Value { return plain(part) })
}

// swapped allows a declared place to get a new credential for an old one. Away from the place at
// which it was issued, a credential must be too long to stand there by chance.
func (j *judge) swapped(at planfile.Place, was, now wire.Value) bool {
	if !slices.ContainsFunc(j.Swapped, at.Is) {
		return false
	}
	applicable := slices.DeleteFunc(slices.Clone(j.rotations), func(r credential.Rotation) bool {
		return !r.AllowsTheSame() || !r.IsDistinctive() && !at.Is(planfile.Place{Address: r.Old.Address, Path: r.Old.Path})
	})
	return value.Text(was) != "" && now == credential.Exchanger(applicable)(value.Text(was))
}

// left allows a declared part of a new value to become unknown. That it is computed from a credential
// is taken on trust. Terraform then gets it from the approved configuration and inputs all the same.
func (j *judge) left(at planfile.Place, _, now wire.Value) bool {
	return now == wire.Unknown && slices.ContainsFunc(j.Left, at.Is)
}

// followed allows a declared part of an object to take the value that the fresh plan has read. The
// approved update must leave that part alone, the fresh plan must not undo it, and it is no identity.
func (j *judge) followed(update wire.Step, current wire.Value) rule {
	return func(at planfile.Place, _, now wire.Value) bool {
		if !slices.ContainsFunc(j.Followed, at.Is) || update.Action != wire.Update || len(at.Path) == 0 {
			return false
		}
		part := func(packed []byte) wire.Value { return wire.At(wire.Unpack(packed), at.Path...) }
		fresh, last := j.Fresh.Step(at.Address), at.Path[len(at.Path)-1]
		isIdentity := last == "uid" || last == "live_uid" || last == "id" && len(at.Path) == 1
		undone := fresh.New != nil && !reflect.DeepEqual(part(fresh.Old), part(fresh.New)) && !wire.IsUnknownAt(wire.Unpack(fresh.New), at.Path)
		return !isIdentity && !undone && fresh.Old != nil && reflect.DeepEqual(part(update.Old), part(update.New)) &&
			reflect.DeepEqual(now, wire.At(current, at.Path...))
	}
}

// variables lets a variable differ only if --refresh-var names it. One at its default is in no plan, and may be added.
func (j *judge) variables() error {
	approved, copied := index(j.approved, wire.PlanVariable), index(j.copied, wire.PlanVariable)
	for _, steps := range []map[wire.Key]wire.Step{approved, copied} {
		for key := range steps {
			was, now := wire.Unpack(approved[key].New), wire.Unpack(copied[key].New)
			secret := value.Text(wire.At(now))
			switch {
			case reflect.DeepEqual(was, now):
			case secret == "" || !slices.ContainsFunc(j.Named.Places, planfile.Place{Address: key.Address}.Is):
				return fmt.Errorf("%s is not as approved", key.Address)
			default:
				j.rotations = append(j.rotations, credential.Exchange(key.Address, value.Text(wire.At(was)), secret))
			}
		}
	}
	return nil
}

// state demands the objects that the ledger says the round starts from.
func (j *judge) state() error {
	if j.Ledger.State() == nil && string(j.approved.State) == string(j.copied.State) {
		return nil
	}
	approved, err := wire.ParseState(j.approved.State)
	copied, copyErr := wire.ParseState(j.copied.State)
	start := cmp.Or(j.Ledger.State(), &approved)
	if err != nil || copyErr != nil || !reflect.DeepEqual(start.Header, copied.Header) {
		return errors.New("the state is not the one that this plan starts from")
	}
	expected := map[wire.Key]wire.Object{}
	for _, state := range []*wire.State{start, &approved, &copied} {
		for key := range state.Objects {
			expected[key] = j.expected(key, approved, *start)
		}
	}
	var old, now []credential.Credential
	for key, object := range expected {
		if object.IsData() && len(j.Swapped) > 0 {
			old = append(old, credential.InResult(key.Address, plain(object.Attributes()), time.Time{}, j.Named)...)
			now = append(now, credential.InResult(key.Address, plain(copied.Objects[key].Attributes()), time.Time{}, j.Named)...)
		}
	}
	j.rotations = append(j.rotations, credential.Rotations(old, now)...)
	updates := index(j.approved, wire.PlanChange)
	for key, want := range expected {
		got, allowed := copied.Objects[key], j.swapped
		if !want.IsData() {
			allowed = j.followed(updates[key], j.Fresh.Object(key).Attributes())
		}
		if want.Exists() != got.Exists() || want.Exists() && !reflect.DeepEqual(want.WithAttributes(nil), got.WithAttributes(nil)) {
			return fmt.Errorf("the state of %s is not as it should be", key.Address)
		}
		if err := compare(planfile.Place{Address: key.Address}, want.Attributes(), got.Attributes(), allowed); err != nil {
			return err
		}
	}
	return nil
}

// expected says where an object in the copy's state has to come from. A data source keeps its
// approved result, unless the plan itself has read it since. An update is sent from the approved old value.
func (j *judge) expected(key wire.Key, approved, start wire.State) wire.Object {
	for _, e := range j.Ledger.At(key.Address) {
		switch {
		case e.Done && e.Op == planfile.Read:
			return start.Objects[key]
		case e.Done || e.Now != key.Deposed:
		case e.Op == planfile.Update || e.Lost:
			return approved.Objects[wire.Key{Address: e.Address, Deposed: e.Deposed}]
		case e.Again:
			return wire.Object{}
		}
	}
	if approved.Objects[key].IsData() || start.Objects[key].IsData() {
		return approved.Objects[key]
	}
	return start.Objects[key]
}
