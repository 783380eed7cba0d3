package encryption

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/value"
)

// Settings are a root module's encryption blocks and TF_ENCRYPTION, which OpenTofu merges over them.
type Settings struct {
	// merged has both, and given only the variable. They are as JSON would write them.
	merged, given config.Block
	// self is the path of tfreplan, and own the key that it is given as a method.
	self string
	own  Key
}

// Load reads the settings. What does not parse is left out, since OpenTofu reports that itself.
func Load(sources map[string][]byte, variable, self string, own Key) Settings {
	name := "TF_ENCRYPTION.tf"
	if strings.HasPrefix(strings.TrimSpace(variable), "{") {
		name += ".json"
	}
	s := Settings{merged: config.Block{}, given: config.Block{}, self: self, own: own}
	files, _ := config.Parse(sources)
	for _, file := range files {
		for _, terraform := range config.List(file.Content()["terraform"]) {
			merge(s.merged, value.At(terraform, "encryption"))
		}
	}
	files, _ = config.Parse(map[string][]byte{name: []byte(variable)})
	for _, file := range files {
		merge(s.merged, file.Content())
		merge(s.given, file.Content())
	}
	return s
}

// merge adds blocks to one, argument by argument. No block occurs twice here, so a list of one becomes that block.
func merge(into config.Block, blocks any) {
	for _, block := range config.List(blocks) {
		for _, name := range value.Keys(block) {
			part := value.At(block, name)
			if _, isBlock := append(config.List(part), nil)[0].(config.Block); !isBlock {
				switch bare := cmp.Or(config.Bare(part), config.NativeText(part)); name { // OpenTofu reads these two with no templates
				case "method":
					into[name] = bare
				case "enforced":
					into[name] = strings.Trim(bare, `"`) != "false"
				default:
					into[name] = part
				}
				continue
			}
			inner, exists := into[name].(config.Block)
			if !exists {
				inner = config.Block{}
			}
			into[name] = inner
			merge(inner, part)
		}
	}
}

var aesMethod = regexp.MustCompile(`method\W+aes_gcm\W+([\w-]+)`)

// Telling returns the environment under which reading a plan writes each key that may open it into dir, or nil if it has no aes_gcm method.
func (s Settings) Telling(dir string) []string {
	var chain any
	methods := config.Block{}
	for target := s.merged["plan"]; target != nil; target = value.At(target, "fallback") {
		match := aesMethod.FindStringSubmatch(value.Text(target, "method"))
		if match == nil {
			continue
		}
		method := value.At(s.merged, "method", "aes_gcm", match[1])
		command := []any{config.Escape(s.self), Command, "tell", config.Escape(dir), "${jsonencode(" + config.NativeText(value.At(method, "aad")) + ")}"}
		name := "tfreplan_" + match[1]
		methods[name] = config.Block{"keys": value.At(method, "keys"), "encrypt_command": command, "decrypt_command": command}
		link := config.Block{"method": "method.external." + name}
		if chain != nil {
			link["fallback"] = chain
		}
		chain = link
	}
	if chain == nil {
		return nil
	}
	return s.environment(config.Block{"method": config.Block{"external": methods}, "plan": chain})
}

// OwnState returns the environment under which a state is encrypted with the run's own key.
func (s Settings) OwnState() []string {
	command := func(verb string) []any { return []any{config.Escape(s.self), Command, verb} }
	return s.environment(config.Block{
		"method": config.Block{"external": config.Block{"tfreplan": config.Block{"encrypt_command": command("encrypt"), "decrypt_command": command("decrypt")}}},
		"state":  config.Block{"method": "method.external.tfreplan"},
	})
}

func (s Settings) environment(added config.Block) []string {
	all := config.Block{}
	merge(all, []any{s.given, added})
	text, _ := json.Marshal(all) // it is made of JSON's own types
	return []string{"TF_ENCRYPTION=" + string(text), runKeyVariable + "=" + hex.EncodeToString(s.own.Secret)}
}
