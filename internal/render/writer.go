// Package render writes results for people: as text, as Markdown, and through the
// one writer that all output passes.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// Writer scrubs and defuses each line before it is written. It drops write errors:
// an apply must run to its end whether or not anyone still reads.
type Writer struct {
	mu       sync.Mutex
	out      io.Writer
	scrubber *secret.Scrubber

	// Limit, if set, is how many bytes of progress are shown, and how many of notices.
	Limit int

	progress, notices int // bytes
	dropped           int // lines
}

// NewWriter returns a Writer on out.
func NewWriter(out io.Writer, scrubber *secret.Scrubber) *Writer {
	return &Writer{out: out, scrubber: scrubber}
}

// maxLine is the most of one line that is shown.
const maxLine = 4000

// Defuse makes one line plain text wherever it is pasted: it holds no control
// character, cannot close a Markdown fence and is no command to a GitHub runner.
func Defuse(line string) string {
	if len(line) > maxLine {
		line = fmt.Sprintf("%s... (%d more bytes)", line[:maxLine], len(line)-maxLine)
	}
	var b strings.Builder
	for _, r := range strings.TrimSuffix(line, "\r") {
		if r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	line = strings.ReplaceAll(b.String(), "##[", `##\[`)
	if text := strings.TrimLeftFunc(line, unicode.IsSpace); strings.HasPrefix(text, "```") || strings.HasPrefix(text, "::") {
		line = line[:len(line)-len(text)] + `\` + text
	}
	return line
}

// Clean returns the lines of a text, scrubbed and defused.
func Clean(text string, scrubber *secret.Scrubber) []string {
	return value.Convert(strings.Split(scrubber.MaskCredentials(text), "\n"), Defuse)
}

// Print writes Terraform's progress.
func (w *Writer) Print(text string) { w.within(&w.progress, text) }

// Notice writes Terraform's errors and outputs, which no amount of progress crowds out.
func (w *Writer) Notice(text string) { w.within(&w.notices, text) }

func (w *Writer) within(used *int, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, line := range Clean(text, w.scrubber) {
		if *used += len(line) + 1; w.Limit > 0 && *used > w.Limit {
			w.dropped++
			continue
		}
		w.write(line)
	}
}

// Announce writes a line of tfreplan's own.
func (w *Writer) Announce(text string) { w.Result("tfreplan: " + text) }

// Result writes text that is never left out.
func (w *Writer) Result(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dropped > 0 {
		w.write(fmt.Sprintf("... %d lines of output are left out, to fit this host's limit", w.dropped))
		w.dropped = 0
	}
	for _, line := range Clean(strings.TrimSuffix(text, "\n"), w.scrubber) {
		w.write(line)
	}
}

// Control writes a CI host's own markup as it is. It must hold nothing from a plan.
func (w *Writer) Control(markup string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = io.WriteString(w.out, markup)
}

// Redirect sends what follows to another stream.
func (w *Writer) Redirect(out io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out = out
}

func (w *Writer) write(line string) { _, _ = io.WriteString(w.out, line+"\n") }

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
