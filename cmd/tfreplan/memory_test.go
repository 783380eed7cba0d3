//go:build lab

package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfreplan/tfreplan/internal/fixture"
	"github.com/tfreplan/tfreplan/internal/lab"
)

// TestLabUnderAMemoryLimit gives tfreplan small files that unpack to gigabytes of values. It is not
// among the quick tests, because the race detector does not run under a limit.
func TestLabUnderAMemoryLimit(t *testing.T) {
	if runtime.GOOS != "linux" {
		lab.Skip(t, "only Linux enforces ulimit -v")
	}
	program := filepath.Join(buildPrograms(t), "tfreplan")
	list := func(element string, n int) string { return "[" + strings.Repeat(element+",", n-1) + element + "]" }
	state := func(attributes string) string {
		return `{"resources": [{"mode": "managed", "instances": [{"sensitive_attributes": [[]], "attributes": ` + attributes + `}]}]}`
	}
	// packed is a list of n values in msgpack, inside fields of the given numbers.
	packed := func(element string, n int, fields ...protowire.Number) string {
		content := append([]byte{0xdd, byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}, strings.Repeat(element, n)...)
		for i := range fields {
			content = protowire.AppendBytes(protowire.AppendTag(nil, fields[len(fields)-1-i], protowire.BytesType), content)
		}
		return "\x08\x03" + string(content)
	}
	var secrets strings.Builder
	for i := range 600_000 {
		fmt.Fprintf(&secrets, `"%x secret",`, uint32(i)*2654435761)
	}
	const refusal = `(?i)limit.*memory|memory.*limit`
	for name, c := range map[string]struct{ member, content, want string }{
		"small objects in the state": {"tfstate", state(list(`{"a":0}`, 5_000_000)), refusal},
		"small objects in a change":  {"tfplan", packed("\x81\xa1a\xc0", 9_000_000, 3, 9, 2, 1), refusal},
		"long numbers":               {"tfplan", packed("\xcb\x7f\xe0\x00\x00\x00\x00\x00\x00", 4_000_000, 3, 9, 2, 1), refusal},
		"empty changes":              {"tfplan", "\x08\x03" + strings.Repeat("\x1a\x00", 3_000_000), refusal},
		"fields of one change":       {"tfplan", "\x08\x03\x1a" + string(protowire.AppendString(nil, strings.Repeat("\x50\x01", 10_000_000))), refusal},
		"a long module name":         {"tfstate", `{"resources": [{"module": "` + strings.Repeat("m", 1<<20) + `", "instances": ` + list(`{"index_key":0}`, 5000) + `}]}`, refusal},
		"tokens of configuration":    {"tfconfig/m-/main.tf", `variable "a" { default = ` + list("0", 5_000_000) + " }", refusal},
		"a variable's default":       {"tfconfig/m-/main.tf", `variable "a" { default = ` + strings.Repeat("[for a in "+list("0", 99)+" : ", 5) + "0]]]]] }", refusal},
		"many secrets":               {"tfstate", state("[" + secrets.String() + "0]"), refusal + "|the plans are the same"},
		"one long secret":            {"tfstate", state(`"` + strings.Repeat("<", 48<<20) + `"`), refusal + "|the plans are the same"},
		"a large but sane state":     {"tfstate", state(list(`{"name": "n", "labels": {"a": "b"}, "ports": [80, 443]}`, 50_000)), "the plans are the same"},
	} {
		// One guard ends all of these, so three stand for the others.
		if !*fullMatrix && !slices.Contains([]string{"small objects in a change", "tokens of configuration", "a large but sane state"}, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			path := withMember(t, c.member, c.content)
			checkCapped(t, c.want, program, "diff", path, path)
		})
	}
	t.Run("a file of 500 MB", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "large")
		if err := errors.Join(os.WriteFile(path, []byte("PK"), 0o600), os.Truncate(path, 500e6)); err != nil {
			t.Fatal(err)
		}
		checkCapped(t, refusal, program, "inspect", path)
	})
}

// checkCapped runs a command under a limit of 2 GB.
func checkCapped(t *testing.T, want string, args ...string) {
	args = append([]string{"-c", `ulimit -v 2000000 && exec "$@"`, "sh"}, args...)
	output, _ := exec.Command("sh", args...).CombinedOutput()
	if !regexp.MustCompile(want).Match(output) || bytes.Contains(output, []byte("goroutine")) {
		t.Errorf("want %q, got:\n%.500s", want, output)
	}
}

// withMember writes the approved plan with one member replaced.
func withMember(t *testing.T, name, content string) string {
	data := fixture.Bytes(t, "approved")
	original, _ := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	member, err := writer.Create(name)
	if err == nil {
		_, err = io.WriteString(member, content)
	}
	for _, file := range original.File {
		if file.Name != name {
			err = errors.Join(err, writer.Copy(file))
		}
	}
	path := filepath.Join(t.TempDir(), "plan")
	if err := errors.Join(err, writer.Close(), os.WriteFile(path, out.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}
