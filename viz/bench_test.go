package viz

import (
	"slices"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func benchmarkRender(b *testing.B, value func() any) {
	size := 0
	for b.Loop() {
		size = sizeOf(display.Render(value()))
	}
	b.ReportMetric(float64(size)/1000, "KB")
}

// The target for 10^8 elements is 0.5 s and 200 KB.
func BenchmarkHugeTensor(b *testing.B) {
	x := tensor.Randn(10_000, 10_000)
	for name, change := range map[string]func() *tensor.Tensor{
		"matrix": func() *tensor.Tensor { return x }, "transposed": x.T, "half NaN": x.Sqrt,
		"facets":  func() *tensor.Tensor { return x.Reshape(100, 1000, 1000) },
		"float64": func() *tensor.Tensor { return x.As(tensor.Float64) },
		"bytes":   func() *tensor.Tensor { return x.Abs().As(tensor.Uint8) },
	} {
		b.Run(name, func(b *testing.B) {
			y := change()
			benchmarkRender(b, func() any { return y })
		})
	}
}

func BenchmarkMillionPoints(b *testing.B) {
	x, y := tensor.Randn(1_000_000), tensor.Randn(1_000_000)
	b.Run("Line", func(b *testing.B) { benchmarkRender(b, func() any { return Line(nil, y) }) })
	b.Run("Scatter", func(b *testing.B) { benchmarkRender(b, func() any { return Scatter(x, y) }) })
}

// BenchmarkWatch trains two copies of the MLP by turns, one of them watched on a
// page, and reports the median ratio of their times. The target is under 1.05.
func BenchmarkWatch(b *testing.B) {
	newPage(b)
	x, y := tensor.Rand(128, 784), tensor.RandInt(10, 128)
	trainer := func(watched bool) func() float64 {
		tensor.Seed(1)
		model := nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
		opt := optim.Adam(nn.Params(model), 1e-5)
		if watched {
			Watch(opt)
		}
		return func() float64 {
			start := time.Now()
			for range 4 * longestGap {
				opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) })
			}
			tensor.Sync()
			return time.Since(start).Seconds()
		}
	}
	plain, watched := trainer(false), trainer(true)
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, watched()/plain())
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "watched/plain")
}
