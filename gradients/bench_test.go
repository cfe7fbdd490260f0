package gradients_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// BenchmarkTapeChain records and differentiates 100 small ops.
func BenchmarkTapeChain(b *testing.B) {
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	x, w := tensor.Randn(16), tensor.Randn(16)
	grad := gradients.Grad(func(y *tensor.Tensor) *tensor.Tensor {
		for range 50 {
			y = y.Mul(w).Tanh()
		}
		return y.Sum()
	})
	b.ReportAllocs()
	for b.Loop() {
		grad(x)
	}
}
