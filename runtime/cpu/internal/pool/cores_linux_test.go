package pool

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLeavingACoreKeepsTheThreadsAffinity(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Skip(err)
	}
	leaveCore(currentCore())
	if err := unix.SchedGetaffinity(0, &after); err != nil || after != before {
		t.Errorf("the thread may use %d cores, after %d before: %v", after.Count(), before.Count(), err)
	}
}
