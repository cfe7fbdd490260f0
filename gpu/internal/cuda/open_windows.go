//go:build amd64 && !nogpu

package cuda

import (
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// The current folder is never searched, and a library's own folder is, for what it needs.
func openLibrary(path string) (uintptr, error) {
	flags := uintptr(windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	if filepath.IsAbs(path) {
		flags |= windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
	}
	handle, err := windows.LoadLibraryEx(path, 0, flags)
	return uintptr(handle), err
}

func findSymbol(library uintptr, name string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(library), name)
}

func callFunction(address uintptr, args ...uintptr) uintptr {
	result, _, _ := syscall.SyscallN(address, args...)
	return result
}

// Go does not use the C library's signals on Windows.
func leaveSignalsToGo(uintptr) error { return nil }

const unsupported = ""
