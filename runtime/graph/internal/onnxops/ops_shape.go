package onnxops

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The ops that measure, make and rearrange tensors.
func defineShapeOps() {
	define("Identity", 1, 1, func(c *call) T { return c.in(0) }).moves()
	define("Shape", 1, 1, func(c *call) T {
		shape := raw.Shape(c.in(0))
		from, to := clamp(c.Int("start"), len(shape)), clamp(c.Int("end"), len(shape))
		return c.measured(shape[from:max(from, to)])
	}).with(attrs{"start": 0, "end": math.MaxInt}).gives(int64s)
	define("Size", 1, 1, func(c *call) T { return c.measured([]int{raw.Shape(c.in(0)).Size()}).Reshape() }).gives(int64s)
	define("ConstantOfShape", 1, 1, constantOfShape).with(attrs{"value": new(onnxpb.Tensor)}).reads(0).gives(func(n *Node) onnxpb.Type {
		if n.has("value") {
			return n.Attrs["value"].(*onnxpb.Tensor).Type
		}
		return float32s(n)
	})
	define("Range", 3, 3, numberRange).reads(0, 1, 2)
	define("EyeLike", 1, 1, func(c *call) T {
		x := c.in(0)
		return arange(x, x.Dim(0)).Unsqueeze(1).Add(c.Int("k")).Equal(arange(x, x.Dim(1))).As(c.dtype())
	}).with(attrs{"dtype": 0, "k": 0}).gives(named("dtype", like(0)))

	define("Reshape", 2, 2, reshape).with(attrs{"allowzero": 0}).reads(1).moves()
	define("Flatten", 1, 1, func(c *call) T {
		if x, axis := c.in(0), c.Int("axis"); axis != x.Rank() {
			return asMatrix(x, axisIn(axis, x.Rank()))
		}
		return asMatrix(c.in(0), c.Int("axis"))
	}).with(attrs{"axis": 1}).moves()
	define("Squeeze", 1, 2, func(c *call) T { return c.in(0).Squeeze(c.intsOr(1, "axes")...) }).with(attrs{"axes": list}).reads(1).moves()
	define("Unsqueeze", 1, 2, unsqueeze).with(attrs{"axes": list}).reads(1).moves()
	define("Transpose", 1, 1, func(c *call) T {
		order := c.Ints("perm")
		if len(order) == 0 {
			order = lists.Span(0, c.in(0).Rank())
			slices.Reverse(order)
		}
		return c.in(0).Permute(order...)
	}).with(attrs{"perm": list}).moves()
	define("Expand", 2, 2, func(c *call) T { return c.in(0).BroadcastTo(broadcast(raw.Shape(c.in(0)), c.lengths(1))...) }).reads(1).moves()
	define("Tile", 2, 2, func(c *call) T { return c.in(0).Tile(c.ints(1)...) }).reads(1).moves()
	define("Concat", 1, variadic, concat).needs("axis", 0).moves()
	defineAll("Split", 1, 2, variadic, split).with(attrs{"axis": 0, "split": list, "num_outputs": 0}).reads(1).moves()
	define("Slice", 1, 5, slice).with(attrs{"starts": list, "ends": list, "axes": list}).reads(1, 2, 3, 4).moves()
	define("Pad", 1, 4, pad).with(attrs{"mode": oneOf{"constant", "reflect", "edge", "wrap"}, "pads": list, "value": 0.0}).reads(1, 3)
	define("CenterCropPad", 2, 2, centerCropPad).with(attrs{"axes": list}).reads(1)
	define("DepthToSpace", 1, 1, depthToSpace).needs("blocksize", 0).with(attrs{"mode": oneOf{"DCR", "CRD"}})
	define("SpaceToDepth", 1, 1, func(c *call) T {
		s, b := c.in(0).Shape(), c.Int("blocksize")
		return c.in(0).Reshape(s[0], s[1], s[2]/b, b, s[3]/b, b).Permute(0, 3, 5, 1, 2, 4).Reshape(s[0], s[1]*b*b, s[2]/b, s[3]/b)
	}).needs("blocksize", 0)
	define("Trilu", 1, 2, func(c *call) T {
		if c.Flag("upper") {
			return c.in(0).Triu(c.number(1, 0))
		}
		return c.in(0).Tril(c.number(1, 0))
	}).with(attrs{"upper": 1}).reads(1)
}

// measured returns lengths as the result of a Shape or a Size.
func (c *call) measured(lengths []int) T {
	if c.folded {
		return tensor.Of(lengths)
	}
	return lengthsAsData(lengths).To(c.in(0).Device())
}

// clamp returns a bound of a range of n positions, as Python takes it. Either may be open.
//
// A length such as min(512, time) is equal to no other, and so would end the trace at the next Add. So an open bound
// is taken to lie within a fixed length, and an open length to be at least 1. If not, the traced Slice fails when it runs.
func clamp(bound, n int) int {
	switch {
	case dims.IsOpen(bound) && dims.Less(-1, bound) && !dims.IsOpen(n), dims.IsOpen(n) && bound == 1:
		return bound
	case dims.IsOpen(n) && bound == -1:
		return dims.Sub(n, 1)
	case dims.IsOpen(bound) && dims.Less(-1, bound):
		return dims.Min(bound, n)
	case dims.IsOpen(bound):
		unsupported("a bound that depends on an open length and may be negative")
	case dims.IsOpen(n) && bound >= math.MaxInt32: // which exporters write for "to the end"
		return n
	case bound < -1<<61 || dims.IsOpen(n) && bound <= -math.MaxInt32:
		return 0
	case bound < 0:
		return dims.Max(dims.Add(bound, n), 0)
	}
	return dims.Min(bound, n)
}

func constantOfShape(c *call) T {
	value := tensor.Zeros()
	if t, ok := c.Attrs["value"].(*onnxpb.Tensor); ok {
		value = fromBytes(t.Type.DType(), nil, t.Data).To(value.Device())
	}
	return value.BroadcastTo(c.lengths(0)...)
}

func numberRange(c *call) T {
	if c.dtype().Is(backend.Floats) {
		start, step := c.in(0).Item(), c.in(2).Item()
		count := math.Ceil((c.in(1).Item() - start) / step)
		if !(count < 1<<62) {
			failf("the range has no end")
		}
		return tensor.Arange(int(max(count, 0))).As(tensor.Float64).Mul(step).Add(start).As(c.dtype())
	}
	start, limit, step := c.lengths(0)[0], c.lengths(1)[0], c.number(2, 0)
	distance, stride := dims.Sub(limit, start), max(step, -step)
	if step < 0 {
		distance = dims.Mul(distance, -1)
	}
	count := dims.Max(dims.Div(dims.Add(distance, stride-1), stride), 0)
	return tensor.Arange(count).Mul(step).Add(lengthsAsData([]int{start})).As(c.dtype())
}

func reshape(c *call) T {
	x, shape := c.in(0), c.lengths(1)
	for i, n := range shape {
		if n == 0 && !c.Flag("allowzero") {
			shape[i] = raw.Shape(x)[axisIn(i, x.Rank())]
		}
	}
	return x.Reshape(shape...)
}

func unsqueeze(c *call) T {
	shape, axes := shapeOf(c.in(0)), c.intsOr(1, "axes")
	for i, axis := range axes {
		axes[i] = axisIn(axis, len(shape)+len(axes))
	}
	for _, axis := range slices.Sorted(slices.Values(axes)) {
		shape = slices.Insert(shape, axis, 1)
	}
	return c.in(0).Reshape(shape...)
}

func concat(c *call) T {
	// PyTorch joins anything to an empty vector, and exports that as it is.
	parts := slices.DeleteFunc(slices.Clone(c.inputs), func(x T) bool { return raw.Shape(x).Equal(tensor.Shape{0}) })
	if len(parts) == 0 {
		return c.in(0)
	}
	if slices.ContainsFunc(parts, func(x T) bool { return x.Rank() != parts[0].Rank() }) {
		return tensor.Concat(c.Int("axis"), parts...) // which explains the error
	}
	return inMemoryOrder(parts, func(parts []T, moved func(int) int) T { return tensor.Concat(moved(c.Int("axis")), parts...) })
}

func split(c *call) []T {
	x, axis, lengths := c.in(0), c.Int("axis"), c.intsOr(1, "split")
	if len(lengths) == 0 {
		left, count := x.Dim(axis), len(c.Outputs)
		for each := (left + count - 1) / count; len(lengths) < count; left -= min(each, left) {
			lengths = append(lengths, min(each, left))
		}
	}
	if len(lengths) != len(c.Outputs) {
		failf("there are %d lengths for %d outputs", len(lengths), len(c.Outputs))
	}
	return x.Split(axis, lengths...)
}

func slice(c *call) T {
	x, starts, ends, axes, steps := c.in(0), c.lengths(1), c.lengths(2), c.intsOr(3, "axes"), c.ints(4)
	if c.in(1) == nil {
		starts, ends = c.Ints("starts"), c.Ints("ends")
	}
	if len(axes) == 0 {
		axes = lists.Span(0, len(starts))
	}
	if len(steps) == 0 {
		steps = slices.Repeat([]int{1}, len(starts))
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		failf("the starts, ends, axes and steps differ in number")
	}
	for i, axis := range axes {
		n := raw.Shape(x)[axisIn(axis, x.Rank())]
		from, to := clamp(starts[i], n), clamp(ends[i], n)
		if steps[i] < 0 { // which takes the start and leaves the end, so both lie one further
			to = dims.Min(dims.Add(from, 1), n)
			if end := clamp(ends[i], dims.Add(n, 1)); ends[i] < 0 && !dims.IsOpen(ends[i]) {
				from = end
			} else {
				from = dims.Min(dims.Add(end, 1), n)
			}
		}
		if from != 1 || !dims.IsOpen(to) {
			from = dims.Min(from, to)
		}
		if steps[i] == 1 {
			x = x.Slice(axis, from, to)
		} else {
			x = x.SliceStep(axis, from, to, steps[i])
		}
	}
	return x
}

func pad(c *call) T {
	pads, axes := c.intsOr(1, "pads"), c.ints(3)
	if c.in(3) == nil {
		axes = lists.Span(0, c.in(0).Rank())
	}
	if len(pads) != 2*len(axes) {
		failf("the pads are %v, for %d axes", pads, len(axes))
	}
	value := scalar(c.in(0), c.Float("value"))
	if c.in(2) != nil {
		value = c.in(2).Reshape()
	}
	return inMemoryOrder(c.inputs[:1], func(operands []T, moved func(int) int) T {
		x := operands[0]
		for i, axis := range axes {
			x = padAxis(x, moved(axis), pads[i], pads[len(axes)+i], c.Text("mode"), value)
		}
		return x
	})
}

// padAxis lengthens an axis, or for a negative margin shortens it. Margins may be longer than the axis.
func padAxis(x T, axis, before, after int, mode string, value tensor.Operand) T {
	if before < 0 || after < 0 {
		x = x.Slice(axis, max(0, -before), dims.Add(raw.Shape(x)[axisIn(axis, x.Rank())], min(0, after)))
		before, after = max(0, before), max(0, after)
	}
	if before == 0 && after == 0 {
		return x
	}
	if mode == "constant" {
		return x.Pad(axis, before, after, value)
	}
	n := x.Dim(axis)
	sources := arange(x, before+n+after).Sub(before)
	switch {
	case mode == "wrap":
		sources = sources.Mod(max(n, 1))
	case mode == "edge" || n < 2:
		sources = sources.Clip(0, max(n-1, 0))
	default:
		sources = sources.Add(n - 1).Mod(2 * (n - 1)).Sub(n - 1).Abs()
	}
	return x.Take(axis, sources)
}

func centerCropPad(c *call) T {
	x, lengths, axes := c.in(0), c.ints(1), c.Ints("axes")
	if len(axes) == 0 {
		axes = lists.Span(0, x.Rank())
	}
	for i, axis := range axes {
		more := lengths[i] - x.Dim(axis)
		x = padAxis(x, axis, more/2, more-more/2, "constant", 0)
	}
	return x
}

func depthToSpace(c *call) T {
	x, s, b := c.in(0), c.in(0).Shape(), c.Int("blocksize")
	if channels := s[1] / (b * b); c.Text("mode") == "DCR" {
		x = x.Reshape(s[0], b, b, channels, s[2], s[3]).Permute(0, 3, 4, 1, 5, 2)
	} else {
		x = x.Reshape(s[0], channels, b, b, s[2], s[3]).Permute(0, 1, 4, 2, 5, 3)
	}
	return x.Reshape(s[0], s[1]/(b*b), s[2]*b, s[3]*b)
}
