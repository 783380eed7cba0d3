package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

func ExampleScrubber() {
	var scrubber secret.Scrubber
	scrubber.Learn(&planfile.Plan{Variables: map[string]planfile.Variable{"password": {Value: "open sesame", Sensitive: true}}})
	fmt.Println(scrubber.MaskAll("login failed for open sesame with k8s-aws-v1.aHR0cHM"))
	// Output: login failed for (sensitive) with (sensitive)
}

func TestScrubber(t *testing.T) {
	const key = "-----BEGIN KEY-----\nMIIEowIBAAKCAQEAfixturefixturefixture\n-----END KEY-----\n"
	var scrubber secret.Scrubber
	scrubber.LearnCredential("opaque-credential")
	scrubber.Learn(&planfile.Plan{
		Variables: map[string]planfile.Variable{
			"key": {Value: key, Sensitive: true}, "name": {Value: "postgres", Sensitive: true}, "odd": {Value: `say "friend" & enter`, Sensitive: true},
			"pin": {Value: json.Number("987654321"), Sensitive: true}, "port": {Value: json.Number("5432"), Sensitive: true},
		},
		Backend: planfile.Backend{Config: map[string]planfile.Value{
			"password": "backend-password", "bucket": "state-bucket", "assume_role_with_web_identity": fixture.Value(`{"web_identity_token": "nested-token"}`),
		}},
	})
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	token := fixture.EKSToken("20250101T120000Z")
	for text, want := range map[string]string{
		"Bearer " + token + ", then":                     "Bearer (sensitive), then",
		fixture.JWT(`{"sub": "x"}`):                      "(sensitive)",
		"config=" + encode("token: "+token) + ";":        "config=(sensitive);",
		"x " + encode("y: "+encode("opaque-credential")): "x (sensitive)",
		"/a/" + encode("opaque-credential"):              "/a/(sensitive)",
		"line: MIIEowIBAAKCAQEAfixturefixturefixture":    "line: (sensitive)",
		`a: "say \"friend\" & enter"`:                    `a: "(sensitive)"`,
		"pin=987654321 port=5432":                        "pin=(sensitive) port=5432",
		`{"a": "say \"friend\" \u0026 enter"}`:           `{"a": "(sensitive)"}`,
		"bad nested-token":                               "bad (sensitive)",
		"backend-password state-bucket":                  "(sensitive) state-bucket",
		encode("nothing secret in here"):                 encode("nothing secret in here"),
	} {
		if got := scrubber.MaskAll(text); got != want {
			t.Errorf("All(%q) = %q, want %q", text, got, want)
		}
	}
	if got := scrubber.MaskCredentials("helm_release.postgres opaque-credential"); got != "helm_release.postgres (sensitive)" {
		t.Errorf("Credentials gave %q", got)
	}
}

func FuzzScrubber(f *testing.F) {
	f.Add("before ", " after")
	f.Add("abc", "==")
	f.Fuzz(func(t *testing.T, before, after string) {
		var scrubber secret.Scrubber
		scrubber.LearnCredential("opaque-credential")
		encoded := base64.StdEncoding.EncodeToString([]byte(before + "opaque-credential" + after))
		if got := scrubber.MaskCredentials(before + "opaque-credential " + encoded + " " + after); strings.Contains(got, "opaque-credential") || strings.Contains(got, encoded) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAVeryLongSecretIsMaskedWhenEscaped(t *testing.T) {
	var s secret.Scrubber
	s.LearnSensitive(strings.Repeat("<\u00e9", 1<<20))
	if got := s.MaskAll(strings.Repeat(`\u003c`+"\u00e9", 1<<20)); strings.ReplaceAll(got, secret.Mask, "") != "" {
		t.Errorf("got %.100q", got)
	}
}
