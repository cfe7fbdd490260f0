package tensor

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
)

// ResizeBilinear gives images of shape [batch, height, width, channels] another size. Each
// pixel is interpolated between the four nearest to its centre, as by PyTorch's
// interpolate with align_corners and antialias off. Integers become Float32.
func (x *Tensor) ResizeBilinear(height, width int) *Tensor {
	const op = "ResizeBilinear"
	if x.inner(op); x.Rank() != 4 {
		failf(op, "the input must be [batch, height, width, channels], not %v", x.lengths())
	}
	return x.widened(op, func(x *Tensor) *Tensor {
		for i, to := range x.spatialSize(op, []int{height, width}) {
			axis := 1 + i
			from := x.Len(axis)
			if from.n == to {
				continue
			}
			centres := x.arange(to).As(Float64).Add(0.5).Mul(from).Div(Length{n: to}).Sub(0.5).Maximum(0)
			before := centres.As(Int64)
			share := centres.Sub(before).As(x.DType()).onAxis(axis, 4)
			x = x.Take(axis, before).Mul(share.Neg().Add(1)).Add(x.Take(axis, before.Add(1).Minimum(from.Sub(1))).Mul(share))
		}
		return x
	})
}

// AdaptiveAvgPool is AvgPool with the windows that give a result of the given size, which
// has one length for all the spatial axes or one for each. Where a length does not
// divide the input's, the windows differ in size and overlap, as PyTorch's do.
func (x *Tensor) AdaptiveAvgPool(size ...int) *Tensor {
	const op = "AdaptiveAvgPool"
	return x.widened(op, func(x *Tensor) *Tensor {
		for i, count := range x.spatialSize(op, size) {
			axis := 1 + i
			if count == 1 {
				x = x.MeanKeep(axis)
				continue
			}
			positions, inside := x.adaptiveWindows(axis, count)
			shape := withRank(nil, x.Rank()+1)
			shape[axis], shape[axis+1] = count, -1
			inside = inside.Reshape(shape...)
			x = Where(inside, x.Take(axis, positions), 0).Sum(axis + 1).Div(inside.Sum(axis + 1))
		}
		return x
	})
}

// AdaptiveMaxPool is like AdaptiveAvgPool, but gives the greatest value in each window.
func (x *Tensor) AdaptiveMaxPool(size ...int) *Tensor {
	const op = "AdaptiveMaxPool"
	return compose(op, func() *Tensor {
		var taps []int
		counts := x.spatialSize(op, size)
		if dims.AnyOpen(x.shape(op)[1 : 1+len(counts)]...) { // which MaxPool's window cannot be
			for i, count := range slices.Backward(counts) {
				positions, _ := x.adaptiveWindows(1+i, count)
				windows := x.Take(1+i, positions)
				x = windows.Gather(2+i, windows.ArgMax(2+i).Unsqueeze(2+i)).Squeeze(2 + i)
			}
			return x
		}
		for i, count := range counts {
			positions, _ := x.adaptiveWindows(1+i, count)
			x, taps = x.Take(1+i, positions.Flatten()), append(taps, positions.Dim(1))
		}
		return x.MaxPool(Window{}, taps...)
	})
}

// spatialSize checks the size that an op is to give x, and returns a length for each spatial axis.
func (x *Tensor) spatialSize(op string, size []int) []int {
	axes := Window{}.over(op, x).axes
	if len(size) != 1 && len(size) != axes {
		failf(op, "the size %v does not suit an input with %d spatial axes", size, axes)
	}
	lengths := make([]int, axes)
	for i := range lengths {
		if lengths[i] = size[i%len(size)]; dims.Less(lengths[i], 1) || lengths[i] > math.MaxInt32 || x.length(op, 1+i) == 0 {
			failf(op, "cannot give shape %v the size %v: each length must be from 1 to %d", x.lengths(), size, math.MaxInt32)
		}
	}
	return lengths
}

// adaptiveWindows returns a row of positions for each of count windows along an axis. A window
// that is shorter than the longest repeats its last position, and inside is false there.
func (x *Tensor) adaptiveWindows(axis, count int) (positions, inside *Tensor) {
	length := x.Len(axis)
	longest := length.Add(count - 1).Div(count).Mul(2).Sub(length.Div(count)).n // the quotient, plus 2 if anything remains
	edges := x.arange(count).Mul(length).Unsqueeze(1)
	positions = edges.FloorDiv(count).Add(x.arange(longest))
	last := edges.Add(length.Sub(1)).FloorDiv(count)
	return positions.Minimum(last), positions.LessEqual(last)
}
