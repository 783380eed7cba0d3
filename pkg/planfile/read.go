package planfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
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
		return nil, fmt.Errorf("it is a zip archive (of: %s), such as the wrapper around a CI artifact, not a saved plan. Unzip it and pass the plan inside",
			value.Shorten(strings.Join(value.Names(members), ", "), 100))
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

// MaxSize is the largest plan, packed or unpacked, that Parse reads.
const MaxSize = 512 << 20

const (
	maxMembers = 100_000
	// maxSyntaxDepth keeps the recursive HCL parser within its stack. It is generous
	// because brackets are counted without regard to strings and comments.
	maxSyntaxDepth = 5000
)

// limitError is for a plan that may be whole, and that fetching again would not mend.
type limitError struct{ error }

func overLimit(format string, limit int) error { return limitError{fmt.Errorf(format, limit)} }

const tooDeep = "it nests deeper than the limit of %d levels"

// checkSyntax refuses a file of HCL whose brackets, or whose signs as in !!!true, nest too deeply.
func checkSyntax(source []byte) error {
	depth, signs := 0, 0
	for _, b := range source {
		switch b {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth = max(0, depth-1)
		case '!', '-', '?':
			signs++
		case '\n', ',':
			signs = 0
		}
		if depth > maxSyntaxDepth || signs > 10*maxSyntaxDepth {
			return overLimit(tooDeep, maxSyntaxDepth)
		}
	}
	return nil
}

// tellingSize is how much of a file that is no plan is searched for signs of what it is.
const tellingSize = 4 << 20

const passInstead = "Pass the file that `terraform plan -out=FILE` wrote"

// lookAlikes are the files that get passed in place of a plan, each known by
// marks that must all occur in it. The first match wins.
var lookAlikes = []struct {
	prefix string
	marks  []string
	err    error
}{
	{"PK", nil, errors.New("it is a plan that was cut short or damaged, as by an interrupted download. Fetch the whole file again, or make a new plan")},
	{"Atlantis: this plan was created by remote ops", nil, errRemote},
	{"{", []string{`"remote_plan_format"`}, errRemote},
	{"{", []string{`"encrypted_data"`, `"lineage"`}, notPlan("an encrypted state file")},
	{"{", []string{`"encrypted_data"`}, ErrEncrypted},
	{"{", []string{`"@level"`, `"@message"`}, notPlan("the log of `terraform plan -json`")},
	{"{", []string{`"format_version"`}, notPlan("the output of `terraform show -json`")},
	{"{", []string{`"lineage"`, `"serial"`}, notPlan("a state file")},
	{"{", nil, notPlan("a JSON file")},
	{"\x1f\x8b", nil, errors.New("it is a gzip archive, not a saved plan. Unpack it and pass the plan inside")},
	{"version https://git-lfs", nil, errors.New("it is a Git LFS pointer, not a saved plan. Run `git lfs pull` first")},
	{"UEsDB", nil, errors.New("it is an archive in base64, not a saved plan. Decode it first with `base64 -d`")},
	{"", []string{"will perform the following actions"}, errPlanText},
	{"", []string{"No changes."}, errPlanText},
	{"", []string{"Changes to Outputs"}, errPlanText},
	{"", []string{"Refreshing state..."}, errPlanText},
}

var (
	errPlanText = notPlan("the text that `terraform plan` prints")
	errRemote   = errors.New("it only points to a plan made by remote operations in HCP Terraform or Terraform Enterprise, which must be applied there. " +
		"Pass a plan saved by a local `terraform plan -out=FILE`, with the workspace's execution mode set to local")
)

func notPlan(what string) error {
	return fmt.Errorf("it is %s, not a saved plan. %s", what, passInstead)
}

func describeLookAlike(data []byte) error {
	data = data[:min(len(data), tellingSize)]
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // PowerShell's redirection writes UTF-16
	data = bytes.TrimSpace(data)
	if len(data) == 0 {
		return errors.New("it is empty. Check that the plan step succeeded and that its artifact arrived. " + passInstead)
	}
	absent := func(mark string) bool { return !bytes.Contains(data, []byte(mark)) }
	for _, kind := range lookAlikes {
		if bytes.HasPrefix(data, []byte(kind.prefix)) && !slices.ContainsFunc(kind.marks, absent) {
			return kind.err
		}
	}
	return errors.New("it is not a saved plan. " + passInstead)
}
