package engine

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// isolate gives the command a process group of its own, which Ctrl-C does not reach.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

func exitCode(state *os.ProcessState) int { return min(state.ExitCode(), signalled) }

// interrupt sends Ctrl-Break to the whole group, wrappers included. A Go program receives it as os.Interrupt.
func interrupt(leader *os.Process, _ string, _ <-chan struct{}) {
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(leader.Pid)) // it may have ended
}

// endGroup has nothing to do: Ctrl-Break went to the whole group.
func endGroup(*os.Process) {}
