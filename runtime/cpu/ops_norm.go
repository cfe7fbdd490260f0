package cpu

import "math"

func init() { register("L2Norm", byLane(l2Norm[float32], l2Norm[float64])) }

// l2Norm can go by parts, since the norm of their norms is that of the whole.
func l2Norm[T float](j *job) {
	in, out := &j.In[0], output[T](j, 0)
	if in.Shape.Size() == 0 {
		clear(out)
		return
	}
	reduceRows(j, out, in, in.Shape.Size()/len(out), rowNorms[T], isSingle[T]())
}

func rowNorms[T float](dst, x []T, n int) {
	least, greatest := 1e-24, 1e36 // between these, no square that matters has left the range of T
	if !isSingle[T]() {
		least, greatest = 1e-280, 1e300
	}
	rowDots(dst, x, x, n)
	for row, total := range dst {
		if square := float64(total); least < square && square < greatest {
			dst[row] = T(math.Sqrt(square))
		} else {
			dst[row] = T(scaledNorm(x[row*n:][:n]))
		}
	}
}

// scaledNorm divides by the largest magnitude, so that no square overflows or underflows.
func scaledNorm[T float](x []T) float64 {
	var largest, square float64
	for _, value := range x {
		largest = max(largest, math.Abs(float64(value)))
	}
	if largest == 0 || largest-largest != 0 {
		return largest
	}
	for _, value := range x {
		ratio := float64(value) / largest
		square += ratio * ratio
	}
	return largest * math.Sqrt(square)
}
