package simd

// Sum returns the sum of x. Long sums are carried in float64, so the error does
// not grow with the length, and callers can add up pieces without loss. Runs
// of up to 64 elements may be added in float32 first, and can overflow there.
func Sum(x []float32) float64 { return active.Load().sum(x) }

// Dot returns the sum of a * b, carried as in Sum.
func Dot(a, b []float32) float64 { return active.Load().dot(a, fit(b, a)) }

// ExpSum sets dst to exp(x - shift) and returns its sum, carried as in Sum. With
// the maximum of x as the shift, it is the heart of softmax.
func ExpSum(dst, x []float32, shift float32) float64 {
	return active.Load().expSum(dst, fit(x, dst), shift)
}

// Max returns the greatest element of x: NaN if any is, and -Inf if there is none.
func Max(x []float32) float32 { return active.Load().max(x) }
