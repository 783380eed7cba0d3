//go:build unix

package engine_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/tfreplan/tfreplan/internal/engine"
	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// program answers `version -json` as the real ones do. The lab's scripts hold them to that.
func program(tool planfile.Tool, version string) string {
	outdated := map[planfile.Tool]string{planfile.Terraform: `, "terraform_outdated": false`}[tool]
	return fmt.Sprintf("#!/bin/sh\necho '{\"terraform_version\": %q%s}'\n", version, outdated)
}

func archive(content string) []byte {
	var b bytes.Buffer
	writer := zip.NewWriter(&b)
	file, _ := writer.Create("terraform")
	_, _ = file.Write([]byte(content))
	_ = writer.Close()
	return b.Bytes()
}

func newKey(t *testing.T) *openpgp.Entity {
	key, err := openpgp.NewEntity("mirror", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// mirror serves Terraform 1.15.5 on loopback, and returns an installer that trusts it. The
// checksum is that of signed, and the signature a stranger's if forged.
func mirror(t *testing.T, served, signed []byte, forged bool) (*engine.Installer, *atomic.Int32) {
	key := newKey(t)
	var public, signature bytes.Buffer
	armored, _ := armor.Encode(&public, openpgp.PublicKeyType, nil)
	err := errors.Join(key.Serialize(armored), armored.Close())
	if forged {
		key = newKey(t)
	}
	name := fmt.Sprintf("terraform_1.15.5_%s_%s.zip", runtime.GOOS, runtime.GOARCH)
	sums := fmt.Sprintf("%x  %s\n", sha256.Sum256(signed), name)
	if err := errors.Join(err, openpgp.DetachSign(&signature, key, strings.NewReader(sums), nil)); err != nil {
		t.Fatal(err)
	}
	requests := &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		index := fmt.Sprintf(`{"name": "terraform", "version": "1.15.5", "shasums": "SUMS", "shasums_signature": "terraform_SHA256SUMS.sig",
			"builds": [{"os": %q, "arch": %q, "filename": %q, "url": "http://%s/terraform/1.15.5/%[3]s"}]}`, runtime.GOOS, runtime.GOARCH, name, r.Host)
		w.Header().Set("Content-Type", map[bool]string{true: "application/zip", false: "application/json"}[path.Ext(r.URL.Path) == ".zip"])
		_, _ = w.Write(map[string][]byte{"index.json": []byte(index), "SUMS": []byte(sums), "terraform_SHA256SUMS.sig": signature.Bytes(), name: served}[path.Base(r.URL.Path)])
	}))
	t.Cleanup(server.Close)
	return &engine.Installer{Cache: t.TempDir(), Mirror: server.URL + "/", PublicKey: public.String(), Notify: func(string) {}}, requests
}

func names(dir string) string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	return strings.ReplaceAll(strings.Join(paths, " "), dir+"/", "")
}

func TestSeveralStepsInstallAtOnce(t *testing.T) {
	good := archive(program(planfile.Terraform, "1.15.5"))
	installer, requests := mirror(t, good, good, false)
	install := func(step engine.Installer) {
		path, err := step.Install(t.Context(), "1.15.5")
		if content, _ := os.ReadFile(path); err != nil || !strings.Contains(string(content), "1.15.5") {
			t.Errorf("got %q, %v", content, err)
		}
	}
	// Once one step has found the cache empty, another overtakes it.
	overtaken := *installer
	overtaken.Notify = func(string) { install(*installer) }
	install(overtaken)
	before := requests.Load()
	if _, err := installer.Install(t.Context(), "1.15.5"); err != nil || requests.Load() != before || names(installer.Cache) != "terraform-1.15.5" {
		t.Errorf("from the cache: %v, %d more requests, cache of %q", err, requests.Load()-before, names(installer.Cache))
	}
}

func TestABadDownloadLeavesNothing(t *testing.T) {
	good, other := archive(program(planfile.Terraform, "1.15.5")), archive(program(planfile.Terraform, "1.15.4"))
	for want, c := range map[string]struct {
		served, signed []byte
		forged         bool
	}{"signed checksum": {other, good, false}, "signature": {good, good, true}, "does not hold a working Terraform 1.15.5": {other, other, false}} {
		installer, _ := mirror(t, c.served, c.signed, c.forged)
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		if _, err := installer.Install(t.Context(), "1.15.5"); err == nil || !strings.Contains(err.Error(), want) || names(installer.Cache)+names(temporary) != "" {
			t.Errorf("got %v, want %q; left: %q", err, want, names(installer.Cache)+names(temporary))
		}
	}
}

func TestWhichProgram(t *testing.T) {
	bin := t.TempDir()
	for name, content := range map[string]string{
		"terraform": program(planfile.Terraform, "1.9.1"), "tofu": program(planfile.OpenTofu, "1.11.5"),
		"terraform1.5.7": program(planfile.Terraform, "1.5.7"), "hinted": program(planfile.Terraform, "1.6.0"),
	} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	good := archive(program(planfile.Terraform, "1.15.5"))
	for _, c := range []struct {
		tool          planfile.Tool
		version, want string
		downloads     bool
	}{
		{planfile.Terraform, "1.9.1", "<nil>", false},
		{planfile.Terraform, "1.5.7", "<nil>", false},
		{planfile.Terraform, "1.6.0", "<nil>", false},
		{planfile.OpenTofu, "1.11.5", "<nil>", false},
		{planfile.Terraform, "1.15.5", "<nil>", true},
		{planfile.OpenTofu, "1.9.1", "terraform is Terraform 1.9.1. Install it", false},
		{planfile.Terraform, "1.2.9", "needs 1.3 or later", false},
		{planfile.Terraform, "1.15.5/../../x", "not a version", false},
		{planfile.Terraform, "1.15.5-..", "not a version", false},
	} {
		installer, requests := mirror(t, good, good, false)
		e := engine.New(engine.Config{Dir: ".", Hints: []string{"absent", "hinted"}, Installer: installer})
		err := e.Prepare(t.Context(), &planfile.Plan{Tool: c.tool, Version: c.version})
		if !strings.Contains(fmt.Sprint(err), c.want) || (requests.Load() > 0) != c.downloads {
			t.Errorf("%s %s: got %v after %d requests, want %q", c.tool, c.version, err, requests.Load(), c.want)
		}
	}
}
