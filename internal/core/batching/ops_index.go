package batching

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	define(nextAxis, "Concat")
	define(func(c *call) []T {
		x, indices, axis := c.in[0], c.in[1], c.op.Int("axis")
		if c.onlyFirst() {
			return raw.ApplyAll(with(c.op, "axis", axis+1), x, indices)
		}
		if c.batched[0] {
			x, indices = mergeAxes(x.MoveAxis(0, axis), axis), inMergedAxis(indices, raw.Shape(x)[axis+1])
		}
		return []T{raw.Apply(c.op, x, indices).MoveAxis(axis, 0)}
	}, "Take")
	define(func(c *call) []T {
		axis, length, shape := c.op.Int("axis"), c.op.Int("length"), c.out[0].Shape
		if c.onlyFirst() {
			return raw.ApplyAll(with(c.op, "axis", axis+1), c.in...)
		}
		op := with(c.op, "length", tensor.Shape{c.size, length}.Size())
		sums := raw.Apply(op, c.whole(0).MoveAxis(0, axis), inMergedAxis(c.in[1], length))
		return []T{reshape(sums, slices.Concat(shape[:axis], tensor.Shape{c.size}, shape[axis:])).MoveAxis(axis, 0)}
	}, "Untake")
}

// inMergedAxis turns each example's indices along an axis of some length into indices along those axes laid end to end.
func inMergedAxis(indices T, length int) T {
	positions := tensor.Arange(length).To(indices.Device())
	starts := indices.Len(0).Arange().To(indices.Device()).Mul(positions.Len(0))
	starts = reshape(starts, prepend(raw.Shape(indices)[0], slices.Repeat([]int{1}, indices.Rank()-1)))
	return positions.Take(0, indices).Add(starts) // Take checks the range, and counts a negative index from the end
}
