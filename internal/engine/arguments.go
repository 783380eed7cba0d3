package engine

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Argument is a flag of Terraform's with its value or, if it has no Name, an operand.
type Argument struct{ Name, Value string }

// valueFlags take the next word as their value, as in `-target aws_eks_cluster.main`.
var valueFlags = []string{
	"var", "var-file", "target", "target-file", "exclude", "exclude-file", "replace", "invoke",
	"lock-timeout", "parallelism", "out", "state", "state-out", "backup", "json-into", "deprecation",
}

// Split reads the words of a command line as Terraform does.
func Split(words []string) (all []Argument) {
	for i := 0; i < len(words); i++ {
		name, text, hasValue := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		switch {
		case !strings.HasPrefix(words[i], "-"):
			name, text = "", words[i]
		case hasValue:
		case slices.Contains(valueFlags, name) && i+1 < len(words):
			i++
			text = words[i]
		default:
			text = "true"
		}
		all = append(all, Argument{name, text})
	}
	return all
}

// Flags are those of Terraform's apply flags that cannot change what is applied, by name.
type Flags map[string]string

// harmless returns those flags, to be parsed by the library that Terraform parses them with.
func harmless() *flag.FlagSet {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	for _, name := range []string{"lock", "suppress-forget-errors", "input", "auto-approve", "no-color", "compact-warnings"} {
		set.Bool(name, false, "")
	}
	set.Duration("lock-timeout", 0, "")
	set.Int("parallelism", 0, "")
	return set
}

// ParseFlags picks the harmless flags out of Terraform's arguments, and returns the rest.
func ParseFlags(words []string) (flags Flags, rest []Argument) {
	flags, set := Flags{}, harmless()
	for _, a := range Split(words) {
		if set.Set(a.Name, a.Value) != nil || a.Name == "parallelism" && set.Lookup(a.Name).Value.(flag.Getter).Get().(int) < 1 {
			rest = append(rest, a)
		} else {
			flags[a.Name] = set.Lookup(a.Name).Value.String()
		}
	}
	return flags, rest
}

// Harmless returns the names of the flags that ParseFlags picks.
func Harmless() (names []string) {
	harmless().VisitAll(func(known *flag.Flag) { names = append(names, known.Name) })
	return names
}

// args returns the flags that go on to a command. The others only concern how tfreplan prints and asks.
func (f Flags) args(command string) (args []string) {
	passed := []string{"lock", "lock-timeout", "parallelism"}
	if command == "apply" {
		passed = append(passed, "suppress-forget-errors")
	}
	for _, name := range passed {
		if text, isSet := f[name]; isSet {
			args = append(args, "-"+name+"="+text)
		}
	}
	return args
}

// takesVariables reports whether a command of the plan's program needs the variables, and accepts them.
func takesVariables(plan *planfile.Plan, command string) bool {
	switch tofu := plan.Tool == planfile.OpenTofu; command {
	case "plan":
		return true
	case "apply": // OpenTofu 1.11 compares today's variables with the plan's. Earlier programs reject any.
		return tofu && atLeast(plan.Version, "1.11")
	default: // OpenTofu allows variables in its backend and encryption, and Terraform 1.15 in a module's source.
		return tofu || atLeast(plan.Version, "1.15")
	}
}

// variableArguments returns the -var-file arguments of a command. No value is ever in an argument.
func (e *Engine) variableArguments(plan *planfile.Plan, command string) (args []string, err error) {
	var all []Argument
	if command == "apply" || takesVariables(plan, command) {
		all = e.assignments(plan)
	}
	for _, a := range all {
		if a.Name == "var" {
			a.Value, err = e.writeVariableFile(asVariableFile(a, plan))
		}
		if args = append(args, "-var-file="+a.Value); err != nil {
			return nil, err
		}
	}
	if !takesVariables(plan, command) || len(plan.Variables) == 0 || plan.Partial {
		return args, nil
	}
	own, err := e.writeVariableFile(e.ownVariables(plan))
	// The last file wins. A re-plan has to have the plan's values, and an apply is left to object to others.
	if command == "apply" {
		return slices.Insert(args, 0, "-var-file="+own), err
	}
	return append(args, "-var-file="+own), err
}

// assignments returns what the user has set. What TF_CLI_ARGS sets is meant for every command,
// and counts only where it can be what the plan lacks: an ephemeral variable, or the key to an encrypted plan.
func (e *Engine) assignments(plan *planfile.Plan) (all []Argument) {
	if plan.Version == "" || slices.ContainsFunc(slices.Collect(maps.Values(plan.Variables)), func(v planfile.Variable) bool { return v.Ephemeral }) ||
		plan.Partial && atLeast(plan.Version, "1.11") {
		all = slices.DeleteFunc(Split(ambient("", "_apply")), func(a Argument) bool { return a.Name != "var" && a.Name != "var-file" })
	}
	return append(all, e.Variables...)
}

// asVariableFile writes a -var as a line of a .tfvars file. Its value is text, unless the variable has a type that is not primitive.
func asVariableFile(a Argument, plan *planfile.Plan) string {
	name, text, _ := strings.Cut(a.Value, "=")
	if !plan.Variables[name].Structured {
		text = address.Quote(text)
	}
	return name + " = " + text + "\n"
}

// Secrets returns the values that -var and -var-file give to variables which the plan does not hold, or calls sensitive.
func (e *Engine) Secrets(plan *planfile.Plan) (secrets []string) {
	for _, a := range e.assignments(plan) {
		name, text := "given.tfvars", []byte(asVariableFile(a, plan))
		if a.Name == "var-file" {
			name = a.Value
			text, _ = os.ReadFile(e.Resolve(a.Value)) // Terraform reports a file that it cannot read
		}
		files, _ := config.Parse(map[string][]byte{name: text})
		for _, file := range files {
			attributes, _ := file.Body.JustAttributes()
			for name, attribute := range attributes {
				given, _ := attribute.Expr.Value(nil)
				variable, declared := plan.Variables[name]
				for _, part := range cty.DeepValues(given) {
					if (!declared || variable.Ephemeral || variable.Sensitive) && part.Type() == cty.String && part.IsKnown() && !part.IsNull() {
						secrets = append(secrets, part.AsString())
					}
				}
			}
		}
	}
	return secrets
}

// ownVariables returns a file that sets each of a plan's variables, defaults included: only the last
// -var-file wins over both the environment and *.auto.tfvars.
func (e *Engine) ownVariables(plan *planfile.Plan) string {
	var file strings.Builder
	for name, variable := range plan.Variables {
		if text, refreshed := e.RefreshVars[name]; refreshed && variable.Written != "" {
			variable.Written = address.Quote(text)
		}
		if variable.Written != "" {
			file.WriteString(name + " = " + variable.Written + "\n")
		}
	}
	return file.String()
}
