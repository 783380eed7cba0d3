package edit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/login"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// mintName is the name of the data block that a minting plan adds and reads.
const mintName = "tfreplan_mint"

// keptInMintingPlan are the fields that say how to run a plan, as opposed to what it does: the
// format, variables, version, timestamp, two flags, and the names of the ephemeral variables.
var keptInMintingPlan = map[planfile.Tool][]wire.Number{
	planfile.Terraform: {1, 2, 14, 21, 25, 26, 28},
	planfile.OpenTofu:  {1, 2, 14, 21, 22},
}

// MintingPlan returns a plan file that reads a source, after the credential sources that its
// provider needs, and does nothing else. Applying it writes a new state to statePath, inside
// the empty directory dir, for ReadMinted. It never opens the real state.
//
// file is a copy of plan. arguments are those that the apply gave the source, or nil before the apply.
func MintingPlan(plan *planfile.Plan, file []byte, s *login.Source, arguments value.Object, dir string) (minting []byte, statePath string, err error) {
	if s.Obstacle != nil || arguments == nil && s.Arguments == nil {
		return nil, "", cmp.Or(s.Obstacle, fmt.Errorf("the arguments of %s are not known", s.Address))
	}
	original, err := wire.Open(file)
	state, stateErr := wire.ParseState(original.State)
	if err = errors.Join(err, stateErr); err != nil {
		return nil, "", err
	}
	if arguments == nil {
		// A source may issue its token in exchange for another one, which the copy has renewed.
		stored := state.Objects[wire.Key{Address: s.Address}].Attributes()
		arguments = value.Map(s.Arguments, func(name string, argument value.Value) value.Value {
			if text, isText := wire.At(stored, name).(string); isText {
				return text
			}
			return argument
		}).(value.Object)
	}
	// Terraform expects a plan whose backend is empty to have a state that was never saved.
	state.Header["lineage"], state.Header["serial"] = "", 0
	first, err := state.Bytes()
	members := map[string][]byte{wire.StateMember: first, wire.PreviousStateMember: first, wire.PlanMember: mintingFields(plan, original.Fields, s, dir).Bytes()}
	for _, key := range login.SameDirectory(plan, s.Module) {
		members[wire.ModulePrefix+key+"/"+mintName+".tf.json"] = dataBlock(s, arguments)
	}
	if statePath = filepath.Join(dir, "terraform.tfstate"); plan.Backend.Workspace != "default" {
		statePath = filepath.Join(dir, plan.Backend.Workspace, "terraform.tfstate")
	}
	minting, zipErr := original.With(members)
	return minting, statePath, errors.Join(err, zipErr)
}

func mintingFields(plan *planfile.Plan, fields wire.Message, s *login.Source, dir string) wire.Message {
	fields = fields.Only(keptInMintingPlan[plan.Tool]...)
	reads := maps.Clone(s.ReadFirst)
	reads[s.Prefix+"data."+s.Type+"."+mintName] = s.Provider.Address
	for _, addr := range value.Names(reads) {
		fields = append(fields, deferredRead(addr, reads[addr]), wire.BytesField(wire.PlanTarget, addr))
	}
	settings := wire.NestedField(2, wire.BytesField(1, wire.Pack(value.Object{"path": filepath.Join(dir, "terraform.tfstate"), "workspace_dir": dir})))
	return append(fields, wire.NestedField(wire.PlanBackend, wire.BytesField(1, "local"), settings, wire.BytesField(3, plan.Backend.Workspace)))
}

// dataBlock returns a configuration file with a copy of the source's block, in which the arguments
// are constants. It is in JSON, where an argument and a nested block are written alike.
func dataBlock(s *login.Source, arguments value.Object) []byte {
	body := value.Object{"provider": s.ProviderArgument}
	for name, argument := range arguments {
		if argument != nil {
			body[name] = argument
		}
	}
	file, _ := json.Marshal(value.Object{"data": value.Object{s.Type: value.Object{mintName: body}}}) // known values are JSON's own types
	return []byte(config.Escape(string(file)))                                                        // or each string and key would be read as a template
}

// ReadMinted returns the credentials in the state that a minting plan wrote, or in what show -json makes
// of that. started is when its apply began, from which the life of a token that does not show its end is counted.
func ReadMinted(s *login.Source, state []byte, started time.Time) ([]credential.Credential, error) {
	var decoded, result value.Value
	_ = value.Decode(bytes.NewReader(state), &decoded) // one that cannot be read has no result
	value.Leaves(decoded, func(path value.Path, leaf value.Value) {
		if n := len(path); leaf == mintName && n >= 3 && path[n-3] == "resources" && path[n-1] == "name" {
			resource := value.At(decoded, path[:n-1]...)
			if result = value.At(resource, "instances", "0", "attributes"); result == nil {
				result = value.At(resource, "values")
			}
		}
	})
	if result == nil {
		return nil, errors.New("the data source was not read")
	}
	return s.CredentialsIn(result, started), nil
}
