package hostmemory

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// memoryStatus is MEMORYSTATUSEX.
type memoryStatus struct {
	length uint32
	_      uint32    // the load
	_      [2]uint64 // physical memory, total and available
	// The commit limit is the physical memory and the page files, or the process's
	// own limit if that is lower. An allocation past it fails.
	commitLimit, commitAvailable uint64
	_                            [3]uint64 // address space
}

func systemCapacity() func() capacity {
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	return func() capacity {
		status := memoryStatus{length: uint32(unsafe.Sizeof(memoryStatus{}))}
		if succeeded, _, _ := query.Call(uintptr(unsafe.Pointer(&status))); succeeded == 0 {
			return capacity{unknown, unknown}
		}
		return capacity{int(status.commitLimit), int(status.commitAvailable)}
	}
}
