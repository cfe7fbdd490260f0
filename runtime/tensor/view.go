package tensor

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Reshape returns the same elements, in row-major order, in another shape. One
// length may be -1, and is then worked out from the others.
func (x *Tensor) Reshape(shape ...int) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return x.Reshape(shape...) })
	}
	from, to := x.shape("Reshape"), ints(shape)
	if i := slices.Index(to, -1); i >= 0 {
		to[i] = 1
		size, rest := from.Size(), Shape(to).Size()
		fits := !dims.Less(rest, 1) && (size < 0 || rest < 0 || size%rest == 0) // with open lengths, a call checks that
		for _, n := range to {
			fits = fits && !dims.Less(n, 1)
		}
		if !fits {
			failf("Reshape", "no one length for -1 gives shape %v the %s elements of shape %v", Shape(ints(shape)), dims.String(size), from)
		}
		to[i] = dims.Div(size, rest)
	}
	return x.do("Reshape", to)
}

// Flatten returns the elements as a vector.
func (x *Tensor) Flatten() *Tensor {
	if x.uneven() {
		return x.eachComponent((*Tensor).Flatten)
	}
	return x.Reshape(x.shape("Flatten").Size())
}

// Permute reorders the axes: the result's axis i is x's axis order[i].
func (x *Tensor) Permute(order ...int) *Tensor {
	x.inner("Permute")
	axes := make([]int, len(order))
	for i, axis := range order {
		axes[i] = x.axis("Permute", axis)
	}
	return x.do("Permute", axes)
}

// Transpose swaps two axes.
func (x *Tensor) Transpose(a, b int) *Tensor {
	a, b = x.axis("Transpose", a), x.axis("Transpose", b)
	order := lists.Span(0, x.Rank())
	order[a], order[b] = b, a
	return x.do("Permute", order)
}

// T swaps the last two axes. It leaves a vector or a scalar as it is.
func (x *Tensor) T() *Tensor {
	switch len(x.partialShape("T")) {
	case 0, 1:
		return x.value()
	case 2:
		return apply(transposeOp, x)
	}
	return x.Transpose(-2, -1)
}

// transposeOp is made once, since a quarter of the ops of a dense layer's training step are this.
var transposeOp = backend.NewOp("Permute", []int{1, 0})

// MoveAxis moves one axis to another place, and keeps the order of the rest.
func (x *Tensor) MoveAxis(from, to int) *Tensor {
	from, to = x.axis("MoveAxis", from), x.axis("MoveAxis", to)
	return x.do("Permute", slices.Insert(slices.Delete(lists.Span(0, x.Rank()), from, from+1), to, from))
}

// Unsqueeze adds an axis of length 1, which becomes the given axis of the result.
func (x *Tensor) Unsqueeze(axis int) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return x.Unsqueeze(axis) })
	}
	shape := x.shape("Unsqueeze")
	longer := slices.Insert(ints(shape), axisOf("Unsqueeze", axis, len(shape)+1, shape), 1)
	return x.doAs("Unsqueeze", "Reshape", longer)
}

// Squeeze drops the given axes, which must have length 1, or else all such axes.
func (x *Tensor) Squeeze(axes ...int) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return x.Squeeze(axes...) })
	}
	from, dropped := x.shape("Squeeze"), x.axes("Squeeze", axes)
	if len(axes) == 0 { // an open length might be 1
		x.inner("Squeeze").NeedKnown("Squeeze")
	}
	var shape []int
	for axis, n := range from {
		named := slices.Contains(dropped, axis)
		if named && n != 1 && len(axes) > 0 {
			failf("Squeeze", "axis %d of shape %v does not have length 1", axis, from)
		}
		if !named || n != 1 {
			shape = append(shape, n)
		}
	}
	return x.do("Reshape", shape)
}

// BroadcastTo stretches x to a shape, without copying.
func (x *Tensor) BroadcastTo(shape ...int) *Tensor { return x.do("BroadcastTo", ints(shape)) }

// Slice returns the positions from up to, but not including, to along an axis.
// Negative bounds count from the end, and bounds beyond the axis are an error.
func (x *Tensor) Slice(axis, from, to int) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return x.Slice(axis, from, to) })
	}
	axis = x.axis("Slice", axis)
	length := x.inner("Slice").Spec().Shape[axis]
	start, end := fromEnd(from, length), fromEnd(to, length)
	if dims.Less(start, 0) || dims.Less(end, start) || dims.Less(length, end) {
		failRange("Slice", "bounds %d to %d are out of range for axis %d of shape %v", from, to, axis, x.lengths())
	}
	return x.do("Slice", axis, start, 1, dims.Sub(end, start))
}

// At indexes the leading axes, which are dropped. A negative index counts from the end.
func (x *Tensor) At(index ...int) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return x.At(index...) })
	}
	shape := x.shape("At")
	if len(index) > len(shape) {
		failf("At", "index %v has more axes than shape %v", ints(index), shape)
	}
	return compose("At", func() *Tensor {
		for axis, i := range index {
			if i = fromEnd(i, shape[axis]); dims.Less(i, 0) || dims.Less(dims.Sub(shape[axis], 1), i) {
				failRange("At", "index %v is out of range for shape %v", ints(index), shape)
			}
			x = x.do("Slice", axis, i, 1, 1)
		}
		return x.do("Reshape", []int(shape[len(index):]))
	})
}

// Flip reverses the order along the axes, or along all of them.
func (x *Tensor) Flip(axes ...int) *Tensor {
	return compose("Flip", func() *Tensor {
		for _, axis := range x.axes("Flip", axes) {
			n := x.length("Flip", axis)
			x = x.do("Slice", axis, dims.Sub(n, 1), -1, n)
		}
		return x.value()
	})
}
