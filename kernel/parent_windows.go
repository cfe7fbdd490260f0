package kernel

import "golang.org/x/sys/windows"

// interruptMode is by message, since Windows has no SIGINT to send.
const interruptMode = "message"

// parentProbe returns a function that reports whether the process still runs.
// On Windows, Jupyter passes a handle in place of its process number.
func parentProbe(handle int) func() bool {
	return func() bool {
		event, err := windows.WaitForSingleObject(windows.Handle(handle), 0)
		return err == nil && event != windows.WAIT_OBJECT_0
	}
}
