// Package applylog reads the events of `plan -json` and `apply -json`: what
// finished, what failed, of which kind the failure is, and what mends it.
package applylog

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// Log gathers the output of one command. Its fields may be read once the command has ended.
type Log struct {
	// Stdout and Stderr take the command's streams. They never return an error, which would hang the command.
	Stdout, Stderr *LineWriter
	// Withhold, if it is set before Close, keeps the text of errors about objects from being shown. It may quote secrets that Scrub does not know.
	Withhold bool

	Operations []Operation
	Errors     []Diagnostic
	// Unsaved is the state that Terraform printed because it could save it nowhere.
	Unsaved []byte
	// Interrupted is set if Terraform has said that it got a signal.
	Interrupted bool
	// Helm is what the Helm provider has logged, if the command was run to log it.
	Helm HelmLog

	mu       sync.Mutex
	printer  Printer
	running  map[string][]int // indices of Operations by address
	hushed   map[string]bool  // addresses whose provisioner has a secret
	held     []Diagnostic     // not yet shown
	finished bool
	stray    []string // the lines that were not events
}

// New returns a Log that shows what it reads through a printer.
func New(printer Printer) *Log {
	l := &Log{printer: printer, running: map[string][]int{}, hushed: map[string]bool{}, Helm: HelmLog{Uninstalled: map[string]int{}}}
	l.Stdout, l.Stderr = &LineWriter{Each: l.read}, &LineWriter{Each: l.read}
	return l
}

// Finished reports whether the command has printed its closing summary, such as "Apply complete!", and no error.
func (l *Log) Finished() bool { return l.finished && len(l.Errors) == 0 }

// LineWriter calls a function for each line that is written to it, with its line break.
type LineWriter struct {
	Each    func(line []byte)
	partial []byte
}

func (w *LineWriter) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		if w.partial = append(w.partial, line...); line[len(line)-1] == '\n' {
			w.Flush()
		}
	}
	return len(data), nil
}

// Flush passes on what there is of a line, even if that is nothing.
func (w *LineWriter) Flush() {
	w.Each(w.partial)
	w.partial = w.partial[:0]
}

// showHeld prints the errors and warnings so far.
func (l *Log) showHeld() {
	for _, d := range l.held {
		d.withheld = l.Withhold
		l.printer.diagnostic(d.Shown())
	}
	l.held = nil
}

// Close takes in what is left of the output, and how the command ended. It is only now that
// errors are shown, so that Scrub can first learn the secrets that the command has made.
func (l *Log) Close(failure error) {
	l.Stdout.Flush()
	l.Stderr.Flush()
	l.showHeld()
	for i := range l.Errors {
		l.Errors[i].withheld = l.Withhold
	}
	l.settleDeposed()
	if failure != nil && len(l.Errors) == 0 {
		l.Errors = append(l.Errors, strayError(l.stray, failure))
	}
	l.settleOverlaps()
}

// strayError makes an error of plain text, which is how crashes and errors from
// before the backend is ready come out even with -json.
func strayError(lines []string, failure error) Diagnostic {
	for i, line := range lines {
		if text := strings.TrimLeft(line, "│╷╵ "); strings.HasPrefix(text, "Error") || strings.HasPrefix(text, "panic:") {
			return Diagnostic{Summary: strings.TrimPrefix(text, "Error: "), Detail: strings.Join(lines[i+1:], "\n")}
		}
	}
	return Diagnostic{Summary: failure.Error(), Detail: strings.Join(lines, "\n")}
}

const maxStrayLines = 200

func (l *Log) read(line []byte) {
	if line = bytes.TrimRight(line, "\r\n"); len(line) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var e event
	if line[0] != '{' || json.Unmarshal(line, &e) != nil || e.Type == "" {
		text := Plain(string(line))
		// With TF_LOG set, the error is at the end of a great many lines.
		if l.stray = append(l.stray, text); len(l.stray) > maxStrayLines {
			l.stray = l.stray[1:]
		}
		l.printer.Print(l.printer.Scrub(text))
		return
	}
	// The engine has put something in the file's way, to keep each such state apart.
	if l.Unsaved != nil && e.Diagnostic.Summary == "Failed to create local state file" {
		return
	}
	l.hush(&e)
	l.Interrupted = l.Interrupted || e.Type == "log" && strings.HasPrefix(e.Message, "\nInterrupt received.")
	if e.State != nil {
		l.Unsaved = e.State
	}
	l.record(e)
	switch {
	case e.Type == "diagnostic":
		l.held = append(l.held, e.Diagnostic)
	case e.Type == "change_summary" && len(l.Errors) == 0: // warnings come before "Apply complete!"
		l.finished = true
		l.showHeld()
		fallthrough
	default:
		l.printer.print(e)
	}
}

var exitStatus = regexp.MustCompile(`exit status \d+`)

// hush takes out of a diagnostic what would show secrets that no plan marks.
func (l *Log) hush(e *event) {
	if e.Type == "provision_progress" && strings.Contains(e.Message, "(output suppressed due to") {
		l.hushed[e.Hook.Resource.Addr] = true
	}
	d := &e.Diagnostic
	// Terraform holds back such a provisioner's output, and then quotes it with the command.
	if l.hushed[d.Address] && strings.HasSuffix(d.Summary, "provisioner error") {
		d.Detail = strings.TrimSpace(exitStatus.FindString(d.Detail) + " (The command and its output are not shown, since they hold a sensitive value.)")
	}
	// Terraform's text would have the user copy the state from the output, where we do not show it.
	if l.Unsaved != nil && strings.HasPrefix(d.Summary, "Failed to persist state") {
		d.Detail = "The backend did not take the state, so tfreplan keeps it in a file."
	}
	if d.Range != nil && (strings.Contains(d.Range.Filename, ".tfvars") || strings.HasPrefix(d.Range.Filename, "/proc/")) {
		d.Snippet = nil
	}
}
