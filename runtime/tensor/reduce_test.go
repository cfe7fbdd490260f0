package tensor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestReductionsAgreeWithPyTorch(t *testing.T) {
	for code, both := range map[string][2]func(T, ...int) T{
		"a.sum(%s)": {T.Sum, T.SumKeep}, "a.mean(%s)": {T.Mean, T.MeanKeep}, "a.amax(%s)": {T.Max, T.MaxKeep},
		"a.amin(%s)": {T.Min, T.MinKeep}, "a.var(%s, correction=0)": {T.Var, T.VarKeep}, "a.std(%s, correction=0)": {T.Std, T.StdKeep},
		"torch.linalg.vector_norm(a, %s)": {T.L2Norm, T.L2NormKeep}, "a.logsumexp(%s)": {T.LogSumExp, T.LogSumExpKeep},
		"a.any(%s)": {T.Any, T.AnyKeep}, "a.all(%s)": {T.All, T.AllKeep},
	} {
		sweep(t, fmt.Sprintf(code, "dim=-1"), func(a T) T { return both[0](a, -1) }, allFloats, anyShape...)
		for _, axes := range [][]int{{0}, {1}, {-1}, {2, 0}, {0, 1, 2}} {
			dims := "dim=" + strings.ReplaceAll(fmt.Sprint(axes), " ", ",")
			compare(t, fmt.Sprintf(code, dims), func(a T) T { return both[0](a, axes...) }, randn(3, 70, 9))
			compare(t, fmt.Sprintf(code, dims+", keepdim=True"), func(a T) T { return both[1](a, axes...) }, randn(9, 4, 3).As(tensor.Float64).T())
		}
	}
	for _, shape := range [][]int{{2, 70000}, {70, 2100}} { // several chunks, and several strips
		compareValues(t, "a.sum(0)", func(a T) T { return a.Sum(0) }, tensor.RandInt(100, shape...).As(tensor.Uint8))
		compareValues(t, "a.mean(1)", func(a T) T { return a.Mean(1) }, randn(shape...))
	}
	withZeros := floats(1, 0, 2, 3, 0, 0, 2, 3, 4).Reshape(3, 3)
	compare(t, "a.prod(1)", func(a T) T { return a.Prod(1) }, withZeros)
	compare(t, "a.cumprod(0)", func(a T) T { return a.CumProd(0) }, withZeros)
	compare(t, "a.amax(1)", func(a T) T { return a.Max(1) }, floats(1, 3, 3, 2, 2, 2).Reshape(2, 3))
	compare(t, "a.cumsum(1)", func(a T) T { return a.CumSum(1) }, randn(2, 3, 4))
	compare(t, "a.softmax(0)", func(a T) T { return a.Softmax(0) }, randn(20, 3, 2).Mul(10))
	compare(t, "a.log_softmax(-1)", func(a T) T { return a.LogSoftmax(-1) }, randn(3, 20).Mul(100))
	compare(t, "a.softmax(0)", func(a T) T { return a.Softmax(0) }, randn())
	compare(t, "a.argmax(0)", func(a T) T { return a.ArgMax(0) }, randn(5, 3, 2))
	compare(t, "a.argmin(0)", func(a T) T { return a.ArgMin(0) }, floats(1, nan, 0, nan))
	compare(t, "a.var(correction=0)", func(a T) T { return a.Var() }, complexes(5))
	compare(t, "a.logsumexp(0)", func(a T) T { return a.LogSumExp(0) }, randn(0, 2))
	compare(t, "a.norm(dim=0)", func(a T) T { return a.L2Norm(0) }, randn(0, 2))
	compare(t, "a.mean(0)", func(a T) T { return a.Mean(0) }, randn(0, 2))
	compare(t, "a.prod()", func(a T) T { return a.Prod() }, randn(0, 2))
}
