//go:build linux && !nogpu

package gpu_test

import (
	"os"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/kernel/interp"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestNoNeedlessLaunches(t *testing.T) {
	gpu.StandIn(t)
	onGPU(t)
	layer := nn.Linear(6, 5, nn.NoBias()) // this may create the device's random state, which a dry run would leave unset
	gpu.DryRun(t, func() {
		qkv, x := tensor.Zeros(2, 8, 3, 2, 8).Permute(2, 0, 3, 1, 4), tensor.Zeros(4, 6)
		twice := graph.Compile(func(x T) (T, T) {
			flat := x.T().Reshape(-1)
			return flat.Sum(), flat.Reshape(3, 8).Max()
		})
		images, logits, wide := tensor.Zeros(2, 5, 5, 4), tensor.Zeros(1, 50257), tensor.Zeros(5000, 64)
		pointwise, one, none := tensor.Zeros(4, 1, 1, 4), []int{1, 1}, []int{0, 0, 0, 0}
		var grad T
		for _, c := range []struct {
			name     string
			launches int
			run      func()
		}{
			{"attention: a copy, two products and the softmax", 4, func() { nn.Attention(qkv.At(0), qkv.At(1), qkv.At(2)) }},
			{"two reshapes of a transpose: a copy and two reductions", 3, func() { twice(x) }},
			{"a 1×1 convolution and its gradients: three products", 3, func() {
				raw.Apply(backend.NewOp("Conv", one, none, one, 1), images, pointwise)
				raw.Apply(backend.NewOp("ConvTranspose", one, none, one, 1, []int{5, 5}), images, pointwise)
				raw.Apply(backend.NewOp("ConvWeightGrad", one, none, one, 1, one), images, images)
			}},
			{"a long sum", 1, func() { wide.Sum(0) }},
			{"parts that are alike", 1, func() { tensor.Stack(1, x, x, x) }},
			{"top-k: three rounds of two, and a copy", 7, func() { raw.Apply(backend.NewOp("ArgSort", true, 50), logits) }},
			{"a mixed layer and its gradient: five casts, two products, a sum and its seed", 9, func() {
				tensor.MixedPrecision(func() {
					_, grads := gradients.ValueAndGrad(func() T { return layer.Forward(x).Sum() }, layer.Weight)
					grad = grads[0]
				})
			}},
		} {
			before := gpu.StatsOf("GPU:0").Launches
			c.run()
			if got := gpu.StatsOf("GPU:0").Launches - before; got > c.launches {
				t.Errorf("%s: %d launches, want %d at most", c.name, got, c.launches)
			}
		}
		if raw.Inner(grad).Layout().Strides != nil {
			t.Error("the optimiser would have to copy a mixed layer's gradient")
		}
	})
}

func TestAMixedBiasGradientIsReadOnce(t *testing.T) {
	gpu.Slow(t)
	s := gpu.StandIn(t)
	onGPU(t)
	grad, bias := tensor.Zeros(512, 64).As(tensor.BFloat16), tensor.Zeros(64)
	tensor.Sync()
	before := s.Moved()
	rules.Conform(grad, bias)
	tensor.Sync()
	if moved, size := s.Moved()-before, 2*grad.Size(); moved < size || moved > size+size/10 {
		t.Errorf("%d bytes were moved, for a gradient of %d", moved, size)
	}
}

// These benchmarks count what the host does. No kernel runs, so their times say nothing of a GPU.

// countCosts reports, for each turn of f, the driver's calls, the device's commands, the
// garbage collections that were waited for, and an estimate of the bytes moved.
func countCosts(b *testing.B, f func()) {
	s := gpu.StandIn(b)
	for range 3 { // a compiled function is traced, run op by op, and captured
		f()
	}
	gpu.Drain()
	calls, commands, collections := s.Calls(), s.Commands(), gpu.StatsOf("GPU:0").Collections
	for b.Loop() {
		f()
	}
	b.ReportMetric(float64(s.Calls()-calls)/float64(b.N), "calls/op")
	b.ReportMetric(float64(s.Commands()-commands)/float64(b.N), "commands/op")
	b.ReportMetric(float64(gpu.StatsOf("GPU:0").Collections-collections)/float64(b.N), "collections/op")
	tensor.Sync()
	moved := s.Moved()
	s.Estimate(true)
	defer s.Estimate(false)
	f()
	tensor.Sync()
	b.ReportMetric(float64(s.Moved()-moved)/(1<<20), "MiB-moved/op")
}

func BenchmarkSmallOps(b *testing.B) {
	gpu.Idle(b)
	tensor.SetDevice("GPU:0")
	x, row := tensor.Ones(16, 16), tensor.Ones(16)
	for _, op := range []struct {
		name string
		run  func()
	}{
		{"add", func() { x.Add(x) }},
		{"broadcast", func() { x.Add(row) }},
		{"sum", func() { x.Sum() }},
		{"softmax", func() { x.Softmax(1) }},
		{"matmul", func() { x.MatMul(x) }},
	} {
		b.Run(op.name, func(b *testing.B) {
			b.ReportAllocs()
			countCosts(b, op.run)
		})
	}
}

// BenchmarkSteps takes the training steps of cmd/bench, at their sizes for a GPU.
func BenchmarkSteps(b *testing.B) {
	gpu.Idle(b)
	tensor.SetDevice("GPU:0")
	read := func(name string) string {
		text, err := os.ReadFile("../cmd/bench/workloads/" + name + ".cell")
		if err != nil {
			b.Fatal(err)
		}
		return strings.TrimSpace(string(text))
	}
	for _, name := range []string{"mlp_step", "cnn_step", "gpt_step", "gpt_step_bf16"} {
		engine := interp.New()
		execute := func(b *testing.B, text string) {
			if result := engine.Execute(b.Context(), 0, text+";"); result.Err != nil {
				b.Fatal(strings.Join(result.Err.Traceback(false), "\n"))
			}
		}
		file, mixed := strings.CutSuffix(name, "_bf16")
		source := read(file)
		lastLine := strings.LastIndexByte(source, '\n')
		step := "loss = " + source[lastLine+1:]
		if mixed {
			step = "tensor.MixedPrecision(func() { " + step + " })"
		}
		execute(b, "const times = 1\n"+read("sizes"))
		execute(b, source[:lastLine])
		execute(b, "eager := func(x, y *tensor.Tensor) (loss *tensor.Tensor) { "+step+"; return }\ncompiled := graph.Compile(eager)")
		for _, mode := range []string{"eager", "compiled"} {
			b.Run(name+"/"+mode, func(b *testing.B) { countCosts(b, func() { execute(b, mode+"(x, y)") }) })
		}
	}
}
