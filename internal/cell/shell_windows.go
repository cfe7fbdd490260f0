package cell

import (
	"os/exec"
	"syscall"
)

// shellCommand passes the line as it is, since cmd has quoting rules of its own.
func shellCommand(line string) *exec.Cmd {
	command := exec.Command("cmd")
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: "cmd /C " + line}
	return command
}

func killShell(command *exec.Cmd) { _ = command.Process.Kill() }
