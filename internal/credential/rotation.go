package credential

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

// perToken are the claims that say when and in which job a JWT was made, and not what it allows.
var perToken = []string{
	"exp", "iat", "nbf", "auth_time", // times
	"jti", "nonce", "sid", "session_state", "at_hash", "c_hash", "uti", "aio", "rh", // IDs of the token or its session
	"job_id", "pipeline_id", "run_id", "run_attempt", "check_run_id", // IDs of a job on GitLab or GitHub
}

// Rotation is a credential and the one that takes its place.
type Rotation struct{ Old, New Credential }

// Succeeds reports whether a credential takes the place of an older one: it is in the same place, of
// the same kind and for the same holder. A stored secret has no successor.
func (c Credential) Succeeds(old Credential) bool {
	return c.Address == old.Address && slices.Equal(c.Path, old.Path) && c.Kind == old.Kind && c.Holder == old.Holder && !c.Stored && !old.Stored
}

// Rotations pairs each of the old credentials with its successor among the new ones, unless the two are equal.
func Rotations(old, now []Credential) (rotations []Rotation) {
	// A secret from a store stays one where another data source takes it as an argument.
	stored, left := map[string]bool{}, map[string][]Credential{}
	for _, c := range slices.Concat(old, now) {
		stored[c.Secret] = stored[c.Secret] || c.Stored
	}
	for _, c := range now {
		left[c.Address] = append(left[c.Address], c)
	}
	for _, was := range old {
		candidates := left[was.Address]
		if i := slices.IndexFunc(candidates, func(c Credential) bool { return c.Succeeds(was) }); i >= 0 {
			if c := candidates[i]; c.Secret != was.Secret && !stored[c.Secret] && !stored[was.Secret] {
				rotations = append(rotations, Rotation{was, c})
			}
			left[was.Address] = slices.Delete(candidates, i, i+1) // a string can hold several tokens
		}
	}
	return rotations
}

// AllowsTheSame reports whether a step may be given the new credential for the old. To log a provider
// in, a JWT needs only the same issuer, subject and audience. But one whose role went from
// viewer to admin is another value to write.
func (r Rotation) AllowsTheSame() bool { return r.Old.claims == r.New.claims }

// IsDistinctive reports whether the old credential is too long to stand anywhere by chance, as a user's name could.
func (r Rotation) IsDistinctive() bool { return len(r.Old.Secret) >= 16 }

// Exchange returns the rotation of a variable that --refresh-var names.
func Exchange(variable, old, now string) Rotation {
	return Rotation{Credential{Kind: Named, Address: variable, Secret: old}, Credential{Kind: Named, Address: variable, Secret: now}}
}

// MinLength is the shortest secret that is looked for inside other text.
const MinLength = 6

// Replacer returns a function that replaces each secret, longest first, with the text that it maps to.
func Replacer(replacements map[string]string) func(string) string {
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(replacements), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	}) {
		if len(secret) >= MinLength {
			pairs = append(pairs, secret, replacements[secret])
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

// minBase64 is how many digits it takes to encode MinLength bytes.
const minBase64 = 8

// maxEncodings is how many layers of base64 are opened: a token in a kubeconfig in a Secret has two.
const maxEncodings = 3

// Rewrite applies replace to text, and to all that is in base64 inside it. A run of
// base64 whose content changes is replaced by what encoded makes of the new content.
func Rewrite(text string, replace, encoded func(string) string) string {
	return rewrite(text, replace, encoded, maxEncodings)
}

func rewrite(text string, replace, encoded func(string) string, layers int) string {
	text = replace(text)
	if layers == 0 {
		return text
	}
	var result strings.Builder
	copied := 0
	// A plain scan, since a regular expression takes seconds over a line of megabytes.
	for start, end := 0, 0; start < len(text); start = end + 1 {
		for end = start; end < len(text) && isBase64Digit(text[end]); {
			end++
		}
		// Letters in front of it, as in "/path/", put the encoding out of step.
		for from := start; from < start+4 && end-from >= minBase64; from++ {
			decoded, _ := base64.RawStdEncoding.DecodeString(text[from:end]) // a stray last digit leaves the rest good
			content := string(decoded)
			if changed := rewrite(content, replace, encoded, layers-1); changed != content {
				result.WriteString(text[copied:from] + encoded(changed))
				copied = from + base64.RawStdEncoding.EncodedLen(len(decoded))
				for padding := 0; padding < 2 && strings.HasPrefix(text[copied:], "="); padding++ {
					copied++
				}
				break
			}
		}
	}
	if copied == 0 {
		return text
	}
	return result.String() + text[copied:]
}

func isBase64Digit(b byte) bool {
	return 'A' <= b && b <= 'Z' || 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '+' || b == '/'
}

// Exchanger returns a function that puts new credentials in the place of old ones in a text, also in base64.
func Exchanger(rotations []Rotation) func(string) string {
	successors := map[string]string{}
	for _, r := range rotations {
		successors[r.Old.Secret] = r.New.Secret
	}
	replace := Replacer(successors)
	return func(text string) string {
		if successor, isWhole := successors[text]; isWhole {
			return successor
		}
		return Rewrite(text, replace, func(content string) string { return base64.StdEncoding.EncodeToString([]byte(content)) })
	}
}
