package tensor_test

import (
	"testing"

	"github.com/gonabla/gonabla/internal/alloc"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func BenchmarkOps(b *testing.B) {
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	small, large, other := tensor.Randn(16), tensor.Rand(1<<24), tensor.Rand(1<<24)
	rows, square := tensor.Rand(2048, 2048), tensor.Rand(1024, 1024)
	for _, c := range []struct {
		name string
		op   func()
	}{
		{"add_small", func() { small.Add(small) }},
		{"scale_small", func() { small.Mul(2) }},
		{"add_large", func() { large.Add(other) }},
		{"exp_large", func() { large.Exp() }},
		{"sum_large", func() { large.Sum() }},
		{"softmax", func() { rows.Softmax(-1) }},
		{"matmul", func() { square.MatMul(square) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.op()
			}
		})
	}
}
