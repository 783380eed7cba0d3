package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// The members that a seal adds to a plan's zip. Terraform passes over them. An archive's content is under its hash.
const (
	sealMember     = wire.SealPrefix + "seal.json"
	archivesPrefix = wire.SealPrefix + "archives/"
)

// SealFormat is the version of seal.json.
const SealFormat = 1

// MaxArchives is how many bytes of archives a seal holds in all. Any further one is sealed by its hash alone.
const MaxArchives = 100 << 20

// Seal is what a plan's files were when it was made.
type Seal struct {
	Format int `json:"format"`
	// Commit is for the record. Nothing is compared with it.
	Commit string  `json:"commit,omitempty"`
	Files  []*File `json:"files"`
	// Inputs has the SHA-256 of each variable's TF_VAR_, if Terragrunt made the plan.
	Inputs map[string]string `json:"inputs,omitempty"`

	members wire.Archive
}

// ReadSeal returns the seal of a plan file, or nil if it has none.
func ReadSeal(file []byte) (*Seal, error) {
	members, _ := wire.OpenArchive(file) // a plan that is no zip has no seal
	if members[sealMember] == nil {
		return nil, nil
	}
	seal := &Seal{members: members}
	text, err := members.Read(sealMember)
	if err == nil {
		err = json.Unmarshal(text, seal)
	}
	switch {
	case seal.Format > SealFormat:
		return nil, fmt.Errorf("the plan's seal has format %d, and this tfreplan knows only %d. Use the tfreplan that sealed it", seal.Format, SealFormat)
	case err != nil || seal.Format < 1 || slices.ContainsFunc(seal.Files, func(f *File) bool { return f == nil || len(f.Steps) == 0 || f.Hashes == nil }):
		return nil, errors.New("the plan's seal is damaged. Fetch the plan file again, or make a new one")
	default:
		return seal, nil
	}
}

// HoldTo takes the approved hashes from a seal, if there is one, for the files of the steps that are pending.
// The seal's word goes for an archive only as far as the plan's own data source bears it out.
func (l *List) HoldTo(seal *Seal) *List {
	if l.Seal = seal; seal == nil {
		return l
	}
	l.Files = slices.DeleteFunc(l.Files, func(f *File) bool { return f.Kind != Archive })
	for _, f := range seal.Files {
		if first := slices.IndexFunc(f.Steps, l.isPending); f.Kind != Archive && first >= 0 && !l.Ignores.IgnoresFile(f.Path) {
			f.Steps = f.Steps[first:]
			f.computed = l.byPath[f.Path] != nil && l.byPath[f.Path].computed
			l.byPath[f.Path], l.Files = f, append(l.Files, f)
		}
	}
	slices.SortFunc(l.Files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	return l
}

// PlaceArchives writes each archive that the seal holds to the path that its own data source names, unless it is there.
func (l *List) PlaceArchives() (placed []string, err error) {
	for _, f := range l.Files {
		if l.Seal == nil || f.Kind != Archive || l.Seal.members[archivesPrefix+f.Hashes[f.Path]] == nil || len(l.verifyHashes(f)) == 0 {
			continue
		}
		content, err := l.Seal.members.Read(archivesPrefix + f.Hashes[f.Path])
		if sum, _ := hashOf(bytes.NewReader(content)); err != nil || sum != f.Hashes[f.Path] {
			return placed, fmt.Errorf("the plan's copy of %s is damaged. Fetch the plan file again, or make a new one", f.Path)
		}
		name := l.Resolve(f.Path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), atomic.WriteFile(name, bytes.NewReader(content))); err != nil {
			return placed, fmt.Errorf("cannot put the approved %s in place: %w", f.Path, err)
		}
		placed = append(placed, f.Path)
	}
	return placed, nil
}

// Sealed returns a plan file with a seal of the files as they are now, which Verify has to have passed.
// byHashAlone are the archives for whose content there was no room.
func (l *List) Sealed(file []byte, seal Seal) (sealed []byte, byHashAlone []string, err error) {
	members, room := map[string][]byte{}, int64(MaxArchives)
	for _, f := range l.Files {
		if f.Kind != Archive {
			if f.Hashes, err = l.hashes(f); err != nil {
				return nil, nil, fmt.Errorf("cannot read %s: %w", f.Path, err)
			}
		} else if info, err := os.Stat(l.Resolve(f.Path)); err != nil || info.Size() > room {
			byHashAlone = append(byHashAlone, f.Path)
		} else if members[archivesPrefix+f.Hashes[f.Path]], err = l.Read(f.Path); err != nil {
			return nil, nil, err
		} else {
			room -= info.Size()
		}
	}
	seal.Format, seal.Files = SealFormat, append([]*File{}, l.Files...)
	members[sealMember], _ = json.Marshal(seal) // it holds only strings, numbers and bools
	plan, err := wire.OpenArchive(file)
	if err == nil {
		sealed, err = plan.With(members)
	}
	return sealed, byHashAlone, err
}

// Inputs returns the hashes for Seal.Inputs. Terragrunt passes each input as a TF_VAR_.
func Inputs(plan *planfile.Plan, getenv func(string) string) map[string]string {
	inputs := map[string]string{}
	for name, variable := range plan.Variables {
		if !variable.Ephemeral {
			inputs[name], _ = hashOf(strings.NewReader(getenv("TF_VAR_" + name)))
		}
	}
	return inputs
}

// ChangedInputs compares the inputs that Terragrunt passes now with those that it planned with. They differ, for
// example, if the plan was made with a dependency's mock_outputs, which it would then write.
func (l *List) ChangedInputs(getenv func(string) string) (changed []report.Difference) {
	if l.Seal == nil || l.Ignores.Check == drift.None {
		return nil
	}
	today := Inputs(l.plan, getenv)
	for _, name := range value.Names(l.Seal.Inputs) {
		given := getenv("TF_VAR_" + name)
		same := given == "" || today[name] == l.Seal.Inputs[name] || l.plan.Variables[name].Value == given
		if !same && !l.Ignores.Ignores("var."+name, nil) && !slices.Contains(l.Ignores.RefreshVars, name) {
			changed = append(changed, report.Difference{
				Kind: report.Variable, Address: "var." + name, Message: "is an input that has another value than it was planned with",
				Cause: "it was planned with a dependency's mock_outputs, that dependency has changed since, or the input differs in each job", MayRecur: true, Ignore: "var." + name,
			})
		}
	}
	return changed
}

// Describe adds the files and the seal to a report.
func (l *List) Describe(plan *report.Plan) {
	plan.Files = value.Convert(l.Files, func(f *File) report.PlanFile { return report.PlanFile{Path: f.Path, Kind: string(f.Kind)} })
	if plan.Sealed = l.Seal != nil; plan.Sealed {
		plan.Commit = l.Seal.Commit
	}
}

// ChangedSincePlanning returns the files that are known to have changed since the plan was written. A provider may
// rewrite the value that a function gives it, so another value counts only if the file is also newer than the plan.
func (l *List) ChangedSincePlanning() (changed []report.Difference) {
	for _, found := range l.Verify(Evidence{}) {
		file, err := os.Stat(l.Resolve(found.Address))
		plan, planErr := os.Stat(l.Plan)
		if !found.IsDoubt || err != nil || planErr != nil || file.ModTime().After(plan.ModTime()) {
			changed = append(changed, found.Difference)
		}
	}
	return changed
}
