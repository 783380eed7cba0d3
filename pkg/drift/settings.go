package drift

import (
	"bytes"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/credential"
	"github.com/tfreplan/tfreplan/internal/provider"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
	"github.com/tfreplan/tfreplan/pkg/report"
)

// compareText compares something that is never secret, such as a version.
func compareText(kind report.Kind, address, message, approved, fresh string) []finding {
	if approved == fresh {
		return nil
	}
	return []finding{drifted(kind, address, message).between(approved, fresh)}
}

// compareSettings compares how the plans were made and where their state is.
func (c comparer) compareSettings() []finding {
	a, f := c.approved, c.fresh
	findings := slices.Concat(
		compareText(report.Options, "plan", "was made by another program", string(a.Tool)+" "+a.Version, string(f.Tool)+" "+f.Version),
		compareText(report.Workspace, "workspace", "is another one", a.Backend.Workspace, f.Backend.Workspace),
		compareBackend(a.Backend, f.Backend),
		c.compareState(),
	)
	if was, now := c.flags(a), c.flags(f); !slices.Equal(was, now) {
		findings = append(findings, drifted(report.Options, "plan", "was made with other options").between(strings.Join(was, " "), strings.Join(now, " ")))
	}
	if a.Errored || f.Errored {
		findings = append(findings, drifted(report.Unverifiable, "plan", "is incomplete, because planning failed"))
	}
	for _, name := range value.Names(a.Unrecognised, f.Unrecognised) {
		if !bytes.Equal(a.Unrecognised[name], f.Unrecognised[name]) {
			found := drifted(report.Unverifiable, "plan", "differs in a part of the plan format that this tfreplan does not know").because("the format is newer than this tfreplan")
			found.Path = name
			findings = append(findings, found)
		}
	}
	for _, r := range slices.CompactFunc(slices.Clone(c.logins.all), func(a, b credential.Rotation) bool { return a.Old.Address == b.Old.Address }) {
		findings = append(findings, tolerate(report.Rotated, r.Old.Address, "gave a new credential"))
	}
	return findings
}

// flags returns the flags of `terraform plan` that both plans must have been made with.
func (c comparer) flags(plan *planfile.Plan) []string {
	switch c.opts.Check {
	case None: // the fresh plan only reads credentials
		return nil
	case Conflicts: // it has targets of its own
		return (&planfile.Plan{Mode: plan.Mode, Invokes: plan.Invokes}).Flags()
	default:
		return plan.Flags()
	}
}

// compareState makes sure that nobody else has written the state. This is what keeps
// an approval from being used twice.
func (c comparer) compareState() []finding {
	was, now := c.approved.State, c.fresh.State
	switch neverWritten := was.Lineage == "" && was.Serial == 0; {
	case !neverWritten && now.Lineage != was.Lineage:
		return []finding{drifted(report.State, "state", "is another one (its lineage differs)").between(was.Lineage, now.Lineage)}
	case now.Serial == was.Serial:
		return nil
	case now.Serial > was.Serial && c.opts.AllowStateChange:
		return []finding{tolerate(report.State, "state", fmt.Sprintf("went from serial %d to %d, which --allow-state-change accepts", was.Serial, now.Serial))}
	default:
		f := drifted(report.State, "state", "was written after the plan was made").between(fmt.Sprint("serial ", was.Serial), fmt.Sprint("serial ", now.Serial))
		return []finding{f.because("another apply ran, or this plan was applied before")}
	}
}

// compareConfiguration compares the plans' own copies of the modules, the providers' versions,
// the files that functions read, and the variables.
func (c comparer) compareConfiguration() (findings []finding) {
	a, f := c.approved, c.fresh
	seen := map[string]bool{} // a directory can serve several module calls
	for _, key := range value.Names(a.Modules, f.Modules) {
		for _, found := range compareModule(key, a.Modules[key], f.Modules[key]) {
			if !seen[found.Address] {
				seen[found.Address], findings = true, append(findings, found)
			}
		}
	}
	for _, source := range value.Names(a.Providers, f.Providers) {
		findings = append(findings, compareText(report.Config, "provider "+provider.Short(source), "has another version", a.Providers[source], f.Providers[source])...)
	}
	findings = append(findings, c.compareFunctionResults()...)
	for _, name := range value.Names(a.Variables, f.Variables) {
		if c.variableDiffers(name) {
			findings = append(findings, drifted(report.Variable, "var."+name, "has another value"))
		}
	}
	return findings
}

// compareFunctionResults compares the calls that both plans have recorded.
func (c comparer) compareFunctionResults() (findings []finding) {
	for _, call := range value.Names(c.approved.FunctionResults) {
		if now, made := c.fresh.FunctionResults[call]; !made || now == c.approved.FunctionResults[call] {
			continue
		}
		found := drifted(report.Config, "a file read by a function", "changed after approval (the plan records no name for it)")
		if name := c.hidden.FileOf(call); name != "" {
			found = drifted(report.Config, name, "is read by a function and changed after approval")
		}
		findings = append(findings, found)
	}
	return findings
}

// variableDiffers lets a login rotate. If a step writes the variable, its value is compared there too.
func (p plans) variableDiffers(name string) bool {
	return !p.logins.same(p.approved.Variables[name].Value, p.fresh.Variables[name].Value)
}

func compareModule(key string, a, f planfile.Module) (findings []finding) {
	name := "module." + strings.ReplaceAll(key, ".", ".module.")
	switch {
	case a.Files == nil || f.Files == nil:
		return []finding{drifted(report.Config, name, editMessage(a.Files != nil, f.Files != nil))}
	case a.Version != f.Version:
		return compareText(report.Config, name, "has another version", a.Version, f.Version)
	case a.Source != f.Source: // which is not shown, as it can carry a password
		return []finding{drifted(report.Config, name, "has another source")}
	}
	for _, file := range value.Names(a.Files, f.Files) {
		was, wasThere := a.Files[file]
		now, isThere := f.Files[file]
		if wasThere != isThere || !bytes.Equal(was, now) {
			findings = append(findings, drifted(report.Config, path.Join(a.Dir, file), editMessage(wasThere, isThere)))
		}
	}
	return findings
}

func editMessage(wasThere, isThere bool) string {
	switch {
	case !wasThere:
		return "was added after approval"
	case !isThere:
		return "was removed after approval"
	default:
		return "was edited after approval"
	}
}

// locators are the settings, of any backend, that say which state is meant. The others,
// such as a role or a password, may differ between the plan job and the apply job.
var locators = []string{
	"path", "workspace_dir", // local, consul
	"bucket", "key", "prefix", "region", "workspace_key_prefix", "endpoint", "endpoints", // s3, gcs, oss, cos, oci
	"storage_custom_endpoint", "domain", // gcs, cos
	"storage_account_name", "container_name", "environment", "metadata_host", // azurerm
	"address", "datacenter", // http, consul
	"secret_suffix", "namespace", "host", "in_cluster_config", "load_config_file", // kubernetes
	"config_path", "config_paths", "config_context", "config_context_cluster",
	"conn_str", "schema_name", "table_name", // pg
	"hostname", "organization", "workspaces", // remote, cloud
}

func compareBackend(a, f planfile.Backend) (findings []finding) {
	if a.Type != f.Type {
		return compareText(report.Backend, "backend", "is of another type", a.Type, f.Type)
	}
	for _, name := range locators {
		was, now := a.Config[name], f.Config[name]
		if name == "conn_str" {
			was, now = database(value.Text(was)), database(value.Text(now))
		}
		if !value.Equal(was, now) {
			// It shows no values, as an address can carry a password.
			found := drifted(report.Backend, "backend", "points to another state").because("init ran with other backend settings than for the plan")
			found.Path = name
			findings = append(findings, found)
		}
	}
	return findings
}

// connectionSetting matches one setting of a connection string such as "host=db password='a b'".
var connectionSetting = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))`)

// database returns which database a PostgreSQL connection string means, without who logs in to it.
func database(connection string) value.Value {
	settings := url.Values{}
	if strings.HasPrefix(connection, "postgres://") || strings.HasPrefix(connection, "postgresql://") {
		parsed, err := url.Parse(connection)
		if err != nil {
			return connection
		}
		settings = parsed.Query()
		for name, setting := range map[string]string{
			"host": parsed.Hostname(), "port": parsed.Port(), "dbname": strings.TrimPrefix(parsed.Path, "/"), "user": parsed.User.Username(),
		} {
			if setting != "" {
				settings.Add(name, setting)
			}
		}
	} else {
		for _, match := range connectionSetting.FindAllStringSubmatch(connection, -1) {
			settings.Set(match[1], match[2]+match[3])
		}
	}
	if !settings.Has("dbname") { // then it is the database that is named after the user
		settings["dbname"] = settings["user"]
	}
	return value.Convert([]string{"host", "hostaddr", "port", "dbname", "service"}, func(name string) value.Value { return strings.Join(settings[name], ",") })
}
