package cpu

import "math"

func init() {
	register("Normalize", byLane(normalize[float32], normalize[float64]))
	register("NormalizeGrad", byLane(normalizeGrad[float32], normalizeGrad[float64]))
}

// standardize sets dst to a row less its mean, if center is set, over its root
// mean square. It returns the factor by which it multiplied.
func standardize[T float](dst, x []T, epsilon float64, center bool) float64 {
	n, mean := float64(len(x)), 0.0
	if center {
		mean = wideSum(x) / n
	}
	setShifted(dst, x, mean)
	square := wideDot(dst, dst)/n + epsilon
	if !(square > 1e-30 && square < 1e30 && mean*mean < 16*square) {
		return standardizeCarefully(dst, x, epsilon, center)
	}
	factor := 1 / math.Sqrt(square)
	scale(dst, factor)
	return factor
}

// standardizeCarefully is for a row whose squares leave the range of its dtype,
// or whose spread would drown in the rounding of its mean.
func standardizeCarefully[T float](dst, x []T, epsilon float64, center bool) float64 {
	n, origin, mean, largest, square := float64(len(x)), 0.0, 0.0, math.Sqrt(epsilon), 0.0
	if center {
		origin = float64(x[0])
		for _, value := range x {
			mean += (float64(value) - origin) / n
		}
	}
	for _, value := range x {
		largest = max(largest, math.Abs(float64(value)-origin-mean))
	}
	for _, value := range x {
		ratio := (float64(value) - origin - mean) / largest
		square += ratio * ratio / n
	}
	factor := 1 / largest / math.Sqrt(square+epsilon/largest/largest)
	for i, value := range x {
		dst[i] = T((float64(value) - origin - mean) * factor)
	}
	return factor
}

func normalize[T float](j *job) {
	x, weight, y := input[T](j, 0), input[T](j, 1), output[T](j, 0)
	epsilon, center := j.Op.Float("epsilon"), j.Op.Bool("center")
	var bias []T
	if len(j.In) == 3 {
		bias = input[T](j, 2)
	}
	j.eachRow(j.In[0].Shape, func(_, from, to int) {
		row := y[from:to]
		standardize(row, x[from:to], epsilon, center)
		setProduct(row, row, weight)
		if bias != nil {
			addTo(row, bias)
		}
	})
}

func normalizeGrad[T float](j *job) {
	const sharesAtMost, leafRows = 32, 64
	x, weight, g, byX, byWeight := input[T](j, 0), input[T](j, 1), input[T](j, 2), output[T](j, 0), output[T](j, 1)
	epsilon, center, n := j.Op.Float("epsilon"), j.Op.Bool("center"), len(weight)
	if len(x) == 0 {
		clear(byWeight)
		return
	}
	// The weight's gradient is summed over a few rows in T, and from there in double precision.
	rows := len(x) / n
	shares := min(sharesAtMost, rows, (len(x)+taskElements-1)/taskElements)
	sums := scratch[float64](j, shares*n)
	clear(sums)
	parallel(j.Cancel, shares, taskElements, func(share, _ int) {
		w := newWorkspace()
		defer w.release()
		standard, term, leaf, end := room[T](w, n), room[T](w, n), room[T](w, n), (share+1)*rows/shares
		for first := share * rows / shares; first < end; first += leafRows {
			poll(j.Cancel)
			clear(leaf)
			for row := first; row < min(end, first+leafRows); row++ {
				grad, dst := g[row*n:][:n], byX[row*n:][:n]
				factor := standardize(standard, x[row*n:][:n], epsilon, center)
				setProduct(term, grad, standard)
				addTo(leaf, term)
				setProduct(dst, grad, weight)
				if center {
					setShifted(dst, dst, wideSum(dst)/float64(n))
				}
				addScaled(dst, -wideDot(dst, standard)/float64(n), standard)
				scale(dst, factor)
			}
			for i, value := range leaf {
				sums[share*n+i] += float64(value)
			}
		}
	})
	for share := 1; share < shares; share++ {
		addTo(sums[:n], sums[share*n:])
	}
	for i := range byWeight {
		byWeight[i] = T(sums[i])
	}
}
