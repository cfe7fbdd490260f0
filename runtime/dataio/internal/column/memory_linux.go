package column

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for huge pages under a range of the Go heap. It is only a hint, so it may fail.
func adviseHugePages(memory []byte) {
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % uintptr(os.Getpagesize())
	_ = unix.Madvise(memory[skip:], unix.MADV_HUGEPAGE)
}
