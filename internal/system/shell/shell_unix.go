//go:build unix

package shell

import (
	"os/exec"
	"syscall"
)

// Command returns the command for a line, with the names of files as its last arguments.
func Command(line string, files ...string) *exec.Cmd {
	if len(files) > 0 {
		line += ` "$@"`
	}
	return exec.Command("/bin/sh", append([]string{"-c", line, "/bin/sh"}, files...)...)
}

// A group is a process group.
type group int

func startGroup(command *exec.Cmd) (group, error) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return 0, err
	}
	return group(command.Process.Pid), nil
}

func (g group) kill()  { _ = syscall.Kill(-int(g), syscall.SIGKILL) } // fails only if all have ended
func (group) release() {}
