package tensor

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
)

// SliceStep is Slice for every step-th position. A negative step walks the same
// range from its far end.
func (x *Tensor) SliceStep(axis, from, to, step int) *Tensor {
	if step == 0 {
		failf("SliceStep", "the step is 0")
	}
	return compose("SliceStep", func() *Tensor {
		part := x.Slice(axis, from, to)
		n, start := part.length("SliceStep", axis), 0
		if n == 0 {
			return part
		}
		if !dims.IsOpen(n) {
			step = min(max(step, -n), n)
		}
		if step < 0 {
			start = dims.Sub(n, 1)
		}
		return part.do("Slice", x.axis("SliceStep", axis), start, step, dims.Add(dims.Div(dims.Sub(n, 1), max(step, -step)), 1))
	})
}

// Split cuts an axis into views of the given lengths, which must add up to its own.
func (x *Tensor) Split(axis int, lengths ...int) []*Tensor {
	total := 0
	for _, n := range lengths {
		total = lengthOf("Split", total, 1, n)
	}
	if shape := x.shape("Split"); total != shape[x.axis("Split", axis)] {
		failf("Split", "lengths %v do not add up to axis %d of shape %v", ints(lengths), axis, shape)
	}
	parts, start := make([]*Tensor, len(lengths)), 0
	for i, n := range lengths {
		parts[i], start = x.Slice(axis, start, start+n), start+n
	}
	return parts
}

// Chunk cuts an axis into exactly count views. The first ones are longer by 1 if
// the length does not divide evenly, as in NumPy's array_split.
func (x *Tensor) Chunk(axis, count int) []*Tensor {
	n := x.dim("Chunk", axis)
	if count <= 0 {
		failf("Chunk", "the count must be positive, not %d", count)
	}
	devices.NeedGoRoom("Chunk", count, viewBytes)
	lengths := make([]int, count)
	for i := range lengths {
		lengths[i] = (n + count - 1 - i) / count
	}
	return x.Split(axis, lengths...)
}

// Unstack is the reverse of Stack: it returns a view for each position of an axis, without that axis.
func (x *Tensor) Unstack(axis int) []*Tensor {
	n := x.dim("Unstack", axis)
	devices.NeedGoRoom("Unstack", n, viewBytes)
	parts := make([]*Tensor, n)
	for i := range parts {
		parts[i] = x.Slice(axis, i, i+1).Squeeze(axis)
	}
	return parts
}

// Tile repeats the whole of x along each axis. The counts are for the last axes,
// and surplus ones add axes at the front.
func (x *Tensor) Tile(counts ...int) *Tensor {
	rank := max(len(x.shape("Tile")), len(counts))
	shape := withRank(x.lengths(), rank)
	var spaced, stretched, joined Shape
	for axis, count := range withRank(counts, rank) {
		spaced, stretched = append(spaced, 1, shape[axis]), append(stretched, count, shape[axis])
		joined = append(joined, lengthOf("Tile", shape[axis], count, 0))
	}
	return compose("Tile", func() *Tensor { return x.Reshape(spaced...).BroadcastTo(stretched...).Reshape(joined...) })
}

// Repeat repeats each position of an axis count times in a row, as NumPy's repeat does.
func (x *Tensor) Repeat(axis, count int) *Tensor {
	axis = x.axis("Repeat", axis)
	stretched, joined := slices.Insert(x.lengths(), axis+1, count), ints(x.shape("Repeat"))
	joined[axis] = lengthOf("Repeat", joined[axis], count, 0)
	return compose("Repeat", func() *Tensor { return x.Unsqueeze(axis + 1).BroadcastTo(stretched...).Reshape(joined...) })
}

// Roll moves the elements forward along an axis. Those that pass its end come in at its start.
func (x *Tensor) Roll(axis, shift int) *Tensor {
	n := x.dim("Roll", axis)
	if n == 0 {
		return x.value()
	}
	cut := (n - shift%n) % n
	return compose("Roll", func() *Tensor { return Concat(axis, x.Slice(axis, cut, n), x.Slice(axis, 0, cut)) })
}

// Pad lengthens an axis by positions before and after, which hold a value.
func (x *Tensor) Pad(axis, before, after int, value Operand) *Tensor {
	return x.pad("Pad", axis, before, after, math.MaxInt, func(count int, _ bool) *Tensor {
		shape := ints(x.shape("Pad"))
		shape[x.axis("Pad", axis)] = count
		return x.filler("Pad", value).BroadcastTo(shape...)
	})
}

// PadReflect is Pad with the mirror image of the elements, whose edge is not repeated.
func (x *Tensor) PadReflect(axis, before, after int) *Tensor {
	n := x.length("PadReflect", axis)
	return x.pad("PadReflect", axis, before, after, dims.Max(0, dims.Sub(n, 1)), func(count int, front bool) *Tensor {
		if front {
			return x.Slice(axis, 1, count+1).Flip(axis)
		}
		return x.Slice(axis, -1-count, -1).Flip(axis)
	})
}

// PadReplicate is Pad with copies of the element at the edge.
func (x *Tensor) PadReplicate(axis, before, after int) *Tensor {
	n := x.length("PadReplicate", axis)
	most := math.MaxInt
	if n == 0 {
		most = 0
	}
	return x.pad("PadReplicate", axis, before, after, most, func(count int, front bool) *Tensor {
		if front {
			return x.Slice(axis, 0, 1).Repeat(axis, count)
		}
		return x.Slice(axis, -1, n).Repeat(axis, count)
	})
}

// PadCircular is Pad with the elements from the other end.
func (x *Tensor) PadCircular(axis, before, after int) *Tensor {
	n := x.length("PadCircular", axis)
	return x.pad("PadCircular", axis, before, after, n, func(count int, front bool) *Tensor {
		if front {
			return x.Slice(axis, -count, n)
		}
		return x.Slice(axis, 0, count)
	})
}

// pad joins x and its margins, of which none may be longer than most.
func (x *Tensor) pad(op string, axis, before, after, most int, margin func(count int, front bool) *Tensor) *Tensor {
	x.axis(op, axis)
	if before < 0 || after < 0 {
		failf(op, "margins %d and %d must not be negative; to shorten an axis use Slice", before, after)
	}
	if dims.Less(most, max(before, after)) {
		failf(op, "margins %d and %d exceed the %d that axis %d of shape %v can fill", before, after, most, axis, x.lengths())
	}
	return compose(op, func() *Tensor {
		parts := []*Tensor{x}
		if before > 0 {
			parts = []*Tensor{margin(before, true), x}
		}
		if after > 0 {
			parts = append(parts, margin(after, false))
		}
		return Concat(axis, parts...)
	})
}

// Meshgrid stretches vectors over a grid that has an axis for each of them, in their order.
func Meshgrid(vectors ...*Tensor) []*Tensor {
	var shape Shape
	for _, v := range vectors {
		if len(v.shape("Meshgrid")) != 1 {
			failf("Meshgrid", "needs vectors, not shape %v", v.lengths())
		}
		shape = append(shape, v.size())
	}
	grids := make([]*Tensor, len(vectors))
	for axis, v := range vectors {
		grids[axis] = compose("Meshgrid", func() *Tensor { return v.onAxis(axis, len(shape)).BroadcastTo(shape...) })
	}
	return grids
}

// onAxis lays a vector along one of rank axes, for broadcasting.
func (x *Tensor) onAxis(axis, rank int) *Tensor {
	shape := withRank(nil, rank)
	shape[axis] = x.size()
	return x.Reshape(shape...)
}

// withRank puts lengths of 1 before a shape, until it has a rank.
func withRank(shape Shape, rank int) Shape {
	return append(slices.Repeat(Shape{1}, rank-len(shape)), shape...)
}

// broadcastShapes returns the shape that two others stretch to.
func broadcastShapes(op string, a, b Shape) (shape Shape) {
	named(op, func() {
		s := backend.Signature{Op: backend.Lookup("Add").In(Bool), In: []backend.Spec{{DType: Bool, Shape: a}, {DType: Bool, Shape: b}}, AllowOpen: true}
		s.Infer()
		shape = s.Out[0].Shape
	})
	return shape
}

// lengthOf returns n*count + extra, and refuses negative terms and overflow.
func lengthOf(op string, n, count, extra int) int {
	if dims.Less(count, 0) || extra < 0 {
		failf(op, "%d is negative, and cannot be a length or a count", min(count, extra))
	}
	if dims.AnyOpen(n, count) {
		return dims.Add(dims.Mul(n, count), extra)
	}
	if count > 0 && n > (math.MaxInt-extra)/count {
		failf(op, "a length of %d times %d plus %d has too many elements", n, count, extra)
	}
	return n*count + extra
}

// viewBytes is about what a view takes on the Go heap.
const viewBytes = 256
