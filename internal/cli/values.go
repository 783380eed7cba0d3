package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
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

// add declares a flag with its default. A switch needs no value.
func add[T any](flags *pflag.FlagSet, value *T, name string, fallback T, parse func(string) (T, error), usage string) {
	*value = fallback
	kind := strings.NewReplacer("time.Duration", "duration", "int", "number").Replace(fmt.Sprintf("%T", fallback))
	if flag := flags.VarPF(typedValue[T]{value, kind, parse}, name, "", usage); kind == "bool" {
		flag.NoOptDefVal = "true"
	}
}

func parseText(text string) (string, error) { return text, checkText(text) }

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

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if _, notNumber := strconv.ParseUint(text, 10, 64); err != nil && notNumber == nil {
		return 0, fmt.Errorf("it has no unit; write %[1]ss for seconds or %[1]sm for minutes", text)
	} else if err != nil || d < 0 {
		return 0, errors.New("write a duration in s, m or h, such as 90s, 5m or 1h30m")
	}
	return d, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("write a whole number of 1 or more")
	}
	return n, nil
}

// parseChoice reads one of a few words.
func parseChoice(choices []string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(choices, text) {
			return "", errors.New("write one of " + strings.Join(choices, ", "))
		}
		return text, nil
	}
}
