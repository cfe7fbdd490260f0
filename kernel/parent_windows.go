package kernel

import (
	"os"

	"golang.org/x/sys/windows"
)

// interruptMode is by message, since Windows has no SIGINT to send.
const interruptMode = "message"

// parentProbe returns a function that reports whether this process's parent still
// runs, or nil if that cannot be known.
func parentProbe() func() bool {
	handle, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(os.Getppid()))
	if err != nil {
		return nil
	}
	return jupyterProbe(int(handle))
}

// jupyterProbe is parentProbe for the process that JPY_PARENT_PID names. On
// Windows that is a handle in place of a process number.
func jupyterProbe(handle int) func() bool {
	return func() bool {
		event, err := windows.WaitForSingleObject(windows.Handle(handle), 0)
		return err == nil && event != windows.WAIT_OBJECT_0
	}
}
