//go:build unix

package engine

import (
	"os"
	"syscall"
)

// replaceProcess returns only if it fails. The program takes over our process, and with
// it the terminal, the signals and the exit code.
func replaceProcess(path string, args []string) (exitCode int, err error) {
	return 1, syscall.Exec(path, append([]string{path}, args...), os.Environ())
}
