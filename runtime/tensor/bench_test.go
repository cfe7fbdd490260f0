package tensor_test

import (
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func benchmark(b *testing.B, name string, op func(x, y T) T, shape ...int) {
	b.Run(name, func(b *testing.B) {
		defer alloc.Poison.Store(alloc.Poison.Swap(false))
		x, y := tensor.Rand(shape...), tensor.Rand(shape...)
		for range 5 { // so that the buffers are warm
			op(x, y)
		}
		b.ReportAllocs()
		for b.Loop() {
			op(x, y)
		}
	})
}

func BenchmarkOps(b *testing.B) {
	add := func(x, y T) T { return x.Add(y) }
	benchmark(b, "add_small", add, 16)
	benchmark(b, "scale_small", func(x, _ T) T { return x.Mul(2) }, 16)
	benchmark(b, "add_large", add, 1<<24)
	benchmark(b, "exp_large", func(x, _ T) T { return x.Exp() }, 1<<24)
	benchmark(b, "sum_large", func(x, _ T) T { return x.Sum() }, 1<<24)
	benchmark(b, "softmax", func(x, _ T) T { return x.Softmax(-1) }, 2048, 2048)
	benchmark(b, "matmul", T.MatMul, 1024, 1024)
}
