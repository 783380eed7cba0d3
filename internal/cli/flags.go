package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfreplan/tfreplan/internal/value"
)

var singleDash = regexp.MustCompile(`^-[a-z][a-z-]+(=|$)`)

// doubleDashes lets each flag be spelled with one dash, as Terraform's are.
func doubleDashes(args []string) []string {
	spelled := append([]string{}, args...)
	for i, arg := range spelled {
		if arg == "--" || strings.HasPrefix(arg, "__complete") {
			break
		}
		if singleDash.MatchString(arg) {
			arg = "-" + arg
		}
		if rest, ok := strings.CutPrefix(arg, "--chdir"); ok && (rest == "" || rest[0] == '=') {
			arg = "--dir" + rest
		}
		spelled[i] = arg
	}
	return spelled
}

// planFlags are Terraform's flags that decide what a plan holds.
var planFlags = []string{"target", "target-file", "exclude", "exclude-file", "destroy", "replace", "refresh", "refresh-only", "invoke"}

// badValue repeats the value that a flag or its variable was given, unless that may be a secret.
func badValue(name, text string, flag *pflag.Flag, cause error) error {
	if flag.Name != "var" && flag.Name != "credential" {
		name += "=" + text
	}
	return fmt.Errorf("cannot use %s: %w", name, cause)
}

func flagError(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	var invalid *pflag.InvalidValueError
	switch {
	case errors.As(err, &invalid):
		return badValue("--"+invalid.GetFlag().Name, invalid.GetValue(), invalid.GetFlag(), invalid.Unwrap())
	case !errors.As(err, &unknown):
		return err
	case slices.Contains(planFlags, unknown.GetSpecifiedName()):
		return fmt.Errorf("-%s cannot go with a saved plan. Give it to `terraform plan`; tfreplan then takes it from the plan file", unknown.GetSpecifiedName())
	case unknown.GetSpecifiedName() == "json" && cmd.Name() == "apply":
		return errors.New("apply has no -json. For a result that a program can read, pass --report FILE")
	default:
		return fmt.Errorf("%w. See `%s --help`", err, cmd.CommandPath())
	}
}

// listItem is an item of a list. Quotes protect an instance key.
var listItem = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|[^\s,])+`)

// splitList also drops the shell's quotes, with which a refusal prints an --ignore.
func splitList(text string) []string {
	return value.Convert(listItem.FindAllString(text, -1), func(item string) string { return strings.Trim(item, "'") })
}

func variableOf(flag *pflag.Flag) string {
	return "TFREPLAN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// readEnvironment sets each flag that was not given from TFREPLAN_<NAME>. An empty one is unset.
func readEnvironment(flags *pflag.FlagSet) (failure error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag)
		text := strings.TrimSpace(os.Getenv(name))
		if flag.Changed || text == "" || flag.Name == "help" || flag.Name == "var" {
			return
		}
		items := []string{text}
		if flag.Name == "retry-on" { // a pattern may hold anything, so there is one on each line
			items = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
		} else if strings.HasSuffix(flag.Usage, "(repeatable)") {
			items = splitList(text)
		}
		for _, item := range items {
			if err := flags.Set(flag.Name, item); err != nil && failure == nil {
				failure = badValue(name, text, flag, errors.Unwrap(err))
			}
		}
	})
	return cmp.Or(failure, checkSpelling(flags))
}

// checkSpelling finds a variable that was meant for a flag, such as TFREPLAN_DRYRUN.
// Others with the prefix are the user's own.
func checkSpelling(flags *pflag.FlagSet) error {
	separators := strings.NewReplacer("_", "", "-", "")
	stem := func(name string) string { return strings.TrimSuffix(strings.ToUpper(separators.Replace(name)), "S") }
	meant := map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) { meant[stem(variableOf(flag))] = variableOf(flag) })
	dryRun := flags.Lookup("dry-run")
	for _, entry := range os.Environ() {
		name, text, _ := strings.Cut(entry, "=")
		right := meant[stem(name)]
		misspelt := right != "" && text != "" && os.Getenv(right) == ""
		if !misspelt && dryRun != nil && !dryRun.Changed && asksForDryRun(name, text) {
			right, misspelt = dryRunVariable, true
		}
		if misspelt {
			return fmt.Errorf("%s is not a setting. Write %s", name, right)
		}
	}
	return nil
}

const dryRunVariable = "TFREPLAN_DRY_RUN"

// asksForDryRun reports whether a variable such as TFREPLAN_DRY or TFREPLAN_DYR_RUN is true.
// More names count here than for other flags, because ignoring this one would apply the plan.
func asksForDryRun(name, text string) bool {
	on, _ := parseSwitch(strings.TrimSpace(text)) // any other word asks for nothing
	alike := strings.HasPrefix(name, "TFREPLAN_DRY") || levenshtein.Distance(name, dryRunVariable, nil) <= 2
	return alike && on
}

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

func (v typedValue[T]) String() string { return fmt.Sprint(*v.value) }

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

// addList declares a repeatable flag.
func addList[T any](flags *pflag.FlagSet, items *[]T, name string, parse func(string) (T, error), usage string) {
	flags.Func(name, usage+" (repeatable)", func(text string) error {
		item, err := parse(text)
		*items = append(*items, item)
		return cmp.Or(checkText(text), err)
	})
}

// addNames is addList for items that hold no comma, so that one flag can give several.
func addNames(flags *pflag.FlagSet, names *[]string, name, usage string) {
	flags.Func(name, usage+" (repeatable)", func(text string) error {
		*names = append(*names, splitList(text)...)
		return checkText(text)
	})
}

func parseRetry(text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	if err == nil && pattern.MatchString("") {
		err = errors.New("it would match every error")
	}
	return pattern, err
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
