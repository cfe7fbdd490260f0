package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The tests here have sizes that reach each of a kernel's paths. Small whole numbers keep sums exact.

func whole(shape ...int) T { return tensor.RandInt(7, shape...).Sub(3).As(tensor.Float32) }

func TestConvolutionsMatchPlainLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...int) int { return choices[r.IntN(len(choices))] }
	for trial := 0; trial < 150 && (trial < 25 || !testing.Short()); {
		batch, height, width, taps, stride, dilation := pick(1, 1, 3), pick(1, 2, 5, 14), pick(1, 2, 4, 15), pick(1, 2, 3), pick(1, 2), pick(1, 1, 2)
		groups, in, out, padding := pick(1, 1, 2, 9), pick(1, 3, 40), pick(1, 5, 70, 130), pick(0, 1, 3)
		reach := (taps-1)*dilation + 1
		if min(height, width)+2*padding < reach || batch*(height+2*padding)*(width+2*padding)*taps*taps*groups*in*out > 4e6 {
			continue
		}
		trial++
		x, w, bias := whole(batch, height, width, groups*in), whole(groups*out, taps, taps, in), whole(groups*out)
		window := tensor.Window{Stride: []int{stride}, Padding: []int{padding}, Dilation: []int{dilation}, Groups: groups}
		y := x.Conv(w, bias, window)
		seed, down, across := whole(y.Shape()...), y.Dim(1), y.Dim(2)
		_, grads := gradients.ValueAndGrad(func() T { return x.Conv(w, nil, window).Mul(seed) }, x, w)

		xs, ws, seeds := x.Float32s(), w.Float32s(), seed.Float32s()
		ys, byX, byW := bias.BroadcastTo(y.Shape()...).Float32s(), make([]float32, len(xs)), make([]float32, len(ws))
		for i := range ys {
			pixel, channel := i/(groups*out), i%(groups*out)
			for tap := range taps * taps {
				row, column := pixel/across%down*stride-padding+tap/taps*dilation, pixel%across*stride-padding+tap%taps*dilation
				for c := 0; c < in && row >= 0 && row < height && column >= 0 && column < width; c++ {
					j, k := (((pixel/across/down*height+row)*width+column)*groups+channel/out)*in+c, (channel*taps*taps+tap)*in+c
					ys[i], byX[j], byW[k] = ys[i]+xs[j]*ws[k], byX[j]+seeds[i]*ws[k], byW[k]+seeds[i]*xs[j]
				}
			}
		}
		if !slices.Equal(y.Float32s(), ys) || !slices.Equal(grads[0].Float32s(), byX) || !slices.Equal(grads[1].Float32s(), byW) {
			t.Fatalf("%v by %v with %+v, or a gradient of it, is wrong", x.Shape(), w.Shape(), window)
		}
	}
}

func TestLongRowsScanAsIntegersDo(t *testing.T) {
	x := tensor.RandInt(500, 5, 700)
	floats := x.As(tensor.Float32)
	if !slices.Equal(floats.CumSum(1).Ints(), x.CumSum(1).Ints()) {
		t.Error("the running sums differ")
	}
	if !slices.Equal(floats.ArgMax(1).Ints(), x.ArgMax(1).Ints()) || !slices.Equal(floats.ArgMin(1).Ints(), x.ArgMin(1).Ints()) {
		t.Error("the places of the extremes differ")
	}
	if got := tensor.Where(tensor.Arange(700).Equal(300), math.NaN(), floats).ArgMax(1).Ints(); !slices.Equal(got, slices.Repeat([]int{300}, 5)) {
		t.Errorf("NaN was found at %v", got)
	}
}

func TestSteppedAndSlicedRowsAreReadRightly(t *testing.T) {
	x := tensor.Arange(3*1301).As(tensor.Float32).Reshape(3, 1301)
	stepped, sliced := x.SliceStep(1, 0, 1301, 2).Neg().Ints(), x.Slice(1, 1, 1101).Sub(x.Slice(1, 0, 1100).At(0)).Ints()
	for i, got := range stepped {
		if got != -(i/651*1301 + i%651*2) {
			t.Fatalf("stepped element %d is %d", i, got)
		}
	}
	for i, got := range sliced {
		if got != i/1100*1301+1 {
			t.Fatalf("sliced element %d is %d", i, got)
		}
	}
}

func TestL2NormNeitherOverflowsNorUnderflows(t *testing.T) {
	for dtype, sizes := range map[tensor.DType][]float64{
		tensor.Float32: {0, 1e-38, 1e-20, 1e-12, 1, 1e17, 1e30, math.Inf(1)},
		tensor.Float64: {1e-300, 1e-150, 1, 1e152, 1e300},
	} {
		for _, size := range sizes {
			for _, side := range []int{2, 30, 300} {
				got, want := tensor.Ones(side, side).As(dtype).Mul(-size).L2Norm().Item(), size*float64(side)
				if got != want && !(math.Abs(got-want) <= 2e-6*want) {
					t.Errorf("%d² times %v in %v: got %v", side, size, dtype, got)
				}
			}
		}
	}
}

func TestBatchesOfTinyProducts(t *testing.T) {
	a, b := whole(40, 1, 7, 4), whole(30, 4, 3)
	if got, want := a.MatMul(b), a.As(tensor.Int64).MatMul(b.As(tensor.Int64)); !slices.Equal(got.Ints(), want.Ints()) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Along the first axis, these are composed of other ops.
func TestRowKernelsMatchTheirCompositions(t *testing.T) {
	for _, shape := range []tensor.Shape{{300, 3}, {7, 100}, {3, 1500}, {2, 70_000}} {
		x, indices := tensor.Randn(shape...).Mul(10), tensor.RandInt(2*shape[1], shape[0], 90).Sub(shape[1])
		if got, want := x.LogSumExp(1), x.T().LogSumExp(0); !(got.Sub(want).Abs().Max().Item() < 1e-5) {
			t.Errorf("LogSumExp of %v: got %v, want %v", shape, got, want)
		}
		if !slices.Equal(x.Gather(1, indices).Float32s(), x.T().Gather(0, indices.T()).T().Float32s()) {
			t.Errorf("Gather of %v is wrong", shape)
		}
	}
	inf := float32(math.Inf(1))
	x := tensor.Of([][]float32{{0, -20}, {-inf, -inf}, {inf, 0}, {-inf, 1}})
	if got := x.LogSumExp(1).Float32s(); !slices.Equal(got[1:], []float32{-inf, inf, 1}) || math.Abs(float64(got[0])/math.Exp(-20)-1) > 1e-6 {
		t.Errorf("LogSumExp of %v is %v", x, got)
	}
}

// Float32 and BFloat16 have these shortcuts, and the dtypes beside them do not.
func TestShortcutsMatchTheGeneralPaths(t *testing.T) {
	same := func(name string, got, want T) {
		t.Helper()
		if !got.Shape().Equal(want.Shape()) || !slices.EqualFunc(got.Float64s(), want.As(got.DType()).Float64s(), func(a, b float64) bool { return a == b || a != a && b != b }) {
			t.Errorf("%s gives %v, want %v", name, got, want)
		}
	}
	x := tensor.Where(whole(301, 203).Equal(0), math.NaN(), whole(301, 203))
	wide, column := x.As(tensor.Float64), whole(301, 1)
	for _, bounds := range [][2]float64{{-1, 2}, {2, -1}, {math.NaN(), 1}, {0, math.Inf(1)}} {
		same("Clip", x.Clip(bounds[0], bounds[1]), wide.Clip(bounds[0], bounds[1]))
	}
	same("a cube", x.Pow(3), wide.Pow(3))
	a, b := tensor.Randn(301, 203).As(tensor.BFloat16), tensor.Randn(301, 203).As(tensor.BFloat16)
	for name, op := range map[string]func(T, tensor.Operand) T{"Add": T.Add, "Sub": T.Sub, "Mul": T.Mul, "Pow": T.Pow} {
		same(name+" of a column", op(x, column.Abs()), op(wide, column.Abs()))
		same(name+" in BFloat16", op(a, b), op(a.As(tensor.Float32), b))
	}
}

func TestDeepProductsAndSplitReductionsAreExact(t *testing.T) {
	for _, shape := range [][3]int{{3, 513, 5}, {200, 1500, 300}, {2, 70_001, 3}} {
		a, b := whole(shape[1], shape[0]), whole(shape[1], shape[2])
		if got, want := a.T().MatMul(b), a.T().Flatten().Reshape(shape[0], -1).MatMul(b); !slices.Equal(got.Ints(), want.Ints()) {
			t.Errorf("the product of shape %v is %v, want %v", shape, got, want)
		}
	}
	// Long products: a batch that broadcasts, and a result too large for two pieces at once.
	for _, shapes := range [][2][]int{{{3, 1, 2, 40_000}, {2, 40_000, 3}}, {{370, 17_000}, {17_000, 370}}} {
		a, b := whole(shapes[0]...), whole(shapes[1]...)
		got := a.MatMul(b).Slice(-2, 0, 2)
		if want := a.Slice(-2, 0, 2).As(tensor.Int64).MatMul(b.As(tensor.Int64)); !slices.Equal(got.Ints(), want.Ints()) {
			t.Errorf("the product of shapes %v is %v, want %v", shapes, got, want)
		}
	}
	tall, weight := whole(1000, 40), whole(70, 40) // in many blocks, which share a packed slab
	if got, want := tall.MatMul(weight.T()), tall.As(tensor.Int64).MatMul(weight.T().As(tensor.Int64)); !slices.Equal(got.Ints(), want.Ints()) {
		t.Errorf("a tall product is %v, want %v", got, want)
	}
	x := whole(8, 3, 4, 64)
	if !slices.Equal(x.Sum(0, 2, 3).Ints(), x.Sum(3).Sum(2).Sum(0).Ints()) || !slices.Equal(x.Max(1, 3).Ints(), x.Max(3).Max(1).Ints()) ||
		!slices.Equal(x.Mean(0, 3).Mul(8*64).Ints(), x.Sum(3).Sum(0).Ints()) {
		t.Error("a reduction over axes that lie apart differs from one axis at a time")
	}
}

func TestALargeScatterMatchesAProduct(t *testing.T) {
	table, ids, seed := whole(700, 160), tensor.RandInt(700, 900), whole(900, 160)
	_, grads := gradients.ValueAndGrad(func() T { return table.Take(0, ids).Mul(seed) }, table)
	if want := tensor.Arange(700).Unsqueeze(1).Equal(ids).As(tensor.Float32).MatMul(seed); !slices.Equal(grads[0].Ints(), want.Ints()) {
		t.Errorf("got %v, want %v", grads[0], want)
	}
}
