package tensor_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestSpecialFunctionsAgreeWithPyTorch(t *testing.T) {
	double := wideFloats[1:]
	sweep(t, "a.hypot(b)", T.Hypot, allFloats, anyShape...)
	sweep(t, "a.xlogy(b * b + 1)", func(a, b T) T { return a.XLogY(b.Square().Add(1)) }, allFloats, anyShape...)
	sweep(t, "(a.sin() * 0.9).erfinv()", func(a T) T { return a.Sin().Mul(0.9).ErfInv() }, wideFloats, anyShape...)
	sweep(t, "a.lgamma()", T.LogGamma, double, anyShape...)
	sweep(t, "a.exp2()", T.Exp2, reals, anyShape...)
	sweep(t, "a.sigmoid().logit()", func(a T) T { return a.Sigmoid().Logit() }, wideFloats, anyShape...)
	sweep(t, "a.sinc()", T.Sinc, inexact, anyShape...)
	sweep(t, "a.angle()", T.Angle, inexact, anyShape...)
	sweep(t, "F.leaky_relu(a, 0.2)", func(a T) T { return a.LeakyReLU(0.2) }, allFloats, anyShape...)
	sweep(t, "F.elu(a, 1.5)", func(a T) T { return a.ELU(1.5) }, allFloats, anyShape...)
	sweep(t, "a.lerp(b, c)", T.Lerp, inexact, anyShape...)
	sweep(t, "a.lerp(b, 0.7)", func(a, b T) T { return a.Lerp(b, 0.7) }, allFloats, anyShape...)
	sweep(t, "a.isclose(b, 0.3, 0.6)", func(a, b T) T { return a.IsClose(b, 0.3, 0.6) }, inexact, anyShape...)
	sweep(t, "a.clamp(b - 1, b + 1)", func(a, b T) T { return a.Clip(b.Sub(1), b.Add(1)) }, wideFloats, anyShape...)
	sweep(t, "a / b", T.DivNoNaN, inexact, anyShape...)
	for code, f := range map[string]any{"a & b": T.BitAnd, "a | b": T.BitOr, "a ^ b": T.BitXor, "~a": T.BitNot} {
		sweep(t, code, f, append(dtypes{tensor.Bool}, integers...), anyShape...)
	}
	compare(t, "a.digamma()", T.Digamma, floats(0.01, 0.5, 1, 7, 30, 1e6, -0.3, -7.75))
	edges := floats(0, 1, -1, 0.5, 2.5, -2.5, 1e-30, 0.01, 100, inf, -inf, nan)
	for code, f := range map[string]func(T) T{
		"a.digamma()": T.Digamma, "a.lgamma()": T.LogGamma, "a.erfinv()": T.ErfInv, "a.logit()": T.Logit, "a.sinc()": T.Sinc, "a.exp2()": T.Exp2,
		"a.nan_to_num(1, 2, 3)": func(a T) T { return a.NaNToNum(1, 2, 3) },
	} {
		compareValues(t, code, f, edges.As(tensor.Float64))
	}
	for code, f := range map[string]any{
		"a.hypot(b)": T.Hypot, "a.xlogy(b)": T.XLogY, "a.isclose(b, 1e-5, 1e-8)": func(a, b T) T { return a.IsClose(b, 1e-5, 1e-8) },
		"a.clamp(b, b + 1)": func(a, b T) T { return a.Clip(b, b.Add(1)) },
	} {
		compareValues(t, code, f, edges, edges.Unsqueeze(1))
	}
}

func TestStatisticsAgreeWithPyTorch(t *testing.T) {
	some, ties := []dims{{3, 6}, {}, {0, 2}}, floats(1, 3, 3, nan, 2, 2, 0, 2).Reshape(2, 4)
	sweep(t, "torch.linalg.vector_norm(a, 1)", func(a T) T { return a.Norm(1) }, inexact, anyShape...)
	sweep(t, "torch.linalg.vector_norm(a, 2, -1)", func(a T) T { return a.Norm(2, -1) }, allFloats, anyShape...)
	sweep(t, "torch.linalg.vector_norm(a, 3, 0, True)", func(a T) T { return a.NormKeep(3, 0) }, inexact, anyShape...)
	sweep(t, "torch.linalg.vector_norm(a, torch.inf, -1)", func(a T) T { return a.Norm(math.Inf(1), -1) }, inexact, some...)
	sweep(t, "a.count_nonzero()", func(a T) T { return a.CountNonZero() }, everything, anyShape...)
	sweep(t, "a.diff(dim=0)", func(a T) T { return a.Diff(0) }, numbers, matrices...)
	sweep(t, "a.cummax(-1).values", func(a T) T { return a.CumMax(-1) }, reals, anyShape...)
	sweep(t, "a.cummin(0).values", func(a T) T { return a.CumMin(0) }, reals, anyShape...)
	sweep(t, "a.logcumsumexp(-1)", func(a T) T { return a.LogCumSumExp(-1) }, wideFloats, anyShape...)
	sweep(t, "a.median(-1).values", func(a T) T { return a.Median(-1) }, append(dtypes{tensor.Int16}, wideFloats...), some...)
	sweep(t, "a.quantile(0.3, -1)", func(a T) T { return a.Quantile(-1, 0.3) }, wideFloats, dims{2, 3, 6}, dims{})
	sweep(t, "a.prod(0, True)", func(a T) T { return a.ProdKeep(0) }, numbers, anyShape...)
	compare(t, "a.nansum(1)", func(a T) T { return a.NaNSum(1) }, ties)
	compare(t, "a.nanmean(0)", func(a T) T { return a.NaNMean(0) }, ties)
	compare(t, "a.cummax(1).values", func(a T) T { return a.CumMax(1) }, ties)
	compareValues(t, "a.median(1).values", func(a T) T { return a.Median(1) }, ties)
	compareValues(t, "a.quantile(0.5, 1)", func(a T) T { return a.Quantile(1, 0.5) }, ties)
}
