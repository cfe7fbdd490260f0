package simd

// KeepMax copies to best each x that is greater or NaN, and sets where to index there.
func KeepMax(best []float32, where []int32, x []float32, index int32) {
	active.Load().keepMax(best, fit(where, best), fit(x, best), index)
}

// KeepMaxOf is the portable version of KeepMax, for either precision.
func KeepMaxOf[T float32 | float64](best []T, where []int32, x []T, index int32) {
	for i := range best {
		if value := x[i]; value > best[i] || value != value {
			best[i], where[i] = value, index
		}
	}
}
