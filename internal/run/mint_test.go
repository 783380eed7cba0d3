package run

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestALentKubeconfigIsPrivateAndLeavesNoTrace(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(path, []byte("old token"), 0o444); err != nil {
		t.Fatal(err)
	}
	before, _ := os.Stat(path)
	restore, err := lend(path, "live token")
	if err != nil {
		t.Fatal(err)
	}
	if lent, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && lent.Mode().Perm() != 0o600 {
		t.Errorf("the lent file is %v: %v", lent, err)
	}
	if err := restore(); err != nil {
		t.Fatal(err)
	}
	after, _ := os.Stat(path)
	content, _ := os.ReadFile(path)
	if left, _ := os.ReadDir(dir); !os.SameFile(before, after) || string(content) != "old token" || len(left) != 1 {
		t.Errorf("afterwards the file has %q, and the directory %v", content, left)
	}
}
