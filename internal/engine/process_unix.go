//go:build unix

package engine

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// isolate gives the command a session of its own. Signals to our process group then
// do not reach it, and nothing in it can stop to wait for a terminal.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return signalled + int(status.Signal())
	}
	return state.ExitCode()
}

// interrupt gives Terraform exactly one SIGINT, also behind wrapper scripts.
//
// A signal to the program that we started is not enough: a shell script that runs Terraform
// without exec keeps it to itself. A signal to the whole group is too much: a wrapper that
// does pass it on makes it two, and on the second Terraform exits without saving its state.
// So it goes to the innermost process that has our argument. The search is repeated until
// the command has ended, because the wrapper may not have started Terraform yet.
func interrupt(leader *os.Process, argument string, ended <-chan struct{}) {
	seen := map[invocation]bool{}
	for {
		chain := invocations(leader.Pid, argument)
		wrappers := map[int]bool{}
		for _, inv := range chain {
			wrappers[inv.parent] = true
		}
		for _, inv := range chain {
			inv.parent = 0 // it changes when a wrapper dies
			if !seen[inv] && !wrappers[inv.pid] {
				_ = syscall.Kill(inv.pid, syscall.SIGINT) // it may have ended
			}
			seen[inv] = true
		}
		select {
		case <-ended:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// invocation is a program that a process runs. After an exec, the process is another invocation.
type invocation struct {
	pid, parent      int
	program, command string
}

// invocations returns a session's leader, and those in the session whose command line holds
// an argument. Each one's parent is its nearest ancestor among them.
func invocations(session int, argument string) []invocation {
	all := map[int]invocation{}
	pids, _ := process.Pids() // where processes cannot be listed, there is still the leader
	for _, pid := range append(pids, int32(session)) {
		if id, err := unix.Getsid(int(pid)); err != nil || id != session {
			continue
		}
		// What cannot be read belongs to a process that has just ended, or to another user's.
		p := process.Process{Pid: pid}
		parent, _ := p.Ppid()
		program, _ := p.Exe()
		command, _ := p.Cmdline()
		all[int(pid)] = invocation{pid: int(pid), parent: int(parent), program: program, command: command}
	}
	matches := func(inv invocation) bool {
		parent := all[inv.parent]
		subshell := parent.program == inv.program && parent.command == inv.command
		return inv.pid == session || strings.Contains(inv.command, argument) && !subshell
	}
	var found []invocation
	for _, inv := range all {
		if !matches(inv) {
			continue
		}
		for all[inv.parent].pid != 0 && !matches(all[inv.parent]) {
			inv.parent = all[inv.parent].parent
		}
		found = append(found, inv)
	}
	return found
}

// endGroup ends the providers and provisioners that an interrupted or crashed Terraform left.
func endGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // fails if none is left
}
