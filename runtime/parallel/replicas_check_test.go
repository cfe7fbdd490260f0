package parallel_test

import (
	"testing"

	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestMeanIsRightOrRefused(t *testing.T) {
	type T = *tensor.Tensor
	replicas := parallel.NewReplicas(tensor.Variable(tensor.Zeros().To(parallel.Device("CPU:0", "CPU:1"))))
	batch := tensor.Arange(18).Reshape(6, 3).As(tensor.Float32)
	for _, test := range []struct {
		refusal string
		f       func(x T) T
	}{
		{"a sum", func(x T) T { return x.Square().Sum().Add(1) }},
		{"a sum", func(x T) T { return x.Mul(2).Softmax(1).Log().Sum() }},
		{"no mean", func(x T) T { return x.Mean().Sqrt().Mul(2) }},
		{"no mean", func(x T) T { return x.Max() }},
		{"no mean", func(x T) T { return x.Mul(x.Greater(4)).Sum().Div(x.Greater(4).Sum()) }},
		{"", func(x T) T { return x.Sum().Div(x.Dim(0)) }},
		{"", func(x T) T { return x.Div(x.Dim(0)).Abs().Sum() }},
		{"", func(x T) T { return x.Mean(0).Sum().Add(x.Max(1).Sqrt().Mean()) }},
		{"", func(x T) T { return x.L2Norm().Square().Div(x.Size()) }},
		{"", func(x T) T {
			sum := tensor.Zeros()
			for _, row := range x.Unstack(0) {
				sum = sum.Add(row.Sum().Sqrt())
			}
			return sum.Div(x.Dim(0))
		}},
	} {
		mean := func() T { return replicas.Mean(func(b []T) T { return test.f(b[0]) }, batch) }
		if test.refusal == "" {
			needNear(t, "the mean", mean(), test.f(batch))
		} else {
			needRefusal(t, test.refusal, func() { mean() })
		}
	}
}
