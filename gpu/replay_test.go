//go:build linux && !nogpu

package gpu_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// expectReplays fails unless f launches so many graphs.
func expectReplays(t *testing.T, want int, f func()) {
	t.Helper()
	before := gpu.StatsOf("GPU:0").Replays
	f()
	if got := gpu.StatsOf("GPU:0").Replays - before; got != want {
		t.Errorf("there were %d replays, want %d", got, want)
	}
}

func expectClose(t *testing.T, got, want []T) {
	t.Helper()
	for i := range want {
		g, w := got[i].Float32s(), want[i].Float32s()
		if !slices.EqualFunc(g, w, func(a, b float32) bool { return max(a-b, b-a) <= 1e-5*max(1, b, -b) }) {
			t.Fatalf("value %d is %v, want %v", i, g, w)
		}
	}
}

// powers is a function with enough launches to be worth a graph.
func powers(x T) T {
	y := x
	for range 6 {
		y = y.MatMul(x)
	}
	return y
}

func TestFusedChainIsOneKernel(t *testing.T) {
	onGPU(t)
	f := func(x T) T { return x.Mul(2).Add(1).Tanh().Mul(x) }
	chain, x := graph.Compile(f), tensor.Randn(2, 4)
	chain(x) // tracing may launch kernels of its own, to fold constants
	for range 3 {
		before := gpu.StatsOf("GPU:0").Launches
		var y T
		expectReplays(t, 0, func() { y = chain(x) })
		if launches := gpu.StatsOf("GPU:0").Launches - before; launches != 1 {
			t.Errorf("the chain took %d launches", launches)
		}
		expectClose(t, []T{y}, []T{f(x)})
	}
}

func TestReplayedTrainingFollowsEager(t *testing.T) {
	onGPU(t)
	const steps = 40
	// Nothing is read until the end, so the results, snapshots and logged values must keep.
	train := func(compile bool) (seen []T) {
		tensor.Seed(7)
		model := nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(0.25), nn.Linear(8, 3))
		params := nn.Params(model)
		opt := optim.Adam(params, 0.01, optim.Scheduled(optim.Linear(steps, 0.5)))
		step := func(x, labels T) (loss, before, after T) {
			before = params[0].Reshape(-1)
			loss = opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(x), labels) })
			eager.Effect("Log", func(values []*eager.Tensor) { seen = append(seen, raw.Public(values[0].Alias())) }, raw.Inner(loss))
			return loss, before, params[0].Reshape(-1)
		}
		if compile {
			step = graph.Compile(step)
		}
		for i := range steps {
			if i == 20 {
				opt.SetRate(0.1)
			}
			x := tensor.Randn(2, 4)
			if i%3 == 0 {
				x = raw.Apply(backend.NewOp("Permute", []int{1, 0}), tensor.Randn(4, 2))
			}
			outside := params[1].Reshape(-1)
			loss, before, after := step(x, tensor.Of([]int{i % 3, 1}))
			seen = append(seen, outside, loss, before, after, tensor.Of(opt.Rate()))
		}
		return append(seen, params...)
	}
	var got []T
	want := train(false)
	expectReplays(t, steps-1, func() { got = train(true) })
	expectClose(t, got, want)
}

func TestGoValuesThatChangeAreArgumentsOfAReplay(t *testing.T) {
	onGPU(t)
	var (
		scale float64
		batch T
	)
	f := func() T { return powers(batch).Mul(scale) }
	compiled := graph.Compile(f)
	expectReplays(t, 4, func() { // two calls make plans
		for range 6 {
			scale, batch = scale+0.5, tensor.Rand(2, 2)
			expectClose(t, []T{compiled()}, []T{f()})
		}
	})
}

// These ops take temporary buffers and clear memory, and some check their indices.
func TestReplayedModelsFollowEager(t *testing.T) {
	gpu.Slow(t)
	onGPU(t)
	const steps = 6
	for _, build := range []func() (nn.Layer, T){
		func() (nn.Layer, T) {
			return nn.Sequential(nn.Conv2D(1, 2, 3), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(18, 3)), tensor.Randn(2, 6, 6, 1)
		},
		func() (nn.Layer, T) {
			return nn.Sequential(nn.Embedding(5, 4), nn.LayerNorm(4), nn.MultiHeadAttention(4, 2), nn.Flatten(), nn.Linear(12, 3)), tensor.RandInt(5, 2, 3)
		},
	} {
		train := func(compile func(func(T) T) func(T) T) (seen []T) {
			tensor.Seed(7)
			model, x := build()
			opt := optim.SGD(nn.Params(model), 0.1, optim.Momentum(0.9), optim.ClipNorm(1))
			step := compile(func(labels T) T { return opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(x), labels) }) })
			for i := range steps {
				seen = append(seen, step(tensor.Of([]int{i % 3, 1})))
			}
			return append(seen, nn.Params(model)...)
		}
		want := train(func(f func(T) T) func(T) T { return f })
		expectReplays(t, steps-1, func() { expectClose(t, train(graph.Compile), want) })
	}
}

func TestReplaysFromSeveralGoroutines(t *testing.T) {
	onGPU(t)
	const workers, calls = 4, 25
	total := tensor.Variable(tensor.Zeros(1))
	shared := graph.Compile(func(x T) T {
		total.AssignAdd(1)
		return powers(x)
	})
	shared(tensor.Ones(2, 2))
	got, want := make([]T, workers*calls), make([]T, workers*calls)
	before := gpu.StatsOf("GPU:0").Replays
	var group sync.WaitGroup
	for w := range workers {
		group.Go(func() {
			own := graph.Compile(powers) // captured while the others allocate, launch and read
			for i := w * calls; i < (w+1)*calls; i++ {
				x := tensor.Rand(2, 2)
				got[i], want[i] = shared(x).Add(own(x)), powers(x).Mul(2)
				total.Float32s()
			}
		})
	}
	group.Wait()
	// A call of shared runs op by op if another goroutine needs total while it is being recorded.
	if ofShared := gpu.StatsOf("GPU:0").Replays - before - workers*(calls-1); ofShared < 1 || ofShared > workers*calls {
		t.Errorf("the shared function was replayed %d times in %d calls", ofShared, workers*calls)
	}
	expectClose(t, got, want)
	expect(t, total, "[101]")
}

func TestReplayReportsBadValues(t *testing.T) {
	onGPU(t)
	m := newTrainee()
	compiled := graph.Compile(func(x, labels T) (loss, apart T) {
		return m.opt.Minimize(func() T { return nn.CrossEntropy(m.model.Forward(x), labels) }), x.Neg()
	})
	step := func(labels ...int) (loss, apart T) { return compiled(m.x, tensor.Of(labels)) }
	step(0, 1)
	expectReplays(t, 5, func() {
		step(0, 1)
		weights := m.weights()
		loss, apart := step(0, 3)
		step(0, 1)
		expectError(t, status.OutOfRange, "label 3 is out of range for 3 classes", func() { m.weights() })
		if m.weights() != weights {
			t.Error("the weights changed between the fault and its report")
		}
		expectError(t, status.OutOfRange, "CrossEntropy", func() { loss.Add(1).Float32s() })
		expectClose(t, []T{apart}, []T{m.x.Neg()})

		earlier, _ := step(0, 1)
		step(-5, 1)
		expectError(t, status.OutOfRange, "label -5", tensor.Sync)
		if earlier.Float32s(); m.weights() == weights {
			t.Error("training did not go on")
		}
	})

	f := graph.Compile(powers)
	f(tensor.Ones(2, 2))
	bad := tensor.Ones(2, 2).Take(0, tensor.Of([]int{0, 2}))
	var unknown, known T
	expectReplays(t, 1, func() {
		unknown = f(bad)
		expectError(t, status.OutOfRange, "index 2", tensor.Sync)
		known = f(bad)
	})
	for _, y := range []T{unknown, known} {
		expectError(t, status.OutOfRange, "index 2", func() { y.Float32s() })
	}
}

func TestWhatCannotBeCapturedRunsOpByOp(t *testing.T) {
	onGPU(t)
	var onHost T
	tensor.OnDevice("CPU:0", func() { onHost = tensor.Ones(2, 2) })
	branching, err := graph.Trace(func(x T) T { return graph.Cond(x.Sum().Greater(2), func() T { return powers(x) }, x.Neg) }, tensor.Ones(2, 2))
	if err != nil {
		t.Fatal(err)
	}
	for name, f := range map[string]func(T) T{
		"through the CPU": func(x T) T { return powers(raw.Apply(backend.NewOp("Cofactors"), x)) },
		"a branch":        func(x T) T { return branching.Call(x)[0] },
		"an upload":       func(x T) T { return powers(x.MatMul(onHost)) },
		"two devices":     func(x T) T { return powers(powers(x).To("CPU:0").Tanh().To("GPU:0")) },
	} {
		t.Run(name, func(t *testing.T) {
			compiled := graph.Compile(f)
			expectReplays(t, 0, func() {
				for range 4 {
					x := tensor.Rand(2, 2)
					expectClose(t, []T{compiled(x)}, []T{f(x)})
				}
			})
		})
	}
}

func TestWatchedStepRunsOpByOp(t *testing.T) {
	onGPU(t)
	m := newTrainee()
	labels := tensor.Of([]int{0, 1})
	step := graph.Compile(func() T { return m.opt.Minimize(func() T { return nn.CrossEntropy(m.model.Forward(m.x), labels) }) })
	expectReplays(t, 2, func() { step(); step(); step() })
	weights, number := m.weights(), 0
	remove := private.Of(m.opt).Observe(optstate.Observer{Before: func(s optstate.Step) {
		if number = s.Number; m.weights() != weights {
			t.Error("the observer came after the update")
		}
	}})
	expectReplays(t, 0, func() { step() })
	if remove(); number != 4 {
		t.Errorf("the observer saw step %d, want 4", number)
	}
	expectReplays(t, 1, func() { step() })
}

func TestStaleGraphIsCapturedAgain(t *testing.T) {
	onGPU(t)
	v := tensor.Variable(tensor.Rand(2, 2))
	snapshot := v.Reshape(2, 2)
	f := func() T { return powers(v).MatMul(snapshot) }
	compiled := graph.Compile(f)
	t.Cleanup(func() { tensor.SetTF32(false) })
	for _, change := range []func(){
		func() {},
		func() { v.Assign(tensor.Rand(2, 2)) }, // which moves the snapshot
		func() { tensor.SetTF32(true) },
		func() {
			raw.Inner(v).Move("To", devices.Host)
			raw.Inner(v).Move("To", devices.Default())
		},
	} {
		change()
		expectReplays(t, 2, func() {
			for range 3 {
				expectClose(t, []T{compiled()}, []T{f()})
			}
		})
	}
}

func TestDroppedPlansFreeTheirGraphs(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	awaitNoGraphs(t)
	x := tensor.Rand(2, 2)
	before := gpu.Collect("GPU:0")
	f := graph.Compile(func(x T, version int) T {
		for range version { // other ops, which all cancel
			x = x.Neg().Neg()
		}
		return powers(x)
	})
	for version := range 70 {
		for range 3 {
			f(x, version)
		}
	}
	if got := s.Graphs(); got != 64 {
		t.Errorf("64 plans have %d graphs", got)
	}
	runtime.KeepAlive(f)
	awaitNoGraphs(t)
	if after := gpu.Collect("GPU:0"); after > before {
		t.Errorf("%d bytes were in use, and now %d", before, after)
	}
}

// checkFallback fails unless a step runs op by op, updates its variable once a call and keeps no memory.
func checkFallback(t *testing.T, side int) {
	t.Helper()
	calls, x := tensor.Variable(tensor.Zeros(1)), tensor.Rand(side, side).Div(side)
	step := graph.Compile(func(x T) T {
		calls.AssignAdd(1)
		return powers(x)
	})
	want := powers(x)
	step(x)
	before, recorded := gpu.Collect("GPU:0"), gpu.StatsOf("GPU:0").Recorded
	expectReplays(t, 0, func() {
		for range 3 {
			expectClose(t, []T{step(x)}, []T{want})
		}
	})
	expect(t, calls, "[4]")
	if after, now := gpu.Collect("GPU:0"), gpu.StatsOf("GPU:0").Recorded; after > before || now > recorded {
		t.Errorf("%d bytes were in use and %d recorded, and now %d and %d", before, recorded, after, now)
	}
	runtime.KeepAlive([]any{step, x, want})
}

func expectRecorded(t *testing.T, side int) {
	t.Helper()
	f, x := graph.Compile(powers), tensor.Rand(side, side).Div(side)
	f(x)
	expectReplays(t, 1, func() { expectClose(t, []T{f(x)}, []T{powers(x)}) })
}

func TestRecordingsKeepToTheirShareOfMemory(t *testing.T) {
	onGPU(t)
	awaitNoGraphs(t)
	const side = 16
	gpu.LimitRecordings(t, 2*4*side*side) // a product needs three matrices
	checkFallback(t, side)
	expectRecorded(t, side/2)
}

func TestAFailedCaptureRunsOpByOp(t *testing.T) {
	onGPU(t)
	for _, atOnce := range []bool{true, false} {
		gpu.WithFailingCaptures(t, atOnce, func() { checkFallback(t, 4) })
		expectRecorded(t, 4)
	}
}

func awaitNoGraphs(t *testing.T) {
	t.Helper()
	s := gpu.StandIn(t)
	for start := time.Now(); s.Graphs() > 0 || gpu.StatsOf("GPU:0").Recorded > 0; time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Since(start) > time.Minute {
			t.Fatalf("%d graphs are left", s.Graphs())
		}
	}
}
