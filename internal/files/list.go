// Package files knows the files that a plan's steps will read, and that the plan does not hold.
//
// Take this resource:
//
//	resource "helm_release" "app" {
//	  chart  = "./chart"
//	  values = [file("values.yaml")]
//	  provisioner "local-exec" { command = "./smoke-test.sh ${self.id}" }
//	}
//
// Its files are the chart's directory, values.yaml and smoke-test.sh. [Find] lists them. That one list
// is sealed into the plan (seal.go), checked before the first step (verify.go), and locked against other
// runs in the directory (lock.go). The engine puts back those that a re-plan overwrites.
package files

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/tfreplan/tfreplan/internal/config/eval"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/drift"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Checkout is where a plan is applied.
type Checkout struct {
	// Dir is the root module, Root the repository around it or "", and Cwd is path.cwd. All are absolute.
	Dir, Root, Cwd string
	// Plan is the plan's own file.
	Plan string
	// Ignores has the patterns of --ignore.
	Ignores drift.Options
}

// Resolve returns where a path is that is given relative to the root module.
func (c Checkout) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.Dir, name)
}

// Read returns the content of a file.
func (c Checkout) Read(name string) ([]byte, error) { return os.ReadFile(c.Resolve(name)) }

// relative returns the path by which a file is listed, or "" if it is outside the checkout.
// Where no repository is known, all that a relative path leads to is taken to be inside.
func (c Checkout) relative(name string) string {
	inRoot, err := filepath.Rel(cmp.Or(c.Root, c.Dir), c.Resolve(name))
	if err != nil || !filepath.IsLocal(inRoot) && (c.Root != "" || filepath.IsAbs(name)) {
		return ""
	}
	relative, _ := filepath.Rel(c.Dir, c.Resolve(name)) // both are absolute, and on one volume
	return filepath.ToSlash(relative)
}

// Kind says how a file is used.
type Kind string

// The kinds of file.
const (
	Plain   Kind = "file"
	Chart   Kind = "chart"   // a local Helm chart's directory
	Archive Kind = "archive" // written by an archive_file while planning
	Glob    Kind = "glob"    // the files that match a pattern, such as src/**
	Names   Kind = "names"   // only which files match it, as for fileset
)

// File is one of a plan's files.
type File struct {
	// Path is relative to the root module.
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
	// Steps are the addresses that read it.
	Steps []string `json:"steps"`
	// Hashes has the approved SHA-256 of each file that it stands for, by path. It is nil if that is not known.
	Hashes map[string]string `json:"sha256"`
	// FetchesDependencies is set on a chart for which Helm fills the directory charts itself.
	FetchesDependencies bool `json:"fetches_dependencies,omitempty"`

	// computed is set if a function reads it, so that it may show in a planned value.
	computed bool
}

// List is the files of one plan, as they are found in a checkout.
type List struct {
	Checkout
	Files []*File
	// OwnWork has the hashes that the steps of an earlier run have left. They count as approved too.
	OwnWork map[string]string
	// Seal is nil if the plan is not sealed.
	Seal *Seal

	plan      *planfile.Plan
	isPending func(step string) bool
	ignored   []string
	byPath    map[string]*File
	// archives are all that planning writes, whether or not a step reads them. written are the paths that steps write.
	archives map[string]*File
	written  map[string]bool
	doubts   []doubt
	// results is the set of the plan's hashes of function results.
	results       map[string]bool
	records       map[*eval.FileCall]eval.Record
	config        *eval.Config
	world         func() *eval.World
	names, logins func() map[string]bool
	calls         eval.Search[*eval.FileCall]
}

// outputArguments name the file that a type writes.
var outputArguments = map[string]string{"archive_file": "output_path", "local_file": "filename", "local_sensitive_file": "filename"}

// Find lists the files that the steps of a plan will read, of those that exist or that planning writes.
// isPending selects the steps.
func Find(plan *planfile.Plan, checkout Checkout, isPending func(step string) bool) *List {
	l := &List{
		Checkout: checkout, plan: plan, isPending: isPending, config: eval.Load(plan),
		byPath: map[string]*File{}, archives: map[string]*File{}, written: map[string]bool{}, results: map[string]bool{},
		records: map[*eval.FileCall]eval.Record{},
	}
	l.names, l.logins = sync.OnceValue(l.namesInDir), sync.OnceValue(l.findLogins)
	l.world = sync.OnceValue(func() *eval.World {
		inputs := eval.InputsOf(plan)
		inputs.Dir, inputs.Cwd = checkout.Dir, filepath.ToSlash(checkout.Cwd)
		return l.config.World(inputs)
	})
	l.calls.Pick = func(source eval.Source) []*eval.FileCall {
		if source.Kind != eval.File {
			return nil
		}
		return []*eval.FileCall{source.File}
	}
	l.findOutputs()
	for _, result := range plan.FunctionResults {
		l.results[result] = true
	}

	evaluates := l.config.ModulesWith("file") != nil || l.config.ModulesWith("provisioner") != nil
	for _, step := range l.config.Pending(plan) {
		if !isPending(step.Address) {
			continue
		}
		value.Leaves(step.After, func(at value.Path, leaf value.Value) {
			// Neither a label nor what a provider computes, such as an id, names something that the step reads.
			if name := value.Text(leaf); l.mayExist(name) && !slices.ContainsFunc(at, isLabel) && (plan.Partial || step.Type == "" || l.config.Sets(step.Address, at[0])) {
				l.addNamed(step, name)
			}
		})
		if repository := value.Text(step.After, "repository"); l.mayExist(repository) {
			l.addNamed(step, repository+"/"+value.Text(step.After, "chart"))
		}
		if sources := value.Text(step.After, "source_dir"); step.Type == "archive_file" && sources != "" { // it is built during the apply
			l.add(step.Address, path.Join(sources, "**"), Glob)
		}
		if evaluates {
			l.addEvaluated(step)
		}
	}
	l.Files = slices.DeleteFunc(l.Files, func(f *File) bool { return l.written[f.Path] })
	slices.SortFunc(l.Files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	return l
}

func isLabel(key string) bool {
	return slices.Contains([]string{"tags", "labels", "annotations", "name", "description"}, key)
}

func (l *List) findOutputs() {
	for _, change := range l.plan.Changes {
		if name := value.Text(change.After, outputArguments[change.Type]); name != "" && change.Action != planfile.NoOp && (!change.Data || change.Type == "archive_file") {
			l.written[cmp.Or(l.relative(name), name)] = true
		}
	}
	for _, object := range l.plan.State.Objects {
		name := value.Text(object.Attributes, "output_path")
		sum, _ := base64.StdEncoding.DecodeString(value.Text(object.Attributes, "output_base64sha256"))
		if name = cmp.Or(l.relative(name), name); object.Data && object.Type == "archive_file" && len(sum) > 0 {
			l.archives[name] = &File{Path: name, Kind: Archive, Hashes: map[string]string{name: hex.EncodeToString(sum)}}
		}
	}
}

func (l *List) namesInDir() map[string]bool {
	names := map[string]bool{"": true, ".": true, "..": true}
	entries, _ := os.ReadDir(l.Dir) // a directory that cannot be read has no files for us
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	for name := range l.archives {
		first, _, _ := strings.Cut(name, "/")
		names[first] = true
	}
	return names
}

// mayExist rules out nearly every string of a large plan without asking the disk.
func (l *List) mayExist(name string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(name), "/")
	return l.Dir != "" && name != "" && len(name) < 4096 && (l.names()[first] || filepath.IsAbs(name))
}

// stat returns a file's mode, which is irregular if there is no such file.
func stat(name string) fs.FileMode {
	if info, err := os.Stat(name); err == nil {
		return info.Mode()
	}
	return fs.ModeIrregular
}

// findLogins returns the paths that providers' settings name, as they do a kubeconfig.
func (l *List) findLogins() map[string]bool {
	named := map[string]bool{}
	for source := range l.plan.Providers {
		for _, setting := range l.world().Provider(planfile.Provider{Source: source}) {
			for _, text := range setting.Term.Texts() {
				named[l.relative(text)] = true
			}
		}
	}
	return named
}

// addNamed lists what an argument or a command names, if that is a file, an archive or a chart.
func (l *List) addNamed(step planfile.Change, name string) {
	switch mode := stat(l.Resolve(name)); {
	case l.archives[cmp.Or(l.relative(name), name)] != nil, mode.IsRegular() && !l.logins()[l.relative(name)] && !l.isKubeconfig(name):
		l.add(step.Address, name, Plain)
	case mode.IsDir() && stat(filepath.Join(l.Resolve(name), chartFile)).IsRegular():
		if f := l.add(step.Address, name, Chart); f != nil {
			f.FetchesDependencies = f.FetchesDependencies || value.At(step.After, "dependency_update") == true
			l.doubtVersion(step, f)
		}
	}
}

// isKubeconfig reports whether a file is named as one, and lists clusters or is yet to be filled. A script such as kubeconfig-setup.sh is none.
func (l *List) isKubeconfig(name string) bool {
	if !strings.HasPrefix(filepath.Base(name), "kubeconfig") {
		return false
	}
	var file struct{ Clusters yaml.Node }
	text, _ := l.Read(name)
	return yaml.Unmarshal(text, &file) == nil && (!file.Clusters.IsZero() || len(text) == 0 && filepath.Ext(name) == "")
}

// terraformsOwn matches the names of states and plans, which change by themselves.
var terraformsOwn = regexp.MustCompile(`\.(tfstate(\.backup)?|tfplan|progress)$`)

func (c Checkout) isTerraforms(listed string) bool {
	return terraformsOwn.MatchString(listed) || listed == c.relative(c.Plan)
}

// add lists a file, unless it does not count.
func (l *List) add(step, name string, kind Kind) *File {
	f := l.archives[cmp.Or(l.relative(name), name)]
	if f == nil {
		f = &File{Path: l.relative(name), Kind: kind}
	}
	if f.Path == "" || l.isTerraforms(f.Path) {
		return nil
	} else if l.Ignores.IgnoresFile(f.Path) {
		l.ignored = append(l.ignored, f.Path)
		return nil
	}
	if l.byPath[f.Path] == nil {
		l.byPath[f.Path], l.Files = f, append(l.Files, f)
	}
	if f = l.byPath[f.Path]; len(f.Steps) == 0 || f.Steps[len(f.Steps)-1] != step {
		f.Steps = append(f.Steps, step)
	}
	return f
}

// Ignored returns the paths that --ignore leaves out, also those inside a chart.
func (l *List) Ignored() []string {
	paths := slices.Concat(l.ignored, value.Names(value.Convert(l.Files, func(f *File) map[string]string { return f.Hashes })...))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(name string) bool { return !l.Ignores.IgnoresFile(name) })
}
