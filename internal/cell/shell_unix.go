//go:build unix

package cell

import (
	"os/exec"
	"syscall"
)

// shellCommand gives the shell a process group, so that killShell ends its
// children too.
func shellCommand(line string) *exec.Cmd {
	command := exec.Command("/bin/sh", "-c", line)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

func killShell(command *exec.Cmd) { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
