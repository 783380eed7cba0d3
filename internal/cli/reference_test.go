package cli

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/cli.md")

const (
	referencePath = "../../docs/cli.md"
	marker        = "<!-- The rest is the binary's help. Update it with: go test ./internal/cli -update -->\n"
)

func TestReferenceIsTheBinarysHelp(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	want, _, _ := strings.Cut(string(page), marker)
	want += marker
	for _, words := range []string{"", "apply", "seal", "inspect", "diff"} {
		var help strings.Builder
		root := newApp(&help, &help).command("")
		root.SetArgs(strings.Fields(words + " --help"))
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		own, _, _ := strings.Cut(help.String(), "\nGlobal Flags:") // the first part has those
		want += "\n## " + strings.TrimSpace("tfreplan "+words) + "\n\n```text\n" + own + "```\n"
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(page)); diff != "" {
		t.Errorf("run `go test ./internal/cli -update` (-want +got):\n%s", diff)
	}
}
