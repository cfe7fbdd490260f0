package tensor_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// near demands closeness relative to each value's own size, however small that is.
func near(t *testing.T, what string, got T, tolerance float64, want ...float64) {
	t.Helper()
	values := got.Float64s()
	for i := range want {
		if len(values) != len(want) || values[i] != want[i] && !(math.Abs(values[i]/want[i]-1) <= tolerance) {
			t.Errorf("%s: got %v, want %v", what, values, want)
			return
		}
	}
}

func TestSingularitiesOverflowsAndTies(t *testing.T) {
	type v = []float64
	pair := func(f func(T, tensor.Operand) T) func(T) T { return func(x T) T { return f(x.At(0), x.At(1)) } }
	square := func(f func(T) T) func(T) T { return func(x T) T { return f(x.Reshape(2, 2)) } }
	low, tiny := math.Inf(-1), math.Exp(-30)
	for name, c := range map[string]struct {
		f              func(T) T
		x, value, grad v
	}{
		"Hypot at 0":       {pair(T.Hypot), v{0, 0}, v{0}, v{0, 0}},
		"huge Hypot":       {pair(T.Hypot), v{3e30, 4e30}, v{5e30}, v{0.6, 0.8}},
		"huge Atan2":       {pair(T.Atan2), v{1e30, 1e30}, v{math.Pi / 4}, v{5e-31, -5e-31}},
		"tiny Atan2":       {pair(T.Atan2), v{1e-30, 1e-30}, v{math.Pi / 4}, v{5e29, -5e29}},
		"XLogY at 0":       {pair(T.XLogY), v{0, 0}, v{0}, v{0, 0}},
		"DivNoNaN":         {pair(T.DivNoNaN), v{2, 2}, v{1}, v{0.5, -0.5}},
		"tied Minimum":     {pair(T.Minimum), v{2, 2}, v{2}, v{0.5, 0.5}},
		"Sinc at 0":        {T.Sinc, v{0, 1e-6}, v{1, 1}, v{0, -math.Pi * math.Pi / 3e6}},
		"Logit near half":  {T.Logit, v{0.5 + 0x1p-20}, v{0x1p-18}, v{4}},
		"huge ELU":         {func(x T) T { return x.ELU(1) }, v{200, -1e-20}, v{200, -1e-20}, v{1, 1}},
		"Norm at 0":        {func(x T) T { return x.Norm(3).Add(x.Norm(0.5)) }, v{0, 0}, v{0}, v{0, 0}},
		"huge Norm":        {func(x T) T { return x.Norm(5) }, v{1e30, 0}, v{1e30}, v{1, 0}},
		"tied Norm":        {func(x T) T { return x.Norm(-low) }, v{2, -2}, v{2}, v{0.5, -0.5}},
		"tied Sort":        {func(x T) T { return x.Sort(0).At(0) }, v{1, 1}, v{1}, v{1, 0}},
		"LogCumSumExp":     {func(x T) T { return x.LogCumSumExp(0).At(-1) }, v{low, low, 900}, v{900}, v{0, 0, 1}},
		"small LogSumExp":  {func(x T) T { return x.LogSumExp() }, v{0, -30}, v{tiny}, v{1, tiny}},
		"tied LogSumExp":   {func(x T) T { return x.LogSumExp() }, v{900, 900}, v{900 + math.Ln2}, v{0.5, 0.5}},
		"overwritten":      {func(x T) T { return tensor.Zeros(1).Scatter(0, tensor.Of([]int{0, 0}), x) }, v{1, 2}, v{2}, v{0, 1}},
		"singular Det":     {square(T.Det), v{1, 2, 2, 4}, v{0}, v{4, -2, -2, 1}},
		"Det of 0":         {square(T.Det), v{0, 0, 0, 0}, v{0}, v{0, 0, 0, 0}},
		"huge LogDet":      {square(T.LogDet), v{1e30, 0, 0, 1e30}, v{60 * math.Ln10}, v{1e-30, 0, 0, 1e-30}},
		"tied eigenvalues": {square(func(x T) T { w, _ := x.Eigh(); return w }), v{2, 0, 0, 2}, v{2, 2}, v{1, 0, 0, 1}},
		"tied SVD":         {square(func(x T) T { _, s, _ := x.SVD(); return s }), v{2, 0, 0, 2}, v{2, 2}, v{1, 0, 0, 1}},
		"exact Lerp":       {func(x T) T { return x.At(0).Lerp(x.At(1), 1) }, v{1e20, 1}, v{1}, v{0, 1}},
	} {
		x := tensor.Of(c.x).As(tensor.Float32)
		value, grads := gradients.ValueAndGrad(func() T { return c.f(x) }, x)
		near(t, name, value, 1e-5, c.value...)
		near(t, name+": gradient", grads[0], 1e-5, c.grad...)
	}
	near(t, "Acos near 1", tensor.Of(1-0x1p-50).Acos(), 1e-14, 0x1p-24/math.Sqrt2)
	near(t, "Sinh and Cosh near overflow", tensor.Of(-710.0).Sinh().Div(tensor.Of(710.0).Cosh()), 1e-14, -1)
	near(t, "Det with huge pivots", tensor.Of([]float64{1e200, 1e200, 1e-200, 1e-200}).DiagEmbed(0).Det(), 1e-14, 1)
	near(t, "curvature of Sinc", gradients.Grad(gradients.Grad(T.Sinc))(floats(0)), 1e-6, -math.Pi*math.Pi/3)
	near(t, "curvature of LogSumExp", gradients.Grad(func(x T) T {
		return gradients.Grad(func(x T) T { return x.LogSumExp() })(x).At(0)
	})(floats(3, 3)), 1e-6, 0.25, -0.25)
	near(t, "trigamma", gradients.Grad(T.Digamma)(tensor.Of([]float64{1, -0.5})), 1e-13, math.Pi*math.Pi/6, math.Pi*math.Pi/2+4)
}

func TestLongSums(t *testing.T) {
	if testing.Short() {
		t.Skip("sums millions of elements")
	}
	const n = 1 << 20
	for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 5e-6, tensor.Float16: 2e-3, tensor.BFloat16: 1e-2} {
		x := tensor.Full(0.01).As(dtype).BroadcastTo(n)
		step, same := x.At(0).Item(), tensor.Full(0).BroadcastTo(n)
		swings := tensor.Stack(1, x, x.Neg())
		for what, c := range map[string]struct {
			got  T
			want float64
		}{
			"Sum": {x.Sum(), n * step}, "CumSum": {x.CumSum(0).At(-1), n * step}, "NaNMean": {x.NaNMean(), step},
			"Std": {swings.Std(), step}, "Var": {swings.Var(), step * step}, "L2Norm": {x.L2Norm(), 1024 * step}, "Norm": {x.Norm(4), 32 * step},
			"Dot": {x.Dot(x), n * step * step}, "Einsum": {tensor.Einsum("i,i", x, x), n * step * step}, "LogSumExp": {x.LogSumExp(), step + math.Log(n)},
			"MatMul":     {x.MatMul(x), n * step * step},
			"ScatterAdd": {x.Slice(0, 0, 1).ScatterAdd(0, same, x), (n + 1) * step},
		} {
			near(t, what+" of "+dtype.String(), c.got, tolerance, c.want)
		}
	}
	halves := tensor.Ones(100000).As(tensor.Float16)
	near(t, "a wide scalar's gradient", gradients.Grad(func(s T) T { return halves.Mul(s) })(tensor.Ones()), 0, 100000)
}
