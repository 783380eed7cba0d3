package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/spf13/pflag"

	"github.com/tfreplan/tfreplan/internal/engine"
)

// checkText keeps a flag whose value is missing, as with an unset shell variable, from
// taking the next flag for it. That one may be --dry-run.
func checkText(text string) error {
	if strings.HasPrefix(text, "-") {
		return errors.New("its value is missing, since no value starts with a dash. A shell variable may be unset")
	}
	return nil
}

// typedValue is a flag that holds one value.
type typedValue[T any] struct {
	value *T
	kind  string
	parse func(text string) (T, error)
}

func (v typedValue[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.value = parsed
	}
	return err
}

func (v typedValue[T]) String() string {
	switch d, isDuration := any(*v.value).(time.Duration); {
	case !isDuration:
		return fmt.Sprint(*v.value)
	case d == 0:
		return "0"
	default:
		return strings.Replace(d.String(), "m0s", "m", 1)
	}
}

func (v typedValue[T]) Type() string { return v.kind }

func addText(flags *pflag.FlagSet, value *string, name, fallback, usage string) {
	*value = fallback
	flags.Var(typedValue[string]{value, "string", func(text string) (string, error) { return text, checkText(text) }}, name, usage)
}

// listValue is a repeatable flag.
type listValue struct {
	items *[]string
	// names says that no item holds a comma, so that one flag can give several.
	names bool
	// whole says that an item may hold anything, so that an environment variable gives one on each line.
	whole bool
}

func (v listValue) Set(text string) error {
	items := []string{text}
	if v.names {
		items = splitList(text)
	}
	*v.items = append(*v.items, items...)
	return checkText(text)
}

func (v listValue) String() string { return strings.Join(*v.items, ",") }
func (v listValue) Type() string   { return "list" }

// assignmentValue is -var or -var-file. They share one list, since the last to set a variable wins.
type assignmentValue struct {
	all  *[]engine.Argument
	name string
}

func (v assignmentValue) Set(text string) error {
	if name, _, hasValue := strings.Cut(text, "="); v.name == "var" && (!hasValue || !hclsyntax.ValidIdentifier(name)) {
		return errors.New("write NAME=VALUE")
	}
	*v.all = append(*v.all, engine.Argument{Name: v.name, Value: text})
	return checkText(text)
}

func (v assignmentValue) String() string { return "" } // a value may be a secret
func (v assignmentValue) Type() string   { return "list" }

func addSwitch(flags *pflag.FlagSet, value *bool, name string, fallback bool, usage string) {
	*value = fallback
	flags.VarPF(typedValue[bool]{value, "bool", parseSwitch}, name, "", usage).NoOptDefVal = "true"
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "on", "1":
		return true, nil
	case "false", "f", "no", "off", "0":
		return false, nil
	default:
		return false, errors.New("write true or false")
	}
}

func addDuration(flags *pflag.FlagSet, value *time.Duration, name string, fallback time.Duration, usage string) {
	*value = fallback
	flags.Var(typedValue[time.Duration]{value, "duration", parseDuration}, name, usage)
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if _, notNumber := strconv.ParseUint(text, 10, 64); err != nil && notNumber == nil {
		return 0, fmt.Errorf("it has no unit; write %[1]ss for seconds or %[1]sm for minutes", text)
	} else if err != nil || d < 0 {
		return 0, errors.New("write a duration in s, m or h, such as 90s, 5m or 1h30m")
	}
	return d, nil
}

func addCount(flags *pflag.FlagSet, value *int, name string, fallback int, usage string) {
	*value = fallback
	flags.Var(typedValue[int]{value, "number", parseCount}, name, usage)
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("write a whole number of 1 or more")
	}
	return n, nil
}

// addChoice adds a flag that is one of a few words, and by default the first.
func addChoice(flags *pflag.FlagSet, value *string, name string, choices []string, usage string) {
	parse := func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(choices, text) {
			return "", errors.New("write one of " + strings.Join(choices, ", "))
		}
		return text, nil
	}
	*value = choices[0]
	flags.Var(typedValue[string]{value, "choice", parse}, name, usage)
}
