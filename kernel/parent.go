package kernel

import (
	"context"
	"os"
	"strconv"
	"time"
)

const parentInterval = 500 * time.Millisecond

// watchParent calls shutdown when the program that started the kernel has gone,
// so that a crashed one leaves no kernels holding memory.
func watchParent(ctx context.Context, shutdown func()) {
	// A parent that cannot be seen, as from inside a container, cannot be watched.
	alive := ownerProbe()
	if alive == nil || !alive() {
		return
	}
	for alive() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(parentInterval):
		}
	}
	shutdown()
}

// ownerProbe returns a function that reports whether the kernel's owner still runs, or
// nil if the kernel is meant to outlive whatever started it.
func ownerProbe() func() bool {
	if parent, err := strconv.Atoi(os.Getenv("JPY_PARENT_PID")); err == nil && parent > 0 {
		return jupyterProbe(parent)
	}
	// VS Code names no parent. Its extensions inherit this variable, on remote machines
	// too, and its terminals do not, so a kernel that is started by hand stays independent.
	if os.Getenv("VSCODE_CWD") != "" {
		return parentProbe()
	}
	return nil
}
