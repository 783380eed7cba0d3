package eval

import (
	"regexp"
	"strconv"
	"strings"
)

// budget bounds the size of a value that is handed to go-cty, and the work on one argument, local, variable or
// output. What does not fit stays a formula. A byte of text costs 1, and a part of a value or a step costs partCost.
const (
	budget   = 16 << 20
	partCost = 16
)

// afford takes a cost out of the budget, if it fits.
func (w *World) afford(cost float64) bool {
	fits := w.spent+cost <= budget
	if fits {
		w.spent += cost
	}
	return fits
}

func (w *World) affordSteps(n int) bool { return n <= 0 || w.afford(float64(n)*partCost) }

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
