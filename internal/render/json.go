package render

import (
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/tfreplan/tfreplan/pkg/secret"
)

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// JSON writes a result with each of its strings scrubbed.
func JSON[T any](result T, scrubber *secret.Scrubber) []byte {
	data, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		data, _ = json.Marshal(map[string]string{"summary": "the result cannot be written as JSON: " + err.Error()})
	}
	data = jsonString.ReplaceAllFunc(data, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // it was just marshalled
		if scrubbed := scrubber.MaskCredentials(text); scrubbed != text {
			quoted, _ = json.Marshal(scrubbed)
		}
		return quoted
	})
	// A GitHub runner takes "##[" anywhere in a line for a command. Escaped, it reads back as the same text.
	data = bytes.ReplaceAll(data, []byte("##["), []byte(`##\u005b`))
	return append(data, '\n')
}
