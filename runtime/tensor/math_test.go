package tensor_test

import (
	"math"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

var (
	inf = float32(math.Inf(1))
	nan = float32(math.NaN())
)

func TestFunctionsAgreeWithPyTorch(t *testing.T) {
	// A code that ends in * is defined for complex numbers too.
	for code, f := range map[string]func(T) T{
		"-a*": T.Neg, "a.abs()*": T.Abs, "a.sgn()*": T.Sign, "a.square()*": T.Square, "a.sqrt()*": T.Sqrt, "a.rsqrt()*": T.Rsqrt,
		"a.exp()*": T.Exp, "a.expm1()*": T.Expm1, "a.log()*": T.Log, "a.log1p()*": T.Log1p, "a.log2()*": T.Log2, "a.log10()*": T.Log10,
		"a.sin()*": T.Sin, "a.cos()*": T.Cos, "a.tan()*": T.Tan, "a.asin()*": T.Asin, "a.acos()*": T.Acos, "a.atan()*": T.Atan,
		"a.sinh()*": T.Sinh, "a.cosh()*": T.Cosh, "a.tanh()*": T.Tanh, "a.asinh()*": T.Asinh, "a.acosh()*": T.Acosh, "a.atanh()*": T.Atanh,
		"a.reciprocal()*": T.Reciprocal, "a.conj()*": T.Conj, "a.real*": T.Real, "a.isnan()*": T.IsNaN, "a.isinf()*": T.IsInf,
		"a.isfinite()*": T.IsFinite, "a.logical_not()*": T.Not, "a.erf()": T.Erf, "a.erfc()": T.Erfc, "a.sigmoid()": T.Sigmoid,
		"F.softplus(a)": T.Softplus, "F.logsigmoid(a)": T.LogSigmoid, "a.relu()": T.ReLU, "F.silu(a)": T.SiLU,
		"F.gelu(a)":                     T.ExactGELU,
		"F.gelu(a, approximate='tanh')": T.GELU, "a.floor()": T.Floor, "a.ceil()": T.Ceil, "a.round()": T.Round, "a.trunc()": T.Trunc,
	} {
		code, takesComplex := strings.CutSuffix(code, "*")
		x := tensor.Rand(3, 7).Mul(0.7).Add(0.1)
		if code == "a.acosh()" {
			x = x.Add(1)
		}
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16} {
			compare(t, code, f, x.As(dtype).T())
		}
		if takesComplex {
			compare(t, code, f, complexes(5).As(tensor.Complex128))
			compare(t, code, f, complexes(5))
		}
		for _, shape := range anyShape[1:] {
			compare(t, code, f, x.At(0, 0).BroadcastTo(shape...))
		}
		edges := floats(0, 1, -1, 0.5, 2.5, -2.5, 1e-30, 80, -80, 100, -100, nan)
		if !strings.Contains(code, "gelu") { // PyTorch misses the limit at -Inf
			edges = tensor.Concat(0, edges, floats(inf, -inf))
		}
		compareValues(t, code, f, edges)
		compareValues(t, code, f, edges.As(tensor.Float64))
	}
}

func TestArithmeticAgreesWithPyTorch(t *testing.T) {
	for code, f := range map[string]func(T, tensor.Operand) T{
		"a + b*": T.Add, "a - b*": T.Sub, "a * b*": T.Mul, "a / b*": T.Div, "a ** b*": T.Pow, "a == b*": T.Equal, "a != b*": T.NotEqual,
		"a % b": T.Mod, "a.div(b, rounding_mode='floor')": T.FloorDiv, "a.atan2(b)": T.Atan2, "a.maximum(b)": T.Maximum,
		"a.minimum(b)": T.Minimum, "a < b": T.Less, "a <= b": T.LessEqual, "a > b": T.Greater, "a >= b": T.GreaterEqual,
		"a.logical_and(b)": T.And, "a.logical_or(b)": T.Or, "a.logical_xor(b)": T.Xor,
	} {
		code, takesComplex := strings.CutSuffix(code, "*")
		compare(t, code, f, tensor.Rand(2, 1, 3).Add(0.5), randn(4, 1))
		compare(t, code, f, tensor.Rand(3).Add(0.5), randn(3).As(tensor.Float64))
		compare(t, code, f, tensor.Of([]int32{7, -7, 2, 0}), tensor.Of([][]int8{{2}, {3}}))
		compare(t, code, f, tensor.Rand().Add(0.5), randn())
		compare(t, code, f, tensor.Rand(1, 2).T().Add(0.5), randn(0))
		compare(t, code, f, floats(0.5, 1.5, 2.75).As(tensor.BFloat16), floats(2, -1.25, 0.5).As(tensor.Float16))
		edges := floats(0, 1, -1, 2.5, inf, -inf, nan)
		compareValues(t, code, f, edges, edges.Unsqueeze(1))
		if takesComplex {
			compare(t, code, f, complexes(2, 3), complexes(3))
			compare(t, code, f, tensor.Rand(3).Add(0.5), complexes(3))
		}
	}
	compare(t, "a.logaddexp(b)", T.LogAddExp, randn(5).Mul(50), randn(5).Mul(50))
	compare(t, "a.imag", T.Imag, complexes(3))
	compare(t, "torch.complex(a, b)", tensor.Complex, randn(3), randn(3))
	compare(t, "a.clamp(-1, 0.5)", func(a T) T { return a.Clip(-1, 0.5) }, floats(-2, -0.9, 0, 0.4, 3))
	compare(t, "torch.where(a > 0, b, 2.5)", func(a, b T) T { return tensor.Where(a.Greater(0), b, 2.5) }, randn(4, 1), randn(3))
}

func TestPromotionAgreesWithPyTorch(t *testing.T) {
	dtypes := []tensor.DType{tensor.Bool, tensor.Uint8, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64,
		tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128}
	for _, first := range dtypes {
		a := floats(0, 3, 100).As(first)
		for _, second := range dtypes {
			compare(t, "a * b", T.Mul, a, floats(1, 2, 3).As(second))
			compareValues(t, "torch.where(a != 0, a, b)", func(a, b T) T { return tensor.Where(a.NotEqual(0), a, b) }, a, a.As(second))
			compareValues(t, "torch.cat([a, b])", func(a, b T) T { return tensor.Concat(0, a, b) }, a, a.As(second))
			compareValues(t, "a.to(b.dtype)", func(a, b T) T { return a.As(b.DType()) }, a, a.As(second))
			if first != tensor.Float16 || second < tensor.Complex64 { // PyTorch has a complex32, and we do not
				compareValues(t, "a * b", T.Mul, a, tensor.Full(3).As(second))
			}
		}
		for code, number := range map[string]any{"a * 3": 3, "a * 300": 300, "a * 0.1": 0.1, "a * True": true} {
			compareValues(t, code, func(a T) T { return a.Mul(number) }, a)
		}
		compareValues(t, "a / 2", func(a T) T { return a.Div(2) }, a)
		compareValues(t, "a.sum()", func(a T) T { return a.Sum() }, a)
		compareValues(t, "a.cumsum(0)", func(a T) T { return a.CumSum(0) }, a)
	}
	compareValues(t, "a * 1e6", func(a T) T { return a.Mul(1e6) }, floats(0.001).As(tensor.Float16))
	compareValues(t, "a == 0.1", func(a T) T { return a.Equal(0.1) }, floats(0.1).As(tensor.Float16))
}
