package cluster_test

import (
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// asInACell gives the goroutine a task, and with it a cell's depth of queue.
func asInACell() { scope.Set(scope.State{Task: scope.NewTask()}) }

// The queued ops' time includes the wait for the last of them.
func BenchmarkQueuedOp(b *testing.B) {
	_, tasks := workertest.Cluster(b, 1)
	asInACell()
	const ops, trips = 2000, 100
	x := tensor.Ones(4).To(tasks[0])
	var queued, waited time.Duration
	for b.Loop() {
		start := time.Now()
		for range ops {
			x = x.Add(x)
		}
		x.Float32s()
		queued, start = queued+time.Since(start), time.Now()
		for range trips {
			x.Float32s()
		}
		waited += time.Since(start)
	}
	op, trip := float64(queued)/float64(b.N*ops), float64(waited)/float64(b.N*trips)
	b.ReportMetric(op, "ns/op")
	b.ReportMetric(trip, "ns/round-trip")
	b.ReportMetric(op/trip, "round-trips/op")
}

func BenchmarkStream(b *testing.B) {
	_, tasks := workertest.Cluster(b, 2)
	x := tensor.Rand(4 << 20)
	for _, way := range []struct {
		name     string
		from, to tensor.Device
	}{{"up", "CPU:0", tasks[0]}, {"down", tasks[0], "CPU:0"}, {"between", tasks[0], tasks[1]}} {
		b.Run(way.name, func(b *testing.B) {
			source := x.To(way.from)
			b.SetBytes(int64(4 * x.Size()))
			for b.Loop() {
				source.To(way.to).At(-1).Item()
			}
		})
	}
}

func BenchmarkStepOverTwoWorkers(b *testing.B) {
	_, tasks := workertest.Cluster(b, 2)
	x, labels := batch()
	for _, mode := range []string{"eager", "compiled"} {
		b.Run(mode, func(b *testing.B) {
			asInACell()
			_, step := splitModel(tasks[0], tasks[1])
			if mode == "compiled" {
				step = graph.Compile(step)
			}
			for b.Loop() {
				step(x, labels).Item()
			}
		})
	}
}
