package cpu_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// TestLayouts checks copies, broadcasts and reductions of permuted views, large
// enough to be cut into tasks, against plain indexing. Small whole numbers keep sums exact.
func TestLayouts(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	lengths := []int{1, 2, 3, 5, 8, 17, 40, 130, 1030, 9000}
	for trial := 0; trial < 250 && (trial < 30 || !testing.Short()); {
		stored := tensor.Shape{lengths[r.IntN(10)], lengths[r.IntN(10)], lengths[r.IntN(10)]}
		if stored.Size() > 200_000 {
			continue
		}
		trial++
		order, shape, strides := r.Perm(3), make([]int, 3), make([]int, 3)
		for i, axis := range order {
			shape[i], strides[i] = stored[axis], stored[axis+1:].Size()
		}
		axes, kept := r.Perm(3)[:1+r.IntN(3)], slices.Clone(shape)
		for _, axis := range axes {
			kept[axis] = 1
		}
		dtype := []tensor.DType{tensor.Float32, tensor.Float64, tensor.Int32}[trial%3]
		source := tensor.RandInt(19, stored...).As(dtype)
		x, data := source.Permute(order...), source.Float64s()
		values, places := make([]float64, len(data)), make([]int, len(data))
		sums, maxes := make([]float64, tensor.Shape(kept).Size()), make([]float64, tensor.Shape(kept).Size())
		for n := range values {
			i, j, k := n/shape[2]/shape[1], n/shape[2]%shape[1], n%shape[2]
			place := (i%kept[0]*kept[1]+j%kept[1])*kept[2] + k%kept[2]
			values[n], places[n] = data[i*strides[0]+j*strides[1]+k*strides[2]], place
			sums[place], maxes[place] = sums[place]+values[n], max(maxes[place], values[n])
		}
		check := func(what string, got T, want []float64) {
			if !slices.Equal(got.Float64s(), want) {
				t.Fatalf("%s of %v %v, permuted by %v, along %v, is wrong", what, dtype, stored, order, axes)
			}
		}
		check("a copy", x, values)
		check("the sum", x.Sum(axes...), sums)
		check("the maximum", x.Max(axes...), maxes)
		for n, place := range places {
			values[n] -= maxes[place]
		}
		check("a broadcast", x.Sub(x.MaxKeep(axes...)), values)
	}
}

func TestLongRowsSortAsInDoublePrecision(t *testing.T) {
	x := tensor.Randn(3, 500).Mul(3).Round()
	x = tensor.Concat(1, x, x.Log(), x.Reciprocal(), tensor.Randn(3, 500)) // ties, zeros of both signs, NaN and infinities
	for _, sort := range []func(T, int) T{T.ArgSort, T.ArgSortDescending} {
		if !slices.Equal(sort(x, 1).Ints(), sort(x.As(tensor.Float64), 1).Ints()) {
			t.Error("the orders differ")
		}
	}
}
