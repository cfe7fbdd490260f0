package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes has a console interpret ANSI escapes, and reports whether it will.
func enableEscapes(file *os.File) bool {
	handle := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
