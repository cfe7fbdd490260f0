package tensor_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestOrderStatisticsThatSkipNaNWithPyTorch(t *testing.T) {
	nan := math.NaN()
	gaps := tensor.Of([][]float64{{3, nan, 1, 2, 8}, {nan, nan, nan, nan, nan}, {nan, 5, nan, -1, 0.5}})
	for axis, code := range []string{"0", "1"} {
		compareValues(t, "a.nanmedian("+code+").values", func(a T) T { return a.NaNMedian(axis) }, gaps)
		compareValues(t, "a.nanquantile(0.3, "+code+")", func(a T) T { return a.NaNQuantile(axis, 0.3) }, gaps)
	}
	sweep(t, "a.nanmedian(-1).values", func(a T) T { return a.NaNMedian(-1) }, wideFloats, dims{2, 3, 6}, dims{})
	sweep(t, "a.nanquantile(0.3, -1)", func(a T) T { return a.NaNQuantile(-1, 0.3) }, wideFloats, dims{2, 3, 6}, dims{})
}
