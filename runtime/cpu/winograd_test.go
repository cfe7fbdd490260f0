package cpu_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// Float64 never takes Winograd's way. With small integers, both ways are exact.
func TestWinogradAgreesWithThePlainConvolution(t *testing.T) {
	tensor.Seed(1)
	integers := func(shape ...int) *tensor.Tensor { return tensor.RandInt(7, shape...).Sub(3).As(tensor.Float32) }
	wide := func(x *tensor.Tensor) *tensor.Tensor {
		if x == nil {
			return nil
		}
		return x.As(tensor.Float64)
	}
	for i, c := range []struct {
		batch, height, width, taps int
		padding                    []int
	}{
		{1, 12, 12, 3, []int{1}}, {3, 7, 7, 3, []int{1}}, {2, 23, 14, 3, nil}, {1, 11, 30, 1, []int{2, 0, 0, 0}},
		{1, 9, 13, 2, []int{0, 5, 3, 4}}, {1, 6, 140, 3, []int{1, 1, 0, 2}},
	} {
		x, weight, window := integers(c.batch, c.height, c.width, 32), integers(33, 3, c.taps, 32), tensor.Window{Padding: c.padding}
		var bias *tensor.Tensor
		if i%2 == 0 {
			bias = integers(33)
		}
		infinite := tensor.Where(tensor.Arange(x.Size()).Reshape(x.Shape()...).Equal(x.Size()/2), math.Inf(1), x)
		for _, x := range []*tensor.Tensor{x, infinite} {
			got, want := wide(x.Conv(weight, bias, window)), wide(x).Conv(wide(weight), wide(bias), window)
			if !got.Equal(want).Or(got.IsNaN().And(want.IsNaN())).All().Bools()[0] {
				t.Errorf("%+v: got %v, want %v", c, got, want)
			}
		}
	}
}
