package main

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// cmdExits runs tfreplan with both streams as stdout, and holds it to an exit code and
// to the promises that hold for every run: exits CODE ARGS...
func cmdExits(ts *testscript.TestScript, _ bool, args []string) {
	check := watch(ts, args[0], args[1:])
	err := ts.Exec("sh", append([]string{"-c", `exec $WRAP tfreplan "$@" 2>&1`, "tfreplan"}, args[1:]...)...)
	check(err, ts.ReadFile("stdout"))
	if args[0] == "3" {
		followAdvice(ts, args[1:])
	}
}

var (
	outcomes = map[string]string{"applied": "0", "dry-run": "0", "failed": "1", "refused": "3", "incomplete": "4"}
	fence    = regexp.MustCompile("(?m)^\\s*```")
)

// watch notes how things are before a run, and returns the check for after it.
func watch(ts *testscript.TestScript, want string, args []string) func(err error, output string) {
	reportPath, markdownPath := filepath.Join(ts.Getenv("WORK"), "report.json"), filepath.Join(ts.Getenv("WORK"), "report.md")
	_, _ = os.Remove(reportPath), os.Remove(markdownPath)
	plans, states, temporary := contents(ts, ts.Getenv("WORK"), "*.tfplan"), contents(ts, ts.Getenv("WORK"), "*.tfstate"), contents(ts, ts.Getenv("TMPDIR"), "*")

	return func(err error, output string) {
		code := "0"
		if exit := new(exec.ExitError); errors.As(err, &exit) {
			code = strconv.Itoa(exit.ExitCode())
		} else {
			ts.Check(err)
		}
		if code != want {
			ts.Fatalf("tfreplan %s: exit code %s, want %s", strings.Join(args, " "), code, want)
		}
		written, _ := os.ReadFile(reportPath)
		markdown, _ := os.ReadFile(markdownPath)
		checkNoSecret(ts, output+string(written)+string(markdown))
		if fence.MatchString(output) || len(fence.FindAll(markdown, -1)) > 2 {
			ts.Fatalf("a line would close a Markdown fence")
		}
		if left := contents(ts, ts.Getenv("TMPDIR"), "*"); len(left) > len(temporary) {
			ts.Fatalf("temporary files are left: %v", slices.Collect(maps.Keys(left)))
		}
		outcome, seals := checkReport(ts, written, code), code == "0" && slices.Contains(args, "seal")
		if deleted := outcome == "applied" && ts.Getenv("PULL_NUM") != ""; !deleted && !seals && !maps.Equal(plans, contents(ts, ts.Getenv("WORK"), "*.tfplan")) {
			ts.Fatalf("a plan file changed")
		}
		if (code == "3" || outcome == "dry-run") && !maps.Equal(states, contents(ts, ts.Getenv("WORK"), "*.tfstate")) {
			ts.Fatalf("the state changed")
		}
		last := output[strings.LastIndex(strings.TrimSuffix(output, "\n"), "\n")+1:]
		if outcome != "" && output != "" && ts.Getenv("GITHUB_OUTPUT") == "" && !strings.HasPrefix(last, "tfreplan: "+outcome+". ") {
			ts.Fatalf("the last line is not the verdict: %q", last)
		}
	}
}

// contents returns the files and directories with a matching name under dir. An empty state
// is left out, since taking the lock on a local one creates it.
func contents(ts *testscript.TestScript, dir, pattern string) map[string]string {
	files := map[string]string{}
	ts.Check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // a command in the background may remove files
		if match, _ := filepath.Match(pattern, filepath.Base(path)); match {
			if data, _ := os.ReadFile(path); len(data) > 0 || pattern != "*.tfstate" {
				files[path] = string(data)
			}
		}
		return nil
	}))
	return files
}

// cmdSecret names values that no later run may show: secret VALUE...
func cmdSecret(ts *testscript.TestScript, _ bool, values []string) {
	scriptOf(ts).secrets = append(scriptOf(ts).secrets, values...)
}

func checkNoSecret(ts *testscript.TestScript, text string) {
	for _, secret := range append(scriptOf(ts).secrets, "k8s-aws-v1.") {
		forms := []string{secret}
		// In base64 it has three forms, by where it starts.
		for skip := 0; skip < 3 && len(secret) > 10; skip++ {
			part := secret[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(part[:len(part)/3*3])))
		}
		for _, form := range forms {
			if strings.Contains(text, form) {
				ts.Fatalf("a secret was shown: %q", form)
			}
		}
	}
}

// reportSchema is the published schema, made strict so that a field it lacks is found.
var reportSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	data, err := os.ReadFile(filepath.Join(root, "docs", "report.schema.json"))
	if err != nil {
		return nil, err
	}
	strict := strings.NewReplacer(`"properties":`, `"additionalProperties": false, "properties":`, `"examples":`, `"enum":`).Replace(string(data))
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(strict))
	compiler := jsonschema.NewCompiler()
	if err = errors.Join(err, compiler.AddResource("urn:report", document)); err != nil {
		return nil, err
	}
	return compiler.Compile("urn:report")
})

func checkReport(ts *testscript.TestScript, data []byte, code string) (outcome string) {
	if len(data) == 0 {
		return ""
	}
	schema, err := reportSchema()
	ts.Check(err)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(data)))
	ts.Check(err)
	ts.Check(schema.Validate(document))
	if outcome = lookup(document, "outcome"); outcomes[outcome] != code {
		ts.Fatalf("outcome %s does not go with exit code %s", outcome, code)
	}
	return outcome
}

// cmdReport matches fields of the last report: report PATH REGEXP... In a path,
// "length" is the length of a list and * joins its elements with commas.
func cmdReport(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) == 0 || len(args)%2 != 0 {
		ts.Fatalf("report takes pairs of a path and a pattern")
	}
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(filepath.Join(ts.Getenv("WORK"), "report.json"))), &document))
	for ; len(args) > 1; args = args[2:] {
		if got := lookup(document, args[0]); regexp.MustCompile("(?s)^(?:"+args[1]+")$").MatchString(got) == negated {
			ts.Fatalf("%s is %q; pattern: %s", args[0], got, args[1])
		}
	}
}

func lookup(document any, path string) string {
	if path == "" {
		return fmt.Sprint(document)
	}
	key, rest, _ := strings.Cut(path, ".")
	list, isList := document.([]any)
	switch i, err := strconv.Atoi(key); {
	case isList && key == "length":
		return strconv.Itoa(len(list))
	case isList && key == "*":
		var parts []string
		for _, element := range list {
			parts = append(parts, lookup(element, rest))
		}
		return strings.Join(parts, ",")
	case isList && err == nil && i < len(list):
		return lookup(list[i], rest)
	default:
		object, _ := document.(map[string]any)
		return lookup(object[key], rest)
	}
}
