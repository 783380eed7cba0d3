package config

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfreplan/tfreplan/internal/address"
	"github.com/tfreplan/tfreplan/internal/value"
)

// AddedName returns the start of a file name that sorts after those of a module's own files, since the last override wins.
func AddedName(sources map[string][]byte) string {
	last := slices.Max(append(value.Names(sources), "z"))
	return strings.ReplaceAll(last, ".", "~") + "~tfreplan"
}

// NativeText writes a part of a Block as an expression in the native syntax.
func NativeText(v any) string {
	switch v := v.(type) {
	case string:
		parsed, _ := hclsyntax.ParseTemplate([]byte(v), "", hcl.InitialPos)
		if single, ok := parsed.(*hclsyntax.TemplateWrapExpr); ok {
			return "(" + string(single.Wrapped.Range().SliceBytes([]byte(v))) + "\n)" // the end of a heredoc needs the line break
		} else if plain := address.Unescape(v); Escape(plain) == v {
			return address.Quote(plain)
		}
		// A heredoc has no backslash escapes either, but it adds a line break.
		return "(trimsuffix(<<TFREPLAN_END\n" + v + "\nTFREPLAN_END\n, \"\\n\"))"
	case json.RawMessage:
		return string(v)
	case []any:
		return "[" + strings.Join(value.Convert(v, NativeText), ", ") + "]"
	case Block:
		parts := value.Convert(value.Keys(v), func(name string) string { return NativeText(name) + " = " + NativeText(v[name]) })
		return "{ " + strings.Join(parts, ", ") + " }"
	default:
		return "null"
	}
}
