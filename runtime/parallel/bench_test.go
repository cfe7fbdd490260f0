package parallel_test

import (
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// BenchmarkComponents times work on two components, beside the same work on one device.
func BenchmarkComponents(b *testing.B) {
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	small, large := tensor.Ones(16), tensor.Ones(512, 512)
	for _, d := range []tensor.Device{"CPU:0", pair} {
		small, large := small.To(d), large.To(d)
		for _, c := range []struct {
			name string
			f    func() T
		}{
			{"SmallAdd", func() T { return small.Add(small) }},
			{"MatMul", func() T { return large.MatMul(large) }},
			{"AllReduce", func() T { return parallel.AllReduce(large, parallel.Mean) }},
		} {
			b.Run(c.name+"/"+string(d), func(b *testing.B) {
				for b.Loop() {
					c.f()
				}
			})
		}
	}
}
