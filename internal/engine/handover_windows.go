package engine

import (
	"os"
	"os/exec"
	"os/signal"
)

// replaceProcess waits for the program, since Windows cannot replace a process.
func replaceProcess(path string, args []string) (exitCode int, err error) {
	// The console sends Ctrl-C to the program too, which then decides when to end.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	cmd := exec.Command(path, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 1, err
	}
	return cmd.ProcessState.ExitCode(), nil
}
