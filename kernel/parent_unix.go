//go:build unix

package kernel

import (
	"os"
	"syscall"
)

// interruptMode is by signal, which also reaches the programs that a cell runs.
const interruptMode = "signal"

// parentProbe returns a function that reports whether the process still runs.
func parentProbe(pid int) func() bool {
	if os.Getppid() == pid {
		// Unlike a signal, this sees through a zombie and a reused number.
		return func() bool { return os.Getppid() == pid }
	}
	return func() bool { return syscall.Kill(pid, 0) != syscall.ESRCH }
}
