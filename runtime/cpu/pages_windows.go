package cpu

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// pages is memory straight from the system, outside the Go heap.
type pages struct{}

func (pages) Obtain(bytes int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return slice[byte](*(*unsafe.Pointer)(unsafe.Pointer(&address)), bytes), nil
}

func (pages) Return(memory []byte) {
	_ = windows.VirtualFree(uintptr(pointer(memory)), 0, windows.MEM_RELEASE) // if it fails, the pages stay unused
}
