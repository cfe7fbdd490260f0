package parallel_test

import (
	"runtime/debug"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// halves splits the rows of x between two components.
func halves(d tensor.Device, x T) T {
	n := x.Dim(0)
	return parallel.Pack(d, x.Slice(0, 0, n/2), x.Slice(0, n/2, n))
}

// averagedStep makes an update from the mean of the components' gradients.
func averagedStep(model nn.Layer, opt *optim.Optimizer) func(x, y T) T {
	return func(x, y T) T {
		loss, grads := gradients.ValueAndGrad(func() T { return nn.CrossEntropy(model.Forward(x), y) }, opt.Params()...)
		for i, grad := range grads {
			grads[i] = parallel.AllReduce(grad, parallel.Mean)
		}
		opt.Apply(grads)
		return parallel.AllReduce(loss, parallel.Mean)
	}
}

func TestTrainingMatchesOneDevice(t *testing.T) { checkTraining(t, pair) }

func checkTraining(t *testing.T, d tensor.Device) {
	t.Helper()
	train := func(d tensor.Device, compile bool, shard func(T) T) (model nn.Layer, loss float64) {
		tensor.Seed(3)
		x, y := tensor.Randn(16, 6, 6, 1), tensor.RandInt(3, 16)
		tensor.OnDevice(d, func() {
			model = nn.Sequential(nn.Conv2D(1, 2, 3), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.LayerNorm(18), nn.Linear(18, 3))
		})
		step := averagedStep(model, optim.Adam(nn.Params(model), 0.01, optim.ClipNorm(0.5)))
		if compile {
			step = graph.Compile(step)
		}
		for range 4 {
			loss = step(shard(x), shard(y)).Item()
		}
		return model, loss
	}
	whole, wantLoss := train("CPU:0", false, func(x T) T { return x })
	for _, compile := range []bool{false, true} {
		model, loss := train(d, compile, func(x T) T { return halves(d, x) })
		if !near(loss, wantLoss) {
			t.Errorf("compiled %v: the loss is %v, want %v", compile, loss, wantLoss)
		}
		nn.To(model, "CPU:0")
		for name, value := range nn.State(model) {
			wantElements(t, name, value, nn.State(whole)[name].Float64s()...)
		}
	}
}

func TestMovingAModelAndItsState(t *testing.T) {
	tensor.Seed(4)
	model := nn.Sequential(nn.Linear(2, 3), nn.BatchNorm(3), nn.Dropout(0.5), nn.Linear(3, 2))
	step := averagedStep(model, optim.Adam(nn.Params(model), 0.01))
	x, y := tensor.Randn(8, 2), tensor.RandInt(2, 8)
	step(x, y)
	nn.To(model, pair)
	step(halves(pair, x), halves(pair, y))
	state, saved := nn.State(model), map[string]T{}
	for name, value := range state {
		saved[name] = value.To("CPU:0")
	}
	graph.Compile(step)(halves(pair, x), halves(pair, y))
	if err := nn.SetState(model, saved); err != nil {
		t.Fatal(err)
	}
	for name, value := range nn.State(model) {
		wantElements(t, name, value, elements(state[name])...)
	}

	weight := nn.Params(model)[0]
	weight.AssignAdd(packed(pair, 0, 1))
	wantFailure(t, status.FailedPrecondition, "differ", func() { nn.To(model, "CPU:0") })
	if weight.Device() != pair {
		t.Errorf("the weight is on %s", weight.Device())
	}
}

func TestResumingFromACheckpoint(t *testing.T) {
	tensor.Seed(7)
	x, y := halves(pair, tensor.Randn(8, 2)), halves(pair, tensor.RandInt(2, 8))
	tensor.SetDevice(pair)
	defer tensor.SetDevice("CPU:0")
	start := func() (checkpoint.State, func(x, y T) T) {
		model := nn.Sequential(nn.Linear(2, 8), nn.BatchNorm(8), nn.Dropout(0.5), nn.Linear(8, 2))
		opt := optim.Adam(nn.Params(model), 0.01)
		return checkpoint.State{"model": model, "optimizer": opt}, averagedStep(model, opt)
	}
	state, step := start()
	folder := t.TempDir()
	step(x, y)
	if err := checkpoint.Save(folder, state); err != nil {
		t.Fatal(err)
	}
	want := []float64{step(x, y).Item(), step(x, y).Item()}

	nn.Params(state["model"])[0].AssignAdd(parallel.Pack(pair, tensor.Zeros().To("CPU:0"), tensor.Ones().To("CPU:0")))
	if err := checkpoint.Save(folder, state); status.CodeOf(err) != status.FailedPrecondition {
		t.Errorf("saving weights that differ gives %v", err)
	}
	state, step = start()
	if resumed, err := checkpoint.Resume(folder, state); !resumed || err != nil {
		t.Fatal(resumed, err)
	}
	if got := []float64{step(x, y).Item(), step(x, y).Item()}; !slices.Equal(got, want) {
		t.Errorf("the losses after resuming are %v, want %v", got, want)
	}
}

func TestStepsFreeWhatTheyMake(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	inUse := func() int { return devices.Host.Backend.(interface{ MemoryStats() alloc.Stats }).MemoryStats().InUse }
	const n = 128 // so that the tensors come from the caching allocator
	model := nn.Sequential(nn.Linear(n, n), nn.ReLU(), nn.Dropout(0.1), nn.Linear(n, n))
	nn.To(model, pair)
	step := graph.Compile(averagedStep(model, optim.SGD(nn.Params(model), 0.1)))
	for _, rows := range []int{2 * n, 2*n + 1} {
		x, y := halves(pair, tensor.Ones(rows, n)), halves(pair, tensor.Full(0, rows))
		step(x, y)
		before := inUse()
		step(x, y)
		parallel.AllReduce(nn.Params(model)[0], parallel.Max).Sum()
		if grown, result := inUse()-before, 2*4*n*n; grown > result {
			t.Errorf("with %d rows, %d bytes are left in use, but the one result takes %d", rows, grown, result)
		}
	}
}

func TestBatchNormKeepsOneSetOfStatistics(t *testing.T) {
	norm := nn.BatchNorm(1, nn.Momentum(1))
	nn.To(norm, pair)
	y := norm.Forward(packed(pair, [][]float32{{0}, {20}}, [][]float32{{100}, {140}}))
	wantElements(t, "the output", y, -1, 1, -1, 1)
	wantElements(t, "the mean", norm.RunningMean, 65, 65)
	wantElements(t, "the variance", norm.RunningVar, 500, 500)
}

func TestDraws(t *testing.T) {
	d, dropout := parallel.Device("CPU:0", pair), nn.Dropout(0.5)
	tensor.Seed(5)
	want := tensor.Randn(3).Float64s()
	tensor.Seed(5)
	tensor.OnDevice(d, func() { wantElements(t, "a new tensor", tensor.Randn(3), slices.Repeat(want, 3)...) })

	ones := tensor.Ones(64).To(d)
	for name, f := range map[string]func(T) T{"Dropout": dropout.Forward, "RandLike": tensor.RandLike, "compiled": graph.Compile(dropout.Forward)} {
		tensor.Seed(6)
		draws := slices.Collect(slices.Chunk(append(elements(f(ones)), elements(f(ones))...), 64))
		for i, draw := range draws {
			if slices.IndexFunc(draws, func(other []float64) bool { return slices.Equal(other, draw) }) != i {
				t.Errorf("%s repeats a draw", name)
			}
		}
		tensor.Seed(6)
		wantElements(t, name+" with the same seed", f(ones), slices.Concat(draws[:3]...)...)
	}

	uneven := parallel.Unpack(dropout.Forward(parallel.Pack(pair, tensor.Ones(64), tensor.Ones(65))))
	if slices.Equal(uneven[0].Float64s(), uneven[1].Float64s()[:64]) {
		t.Error("components of different lengths share a draw")
	}
	y, grad := T(nil), T(nil)
	grad = gradients.Grad(func(x T) T {
		y = gradients.Recompute(dropout.Forward)(x)
		return y
	})(ones)
	wantElements(t, "a recomputed mask", grad, elements(y)...)
}
