package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rogpeppe/go-internal/testscript"
)

var advisedFlags = regexp.MustCompile(`add to the apply step: (--(?:ignore |check=).*)`)

// followAdvice holds a refusal that prints flags to its word: a dry run of the same command
// with just those flags added has to pass. It leaves the refusal's report and output in place.
func followAdvice(ts *testscript.TestScript, args []string) {
	var report struct{ Advice []string }
	written, _ := os.ReadFile(filepath.Join(ts.Getenv("WORK"), "report.json"))
	if json.Unmarshal(written, &report) != nil {
		return // the script has sent the report elsewhere
	}
	refusal := filepath.Join(ts.Getenv("WORK"), ".refusal")
	ts.Check(os.WriteFile(refusal, []byte(ts.ReadFile("stdout")), 0o600))
	for _, advice := range report.Advice {
		flags := advisedFlags.FindStringSubmatch(advice)
		if flags == nil {
			continue
		}
		// The shell reads the flags, as it would if a user pasted them.
		again := `unset TFREPLAN_REPORT TFREPLAN_MARKDOWN GITHUB_OUTPUT GITHUB_STEP_SUMMARY; exec $WRAP tfreplan "$@" --dry-run ` + flags[1]
		if err := ts.Exec("sh", append([]string{"-c", again, "tfreplan"}, args...)...); err != nil {
			ts.Fatalf("the refusal advised %s, which does not pass: %v", flags[1], err)
		}
		ts.Check(ts.Exec("cat", refusal))
	}
}
