package planfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/wire"
)

// ErrOpaque means that the file is a plan which only the program that made it
// can read. Pass the output of its show -json to FromJSON.
var ErrOpaque = errors.New("only the program that made it can read it")

// ErrEncrypted is the ErrOpaque of an encrypted OpenTofu plan.
var ErrEncrypted = fmt.Errorf("it is an encrypted OpenTofu plan, and %w", ErrOpaque)

var errTooBig = overLimit("it is larger, packed or unpacked, than the limit of %d MiB", MaxSize>>20)

// Parse decodes the bytes of a plan file, and keeps a reference to them. If
// they are not a plan, the error says what they are and what to pass instead.
func Parse(data []byte) (*Plan, error) {
	members, err := unzip(data)
	if err != nil {
		return nil, err
	}
	if members[wire.PlanMember] == nil || members[wire.StateMember] == nil {
		return nil, describeArchive(members)
	}
	plan := &Plan{Tool: Terraform, Mode: Normal, Created: members[wire.PlanMember].Modified.UTC(), Unrecognised: map[string][]byte{}, File: data, members: members}
	if err := plan.readMembers(); err != nil {
		return nil, err
	}
	return plan, nil
}

func unzip(data []byte) (wire.Archive, error) {
	if len(data) > MaxSize {
		return nil, errTooBig
	}
	// archive/zip builds the whole directory before its length can be asked for.
	if bytes.Count(data, []byte("PK\x01\x02")) > maxMembers {
		return nil, overLimit("it has more than the limit of %d members", maxMembers)
	}
	members, err := wire.OpenArchive(data)
	if errors.Is(err, wire.ErrNoArchive) {
		return nil, describeLookAlike(data)
	} else if err != nil {
		return nil, damaged("zip", err)
	}
	var size uint64
	for _, file := range members {
		if size += min(file.UncompressedSize64, MaxSize+1); size > MaxSize {
			return nil, errTooBig
		}
	}
	return members, nil
}

// read gives a member's content to a function, or nil if there is no such member.
func (p *Plan) read(name string, into func([]byte) error) error {
	data, err := p.members.Read(name)
	if err == nil {
		err = into(data)
	}
	return damaged(name, err)
}

func damaged(member string, err error) error {
	if err == nil || errors.As(err, new(limitError)) || errors.Is(err, ErrOpaque) {
		return err
	}
	return fmt.Errorf("it is a damaged plan (%s: %w). Fetch the plan file again, or make a new one", member, err)
}

func (p *Plan) readMembers() error {
	// The lock file comes first: it tells which fork's field numbers apply.
	known := []string{config.LockFile, wire.PlanMember, wire.StateMember, "tfconfig/modules.json"}
	for i, into := range []func([]byte) error{p.decodeLocks, p.decodePlan, p.decodeState, p.decodeManifest} {
		if err := p.read(known[i], into); err != nil {
			return err
		}
	}
	for name := range p.members {
		key, inModule := strings.CutPrefix(path.Dir(name), wire.ModulePrefix)
		var err error
		switch files := p.Modules[key].Files; {
		case inModule && files != nil:
			err = p.read(name, func(source []byte) error {
				files[path.Base(name)] = source
				return checkSyntax(source)
			})
		case slices.Contains(known, name), name == wire.PreviousStateMember, strings.HasPrefix(name, "tfconfig/"), strings.HasPrefix(name, wire.SealPrefix):
		case name == "tfschemas" && p.Tool == OpenTofu:
			// OpenTofu keeps the providers' schemas for show, in bytes that differ from plan to plan.
			// They follow from the providers' versions, which are compared.
		default:
			err = p.read(name, func(content []byte) error {
				p.Unrecognised["member "+name] = content
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return damaged("tfconfig", p.declareVariables())
}

func (p *Plan) decodeLocks(data []byte) (err error) {
	if header, _, _ := bytes.Cut(data, []byte("\n")); bytes.Contains(header, []byte("tofu init")) {
		p.Tool = OpenTofu
	}
	if err = checkSyntax(data); err == nil {
		p.Providers, err = config.LockedVersions(data)
	}
	return err
}

func (p *Plan) decodeManifest(data []byte) (err error) {
	var manifest []struct{ Key, Source, Version, Dir string }
	err = json.Unmarshal(data, &manifest)
	p.Modules = map[string]Module{}
	for _, m := range manifest {
		p.Modules[m.Key] = Module{Source: m.Source, Version: m.Version, Dir: m.Dir, Files: map[string][]byte{}}
	}
	return err
}

func (p *Plan) decodeState(data []byte) (err error) {
	p.State, err = ParseState(data)
	return err
}
