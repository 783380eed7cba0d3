package engine

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// writeInMemory returns the path of a file that is on no disk, and that ends with this process.
func (e *Engine) writeInMemory(_ string, content []byte) (string, error) {
	fd, err := unix.MemfdCreate("variables", unix.MFD_CLOEXEC)
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
	if err == nil {
		err = os.WriteFile(path, content, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep the variables of an encrypted plan in memory: %w", err)
	}
	return path, nil
}
