package kernel

import (
	"context"
	"os"
	"strconv"
	"time"
)

const parentInterval = 500 * time.Millisecond

// watchParent calls shutdown when the Jupyter that started the kernel has gone,
// so that a crashed server leaves no kernels holding memory. Jupyter names
// itself in the environment unless the kernel is meant to outlive it.
func watchParent(ctx context.Context, shutdown func()) {
	parent, err := strconv.Atoi(os.Getenv("JPY_PARENT_PID"))
	if err != nil || parent <= 0 {
		return
	}
	// A parent that cannot be seen, as from inside a container, cannot be watched.
	alive := parentProbe(parent)
	if !alive() {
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
