package optim_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func benchmarkStep(b *testing.B, model nn.Layer, x, y T) {
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	opt := optim.Adam(nn.Params(model), 1e-3)
	b.ReportAllocs()
	for b.Loop() {
		opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(x), y) })
	}
}

func BenchmarkMLPStep(b *testing.B) {
	model := nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
	benchmarkStep(b, model, tensor.Randn(128, 784), tensor.RandInt(10, 128))
}

func BenchmarkCNNStep(b *testing.B) {
	model := nn.Sequential(
		nn.Conv2D(1, 32, 3), nn.ReLU(), nn.MaxPool2D(2),
		nn.Conv2D(32, 64, 3), nn.ReLU(), nn.MaxPool2D(2),
		nn.Flatten(), nn.Linear(64*7*7, 10),
	)
	benchmarkStep(b, model, tensor.Randn(64, 28, 28, 1), tensor.RandInt(10, 64))
}

// A residual layer adds its body's result to its input.
type residual struct{ body nn.Layer }

func (r residual) Forward(x T) T { return x.Add(r.body.Forward(x)) }

func BenchmarkTransformerStep(b *testing.B) {
	const width = 128
	layers := []nn.Layer{nn.Embedding(96, width)}
	for range 4 {
		layers = append(layers,
			residual{nn.Sequential(nn.LayerNorm(width), nn.MultiHeadAttention(width, 4, nn.Causal()))},
			residual{nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4*width), nn.GELU(), nn.Linear(4*width, width))})
	}
	model := nn.Sequential(append(layers, nn.LayerNorm(width), nn.Linear(width, 96))...)
	benchmarkStep(b, model, tensor.RandInt(96, 12, 64), tensor.RandInt(96, 12, 64))
}
