//go:build unix

package cluster_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// pause returns once the process has stopped.
func pause(t *testing.T, p *workertest.Process) {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		t.Error(err)
	}
	for {
		if _, err := syscall.Wait4(p.Pid, nil, syscall.WUNTRACED, nil); err != syscall.EINTR {
			return
		}
	}
}

func TestAWorkerIsPausedMidStep(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for timeouts")
	}
	workers, tasks := workertest.Cluster(t, 2)
	def := cluster.Workers(workers[0].Address, workers[1].Address)
	_, step := splitModel(tasks[0], tasks[1])
	kept, held := on(tasks[0], 1), on(tasks[1], 2)
	workertest.Connect(t, def, cluster.Timeout(2*time.Second))
	expectError(t, stepUntilItFails(step, func() { pause(t, workers[1]) }), status.Unavailable, "/job:worker/task:1", "has not answered")
	expectError(t, read(held), status.Unavailable, "/job:worker/task:1", "has not answered")
	expectError(t, cluster.Tasks()[1].Err, status.Unavailable)
	must(t, tensor.Try(func() { tensor.Seed(1) }))
	// The other worker gives up its waits for the paused one, and serves again.
	eventually(t, "task 0 is free", func() bool { return read(kept) == nil })

	must(t, workers[1].Signal(syscall.SIGCONT))
	eventually(t, "task 1 is heard", func() bool { return cluster.Tasks()[1].Err == nil })
	workertest.Connect(t, def)
	eventually(t, "all is reported", func() bool { return tensor.Try(tensor.Sync) == nil })
	expect(t, held.Add(kept), 3)
	expectClose(t, train(splitModel(tasks[0], tasks[1])), train(splitModel("CPU:0", "CPU:0")))
}

func TestOpsAreQueuedWithNoRoundTripAndWaitsCanBeInterrupted(t *testing.T) {
	workers, tasks := workertest.Cluster(t, 2)
	x, v := on(tasks[0], 0).To(tasks[1]).To(tasks[0]), tensor.Variable(on(tasks[0], 0))
	count := graph.Compile(func() { v.AssignAdd(v.Mul(0).Add(1)) })
	count()
	count()
	tensor.Sync()
	pause(t, workers[0])
	pause(t, workers[1])
	for range 100 {
		x = x.Add(1).To(tasks[1]).To(tasks[0])
	}
	calls := 2
	for _, wait := range []func(){
		func() { x.Item() },
		tensor.Sync,
		func() {
			for ; ; calls++ {
				count()
			}
		},
		func() { tensor.Zeros(8 << 20).Add(1).To(tasks[1]) },
	} {
		interrupt(t, 100*time.Millisecond, wait)
	}
	must(t, workers[0].Signal(syscall.SIGCONT))
	must(t, workers[1].Signal(syscall.SIGCONT))
	expect(t, x, 100)
	expect(t, v, float32(calls))
}

func TestAWorkerIsGivenItsPartOnce(t *testing.T) {
	workers, tasks := workertest.Cluster(t, 2)
	const ops = 1100 // more than could be queued one by one
	f := graph.Compile(func(x T) T {
		for _, task := range tasks {
			x = x.To(task)
			for range ops {
				x = x.CumSum(0)
			}
		}
		return x
	})
	x := tensor.Of([]float32{1, 0})
	f(x)
	expect(t, f(x), 1, 2*ops)
	pause(t, workers[0])
	pause(t, workers[1])
	y := f(x)
	must(t, workers[0].Signal(syscall.SIGCONT))
	must(t, workers[1].Signal(syscall.SIGCONT))
	expect(t, y, 1, 2*ops)
}
