//go:build !linux

package pool

// Elsewhere than on Linux, the placement of threads is left to the system.

func yieldCore()         {}
func currentCore() int32 { return 0 }
func leaveCore(int32)    {}
