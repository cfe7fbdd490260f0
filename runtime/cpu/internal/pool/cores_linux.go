package pool

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// On a busy machine Linux often wakes a worker on the core of its caller, and takes a
// tenth of a second to part them. These calls are only hints, so their errors are dropped.

// yieldCore lets another thread have this core, if one is waiting for it.
func yieldCore() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// currentCore returns the number of the calling thread's core, counted from 1, or 0 if that is not known.
func currentCore() int32 {
	core := int32(-1)
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	return core + 1
}

// leaveCore moves the calling thread off a core, to any other that it may use. It is free to return later.
func leaveCore(core int32) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() < 2 {
		return
	}
	others := allowed
	others.Clear(int(core - 1))
	if unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, &allowed)
	}
}
