package cpu_test

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestStepsThatLeaveGarbageForceNoCollection(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many steps to pass the allocator's thresholds")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	stats := devices.Host.Backend.(interface{ MemoryStats() alloc.Stats }).MemoryStats
	forced := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
	w := tensor.Variable(tensor.Randn(128, 128))
	run := func(steps int) (collections uint64, mostInUse int) {
		for range steps { // each drops 192 KiB
			_, grads := gradients.ValueAndGrad(func() T { return w.Neg().ReLU().Sum() }, w)
			w.AssignAdd(grads[0])
			debug.SetGCPercent(debug.SetGCPercent(-1)) // lets a running collection end, however busy the machine is
			mostInUse = max(mostInUse, stats().InUse)
		}
		metrics.Read(forced)
		return forced[0].Value.Uint64(), mostInUse
	}
	runtime.GC()
	before, early := run(20)
	if after, late := run(2000); after != before || late > early+128<<20 {
		t.Errorf("%d collections were forced, and the bytes in use went from %d to %d", after-before, early, late)
	}
}
