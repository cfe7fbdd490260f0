package cluster_test

import (
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// listen starts a worker in this process.
func listen(t *testing.T, options ...cluster.Option) *cluster.Worker {
	t.Helper()
	worker, err := cluster.Listen("localhost:0", options...)
	must(t, err)
	t.Cleanup(func() { must(t, worker.Close()) })
	return worker
}

func open(d tensor.Device) error { return tensor.Try(func() { tensor.Zeros(1).To(d) }) }

func TestNames(t *testing.T) {
	expectError(t, open("/job:worker/task:1"), status.NotFound, "cluster.Connect")
	def := cluster.Workers("not dialled", listen(t).Address())
	def.JobName = "worker"
	workertest.Connect(t, def)
	const remote = "/job:worker/task:1/device:CPU:0"
	for name, want := range map[tensor.Device]tensor.Device{
		remote:               remote,
		"/job:worker/task:1": remote,
		"/job:worker/replica:0/task:1/device:CPU:0":    remote,
		"/job:worker/replica:0/task:0/device:CPU:0":    "CPU:0",
		"/job:localhost/replica:0/task:0/device:CPU:0": "CPU:0",
	} {
		expectOn(t, want, on(name, 1), 1)
	}
	if got := tensor.Devices(); got[0] != "CPU:0" || !slices.Contains(got, remote) {
		t.Errorf("the devices are %v", got)
	}
	expectError(t, open("/job:worker/task:2"), status.NotFound, "/job:worker/task:1")
	expectError(t, open("/job:worker/task:1/device:TPU:0"), status.NotFound, "CPU:0")

	x, local := on(remote, 1), on("/job:worker/task:0", 2)
	def.JobName, def.Jobs[0].Name = "renamed", "renamed"
	workertest.Connect(t, def)
	expectError(t, open(remote), status.NotFound, "/job:renamed/task:1")
	expectError(t, open("/job:worker/task:0"), status.NotFound)
	expectError(t, read(x), status.Aborted, "/job:worker/task:1", "left the cluster")
	expectOn(t, "CPU:0", local.To("/job:renamed/task:1").Add(1).To("/job:renamed/task:0"), 3)
	must(t, tensor.Try(tensor.Sync))
}

func TestBadClustersAreRefused(t *testing.T) {
	job := func(name string, index int) cluster.Job {
		return cluster.Job{Name: name, Tasks: map[int]string{index: "localhost:1"}}
	}
	for words, def := range map[string]cluster.ServerDef{
		"host:port":     cluster.Workers("localhost"),
		"must be grpc":  {Protocol: "mpi"},
		`not "a/b"`:     {Jobs: []cluster.Job{job("a/b", 0)}},
		"two jobs":      {Jobs: []cluster.Job{job("a", 0), job("a", 1)}},
		"a task -1":     {Jobs: []cluster.Job{job("a", -1)}},
		"this process ": {JobName: "a b"},
	} {
		expectError(t, cluster.Connect(def), status.InvalidArgument, words)
	}
	expectError(t, cluster.Connect(cluster.Workers(), cluster.MemoryLimit(1<<30)), status.InvalidArgument, "MemoryLimit")
	expectError(t, cluster.Connect(cluster.Workers(), cluster.Timeout(5)), status.InvalidArgument, "5ns")
}

// mute returns the address of a listener that never answers.
func mute(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestUpdates(t *testing.T) {
	workers, tasks := workertest.Cluster(t, 2)
	a, b := workers[0].Address, workers[1].Address
	first, second, local := tensor.Variable(on(tasks[0], 1)), tensor.Variable(on(tasks[1], 2)), tensor.Variable(on("CPU:0", 3))
	workertest.Connect(t, cluster.Workers(a, b))
	expect(t, first.Add(second), 3)

	spare := workertest.Start(t, 1<<30)
	err := cluster.Connect(cluster.Workers(a, spare.Address, mute(t)), cluster.Timeout(500*time.Millisecond))
	expectError(t, err, status.Unavailable, "/job:worker/task:2", "has not answered")
	expect(t, first.Add(second), 3)
	expectError(t, open("/job:worker/task:2"), status.NotFound)

	workertest.Connect(t, cluster.Workers(a, b, spare.Address))
	expect(t, first.Add(second).To("/job:worker/task:2").Mul(2), 6)

	workertest.Connect(t, cluster.Workers(a, spare.Address))
	expectError(t, read(second), status.Aborted, "/job:worker/task:1", "replaced")
	expectError(t, tensor.Try(func() { second.AssignAdd(1) }), status.Aborted, "replaced")
	expectError(t, tensor.Try(func() { first.Add(second) }), status.Aborted, "replaced")
	expectOn(t, tasks[1], local.To(tasks[1]).Add(first), 4)
	if got := cluster.Tasks(); len(got) != 2 || got[1].Address != spare.Address || got[1].Err != nil || !slices.Contains(got[1].Devices, tasks[1]) {
		t.Errorf("the tasks are %+v", got)
	}
}

// stepUntilItFails trains, calls midway once that is under way, and returns the error that ends it.
func stepUntilItFails(step func(x, labels T) T, midway func()) error {
	var group sync.WaitGroup
	defer group.Wait()
	return tensor.Try(func() {
		for i := 0; ; i++ {
			if step(batch()); i == 3 {
				group.Go(midway)
			}
		}
	})
}

func TestAWorkerIsKilledAndRestartedMidStep(t *testing.T) {
	workers, tasks := workertest.Cluster(t, 2)
	want := train(splitModel("CPU:0", "CPU:0"))
	noise := graph.Compile(func() T {
		return within(tasks[1], func() T { return tensor.Rand(2).Mul(0).Add(tensor.Of([]float32{1, 2})) })
	})
	for _, compiled := range []bool{false, true} {
		params, step := splitModel(tasks[0], tasks[1])
		if compiled {
			step = graph.Compile(step)
		}
		kept, lost, before := on(tasks[0], 1), params[len(params)-1], cluster.Tasks()[1].Incarnation
		for range 3 {
			expect(t, noise(), 1, 2)
		}
		expectError(t, stepUntilItFails(step, workers[1].Kill), status.Unavailable, "/job:worker/task:1", workers[1].Address)
		expectError(t, read(lost), status.Unavailable, "/job:worker/task:1")
		expectError(t, open(tasks[1]), status.Unavailable, "/job:worker/task:1")
		must(t, tensor.Try(func() { tensor.Sync(); tensor.Seed(1) }))
		expect(t, kept.Add(1), 2)

		workers[1].Restart(t)
		expect(t, noise(), 1, 2)
		expectError(t, read(lost), status.Aborted, "/job:worker/task:1", "restarted")
		expectError(t, tensor.Try(func() { kept.Add(lost) }), status.Aborted, "restarted")
		if after := cluster.Tasks()[1]; after.Incarnation == before || after.Err != nil {
			t.Errorf("after a restart the task is %+v", after)
		}
		expectClose(t, train(splitModel(tasks[0], tasks[1])), want)
	}
}

// busy queues one op that takes minutes, and little memory.
func busy(d tensor.Device) T {
	return on(d, 1, 2, 3).Reshape(3, 1, 1).BroadcastTo(3, 1<<19, 1<<19).Max(1, 2).At(0)
}

// interrupt runs f as a cell would, and cancels it once it has had time to begin a wait.
func interrupt(t *testing.T, after time.Duration, f func()) {
	t.Helper()
	task, ended := scope.NewTask(), make(chan struct{})
	go func() {
		defer close(ended)
		scope.Set(scope.State{Task: task})
		t.Errorf("it ended by itself, with %v", tensor.Try(f))
	}()
	time.Sleep(after)
	task.Cancel()
	<-ended
}

func TestABusyWorkerIsAliveAndCanBeInterrupted(t *testing.T) {
	if testing.Short() {
		t.Skip("it keeps every core busy for seconds")
	}
	const timeout = 2 * time.Second
	workertest.Connect(t, cluster.Workers(workertest.Start(t, 1<<44).Address), cluster.Timeout(timeout))
	d := cluster.Device("worker", 0, "CPU:0")
	v := tensor.Variable(on(d, 1))
	var abandoned T
	interrupt(t, timeout*3/2, func() {
		v.AssignAdd(1)
		abandoned = busy(d)
		abandoned.Item()
	})
	expect(t, v, 2)
	expectError(t, read(abandoned), status.Aborted, "interrupt")

	queued := 0
	interrupt(t, 300*time.Millisecond, func() {
		for x := busy(d); ; queued++ {
			x = x.Add(1)
		}
	})
	if v.AssignAdd(1); queued > 1024 {
		t.Errorf("%d ops were queued", queued)
	}
	expect(t, v, 3)
}

func TestConnectCanBeInterrupted(t *testing.T) {
	address := mute(t)
	interrupt(t, 50*time.Millisecond, func() { _ = cluster.Connect(cluster.Workers(address), cluster.Timeout(time.Hour)) })
	if tasks := cluster.Tasks(); len(tasks) > 0 {
		t.Errorf("the tasks are %+v", tasks)
	}
}

func TestClosingWithCallsInFlight(t *testing.T) {
	for _, closing := range []func(*cluster.Worker){func(*cluster.Worker) { cluster.Disconnect() }, func(w *cluster.Worker) { w.Close() }} {
		worker := listen(t)
		workertest.Connect(t, cluster.Workers(worker.Address(), worker.Address()))
		var started, ended sync.WaitGroup
		for range 4 {
			started.Add(1)
			ended.Go(func() {
				begun := sync.OnceFunc(started.Done)
				defer begun()
				err := tensor.Try(func() {
					for x := tensor.Ones(1 << 16); ; begun() {
						expect(t, x.To("/job:worker/task:0").Neg().To("/job:worker/task:1").Max(), -1)
					}
				})
				if !strings.Contains(err.Error(), "/job:worker/task:") {
					t.Errorf("the error is %v", err)
				}
			})
		}
		started.Wait()
		closing(worker)
		ended.Wait()
	}
}
