package edit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/internal/gate"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/internal/wire"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// A chart with no exact version is looked up in the plan, and again in the apply. If a new one has been
// released in between, the apply fails half way. So the copy gets an override with the planned version.

// pinCharts adds those overrides to the members of a copy.
func (c *Copy) pinCharts(members map[string][]byte) {
	// A block may have several instances, and its module may be called from several places.
	type block struct{ directory, name string }
	releases := map[block][]planfile.Change{}
	for _, step := range c.opts.Approved.Pending() {
		if instance := address.Parse(step.Address); step.Type == gate.ReleaseType && step.After != nil && !step.Data {
			at := block{path.Clean(c.plan.Modules[instance.Modules.Key()].Dir), instance.Resource.Name}
			releases[at] = append(releases[at], step)
		}
	}
	for key, module := range c.plan.Modules {
		pins := value.Object{}
		for at, steps := range releases {
			if at.directory == path.Clean(module.Dir) && slices.ContainsFunc(steps, c.opts.Approved.HasLooseVersion) {
				if version := pin(c.Blocks(address.ModuleOf(key))[at.name], steps); version != "" {
					pins[strings.TrimPrefix(at.name, gate.ReleaseType+".")] = value.Object{"version": version}
				}
			}
		}
		if len(pins) > 0 {
			name := wire.ModulePrefix + key + "/" + config.AddedName(module.Files) + "-pins_override.tf.json"
			members[name], _ = json.Marshal(value.Object{"resource": value.Object{gate.ReleaseType: pins}}) // it holds only strings
		}
	}
}

// pin returns a template that gives each instance of a block its planned version, or "" if there can be none.
func pin(written config.Block, steps []planfile.Change) string {
	first, byRelease := value.Text(steps[0].After, "version"), map[string]string{}
	if !slices.ContainsFunc(steps, func(step planfile.Change) bool { return value.Text(step.After, "version") != first }) {
		return config.Escape(first)
	}
	// Instances with different versions are told apart by the release's name and its chart.
	for _, step := range steps {
		name, chart, version := value.Text(step.After, "name"), value.Text(step.After, "chart"), value.Text(step.After, "version")
		if name == "" || chart == "" || version == "" || cmp.Or(byRelease[name+" "+chart], version) != version {
			return ""
		}
		byRelease[name+" "+chart] = version
	}
	table := value.Convert(value.Names(byRelease), func(release string) string { return address.Quote(release) + " = " + address.Quote(byRelease[release]) })
	// In a heredoc, a string of a JSON configuration means the same.
	return fmt.Sprintf("${lookup({%s}, chomp(<<TFREPLAN_END\n%s %s\nTFREPLAN_END\n), null)}", strings.Join(table, ", "), written["name"], written["chart"])
}
