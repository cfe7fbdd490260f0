package gradients_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// These are singularities, overflows, ties, broadcasts and cancellations that are easy to get wrong.
func TestHardGradients(t *testing.T) { bothWays(t, testHardGradients) }

func testHardGradients(t *testing.T, way way) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	type v = []float32
	for name, c := range map[string]struct {
		f              func(T) T
		x, value, grad v
	}{
		"norm at 0":      {func(x T) T { return x.L2Norm() }, v{0}, v{0}, v{0}},
		"huge norm":      {func(x T) T { return x.L2Norm() }, v{3e30, 4e30}, v{5e30}, v{0.6, 0.8}},
		"tiny norm":      {func(x T) T { return x.L2Norm() }, v{3e-30, 4e-30}, v{5e-30}, v{0.6, 0.8}},
		"flat deviation": {func(x T) T { return x.Std() }, v{0.1, 0.1, 0.1}, v{0}, v{0, 0, 0}},
		"far variance":   {func(x T) T { return x.Var() }, v{1e7, 1e7 + 1}, v{0.25}, v{-0.5, 0.5}},
		"exponent":       {func(b T) T { return floats(0, 2).Pow(b) }, v{1, 1}, v{0, 2}, v{0, 1.3862944}},
		"power 0":        {func(x T) T { return x.Pow(0) }, v{0, 2}, v{1, 1}, v{0, 0}},
		"product":        {func(x T) T { return x.Prod() }, v{0, 2}, v{0}, v{2, 0}},
		"cross-entropy":  {func(x T) T { return nn.CrossEntropy(x, tensor.Of(0)) }, v{-431, 279, 427}, v{858}, v{-1, 0, 1}},
		"masked class":   {func(x T) T { return nn.CrossEntropy(x, tensor.Of(1)) }, v{-inf, 3}, v{0}, v{0, 0}},
		"log-add-exp":    {func(x T) T { return x.At(0).LogAddExp(x.At(1)).LogAddExp(x.At(2)) }, v{-inf, -inf, 2}, v{2}, v{0, 0, 1}},
		"log-sum-exp":    {func(x T) T { return x.Slice(0, 0, 2).LogSumExp().LogAddExp(x.At(2)) }, v{-inf, -inf, 2}, v{2}, v{0, 0, 1}},
		"softplus":       {T.Softplus, v{100, 0, -200}, v{100, math.Ln2, 0}, v{1, 0.5, 0}},
		"log-sigmoid":    {T.LogSigmoid, v{-200, 200}, v{-200, 0}, v{1, 0}},
		"GELU":           {T.GELU, v{-1e30, 1e30}, v{0, 1e30}, v{0, 1}},
		"tie":            {func(x T) T { return x.At(0).Maximum(x.At(1)) }, v{1, 1}, v{1}, v{0.5, 0.5}},
		"kinks":          {func(x T) T { return x.ReLU().Add(x.Abs()) }, v{0}, v{0}, v{0}},
		"no NaN":         {func(x T) T { return x.At(0).DivNoNaN(x.At(1)) }, v{2, 0}, v{0}, v{0, 0}},
		"angle at 0":     {func(x T) T { return x.At(0).Atan2(x.At(1)) }, v{0, 0}, v{0}, v{0, 0}},
		"broadcast":      {func(b T) T { return tensor.Zeros(100, 1).Add(b).Sum() }, v{1}, v{100}, v{100}},
		"empty":          {func(b T) T { return tensor.Zeros(0, 1).Add(b).Sum() }, v{1}, v{0}, v{0}},
		"IEEE":           {func(x T) T { return tensor.Where(x.Greater(0), x.Sqrt(), x) }, v{-1, -4}, v{-1, -4}, v{nan, nan}},
	} {
		value, grads := in(way, func(x T) (T, []T) {
			return gradients.ValueAndGrad(func() T { return c.f(x) }, x)
		})(floats(c.x...))
		torchtest.Near(t, name, value.Flatten(), floats(c.value...), 1e-6)
		torchtest.Near(t, name+": gradient", grads[0], floats(c.grad...), 1e-6)
	}
}

func TestLongSumsDoNotStall(t *testing.T) {
	const n = 1 << 25
	ones := tensor.Ones().BroadcastTo(n)
	torchtest.Near(t, "mean", ones.Mean(), tensor.Ones(), 0)
	torchtest.Near(t, "mean of columns", ones.Unsqueeze(1).BroadcastTo(n, 2).Mean(0), tensor.Ones(2), 0)
	tenths := tensor.Full(0.1, 8).BroadcastTo(1<<20, 8)
	torchtest.Near(t, "mean of rows", tenths.Mean(0), tenths.At(0), 1e-7)
	torchtest.Near(t, "16 bits", tenths.As(tensor.Float16).Mean(), tensor.Full(0.1).As(tensor.Float16), 0)
	column := tenths.T().At(0)
	torchtest.Near(t, "running sum", column.CumSum(0).At(-1), column.Sum(), 1e-6)
	repeated := func(x T) T { return x.Take(0, tensor.Full(0, 1<<20)).Mul(column) }
	torchtest.Near(t, "one index, repeated", gradients.Grad(repeated)(floats(1)).At(0), column.Sum(), 1e-6)
}
