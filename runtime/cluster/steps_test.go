package cluster_test

import (
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestStepsOnAWorkerForceNoCollection(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many steps to pass the pacer's threshold")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	workertest.Connect(t, cluster.Workers(workertest.Start(t, 1<<30).Address))
	w := tensor.Variable(tensor.Ones(1 << 16).To(cluster.Device("worker", 0, "CPU:0")))
	forcedAfter := func(steps int) uint64 {
		for range steps { // each drops half a MiB
			loss, _ := gradients.ValueAndGrad(func() T { return w.Neg().Sum() }, w)
			loss.Item()
			debug.SetGCPercent(debug.SetGCPercent(-1)) // lets a running collection end, however busy the machine is
		}
		count := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
		metrics.Read(count)
		return count[0].Value.Uint64()
	}
	if before, after := forcedAfter(5), forcedAfter(400); after != before {
		t.Errorf("%d collections were forced", after-before)
	}
}
