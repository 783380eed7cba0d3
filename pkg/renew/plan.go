package renew

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/pkg/internal/address"
	"github.com/tfreplan/tfreplan/pkg/internal/credential"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Options are the facts about the apply that no plan holds.
type Options struct {
	// Getenv reads the environment that Terraform will run in. Nil stands for an empty one.
	Getenv func(name string) string
	// ReadFile reads a file by its name relative to the root module, such as a kubeconfig. It may be nil.
	ReadFile func(name string) ([]byte, error)
	// Providers are more cluster providers, as in freshness.Options.
	Providers []string
}

// Plan is a plan, and the edits that its renewed copy is to have. It is not safe for concurrent use.
type Plan struct {
	original *planfile.Plan
	file     []byte
	opts     Options
	origins  *origins
	edits    edits

	// frozen are the credentials in the original, and issued those that were read since.
	frozen, issued []credential.Credential
	// rotated are all the credentials that a fresh plan has others for, whether or not the copy needs them.
	rotated []swap
	// matched holds the strings in each step of a fresh plan that matched the original, if there is one.
	matched map[string]map[string]bool

	// lastRead is the content of each file that a provider logs in with, by name.
	lastRead map[string]string

	// These are worked out when first needed.
	modules map[string]*module
	sources map[string]*Source
	blocks  []*providerBlock
	uses    map[string][]use
}

// edits are all the ways in which a renewed plan may differ from the original.
type edits struct {
	swaps []swap
	// reads are the data sources to read again, each with the address of its provider.
	reads map[string]string
	// backend holds the fresh plan's backend fields, or is nil to keep the original's.
	backend message
	// files are added to the configuration, by the name of their member in the archive.
	files map[string][]byte
}

// swap exchanges one credential for another.
type swap struct {
	// source is the data source or variable that the credential comes from.
	source   string
	old, new string
	// local limits the swap to the source itself. Otherwise it reaches every copy of the credential.
	local bool
}

// New prepares a renewed copy of a plan. file is the bytes that plan was parsed from.
func New(plan *planfile.Plan, file []byte, opts Options) *Plan {
	if opts.Getenv == nil {
		opts.Getenv = func(string) string { return "" }
	}
	if opts.ReadFile == nil {
		opts.ReadFile = func(string) ([]byte, error) { return nil, errors.ErrUnsupported }
	}
	return &Plan{
		lastRead: map[string]string{},
		original: plan, file: file, opts: opts, origins: newOrigins(plan), frozen: credential.Find(plan),
		modules: map[string]*module{}, sources: map[string]*Source{}, edits: edits{reads: map[string]string{}},
	}
}

// modulePath names a module by its calls. Parts are keyed where the path names one instance.
type modulePath []address.Part

// key is the module's key in planfile.Plan.Modules.
func (path modulePath) key() string {
	names := make([]string, len(path))
	for i, call := range path {
		names[i] = call.Name
	}
	return strings.Join(names, ".")
}

func parseModuleKey(key string) (path modulePath) {
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' }) {
		path = append(path, address.Part{Name: name})
	}
	return path
}

// prefix is how the address of a block in the module starts.
func (path modulePath) prefix() (text string) {
	for _, call := range path {
		text += "module." + call.Name + "."
	}
	return text
}

var providerKeyword = regexp.MustCompile(`\bprovider\b`)

// modulesWithProviders returns the modules that may have a provider block, so that no other need be parsed.
func (p *Plan) modulesWithProviders() (paths []modulePath) {
	for _, key := range slices.Sorted(maps.Keys(p.original.Modules)) {
		files := slices.Collect(maps.Values(p.original.Modules[key].Files))
		if slices.ContainsFunc(files, providerKeyword.Match) {
			paths = append(paths, parseModuleKey(key))
		}
	}
	return paths
}

// module returns a parsed module. One that does not parse looks empty, so that nothing is found
// in it that could be edited. Terraform could not have planned it.
func (p *Plan) module(path modulePath) *module {
	key := path.key()
	if p.modules[key] == nil {
		parsed, err := parseModule(p.original.Modules[key])
		if err != nil {
			parsed = &module{}
		}
		p.modules[key] = parsed
	}
	return p.modules[key]
}

// sameDirectory returns the keys of the modules that are loaded from the same directory as one.
// Terraform reads the files of any one of those for all of them, so they must all get the same.
func sameDirectory(plan *planfile.Plan, key string) (keys []string) {
	for _, other := range slices.Sorted(maps.Keys(plan.Modules)) {
		if directory(plan, other) == directory(plan, key) {
			keys = append(keys, other)
		}
	}
	return keys
}

func directory(plan *planfile.Plan, key string) string { return path.Clean(plan.Modules[key].Dir) }

// providerSource returns the full source address of a provider, given its namespace/name.
func (p *Plan) providerSource(short string) string {
	for _, source := range slices.Sorted(maps.Keys(p.original.Providers)) {
		if strings.HasSuffix("/"+source, "/"+short) {
			return source
		}
	}
	return ""
}

// providerConfig names one provider block.
type providerConfig struct {
	module           modulePath
	localName, alias string
}

func (c providerConfig) blockName() string { return "provider." + c.localName + "." + c.alias }

// reference is how the configuration refers to the provider, as in kubernetes.east.
func (c providerConfig) reference() string { return strings.TrimSuffix(c.localName+"."+c.alias, ".") }

func (c providerConfig) String() string { return c.module.prefix() + c.reference() }

// provider returns a provider block in the form that a plan's changes have.
func (p *Plan) provider(c providerConfig) planfile.Provider {
	short := p.module(c.module).source(c.localName)
	source := cmp.Or(p.providerSource(short), short)
	return planfile.Provider{Source: source, Address: strings.TrimSuffix(fmt.Sprintf("%sprovider[%q].%s", c.module.prefix(), source, c.alias), ".")}
}
