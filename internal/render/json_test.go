package render_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/tfreplan/tfreplan/internal/render"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

func TestJSONHoldsNoCommandToARunner(t *testing.T) {
	const address = `a.b["###[error]x"]`
	data := render.JSON([]string{address}, &secret.Scrubber{})
	var read []string
	if err := json.Unmarshal(data, &read); err != nil || read[0] != address || bytes.Contains(data, []byte("##[")) {
		t.Errorf("got %s, which reads back as %q (%v)", data, read, err)
	}
}
