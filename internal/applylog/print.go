package applylog

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfreplan/tfreplan/internal/value"
)

// Diagnostic is an error or warning of Terraform's. Its text can hold secrets.
type Diagnostic struct {
	Severity string
	Summary  string
	Detail   string
	Address  string
	Range    *struct{ Filename string }
	Snippet  *struct {
		Context   string
		Code      string
		StartLine int `json:"start_line"`
		Values    []struct{ Traversal, Statement string }
	}

	withheld bool
}

// Shown returns as much of the diagnostic as may be shown, once it is scrubbed. See Log.Withhold.
func (d Diagnostic) Shown() Diagnostic {
	if d.withheld && (d.Address != "" || d.Range != nil) {
		d.Summary, d.Detail, d.Snippet = "(not shown)", "The text may quote a secret that this apply made, and the state, which has that secret, could not be read.", nil
	}
	return d
}

type output struct {
	Sensitive bool
	Value     json.RawMessage
}

// Printer writes events as Terraform does without -json.
type Printer struct {
	// Print takes progress and warnings, and Notice errors and outputs.
	Print, Notice func(text string)
	// Scrub masks sensitive values. It is given all text that may quote one.
	Scrub func(text string) string
	// Planning shows progress and errors only, never the plan.
	Planning        bool
	CompactWarnings bool

	started, lastProgress time.Time
}

const progressEvery = 10 * time.Second

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Plain returns a text without its colours.
func Plain(text string) string { return colour.ReplaceAllString(text, "") }

func (p *Printer) print(e event) {
	switch {
	case p.Planning:
		p.planProgress(e)
	case e.Type == "outputs":
		p.outputs(e.Outputs)
	case e.Type == "change_summary":
		p.Notice("\n" + e.Message)
	case e.Type == "version" || e.Type == "resource_drift" || strings.HasPrefix(e.Type, "planned_"):
	default:
		// The address is left alone: a name is no secret for being a sensitive value too.
		text, addressed := strings.CutPrefix(e.Message, e.Hook.Resource.Addr)
		if text = p.Scrub(Plain(text)); addressed {
			text = e.Hook.Resource.Addr + text
		}
		p.Print(text)
	}
}

// planProgress shows one of a plan's events now and then, so that a long refresh is seen to go on.
func (p *Printer) planProgress(e event) {
	if p.started.IsZero() {
		p.started, p.lastProgress = e.Time, e.Time
	}
	if address := e.Hook.Resource.Addr; address != "" && e.Time.Sub(p.lastProgress) >= progressEvery {
		p.lastProgress = e.Time
		p.Print(fmt.Sprintf("Still planning... [%s elapsed, at %s]", e.Time.Sub(p.started).Round(time.Second), address))
	}
}

func (p *Printer) diagnostic(d Diagnostic) {
	warning := d.Severity != "error"
	if warning && p.Planning {
		return // the reviewer has seen them
	}
	text := "\nError: " + p.Scrub(d.Summary) + "\n"
	if warning {
		if text = "\nWarning: " + p.Scrub(d.Summary) + "\n"; p.CompactWarnings {
			p.Print(strings.TrimSpace(text))
			return
		}
	}
	if d.Address != "" {
		text += "\n  with " + d.Address + ","
	}
	if s := d.Snippet; s != nil && d.Range != nil {
		text += fmt.Sprintf("\n  on %s line %d", d.Range.Filename, s.StartLine)
		if s.Context != "" {
			text += ", in " + s.Context
		}
		text += ":"
		for i, line := range strings.Split(p.Scrub(s.Code), "\n") {
			text += fmt.Sprintf("\n%4d: %s", s.StartLine+i, line)
		}
		for _, v := range s.Values {
			text += "\n      " + v.Traversal + " " + p.Scrub(v.Statement)
		}
	} else if d.Range != nil {
		text += "\n  on " + d.Range.Filename
	}
	if d.Detail != "" {
		text = strings.TrimRight(text, "\n") + "\n\n" + p.Scrub(Plain(d.Detail))
	}
	if text = strings.TrimRight(text, "\n") + "\n"; warning {
		p.Print(text)
	} else {
		p.Notice(text)
	}
}

func (p *Printer) outputs(outputs map[string]output) {
	if len(outputs) > 0 {
		p.Notice("\nOutputs:\n")
	}
	for _, name := range value.Names(outputs) {
		p.Notice(name + " = " + p.outputText(outputs[name]))
	}
}

func (p *Printer) outputText(o output) string {
	var parsed ctyjson.SimpleJSONValue
	if o.Sensitive {
		return "<sensitive>"
	}
	if len(o.Value) == 0 || parsed.UnmarshalJSON(o.Value) != nil {
		return "null"
	}
	// Scrubbed before it is quoted, which would disguise a secret.
	scrubbed, _ := cty.Transform(parsed.Value, func(_ cty.Path, v cty.Value) (cty.Value, error) {
		if v.Type() == cty.String && !v.IsNull() {
			v = cty.StringVal(p.Scrub(v.AsString()))
		}
		return v, nil
	})
	return string(hclwrite.TokensForValue(scrubbed).Bytes())
}
