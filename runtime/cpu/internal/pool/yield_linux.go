package pool

import "syscall"

// yieldCore lets another thread have this core, if one is waiting for it.
func yieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) } // it cannot fail
