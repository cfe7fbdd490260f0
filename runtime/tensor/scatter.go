package tensor

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Gather picks one element for each of indices, which has the rank of x: the one
// at the same place, but for the axis, where the index says. A negative index
// counts from the end.
func (x *Tensor) Gather(axis int, indices *Tensor) *Tensor {
	return compose("Gather", func() *Tensor {
		shape, picked := x.shape("Gather"), indices.shape("Gather")
		last := len(shape) - 1
		if last >= 0 && (axis == last || axis == -1) && len(picked) == len(shape) && shape[:last].Equal(picked[:last]) &&
			x.DType().Is(backend.Reals) && eager.StaysOnCPU(x.inner("Gather"), indices.inner("Gather")) {
			return apply(backend.NewOp("Gather"), x, indices)
		}
		return x.Flatten().Take(0, x.places("Gather", axis, indices))
	})
}

// ScatterAdd returns x with values added at the places that Gather would read.
// The values broadcast to the shape of indices, and those for one place add up.
func (x *Tensor) ScatterAdd(axis int, indices *Tensor, values Operand) *Tensor {
	return compose("ScatterAdd", func() *Tensor {
		places := x.places("ScatterAdd", axis, indices)
		terms := x.filler("ScatterAdd", values).BroadcastTo(indices.lengths()...).As(x.DType().Widened())
		return x.Add(terms.untake(places, x.size()).Reshape(x.lengths()...)).As(x.DType())
	})
}

// Scatter is ScatterAdd that replaces the elements. Of several values for one place, the last wins.
func (x *Tensor) Scatter(axis int, indices *Tensor, values Operand) *Tensor {
	return compose("Scatter", func() *Tensor {
		places := x.places("Scatter", axis, indices).Flatten()
		news := x.filler("Scatter", values).BroadcastTo(indices.lengths()...).Flatten()
		order := places.ArgSort(0)
		sorted := places.Take(0, order)
		last := sorted.NotEqual(sorted.Pad(0, 0, 1, -1).Narrow(0, 1, sorted.Len(0)))
		// Each winner moves its place's source from the old elements to the new ones after them.
		moves := order.Add(Length{n: x.size()}).Sub(sorted).Mul(last).untake(sorted, x.size())
		return Concat(0, x.Flatten(), news).Take(0, x.arange(x.size()).Add(moves)).Reshape(x.lengths()...)
	})
}

// IndexAdd returns x with values added at the positions that Take would read.
func (x *Tensor) IndexAdd(axis int, indices *Tensor, values Operand) *Tensor {
	axis = x.axis("IndexAdd", axis)
	return compose("IndexAdd", func() *Tensor {
		shape := slices.Replace(x.lengths(), axis, axis+1, indices.lengths()...)
		terms := x.filler("IndexAdd", values).BroadcastTo(shape...).As(x.DType().Widened())
		return x.Add(apply(backend.NewOp("Untake", axis, x.length("IndexAdd", axis)), terms, indices)).As(x.DType())
	})
}

// places returns the row-major places in x that indices along an axis stand for.
func (x *Tensor) places(op string, axis int, indices *Tensor) *Tensor {
	shape, picked := x.shape(op), indices.shape(op)
	axis = axisOf(op, axis, max(1, len(shape)), shape)
	fits := len(picked) == len(shape)
	for i := 0; fits && i < len(shape); i++ {
		fits = i == axis || dims.Less(picked[i], dims.Add(shape[i], 1)) || picked[i] == 1 && dims.IsOpen(shape[i])
	}
	if !fits {
		failf(op, "indices of shape %v must have the rank of shape %v, and be no longer except in axis %d", picked, shape, axis)
	}
	if len(shape) == 0 {
		return x.arange(1).Take(0, indices)
	}
	starts := func(i, n int) *Tensor { return x.arange(n).Mul(Length{n: shape[i+1:].Size()}) }
	places := starts(axis, shape[axis]).Take(0, indices) // which checks them too
	for i, n := range picked {
		if i != axis && n != 1 && n != 0 {
			places = places.Add(starts(i, n).onAxis(i, len(shape)))
		}
	}
	return places
}

// untake adds each element of x into a vector of zeros, at its place.
func (x *Tensor) untake(places *Tensor, length int) *Tensor {
	return apply(backend.NewOp("Untake", 0, length), x, places)
}

// OneHot adds a last axis with a position for each class, which is 1 at the
// integer that x holds and 0 elsewhere. The result is Int64.
func (x *Tensor) OneHot(classes int) *Tensor {
	return compose("OneHot", func() *Tensor {
		return x.labels("OneHot", classes).Unsqueeze(-1).Equal(x.arange(classes)).As(Int64)
	})
}

// BinCount counts how often x holds each integer from 0 to bins-1.
func (x *Tensor) BinCount(bins int) *Tensor {
	return compose("BinCount", func() *Tensor {
		labels := x.labels("BinCount", bins)
		return OnesLike(labels).untake(labels, bins)
	})
}

// labels returns x as Int64, and refuses an element that is not from 0 to count-1.
func (x *Tensor) labels(op string, count int) (labels *Tensor) {
	if dtype := x.dtype(op); !dtype.Is(backend.Integers) {
		failf(op, "takes integers, not %v; convert with As(tensor.Int64)", dtype)
	}
	explain(func() { labels = x.arange(count).Take(0, x.As(Uint64)) }, func() {
		wide := x.As(Int64)
		failRange(op, "the values run from %v to %v, but must lie from 0 to %d", wide.Min(), wide.Max(), count-1)
	})
	return labels
}

// MaskedFill returns x with a value where mask, which broadcasts to its shape, is true.
func (x *Tensor) MaskedFill(mask *Tensor, value Operand) *Tensor {
	return compose("MaskedFill", func() *Tensor {
		shape := x.shape("MaskedFill")
		return Where(mask.BroadcastTo(shape...), x.filler("MaskedFill", value).BroadcastTo(shape...), x)
	})
}

// MaskedSelect returns as a vector the elements where mask is true. The two
// broadcast. It reads the mask, since the result's shape depends on it.
func (x *Tensor) MaskedSelect(mask *Tensor) *Tensor {
	if dtype := mask.dtype("MaskedSelect"); dtype != Bool {
		failf("MaskedSelect", "the mask must be bool, not %v", dtype)
	}
	return compose("MaskedSelect", func() *Tensor {
		shape := broadcastShapes("MaskedSelect", x.Shape(), mask.Shape())
		return x.BroadcastTo(shape...).Flatten().Take(0, mask.BroadcastTo(shape...).truePlaces())
	})
}

// NonZero returns a row with the index of each element that is true or not 0. It
// reads x, since the result's shape depends on it.
func (x *Tensor) NonZero() *Tensor {
	return compose("NonZero", func() *Tensor {
		places, shape := x.As(Bool).truePlaces().Unsqueeze(1), x.Shape()
		columns := []*Tensor{places.Slice(1, 0, 0)}
		for axis, n := range shape {
			columns = append(columns, places.FloorDiv(shape[axis+1:].Size()).Mod(n))
		}
		return Concat(1, columns...)
	})
}

// truePlaces returns the row-major places at which a Bool tensor is true.
func (x *Tensor) truePlaces() *Tensor {
	flat := x.Flatten()
	ranks := flat.CumSum(0).Mul(flat) // the false ones all go to rank 0, which is dropped
	count := int(flat.Sum().Item())
	return x.arange(x.Size()).untake(ranks, count+1).Slice(0, 1, count+1)
}
