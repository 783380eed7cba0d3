package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/pflag"
)

// listItem is an item of a list. Quotes protect an instance key.
var listItem = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|[^\s,])+`)

// splitList also drops the shell's quotes, with which a refusal prints an --ignore.
func splitList(text string) []string {
	items := listItem.FindAllString(text, -1)
	for i, item := range items {
		items[i] = strings.Trim(item, "'")
	}
	return items
}

func variableOf(flag *pflag.Flag) string {
	return "TFREPLAN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// readEnvironment sets each flag that was not given from TFREPLAN_<NAME>. An empty one is unset.
func readEnvironment(flags *pflag.FlagSet) (failure error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag)
		text := strings.TrimSpace(os.Getenv(name))
		if flag.Changed || text == "" || flag.Name == "help" {
			return
		}
		items := []string{text}
		if _, isList := flag.Value.(listValue); isList {
			items = splitList(text)
		}
		for _, item := range items {
			if err := flags.Set(flag.Name, item); err != nil && failure == nil {
				failure = fmt.Errorf("cannot use %s=%s: %w", name, text, errors.Unwrap(err))
			}
		}
	})
	return cmp.Or(failure, checkSpelling(flags), checkDryRun(flags))
}

// checkSpelling finds a variable that was meant for a flag, such as TFREPLAN_DRYRUN.
// Others with the prefix are the user's own.
func checkSpelling(flags *pflag.FlagSet) error {
	separators := strings.NewReplacer("_", "", "-", "")
	stem := func(name string) string { return strings.TrimSuffix(strings.ToUpper(separators.Replace(name)), "S") }
	meant := map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) { meant[stem(variableOf(flag))] = variableOf(flag) })
	for _, entry := range os.Environ() {
		name, text, _ := strings.Cut(entry, "=")
		if right := meant[stem(name)]; right != "" && text != "" && os.Getenv(right) == "" {
			return fmt.Errorf("%s is not a setting. Write %s", name, right)
		}
	}
	return nil
}

// checkDryRun is stricter than checkSpelling, for the one setting whose loss would apply a plan.
// It finds a variable such as TFREPLAN_DRY or TFREPLAN_DYR_RUN that is true while the flag is not.
func checkDryRun(flags *pflag.FlagSet) error {
	flag := flags.Lookup("dry-run")
	if flag == nil || flag.Changed {
		return nil
	}
	right := variableOf(flag)
	for _, entry := range os.Environ() {
		name, text, _ := strings.Cut(entry, "=")
		var on switchValue
		alike := strings.HasPrefix(name, "TFREPLAN_DRY") || levenshtein.Distance(name, right, nil) <= 2
		if alike && on.Set(strings.TrimSpace(text)) == nil && bool(on) {
			return fmt.Errorf("%s is not a setting. Write %s", name, right)
		}
	}
	return nil
}
