package gpu

import (
	"syscall"
	"time"
)

// nap sleeps for a short time. time.Sleep would take a millisecond at least, which is the unit of epoll's timeout.
func nap(duration time.Duration) {
	interval := syscall.NsecToTimespec(int64(duration))
	_ = syscall.Nanosleep(&interval, nil) // a signal only ends it early
}
