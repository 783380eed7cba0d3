package renew

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// mintName is the name of the data block that a minting plan adds and reads.
const mintName = "tfreplan_mint"

const otherCredential = "it returned no credential of the same kind and for the same subject as the approved one"

// keptInMintingPlan are the fields that say how to run a plan, as opposed to what it does: the
// format, variables, version, timestamp, two flags, and the names of the ephemeral variables.
var keptInMintingPlan = map[planfile.Tool][]protowire.Number{
	planfile.Terraform: {1, 2, 14, 21, 25, 26, 28},
	planfile.OpenTofu:  {1, 2, 14, 21, 22},
}

// MintingPlan returns a plan file that reads the source, after the credential sources that its
// provider needs, and does nothing else. Applying it writes a new state to statePath, inside
// the empty directory dir, for Source.Read. It never opens the real state.
//
// file is the plan that is being renewed, or a renewed copy of it. arguments is what
// Login.Arguments returns, or nil before the apply.
func (s *Source) MintingPlan(file []byte, arguments map[string]planfile.Value, dir string) (minting []byte, statePath string, err error) {
	if s.obstacle != nil {
		return nil, "", s.obstacle
	}
	if arguments == nil {
		arguments = s.arguments
	}
	if arguments == nil {
		return nil, "", fmt.Errorf("the arguments of %s are not known", s.Address)
	}
	original, err := openArchive(file)
	if err != nil {
		return nil, "", err
	}
	members := map[string][]byte{}
	statePath = filepath.Join(dir, "terraform.tfstate")
	if members[planMember], err = s.mintingFields(original, statePath, dir); err != nil {
		return nil, "", err
	}
	for _, name := range []string{stateMember, previousStateMember} {
		if members[name], err = asFirstState(original, name); err != nil {
			return nil, "", err
		}
	}
	config, err := s.dataBlock(arguments)
	if err != nil {
		return nil, "", err
	}
	for _, key := range sameDirectory(s.plan, s.config.module.key()) {
		members[moduleMemberPrefix+key+"/"+mintName+".tf.json"] = config
	}
	if workspace := s.plan.Backend.Workspace; workspace != "default" {
		statePath = filepath.Join(dir, workspace, "terraform.tfstate")
	}
	minting, err = original.with(members)
	return minting, statePath, err
}

func (s *Source) mintingFields(original archive, statePath, dir string) ([]byte, error) {
	fields, err := original.plan()
	if err != nil {
		return nil, err
	}
	fields = slices.DeleteFunc(fields, func(f field) bool { return !slices.Contains(keptInMintingPlan[s.plan.Tool], f.number) })
	reads := maps.Clone(s.readFirst)
	reads[s.config.module.prefix()+"data."+s.resourceType+"."+mintName] = s.provider.Address
	for _, addr := range slices.Sorted(maps.Keys(reads)) {
		fields = append(fields, deferredRead(addr, reads[addr]), textField(planTarget, addr))
	}
	settings, err := msgpack.Marshal(map[string]string{"path": statePath, "workspace_dir": dir})
	backend := nestedField(planBackend, textField(1, "local"), nestedField(2, bytesField(valueMsgpack, settings)), textField(3, s.plan.Backend.Workspace))
	return append(fields, backend).bytes(), err
}

// asFirstState returns a state with the lineage and serial of one that was never saved, which is
// what Terraform expects of a plan whose backend is empty.
func asFirstState(original archive, member string) ([]byte, error) {
	data, err := original.read(member)
	if err != nil {
		return nil, err
	}
	var state map[string]json.RawMessage
	if err := json.Unmarshal(data, &state); err != nil || state == nil {
		return nil, fmt.Errorf("the plan's %s is not a state", member)
	}
	state["lineage"], state["serial"] = json.RawMessage(`""`), json.RawMessage("0")
	return json.Marshal(state)
}

// dataBlock returns a configuration file with a copy of the source's block, in which the arguments
// are constants. It is in JSON, where an argument and a nested block are written alike.
func (s *Source) dataBlock(arguments value.Object) ([]byte, error) {
	body := value.Object{"provider": s.config.reference()}
	if s.instanceKey != nil {
		body["provider"] = s.config.reference() + "[" + quoted(*s.instanceKey) + "]"
	}
	for name, argument := range arguments {
		if argument != nil {
			body[name] = asConstant(argument)
		}
	}
	return json.Marshal(value.Object{"data": value.Object{s.resourceType: value.Object{mintName: body}}})
}

var escapeTemplate = strings.NewReplacer("${", "$${", "%{", "%%{")

// asConstant keeps text from being read as a template, as each string and key in a JSON configuration is.
func asConstant(v value.Value) value.Value {
	switch v := v.(type) {
	case string:
		return escapeTemplate.Replace(v)
	case value.Object:
		escaped := make(value.Object, len(v))
		for key, element := range v {
			escaped[escapeTemplate.Replace(key)] = asConstant(element)
		}
		return escaped
	default:
		return value.Map(v, func(_ string, element value.Value) value.Value { return asConstant(element) })
	}
}

// IsMintingState reports whether a state was written by a minting plan.
func IsMintingState(state []byte) bool { return bytes.Contains(state, []byte(`"`+mintName+`"`)) }

// Minted is the credentials that a minting plan has read.
type Minted struct {
	source      string
	credentials []credential.Credential
}

// Secrets returns the credentials, so that they can be kept out of all output.
func (m *Minted) Secrets() (secrets []string) {
	for _, c := range m.credentials {
		secrets = append(secrets, c.Secret)
	}
	return secrets
}

// AliveUntil returns the time up to which all of the credentials are sure to last, or zero.
func (m *Minted) AliveUntil() (end time.Time) {
	for _, c := range m.credentials {
		end = earlier(end, c.AliveUntil())
	}
	return end
}

// Read returns the credentials in the state that a minting plan wrote, or in what show -json makes
// of that. started is when its apply began, from which the life of a token that does not show its end is counted.
func (s *Source) Read(state []byte, started time.Time) (*Minted, error) {
	var decoded struct {
		stateModule
		Values struct {
			Root stateModule `json:"root_module"`
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(state))
	decoder.UseNumber()
	if decoder.Decode(&decoded) != nil {
		return nil, errors.New("the state that it wrote cannot be read")
	}
	result := stateModule{Children: []stateModule{decoded.stateModule, decoded.Values.Root}}.minted()
	if result == nil {
		return nil, errors.New("the data source was not read")
	}
	return &Minted{s.Address, credential.InResult(s.Address, s.resourceType, result, started)}, nil
}

// stateModule fits both a state file, whose resources have Instances, and a module in show -json.
type stateModule struct {
	Resources []struct {
		Name      string
		Instances []struct{ Attributes value.Value }
		Values    value.Value
	}
	Children []stateModule `json:"child_modules"`
}

// minted returns the result of the data block that the minting plan added, or nil.
func (m stateModule) minted() value.Value {
	for _, resource := range m.Resources {
		if resource.Name == mintName && len(resource.Instances) == 1 {
			return resource.Instances[0].Attributes
		} else if resource.Name == mintName {
			return resource.Values
		}
	}
	for _, child := range m.Children {
		if result := child.minted(); result != nil {
			return result
		}
	}
	return nil
}
