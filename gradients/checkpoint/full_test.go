//go:build unix

package checkpoint

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func init() {
	children["full"] = func(folder string) error {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 300_000, Max: 300_000}); err != nil {
			return err
		}
		return saveForEver(folder)
	}
}

// The system refuses the write part of the way through, as when a disk fills.
func TestAFullDiskLosesNothing(t *testing.T) {
	folder := t.TempDir()
	state, weights, count := counted()
	*count = 5
	weights.Assign(5)
	must(t, Save(folder, state))
	if out, err := child(t, "full", folder).CombinedOutput(); err == nil || !strings.Contains(string(out), "too large") {
		t.Errorf("the save gave %v: %s", err, out)
	}
	needWhole(t, folder, 5)
	if left, _ := os.ReadDir(folder); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
}
