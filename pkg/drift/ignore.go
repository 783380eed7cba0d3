package drift

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/applylog"
	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// Pattern selects values whose differences are tolerated. The zero Pattern selects none.
type Pattern struct {
	text string
	// attribute matches the start of path alone.
	address, path, attribute *regexp.Regexp
	file                     *regexp.Regexp
}

var (
	// patternParts splits at the first colon outside quotes, since keys can hold colons.
	patternParts = regexp.MustCompile(`(?s)^((?:[^:"]|"(?:[^"\\]|\\.)*")*)(?::(.*))?$`)
	pathKey      = regexp.MustCompile(`\["((?:[^"\\]|\\.)*)"\]|\[([^\]"]*)\]|\.?([^.\[\]"]+)`)
	bareKey      = regexp.MustCompile(`\[[^\]"*]*[^\]"*\d][^\]"*]*\]`)
	quotedText   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// ParsePattern reads ADDRESS[:PATH], in which * stands for any text. An address
// includes its instances and, for a module, what is in it; a path, all below it.
// file:PATH selects one of the plan's files, or a directory of them.
func ParsePattern(text string) (Pattern, error) {
	parts := patternParts.FindStringSubmatch(strings.TrimSpace(text))
	switch {
	case strings.HasPrefix(text, "file:") && text != "file:":
		file, err := glob(path.Clean(strings.ReplaceAll(text[len("file:"):], `\`, "/")), "/")
		return Pattern{text: text, file: file}, err
	case parts == nil:
		return Pattern{}, errors.New("a quote in the address is not closed")
	case parts[1] == "":
		return Pattern{}, errors.New("the address is missing; write ADDRESS or ADDRESS:PATH")
	case strings.HasSuffix(parts[0], ":"):
		return Pattern{}, errors.New("the path after the colon is missing")
	case bareKey.MatchString(quotedText.ReplaceAllString(parts[1], `""`)):
		return Pattern{}, errors.New(`an instance key has no quotes, which the shell may have taken; write it as 'a.b["key"]'`)
	case !strings.ContainsAny(parts[1], ".*") && parts[1] != planTimestamp:
		return Pattern{}, errors.New("the address is not a resource, data source, module or output.NAME")
	}
	address, badAddress := glob(parts[1], `[.\[]`)
	keys, badPath := pathKeys(parts[2])
	below, err := glob(joinKeys(keys), keySeparator)
	attribute, _ := glob(joinKeys(keys[:min(1, len(keys))]), keySeparator) // it is no longer than below
	return Pattern{text: text, address: address, path: below, attribute: attribute}, cmp.Or(badAddress, badPath, err)
}

const keySeparator = "\x00"

func joinKeys(keys []string) string { return strings.Join(append([]string{""}, keys...), keySeparator) }

// pathKeys reads a path, in which a.b[0] and a["b"].0 are the same.
func pathKeys(text string) (keys []string, err error) {
	if rest := pathKey.ReplaceAllString(text, ""); rest != "" {
		return nil, fmt.Errorf("the path has a stray %q", rest)
	}
	for _, match := range pathKey.FindAllStringSubmatch(text, -1) {
		key := match[2] + match[3]
		if match[1] != "" {
			if _, err := fmt.Sscanf(`"`+match[1]+`"`, "%q", &key); err != nil {
				return nil, fmt.Errorf("the key %s has a bad escape", match[0])
			}
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// glob matches text that fits the pattern up to its end or up to a separator.
func glob(pattern, separator string) (*regexp.Regexp, error) {
	return regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `($|` + separator + `)`)
}

// Ignores reports whether an --ignore pattern selects a value.
func (o Options) Ignores(address string, path planfile.Path) bool {
	return slices.ContainsFunc(o.Ignore, func(rule Pattern) bool {
		return rule.address != nil && rule.address.MatchString(address) && rule.path.MatchString(joinKeys(path))
	})
}

// IgnoresFile reports whether an --ignore file:PATH selects a path, which is relative to the root module.
func (o Options) IgnoresFile(name string) bool {
	return slices.ContainsFunc(o.Ignore, func(rule Pattern) bool { return rule.file != nil && rule.file.MatchString(name) })
}

// Unmatched warns of each pattern that selects nothing in a plan or among the paths of its files, and so is probably mistyped.
func (o Options) Unmatched(plan *planfile.Plan, files []string) (warnings []string) {
	if len(o.Ignore) == 0 {
		return nil
	}
	// No plan shows a provisioner, but any step may have one.
	values := map[string][]value.Value{planTimestamp: {nil}}
	for _, c := range slices.Concat(plan.Changes, plan.Outputs, plan.Invocations) {
		values[c.Address] = append(values[c.Address], c.Before, c.After, value.Object{"provisioner": nil})
	}
	for _, object := range plan.State.Objects {
		values[object.Address] = append(values[object.Address], object.Attributes)
	}
	for name, variable := range plan.Variables {
		values["var."+name] = []value.Value{variable.Value}
	}
	for _, rule := range o.Ignore {
		matched := rule.file != nil && slices.ContainsFunc(files, rule.file.MatchString)
		for addr, all := range values {
			for i := 0; i < len(all) && !matched && rule.address != nil && rule.address.MatchString(addr); i++ {
				value.Leaves(all[i], func(at value.Path, leaf value.Value) {
					matched = matched || rule.path.MatchString(joinKeys(at)) || value.IsUnknown(leaf) && rule.attribute.MatchString(joinKeys(at))
				})
			}
		}
		if !matched {
			warnings = append(warnings, "--ignore "+applylog.ShellQuote(rule.text)+" matches nothing in this plan")
		}
	}
	return warnings
}

// pattern returns the text of the Pattern for one formatted path.
func pattern(address, path string) string {
	if path == "" {
		return address
	}
	return address + ":" + path
}

// ParsePlace reads the ADDRESS:PATH of one value of a data source.
func ParsePlace(text string) (planfile.Place, error) {
	if _, err := ParsePattern(text); err != nil {
		return planfile.Place{}, err
	}
	parts := patternParts.FindStringSubmatch(strings.TrimSpace(text))
	keys, _ := pathKeys(parts[2]) // ParsePattern has read them
	if !address.Parse(parts[1]).IsData() || len(keys) == 0 || strings.Contains(quotedText.ReplaceAllString(text, ""), "*") {
		return planfile.Place{}, errors.New("it has to name one value of a data source, with no wildcard, as in data.external.login:result.token. For a variable, use --refresh-var")
	}
	return planfile.Place{Address: parts[1], Path: keys}, nil
}
