package parallel_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestOverWorkers(t *testing.T) {
	if testing.Short() {
		t.Skip("repeats other tests over gRPC")
	}
	_, remote := workertest.Cluster(t, 2)
	for name, d := range map[string]tensor.Device{
		"two workers": parallel.Device(remote...), "one worker twice": parallel.Device(remote[0], remote[0]), "here and there": parallel.Device("CPU:0", remote[1]),
	} {
		t.Run(name, func(t *testing.T) {
			checkVariable(t, d)
			checkCollectives(t, d)
			checkTraining(t, d)
			uneven := packed(d, []float64{1, 2}, []float64{3, 4, 8})
			wantElements(t, "uneven means", uneven.Mul(2).Mean(), 3, 10)
			masks := parallel.Unpack(nn.Dropout(0.5).Forward(tensor.Ones(64).To(d)))
			if masks[0].Equal(masks[1]).All().Bools()[0] {
				t.Error("the components share a draw")
			}
		})
	}
	checkLateErrors(t, parallel.Device(remote...))
	got := parallel.Replicate(parallel.Device("CPU:0", remote[1]), tensor.Of(3)).String()
	if want := `{"CPU:0": 3, "` + string(remote[1]) + `": 3}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSharingBatchesOverWorkers(t *testing.T) {
	_, remote := workertest.Cluster(t, 2)
	train := func(d tensor.Device) T {
		tensor.Seed(8)
		x, y, model := tensor.Randn(7, 4), tensor.RandInt(3, 7), nn.Linear(4, 3)
		nn.To(model, d)
		opt := optim.Adam(nn.Params(model), 0.1)
		replicas := parallel.NewReplicas(model, opt)
		step := graph.Compile(func(x, y T) T {
			return opt.Minimize(func() T {
				return replicas.Mean(func(b []T) T { return nn.CrossEntropy(model.Forward(b[0]), b[1]) }, x, y)
			})
		})
		for range 4 {
			step(x, y)
		}
		return model.Weight.To("CPU:0")
	}
	wantElements(t, "the weights", train(parallel.Device(remote...)), train("CPU:0").Float64s()...)
}

func TestAWorkerDies(t *testing.T) {
	workers, remote := workertest.Cluster(t, 2)
	d := parallel.Device(remote...)
	for _, compile := range []bool{false, true} {
		w := tensor.Variable(tensor.Ones(2).To(d))
		opt := optim.SGD([]T{w}, 1)
		step := func() T { return opt.Minimize(func() T { return w.Sum() }) }
		if compile {
			step = graph.Compile(step)
		}
		for range 3 {
			step()
		}
		tensor.Sync()
		survivor := parallel.Unpack(w.Mul(1))[0]
		workers[1].Kill()
		wantFailure(t, status.Unavailable, "task:1", func() { step() })
		wantFailure(t, status.Unavailable, "task:1", func() { w.Float32s() })
		wantElements(t, "the other worker's tensor", survivor, -2, -2)
		wantElements(t, "the other worker's weights", parallel.Unpack(w)[0], -2, -2)

		workers[1].Restart(t)
		checkCollectives(t, d)
		checkVariable(t, d)
		wantFailure(t, status.Aborted, "has restarted", func() { w.Float32s() })
		wantElements(t, "the rescued weights", tensor.Variable(parallel.Broadcast(w, 0)), -2, -2, -2, -2)
	}
}
