package engine

import (
	"flag"
	"slices"
	"strings"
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
