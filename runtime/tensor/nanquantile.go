package tensor

// NaNMedian is Median that skips NaN. It is NaN only where all the elements are.
func (x *Tensor) NaNMedian(axis int) *Tensor {
	return compose("NaNMedian", func() *Tensor {
		last, at := x.rankedSkippingNaN("NaNMedian", axis)
		return at(last.FloorDiv(2))
	})
}

// NaNQuantile is Quantile that skips NaN. It is NaN only where all the elements are.
func (x *Tensor) NaNQuantile(axis int, q float64) *Tensor {
	if !(q >= 0 && q <= 1) {
		failf("NaNQuantile", "the share must lie from 0 to 1, not at %v", q)
	}
	return compose("NaNQuantile", func() *Tensor {
		last, at := x.floating("NaNQuantile").rankedSkippingNaN("NaNQuantile", axis)
		rank := last.As(Float64).Mul(q)
		below, above := at(rank.Floor().As(Int64)), at(rank.Ceil().As(Int64))
		weight := rank.Sub(rank.Floor()).As(below.DType())
		return Where(weight.Equal(0), below, below.Lerp(above, weight))
	})
}

// rankedSkippingNaN sorts an axis. It returns the rank of each lane's last element that is not NaN,
// or 0 if there is none, and a function that gives each lane's element of a rank.
func (x *Tensor) rankedSkippingNaN(op string, axis int) (last *Tensor, at func(ranks *Tensor) *Tensor) {
	if x.axisLength(op, axis) == 0 {
		failf(op, "axis %d of shape %v has no elements to choose from", axis, x.Shape())
	}
	sorted := x.axisLast(op, axis).Sort(-1)
	return sorted.Equal(sorted).Sum(-1).Sub(1).Maximum(0), func(ranks *Tensor) *Tensor {
		return sorted.Gather(-1, ranks.Unsqueeze(-1)).Squeeze(-1)
	}
}
