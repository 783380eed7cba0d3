package planfile

import (
	"fmt"
	"unicode"
)

// defaultMemory is what Parse allows a plan to take.
const defaultMemory = 2 << 30

// What the parts of a plan take in memory once they are decoded, in bytes. These are
// estimates on the high side, which include what is left behind as slices grow.
const (
	scalarCost = 32  // a string or number behind an interface
	listCost   = 32  // a list, without its elements
	slotCost   = 16  // an element of a list
	objectCost = 352 // the smallest map, which has room for eight entries
	entryCost  = 64  // each further entry of a map
	recordCost = 768 // a Change, an Object or an Invocation
	pathCost   = 96  // a step of a Path, or one string in a list of them
	tokenCost  = 400 // a token of HCL while its file is parsed
	// typedFactor is how much more a value takes in go-cty, which variables pass through.
	typedFactor = 12
)

// budget is the memory that is left for decoding a plan. A plan of a few hundred kilobytes can
// unpack to gigabytes of values, so each part is charged before it is built.
type budget struct{ total, left int64 }

func newBudget(memory int64) *budget { return &budget{total: memory, left: memory} }

// charge takes memory for something that is kept.
func (b *budget) charge(bytes int64) error {
	b.left -= bytes
	return b.allows(0)
}

// allows checks that there is room for something that is soon dropped again.
func (b *budget) allows(bytes int64) error {
	if bytes > b.left {
		text := fmt.Sprintf("reading it would take more than the limit of %d MiB of memory", b.total>>20)
		if b.total < defaultMemory {
			text += ", which is what this process can spare. Give it more, as with `ulimit -v`"
		}
		return limitError(text)
	}
	return nil
}

// jsonCost returns how many values a JSON text has, and what they take when decoded.
func jsonCost(data []byte) (values int, cost int64) {
	inString := false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			inString = !inString
		case inString && b == '\\':
			i++
		case inString:
		case b == '{':
			cost += objectCost
		case b == '[':
			cost += listCost + slotCost + scalarCost
		case b == ',':
			values++
			cost += entryCost + scalarCost
		}
	}
	return values, cost + int64(len(data))
}

// syntaxCost returns the most that parsing a file of HCL takes: each word and each sign can be a token.
func syntaxCost(source []byte) (cost int64) {
	inWord := false
	for _, b := range source {
		isLetter := b >= 0x80 || b == '_' || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
		if b != ' ' && (!isLetter || !inWord || b >= 0x80) {
			cost += tokenCost
		}
		inWord = isLetter
	}
	return cost
}
