package onnxops

import (
	"math"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The ops that work along axes.
func defineReduceOps() {
	of := func(f func(T) T, reduce func(T, ...int) T) func(T, ...int) T {
		return func(x T, axes ...int) T { return reduce(f(widened(x)), axes...) }
	}
	for name, f := range map[string]func(x T, axes ...int) T{
		"Sum": T.SumKeep, "Prod": T.ProdKeep, "Max": extreme(T.MaxKeep, -1), "Min": extreme(T.MinKeep, 1),
		"L1": of(T.Abs, T.SumKeep), "SumSquare": of(T.Square, T.SumKeep), "L2": of(floating, T.L2NormKeep), "LogSumExp": of(floating, T.LogSumExpKeep),
		"LogSum": func(x T, axes ...int) T { return floating(x).SumKeep(axes...).Log() },
		"Mean": func(x T, axes ...int) T {
			return inMemoryOrder([]T{floating(x)}, func(operands []T, moved func(int) int) T {
				return operands[0].MeanKeep(lists.Map(axes, moved)...)
			})
		},
	} {
		define("Reduce"+name, 1, 2, func(c *call) T { return reduce(c, f) }).with(attrs{"axes": list, "keepdims": 1, "noop_with_empty_axes": 0}).reads(1)
	}
	table["ReduceProd"].onLengths = func(c *call) []T {
		if c.in(0).Rank() != 1 || c.Flag("noop_with_empty_axes") {
			return nil
		}
		product := 1
		for _, n := range c.lengths(0) {
			product = dims.Mul(product, n)
		}
		return []T{withRank(tensor.Of(product), min(1, c.Int("keepdims")))}
	}
	for name, f := range map[string]func(T, int) T{"ArgMax": T.ArgMax, "ArgMin": T.ArgMin} {
		define(name, 1, 1, func(c *call) (index T) {
			x, axis := c.in(0), c.Int("axis")
			if c.Flag("select_last_index") {
				index = f(x.Flip(axis), axis).Neg().Add(x.Dim(axis) - 1)
			} else {
				index = f(x, axis)
			}
			if c.Flag("keepdims") {
				return index.Unsqueeze(axis)
			}
			return index
		}).with(attrs{"axis": 0, "keepdims": 1, "select_last_index": 0}).gives(int64s)
	}
	cumulative("CumSum", T.CumSum, 0)
	cumulative("CumProd", T.CumProd, 1)
	alongAxis("Softmax", T.Softmax)
	alongAxis("LogSoftmax", T.LogSoftmax)
	alongAxis("Hardmax", func(x T, axis int) T {
		return x.ArgMax(axis).Unsqueeze(axis).Equal(onAxis(arange(x, x.Dim(axis)), axis, x.Rank())).As(x.DType())
	})
}

// floating returns integers as Float64, which holds more of them than the Float32 that our ops would choose.
func floating(x T) T {
	if x.DType().Is(backend.Integers) {
		return x.As(tensor.Float64)
	}
	return x
}

// reduce applies f, which keeps the axes.
func reduce(c *call, f func(x T, axes ...int) T) T {
	x, axes := c.in(0), c.intsOr(1, "axes")
	if len(axes) == 0 && !c.Flag("noop_with_empty_axes") {
		axes = lists.Span(0, x.Rank())
	}
	if len(axes) == 0 { // each element is reduced by itself
		return f(x.Unsqueeze(0), 0).Squeeze(0).As(x.DType())
	}
	y := f(x, axes...).As(x.DType())
	if c.Flag("keepdims") {
		return y
	}
	return y.Squeeze(axes...)
}

// extreme makes Max or Min give, for no elements, the far end of the dtype in a direction.
func extreme(f func(T, ...int) T, direction int) func(T, ...int) T {
	return func(x T, axes ...int) T {
		if raw.Shape(x).Size() != 0 {
			return f(x, axes...)
		}
		var limit T
		switch dtype := x.DType(); {
		case dtype.Is(backend.Floats):
			limit = scalar(x, math.Inf(direction))
		case dtype == tensor.Bool:
			limit = beside(x, direction > 0)
		default:
			limit = beside(x, integerRange(dtype)[max(0, direction)]).As(dtype)
		}
		return limit.BroadcastTo(x.SumKeep(axes...).Shape()...)
	}
}

// integerRange returns the least and the greatest value of a dtype. That of Uint64 has wrapped to -1.
func integerRange(dtype tensor.DType) [2]int {
	bits := 8 * dtype.Size()
	switch dtype {
	case tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64:
		return [2]int{0, 1<<bits - 1}
	}
	return [2]int{-1 << (bits - 1), 1<<(bits-1) - 1}
}

func cumulative(name string, f func(T, int) T, identity int) {
	define(name, 2, 2, func(c *call) T {
		x, axis := c.in(0), c.number(1, 0)
		if c.Flag("reverse") {
			x = x.Flip(axis)
		}
		if c.Flag("exclusive") {
			x = x.Pad(axis, 1, 0, identity).Slice(axis, 0, -1)
		}
		if x = f(x, axis).As(x.DType()); c.Flag("reverse") {
			return x.Flip(axis)
		}
		return x
	}).with(attrs{"exclusive": 0, "reverse": 0}).reads(1)
}

// alongAxis defines Softmax and its kin. Before opset 13 they took all the axes from the given one on as one.
func alongAxis(name string, f func(T, int) T) {
	define(name, 1, 1, func(c *call) T {
		x, axis := c.in(0), c.Int("axis")
		if c.opset < 13 && !c.has("axis") {
			axis = 1
		}
		if axis = axisIn(axis, x.Rank()); c.opset >= 13 || axis == x.Rank()-1 {
			return f(x, axis)
		}
		return f(asMatrix(x, axis), 1).Reshape(raw.Shape(x)...)
	}).with(attrs{"axis": -1})
}
