package tensor

import (
	"math"
	"math/bits"
)

// Sort puts an axis in rising order. Equal elements keep their order, and NaN comes last.
func (x *Tensor) Sort(axis int) *Tensor {
	return compose("Sort", func() *Tensor { return x.Gather(axis, x.ArgSort(axis)) })
}

// SortDescending is Sort in falling order, with NaN first.
func (x *Tensor) SortDescending(axis int) *Tensor {
	return compose("SortDescending", func() *Tensor { return x.Gather(axis, x.ArgSortDescending(axis)) })
}

// ArgSort returns the indices with which Gather gives Sort.
func (x *Tensor) ArgSort(axis int) *Tensor {
	return x.ranking("ArgSort", axis, false, x.axisLength("ArgSort", axis))
}

// ArgSortDescending returns the indices with which Gather gives SortDescending.
func (x *Tensor) ArgSortDescending(axis int) *Tensor {
	return x.ranking("ArgSortDescending", axis, true, x.axisLength("ArgSortDescending", axis))
}

// TopK returns the k greatest elements along an axis, in falling order, and their indices.
func (x *Tensor) TopK(axis, k int) (values, indices *Tensor) {
	indices = x.ranking("TopK", axis, true, k)
	return compose("TopK", func() *Tensor { return x.Gather(axis, indices) }), indices
}

// ranking returns the first count indices of an axis in sorted order.
func (x *Tensor) ranking(op string, axis int, descending bool, count int) *Tensor {
	return compose(op, func() *Tensor {
		order := sortKeys(op, x)[0].axisLast(op, axis).do("ArgSort", descending, count)
		if x.Rank() == 0 {
			return order.Reshape()
		}
		return order.MoveAxis(-1, axis)
	})
}

// axisLength returns the length of an axis. A scalar counts as having one of length 1.
func (x *Tensor) axisLength(op string, axis int) int {
	shape := x.shape(op)
	return withRank(shape, max(1, len(shape)))[axisOf(op, axis, max(1, len(shape)), shape)]
}

// knownAxisLength is axisLength for an op that needs its value.
func (x *Tensor) knownAxisLength(op string, axis int) int {
	n := x.axisLength(op, axis)
	x.inner(op).NeedLength(op, n)
	return n
}

// Median returns the middle element along an axis, or NaN if there is one. Of two
// middle elements it gives the lower, as PyTorch does; Quantile gives their mean.
func (x *Tensor) Median(axis int) *Tensor {
	return compose("Median", func() *Tensor { return x.ranked("Median", axis)((x.knownAxisLength("Median", axis) - 1) / 2) })
}

// Quantile returns the value that a share q of an axis lies below, by linear
// interpolation between the nearest two elements, or NaN if there is one.
func (x *Tensor) Quantile(axis int, q float64) *Tensor {
	if !(q >= 0 && q <= 1) {
		failf("Quantile", "the share must lie from 0 to 1, not at %v", q)
	}
	return compose("Quantile", func() *Tensor {
		at := x.floating("Quantile").ranked("Quantile", axis)
		rank, weight := math.Modf(q * float64(x.knownAxisLength("Quantile", axis)-1))
		if weight == 0 {
			return at(int(rank))
		}
		return at(int(rank)).Lerp(at(int(rank)+1), weight)
	})
}

// ranked sorts an axis, and returns a function that gives the element of a rank, or NaN if there is one.
func (x *Tensor) ranked(op string, axis int) func(rank int) *Tensor {
	if x.axisLength(op, axis) == 0 {
		failf(op, "axis %d of shape %v has no elements to choose from", axis, x.lengths())
	}
	sorted := x.axisLast(op, axis).Sort(-1).MoveAxis(-1, 0)
	greatest := sorted.At(-1)
	return func(rank int) *Tensor { return Where(greatest.NotEqual(greatest), greatest, sorted.At(rank)) }
}

// Unique returns the distinct elements, in rising order. It reads x, since the
// result's shape depends on it.
func (x *Tensor) Unique() *Tensor {
	return compose("Unique", func() *Tensor {
		flat := x.Flatten()
		keys := sortKeys("Unique", flat)[0]
		order := keys.do("ArgSort", false, flat.knownAxisLength("Unique", 0)) // Sort would refuse some text, for which any order serves here
		sorted, keys := flat.Gather(0, order), keys.Gather(0, order)
		return sorted.MaskedSelect(elementwise("NotEqual", keys, keys.Roll(0, 1)).Or(x.arange(x.Size()).Equal(0)))
	})
}

// SearchSorted returns for each of values the first position in x, a vector in
// rising order, at which it could be inserted without spoiling that order.
func (x *Tensor) SearchSorted(values *Tensor) *Tensor {
	if shape := x.spec("SearchSorted").Shape; len(shape) != 1 {
		failf("SearchSorted", "needs a vector, not shape %v", shape)
	}
	return compose("SearchSorted", func() *Tensor {
		keys := sortKeys("SearchSorted", x, values.Flatten())
		n, sorted, wanted := x.Size(), keys[0], keys[1]
		isNaN, below := elementwise("NotEqual", wanted, wanted), fullShaped("SearchSorted", x.arange(0), 0, wanted.lengths())
		for step := 1 << bits.Len(uint(n)) >> 1; step > 0; step >>= 1 {
			further := below.Add(step).Minimum(n)
			probe := sorted.Take(0, further.Sub(1))
			// Less would take a probe that is one time among other text for a time.
			below = Where(elementwise("Less", probe, wanted).Or(isNaN.And(elementwise("Equal", probe, probe))), further, below)
		}
		return below.Reshape(values.lengths()...)
	})
}
