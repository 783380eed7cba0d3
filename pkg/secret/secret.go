// Package secret keeps the secrets that plans hold out of text.
package secret

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Mask stands in for a secret.
const Mask = "(sensitive)"

// Scrubber replaces secrets by Mask, also where they are in base64. The zero
// Scrubber knows tokens by their format. It is safe for concurrent use.
type Scrubber struct {
	mu          sync.Mutex
	credentials dictionary
	all         dictionary
}

type dictionary struct {
	words   map[string]string
	replace func(string) string // built on first use
}

func (d *dictionary) add(secret string) {
	if d.words == nil {
		d.words = map[string]string{}
	}
	d.words[secret], d.replace = Mask, nil
	// As jsonencode writes it, and as yamlencode and Go's %q do, which leave & and < alone.
	for _, piece := range pieces(secret) {
		inJSON, _ := json.Marshal(piece)
		for _, quoted := range []string{string(inJSON), strconv.Quote(piece)} {
			d.words[quoted[1:len(quoted)-1]] = Mask
		}
	}
	// Output arrives line by line, so a key's lines are never seen together.
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= credential.MinLength {
			d.words[line] = Mask
		}
	}
}

const pieceSize = 1 << 20

// pieces cuts a very long secret between characters, to be escaped piece by piece. Escaping can make
// a text six times as long, and under a memory limit one allocation of that size would be fatal.
func pieces(secret string) (all []string) {
	for len(secret) > 2*pieceSize {
		end := pieceSize
		for end > pieceSize-utf8.UTFMax && !utf8.RuneStart(secret[end]) {
			end--
		}
		all, secret = append(all, secret[:end]), secret[end:]
	}
	return append(all, secret)
}

// Learn adds the credentials and sensitive values of a plan.
func (s *Scrubber) Learn(plan *planfile.Plan) {
	for _, c := range credential.Find(plan) {
		s.LearnCredential(c.Secret)
	}
	for _, setting := range credential.InBackend(plan.Backend.Config) {
		if setting.Secret {
			s.LearnSensitive(setting.Text)
		}
	}
	for _, variable := range plan.Variables {
		if variable.Sensitive {
			s.learnValue(variable.Value, planfile.Path{})
		}
	}
	for _, object := range plan.State.Objects {
		s.learnValue(object.Attributes, object.Sensitive...)
	}
	for _, changes := range [][]planfile.Change{plan.Changes, plan.Refreshed, plan.Outputs, plan.Invocations} {
		for _, change := range changes {
			s.learnValue(change.Before, change.Sensitive...)
			s.learnValue(change.After, change.Sensitive...)
		}
	}
}

// generated are the attributes that hold a new secret and are not named like one.
var generated = map[string][]string{"random_password": {"result", "bcrypt_hash"}, "random_bytes": {"base64", "hex"}}

// LearnObject adds the secrets of an object that an apply has made or read. The states of older
// Terraform versions do not mark what only a provider calls sensitive, so names count too.
func (s *Scrubber) LearnObject(object planfile.Object) {
	s.Learn(&planfile.Plan{State: planfile.State{Objects: []planfile.Object{object}}})
	for _, name := range value.Keys(object.Attributes) {
		named := credential.IsSetting(name) && name != "username" && name != "session_name" || strings.HasPrefix(name, "private_key")
		if text := value.Text(object.Attributes, name); named || slices.Contains(generated[object.Type], name) {
			s.LearnSensitive(text)
		}
	}
}

// LearnCredential adds a credential that is in no plan.
func (s *Scrubber) LearnCredential(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credentials.add(secret)
	s.all.add(secret)
}

// LearnSensitive adds a sensitive value that is in no plan.
func (s *Scrubber) LearnSensitive(secret string) { s.learnValue(secret, planfile.Path{}) }

func (s *Scrubber) learnValue(v value.Value, sensitive ...planfile.Path) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range sensitive {
		value.Leaves(value.At(v, path...), func(_ value.Path, leaf value.Value) {
			if text := value.Text(leaf); text != "" {
				s.all.add(text)
				for _, piece := range pieces(text) {
					s.all.add(url.QueryEscape(piece))
				}
				s.learnParts(text)
			} else if number, _ := leaf.(json.Number); len(number) >= credential.MinLength {
				s.all.add(number.String())
			}
		})
	}
}

// learnParts adds the strings in a secret that is JSON, as those in secret stores often are.
func (s *Scrubber) learnParts(text string) {
	var parts map[string]value.Value
	if text[0] == '{' && json.Unmarshal([]byte(text), &parts) == nil {
		value.Leaves(parts, func(_ value.Path, leaf value.Value) {
			if part := value.Text(leaf); len(part) >= credential.MinLength {
				s.all.add(part)
			}
		})
	}
}

// MaskCredentials masks credentials only, and so leaves alone a resource's name that
// happens to be a sensitive value too.
func (s *Scrubber) MaskCredentials(text string) string {
	return s.scrub(&s.credentials, text)
}

// MaskAll masks credentials and sensitive values. It is for text that may quote values,
// such as a provider's error. A value under 6 bytes is masked only if it is the whole text.
func (s *Scrubber) MaskAll(text string) string {
	return s.scrub(&s.all, text)
}

func (s *Scrubber) scrub(d *dictionary, text string) string {
	s.mu.Lock()
	if d.replace == nil {
		d.replace = credential.Replacer(d.words)
	}
	known, whole := d.replace, text != "" && d.words[text] != ""
	s.mu.Unlock()
	if whole {
		return Mask
	}
	return credential.Rewrite(text,
		func(text string) string { return credential.MaskFormats(known(text), Mask) },
		func(string) string { return Mask })
}
