package engine

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/config"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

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
