package eval

import (
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-cty-funcs/crypto"
	"github.com/hashicorp/go-cty-funcs/encoding"
	"github.com/hashicorp/hcl/v2"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tfreplan/tfreplan/internal/value"
)

// library holds the functions that give just what they give in Terraform, errors included, since try
// and can turn an error into a value. Leaving one out is safe: a call of it stays a formula.
// This length is only that of a string, since handle answers for collections.
var library = &hcl.EvalContext{Functions: map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc, "max": stdlib.MaxFunc,
	"min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc, "signum": stdlib.SignumFunc,

	"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
	"join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
	"split": stdlib.SplitFunc, "length": stdlib.StrlenFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc,
	"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
	"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
	"startswith": predicate(strings.HasPrefix), "endswith": predicate(strings.HasSuffix), "strcontains": predicate(strings.Contains),
	"replace": define(replace, cty.String, cty.String, cty.String, cty.String),

	"chunklist": stdlib.ChunklistFunc, "compact": stdlib.CompactFunc, "contains": stdlib.ContainsFunc,
	"distinct": stdlib.DistinctFunc, "range": stdlib.RangeFunc,
	"reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
	"zipmap": stdlib.ZipmapFunc, "setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
	"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
	"alltrue": define(allTrue, cty.Bool, cty.List(cty.Bool)), "anytrue": define(anyTrue, cty.Bool, cty.List(cty.Bool)),

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),

	"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
	"yamldecode": yaml.YAMLDecodeFunc, "yamlencode": yaml.YAMLEncodeFunc,
	"base64decode": define(decodeBase64, cty.String, cty.String), "base64encode": encoding.Base64EncodeFunc, "urlencode": encoding.URLEncodeFunc,
	"md5": crypto.Md5Func, "sha1": crypto.Sha1Func, "sha256": crypto.Sha256Func, "sha512": crypto.Sha512Func,

	"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "timecmp": define(compareTimes, cty.Number, cty.String, cty.String),
}}

// define makes one of the functions that Terraform has and no library does.
func define(call func(args []cty.Value) (cty.Value, error), returns cty.Type, takes ...cty.Type) function.Function {
	return function.New(&function.Spec{
		Params: value.Convert(takes, func(t cty.Type) function.Parameter { return function.Parameter{Type: t} }),
		Type:   function.StaticReturnType(returns),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) },
	})
}

func predicate(holds func(a, b string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(holds(args[0].AsString(), args[1].AsString())), nil
	}, cty.Bool, cty.String, cty.String)
}

// isPattern reports whether replace takes a text as a regular expression, which stands between slashes.
func isPattern(s string) bool { return len(s) > 1 && s[0] == '/' && s[len(s)-1] == '/' }

func replace(args []cty.Value) (cty.Value, error) {
	if pattern := args[1].AsString(); isPattern(pattern) {
		return stdlib.RegexReplace(args[0], cty.StringVal(pattern[1:len(pattern)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}

// decodeBase64 stands in for the library's function, which logs a result that is not text, such as a secret key.
func decodeBase64(args []cty.Value) (cty.Value, error) {
	decoded, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if !utf8.Valid(decoded) {
		return cty.NilVal, errors.New("the result is not UTF-8")
	}
	return cty.StringVal(string(decoded)), err
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(slices.ContainsFunc(args[0].AsValueSlice(), cty.True.RawEquals)), nil
}

func allTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(!slices.ContainsFunc(args[0].AsValueSlice(), func(v cty.Value) bool { return !v.RawEquals(cty.True) })), nil
}

func compareTimes(args []cty.Value) (cty.Value, error) {
	a, first := time.Parse(time.RFC3339, args[0].AsString())
	b, second := time.Parse(time.RFC3339, args[1].AsString())
	return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(first, second)
}

// formatVerb matches the width, the precision and the start of the index in a verb such as %8.2[1]f.
var formatVerb = regexp.MustCompile(`%[-+# ]*(\d*)\.?(\d*)(\[?)`)

// growth estimates how much a result can exceed the arguments, where one call could fill the memory.
func growth(name string, args []*Term) float64 {
	if len(args) == 0 {
		return 0
	}
	first, rest, last := args[0], group(args[1:]...), args[len(args)-1]
	count := func(in *Term, part string) float64 { return float64(strings.Count(in.text(), part)) }
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64)
		return max(n, 0)
	}
	rows, combinations, row := 0.0, 1.0, 0.0 // row is the size of one element of each argument
	for _, arg := range args {
		n := float64(max(len(arg.parts), 1))
		rows, combinations, row = max(rows, n), combinations*n, row+arg.size/n
	}
	switch name {
	case "replace":
		if len(args) == 3 && !isPattern(args[1].text()) {
			return count(first, args[1].text()) * float64(len(last.text()))
		}
		return first.size * float64(len(last.text()))
	case "split":
		return count(last, first.text()) * partCost
	case "regexall":
		return last.size * (1 + count(first, "(")) * partCost
	case "join":
		return float64(len(first.text())) * rows * float64(len(rest.parts))
	case "indent":
		return number(first.text()) * (1 + count(last, "\n"))
	case "setproduct":
		return combinations * row
	case "format", "formatlist":
		for _, verb := range formatVerb.FindAllStringSubmatch(first.text(), -1) {
			row += number(verb[1]) + number(verb[2]) + float64(len(verb[3]))*rest.size
		}
		if name == "format" {
			return row
		}
		return rows * row
	}
	return 0
}
