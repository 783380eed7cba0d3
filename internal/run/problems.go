package run

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// problem is an error of Terraform's with its kind.
type problem struct {
	applylog.Diagnostic
	kind applylog.Kind
	// outlived is set if the apply went on for longer than its provider's token was known to last.
	outlived bool
}

func (r *run) classify(log *applylog.Log) (problems []problem) {
	for _, d := range log.Errors {
		// An object that has left the configuration has errors without an address. Whose
		// they are is then told by the operations that failed.
		problems = append(problems, problem{Diagnostic: d, kind: applylog.Classify(d, d.Address == "" && !r.othersFailed(log) || r.isCluster(d.Address))})
	}
	return problems
}

// othersFailed reports whether a provider that is not a cluster's had a failure that no error names.
func (r *run) othersFailed(log *applylog.Log) bool {
	return slices.ContainsFunc(log.Operations, func(op applylog.Operation) bool {
		named := func(d applylog.Diagnostic) bool { return d.Address == op.Address }
		return op.Status == applylog.Failed && !r.isCluster(op.Address) && !slices.ContainsFunc(log.Errors, named)
	})
}

func allRetryable(problems []problem) bool {
	return len(problems) > 0 && !slices.ContainsFunc(problems, func(p problem) bool { return !p.kind.Retryable() })
}

func only(problems []problem, kind applylog.Kind) bool {
	return len(problems) > 0 && !slices.ContainsFunc(problems, func(p problem) bool { return p.kind != kind })
}

var (
	providerAddress = regexp.MustCompile(`provider\["([^"]+)"\]`)
	ephemeralType   = regexp.MustCompile(`(?:^|\.)ephemeral\.([a-z0-9]+)_`)
)

// providerOf returns the provider behind the address of a resource, an action or a provider.
func (r *run) providerOf(address string) planfile.Provider {
	if r.providers == nil {
		r.providers = map[string]planfile.Provider{}
		for _, object := range r.approved.State.Objects {
			r.providers[object.Address] = object.Provider
		}
		for _, change := range r.approved.Changes {
			r.providers[change.Address] = change.Provider
		}
		for _, invocation := range r.approved.Invocations {
			r.providers[invocation.Address] = invocation.Provider
		}
	}
	provider, known := r.providers[address]
	for _, pattern := range []*regexp.Regexp{providerAddress, ephemeralType} {
		if match := pattern.FindStringSubmatch(address); !known && match != nil {
			return planfile.Provider{Source: match[1]}
		}
	}
	return provider
}

func (r *run) isCluster(address string) bool {
	return address != "" && r.Freshness.IsCluster(r.providerOf(address).Source)
}

const maxErrorText = 2000

func (r *run) errors(problems []problem) []report.Error {
	shorten := func(text string) string {
		// Scrubbed first: a cut secret is no longer recognised.
		if text = r.Scrubber.MaskAll(strings.TrimSpace(text)); len(text) > maxErrorText {
			text = strings.ToValidUTF8(text[:maxErrorText], "") + "..."
		}
		return text
	}
	all := []report.Error{}
	for _, p := range problems {
		all = append(all, report.Error{Kind: string(p.kind), Address: r.locate(p), Summary: shorten(p.Shown().Summary), Detail: shorten(p.Shown().Detail)})
	}
	return all
}

// maxAdvised is for how many objects of one kind of error a command is printed.
const maxAdvised = 3

// diagnose returns a stop with the errors and what mends each of them.
func (r *run) diagnose(reason string, problems []problem) *stop {
	s := &stop{reason: reason, errors: r.errors(problems)}
	advised := map[applylog.Kind]int{}
	for _, p := range problems {
		// Advice about the state is given whatever stops the run: see aftermath.
		if advised[p.kind]++; advised[p.kind] > maxAdvised || concernsState(p.kind) && len(r.aftermath.state) > 0 {
			continue
		}
		advice, staleLogin := r.adviseLogin(p)
		if !staleLogin {
			advice = slices.Concat(advice, applylog.Advise(p.kind, p.Diagnostic, r.subject(r.locate(p), false)), r.adviseProvider(p))
		}
		for _, line := range advice {
			if line = r.Scrubber.MaskAll(line); !slices.Contains(s.advice, line) {
				s.advice = append(s.advice, line)
			}
		}
	}
	return s
}

var blockHeader = regexp.MustCompile(`^(?:resource|(data|ephemeral|output)) "([^"]+)"(?: "([^"]+)")?$`)

// locate returns what an error is about. Terraform gives no address for a failed condition or
// a bad expression, only the file and the block's header. That leaves out instance keys.
func (r *run) locate(p problem) string {
	if p.Address != "" || p.Range == nil || p.Snippet == nil {
		return p.Address
	}
	header := blockHeader.FindStringSubmatch(p.Snippet.Context)
	if header == nil {
		return ""
	}
	block := strings.Trim(strings.Join(header[1:], "."), ".")
	var addresses []string
	for key, module := range r.approved.Modules {
		switch {
		case path.Clean(filepath.ToSlash(module.Dir)) != path.Dir(filepath.ToSlash(p.Range.Filename)):
		case key == "":
			addresses = append(addresses, block)
		default:
			addresses = append(addresses, "module."+strings.ReplaceAll(key, ".", ".module.")+"."+block)
		}
	}
	if len(addresses) != 1 { // several modules are called from that directory
		return ""
	}
	return addresses[0]
}

// subject describes the object that the approved plan has at an address: the new one, or the old.
func (r *run) subject(address string, old bool) applylog.Subject {
	s := applylog.Subject{Program: r.program(), Address: address}
	i := slices.IndexFunc(r.approved.Changes, func(c planfile.Change) bool { return c.Address == address })
	if i < 0 {
		return s
	}
	change := r.approved.Changes[i]
	object := change.After
	if before := change.Before; object == nil || old && before != nil {
		object = before
	}
	manifest := attribute(object, "manifest")
	s.Name, s.Namespace = inMetadata(object, "name"), inMetadata(object, "namespace")
	s.CreatesFirst = change.Action == planfile.CreateThenDelete && inMetadata(change.Before, "name") == s.Name
	s.ImportID = strings.TrimPrefix(s.Namespace+"/"+s.Name, "/")
	if kind := text(manifest, "kind"); kind != "" {
		s.ImportID = strings.Replace(fmt.Sprintf("apiVersion=%s,kind=%s,namespace=%s,name=%s", text(manifest, "apiVersion"), kind, s.Namespace, s.Name), "namespace=,", "", 1)
	}
	return s
}

// inMetadata returns the name or namespace of a release, an object or a manifest.
func inMetadata(object planfile.Value, field string) string {
	return cmp.Or(text(object, field), text(attribute(object, "metadata"), field), text(attribute(attribute(object, "manifest"), "metadata"), field))
}

// attribute returns an attribute of an object, or of the one block in a list.
func attribute(v planfile.Value, name string) planfile.Value {
	if blocks, ok := v.([]planfile.Value); ok && len(blocks) == 1 {
		v = blocks[0]
	}
	object, _ := v.(map[string]planfile.Value)
	return object[name]
}

func text(v planfile.Value, name string) string {
	s, _ := attribute(v, name).(string)
	return s
}
