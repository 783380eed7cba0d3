package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// IsSelf reports whether a program, given by name or path, is this very executable.
func IsSelf(name string) bool {
	path, err := exec.LookPath(name)
	self, ownErr := os.Executable()
	return err == nil && ownErr == nil && SameFile(path, self)
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// Become has the program take over our process, and with it the terminal, the signals and the exit code.
// It returns if that fails, as it always does on Windows. RunInPlace then does the job, or says why it cannot.
func Become(binary string, args []string) {
	if path, err := wrappedProgram(binary); err == nil {
		_ = syscall.Exec(path, append([]string{path}, args...), os.Environ())
	}
}

// RunInPlace runs Terraform or OpenTofu with the given arguments, and returns its exit code. binary names the program.
// If it is empty, the program is whichever of the two is on PATH. The end of the context gives the program one interrupt.
func RunInPlace(ctx context.Context, binary string, args []string) (exitCode int, err error) {
	path, err := wrappedProgram(binary)
	if err != nil {
		return 0, err
	}
	return job{Program: path, Args: args, Env: os.Environ(), stdin: os.Stdin}.execute(ctx, os.Stdout, os.Stderr)
}

// Commit returns the Git commit that a directory has checked out, or "".
func Commit(ctx context.Context, dir string) string {
	printed, _ := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--verify", "--quiet", "HEAD").Output() // it is only for the record
	return strings.TrimSpace(string(printed))
}

func wrappedProgram(binary string) (path string, err error) {
	defer func() {
		if IsSelf(path) {
			err = fmt.Errorf("%s is tfreplan itself. Set TFREPLAN_BINARY to the real Terraform or OpenTofu", path)
		}
	}()
	if binary != "" {
		path, err := lookPath(binary)
		if err != nil {
			return "", fmt.Errorf("cannot run TFREPLAN_BINARY: %w", err)
		}
		return path, nil
	}
	var found []string
	for _, name := range []string{"terraform", "tofu"} {
		if path, err := lookPath(name); err == nil {
			found = append(found, path)
		}
	}
	switch len(found) {
	case 0:
		return "", errors.New("neither terraform nor tofu is on PATH. Install one, or name it in TFREPLAN_BINARY")
	case 1:
		return found[0], nil
	default:
		// A guess could move a state from one program to the other.
		return "", errors.New("both terraform and tofu are on PATH. Say which one tfreplan should run, as in TFREPLAN_BINARY=terraform")
	}
}
