//go:build unix

package kernel

import (
	"os"
	"syscall"
)

// interruptMode is by signal, which also reaches the programs that a cell runs.
const interruptMode = "signal"

// firstParent is read at start, since an orphan is given a new parent.
var firstParent = os.Getppid()

// parentProbe returns a function that reports whether this process's parent still runs.
// Unlike a signal, it sees through a zombie and a reused number.
func parentProbe() func() bool {
	return func() bool { return os.Getppid() == firstParent }
}

// jupyterProbe is parentProbe for the process that JPY_PARENT_PID names.
func jupyterProbe(pid int) func() bool {
	if pid == firstParent {
		return parentProbe()
	}
	return func() bool { return syscall.Kill(pid, 0) != syscall.ESRCH }
}
