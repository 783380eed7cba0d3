package renew

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// This file holds the ways of giving a plan new credentials before it is applied.

// TakeFrom renews the plan from a fresh one, which was parsed from freshFile. It takes the
// backend's settings, each rotated credential that pending work needs, and each changed value
// that is used only to log a provider in. matched says that package drift found no difference
// between the two. An error says why only the fresh plan has the credentials that are needed.
func (p *Plan) TakeFrom(fresh *planfile.Plan, freshFile []byte, matched bool) error {
	if matched {
		p.matched = textsOfSteps(fresh)
	}
	members, err := openArchive(freshFile)
	if err != nil {
		return err
	}
	fields, err := members.plan()
	if err != nil {
		return err
	}
	p.edits.backend = slices.DeleteFunc(fields, func(f field) bool { return !isBackend(f) })

	now := map[string][]credential.Credential{}
	for _, c := range credential.Find(fresh) {
		now[c.Address] = append(now[c.Address], c)
	}
	for _, source := range slices.Sorted(maps.Keys(now)) {
		rotated := pair(p.credentialsOf(source), now[source])
		if len(rotated) > 0 && p.credentialsUsedFor(source) != 0 {
			p.edits.swaps = append(p.edits.swaps, rotated...)
		}
		p.rotated = append(p.rotated, rotated...)
		p.issued = append(p.issued, now[source]...)
	}
	return p.takeLogins(fresh)
}

func isBackend(f field) bool { return f.number == planBackend || f.number == planStateStore }

// succeeds reports whether a credential takes the place of an older one from the same source: it is
// in the same place, of the same kind and for the same subject. A stored secret has no successor.
func succeeds(c, old credential.Credential) bool {
	return slices.Equal(c.Path, old.Path) && c.Kind == old.Kind && c.Holder == old.Holder && !c.Stored && !old.Stored
}

// pair returns a swap for each of a source's old credentials that has another as its successor.
func pair(old, now []credential.Credential) (swaps []swap) {
	left := slices.Clone(now)
	for _, was := range old {
		i := slices.IndexFunc(left, func(c credential.Credential) bool { return succeeds(c, was) })
		if i < 0 {
			continue
		}
		if left[i].Secret != was.Secret {
			swaps = append(swaps, swap{source: was.Address, old: was.Secret, new: left[i].Secret})
		}
		left = slices.Delete(left, i, i+1)
	}
	return swaps
}

// takeLogins handles the credentials that are known only by their use, such as a database
// password that comes from a secret store and goes into a provider's password argument.
func (p *Plan) takeLogins(fresh *planfile.Plan) (failure error) {
	now := map[string]value.Value{}
	for _, object := range fresh.State.Objects {
		now[object.Address] = object.Attributes
	}
	renewed := replacer(p.edits.swaps, "")
	for _, object := range p.original.State.Objects {
		current, exists := now[object.Address]
		if !exists || value.Equal(object.Attributes, current) {
			continue
		}
		eachLeaf(object.Attributes, func(path value.Path, leaf value.Value) {
			old, latest := value.Text(leaf), value.At(current, path...)
			if value.Equal(leaf, latest) || object.Data && old != "" && renewed(old) == latest {
				return
			}
			switch used := p.usedFor(object.Address, path); {
			case used&forLogin == 0:
			case !object.Data:
				failure = fmt.Errorf("a provider logs in with a value of %s that has changed, and a resource's stored values are never edited", object.Address)
			case used&forStep != 0 || old == "" || value.Text(latest) == "":
				failure = fmt.Errorf("a provider logs in with a value of %s that has changed, and that cannot be exchanged by itself", object.Address)
			default:
				p.edits.swaps = append(p.edits.swaps, swap{source: object.Address, old: old, new: value.Text(latest), local: true})
			}
		})
	}
	return failure
}

// eachLeaf is value.Leaves in a fixed order, so that the same plans give the same message.
func eachLeaf(v value.Value, visit func(value.Path, value.Value)) {
	var paths []value.Path
	value.Leaves(v, func(path value.Path, _ value.Value) { paths = append(paths, slices.Clone(path)) })
	slices.SortFunc(paths, slices.Compare)
	for _, path := range paths {
		visit(path, value.At(v, path...))
	}
}

// SetVariable gives a new value to a root variable that holds a credential.
func (p *Plan) SetVariable(name, secret string) error {
	variable := p.original.Variables[name]
	old := value.Text(variable.Value)
	switch {
	case variable.Ephemeral || old == secret:
	case old == "" || variable.Default:
		return fmt.Errorf("the plan was given no value for var.%s that the new one could replace", name)
	default:
		p.edits.swaps = append(p.edits.swaps, swap{source: "var." + name, old: old, new: secret})
	}
	return nil
}

// NeededSources returns the data sources that a fresh plan with -target has to read, for TakeFrom to
// find all that it takes: those whose credentials are in use, and those that a provider logs in with.
func (p *Plan) NeededSources() (addresses []string) {
	for _, object := range p.original.State.Objects {
		if object.Data && (p.usedFor(object.Address, nil)&forLogin != 0 || p.credentialsUsedFor(object.Address) != 0) {
			addresses = append(addresses, object.Address)
		}
	}
	return addresses
}

// Ending returns the data sources whose credentials pending work needs, and which have too little
// life left to start an apply on. Variables and secret stores are not among them.
func (p *Plan) Ending(now time.Time) (ending []*Source) {
	for _, c := range p.frozen {
		if c.Stored || !c.IsEnding(now) || strings.HasPrefix(c.Address, "var.") {
			continue
		}
		if p.usedFor(c.Address, c.Path)&^forOutput != 0 && !slices.Contains(ending, p.source(c.Address)) {
			ending = append(ending, p.source(c.Address))
		}
	}
	return ending
}

// ReadAgain makes Terraform read a source again at the start of the apply, which takes no time
// of its own. It does nothing, and returns false, unless the read is sure to run and to change
// nothing but the way that providers log in.
func (p *Plan) ReadAgain(s *Source) bool {
	hasChange := slices.ContainsFunc(p.original.Changes, func(c planfile.Change) bool { return c.Address == s.Address })
	// In a destroy plan, a read makes a cycle in Terraform's graph.
	possible := p.original.Mode == planfile.Normal && !hasChange && s.obstacle == nil && len(s.readFirst) == 0
	if !possible || !credential.ReturnsOnlyCredential(s.resourceType) || p.credentialsUsedFor(s.Address)&(forStep|forOutput) != 0 {
		return false
	}
	p.edits.reads[s.Address] = s.provider.Address
	return true
}

// Put renews the plan with the credentials that a minting plan has read.
func (p *Plan) Put(minted *Minted) error {
	old := p.credentialsOf(minted.source)
	for _, was := range old {
		succeeded := slices.ContainsFunc(minted.credentials, func(c credential.Credential) bool { return succeeds(c, was) })
		if !succeeded && p.usedFor(was.Address, was.Path) != 0 {
			return errors.New(otherCredential)
		}
	}
	p.edits.swaps = append(p.edits.swaps, pair(old, minted.credentials)...)
	p.issued = append(p.issued, minted.credentials...)
	return nil
}

// Exchanged reports whether the copy holds another credential than the original anywhere.
func (p *Plan) Exchanged() bool { return len(p.edits.swaps) > 0 }
