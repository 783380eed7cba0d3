package planfile

import "fmt"

// MaxSize is the largest plan, packed or unpacked, that Parse reads.
const MaxSize = 512 << 20

const (
	maxMembers = 100_000
	// maxSyntaxDepth keeps the recursive HCL parser within its stack. It is generous
	// because brackets are counted without regard to strings and comments.
	maxSyntaxDepth = 5000
)

// limitError is for a plan that may be whole, and that fetching again would not mend.
type limitError struct{ error }

func overLimit(format string, limit int) error { return limitError{fmt.Errorf(format, limit)} }

const tooDeep = "it nests deeper than the limit of %d levels"

// checkSyntax refuses a file of HCL whose brackets, or whose signs as in !!!true, nest too deeply.
func checkSyntax(source []byte) error {
	depth, signs := 0, 0
	for _, b := range source {
		switch b {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth = max(0, depth-1)
		case '!', '-', '?':
			signs++
		case '\n', ',':
			signs = 0
		}
		if depth > maxSyntaxDepth || signs > 10*maxSyntaxDepth {
			return overLimit(tooDeep, maxSyntaxDepth)
		}
	}
	return nil
}
