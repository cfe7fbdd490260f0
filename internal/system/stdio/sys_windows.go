package stdio

import (
	"errors"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// peekInterval is how often pipes are looked at: Windows cannot wait for one
// without reading it.
const peekInterval = 10 * time.Millisecond

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

func newPipe() (r, w *os.File, err error) {
	var read, write windows.Handle
	if err := windows.CreatePipe(&read, &write, nil, 64<<10); err != nil {
		return nil, nil, os.NewSyscallError("CreatePipe", err)
	}
	return os.NewFile(uintptr(read), "|0"), os.NewFile(uintptr(write), "|1"), nil
}

// duplicate returns a second handle to what file refers to.
func duplicate(file *os.File, name string) (dup *os.File, err error) {
	err = control(file, func(fd uintptr) error {
		var copied windows.Handle
		self := windows.CurrentProcess()
		err := windows.DuplicateHandle(self, windows.Handle(fd), self, &copied, 0, false, windows.DUPLICATE_SAME_ACCESS)
		if err == nil {
			dup = os.NewFile(uintptr(copied), name)
		}
		return os.NewSyscallError("DuplicateHandle", err)
	})
	return dup, err
}

// redirect fails: Windows has nothing like dup2 for handles.
func redirect(_, _ *os.File) error { return errors.ErrUnsupported }

func holdsData(r *os.File) bool {
	var size uint32
	ok, _, _ := peekNamedPipe.Call(r.Fd(), 0, 0, 0, uintptr(unsafe.Pointer(&size)), 0)
	return ok != 0 && size > 0
}

// awaitReadable reports whether one of the files got data within the timeout.
func awaitReadable(timeout time.Duration, files ...*os.File) bool {
	for ; timeout > 0; timeout -= peekInterval {
		if slices.ContainsFunc(files, holdsData) {
			return true
		}
		time.Sleep(peekInterval)
	}
	return false
}

// hasUnread cannot tell, since a peek would queue behind the waiting read.
func hasUnread(*os.File) bool { return false }

// EndReads ends the reads of a terminal that a cell left waiting, which would
// otherwise take the keys that are meant for the prompt.
func EndReads(terminal *os.File) {
	_ = windows.CancelIoEx(windows.Handle(terminal.Fd()), nil) // fails if there are none
}
