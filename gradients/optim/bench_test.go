package optim_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/alloc"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func BenchmarkMLPStep(b *testing.B) {
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	model := nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
	opt, x, y := optim.Adam(nn.Params(model), 1e-3), tensor.Randn(128, 784), tensor.RandInt(10, 128)
	b.ReportAllocs()
	for b.Loop() {
		opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) })
	}
}
