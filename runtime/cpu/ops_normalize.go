package cpu

import (
	"math"

	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("Normalize", byLane(normalize[float32], normalize[float64]))
	register("NormalizeGrad", byLane(normalizeGrad[float32], normalizeGrad[float64]))
}

// standardize sets dst to rows of n less their means, if center is set, over their
// root mean squares. It leaves in factors what it multiplied by, and garbage in spare.
func standardize[T float](dst, x, factors, spare []T, n int, epsilon float64, center bool) {
	centered := x
	if clear(spare); center {
		centerRows(dst, x, spare, n)
		centered = dst
	}
	rowDots(factors, centered, centered, n)
	share, doubtful := 1/float64(n), false
	for row, total := range factors {
		mean, square := float64(spare[row]), float64(total)*share+epsilon
		if factors[row] = T(1 / math.Sqrt(square)); !(square > 1e-30 && square < 1e30 && mean*mean < 16*square) {
			factors[row], doubtful = 0, true
		}
	}
	simd.MulRows(dst, centered, factors, n)
	for row := 0; doubtful && row < len(factors); row++ {
		if factors[row] == 0 {
			factors[row] = T(standardizeCarefully(dst[row*n:][:n], x[row*n:][:n], epsilon, center))
		}
	}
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
	if len(x) == 0 {
		return
	}
	w, n := newWorkspace(), len(weight)
	defer w.release()
	group := min(groupRows(n), len(x)/n)
	weights := repeated(w, weight, group)
	var biases []T
	if len(j.In) == 3 {
		biases = repeated(w, input[T](j, 2), group)
	}
	eachRowGroup(j, len(x), n, func(from, to int, factors, spare []T) {
		rows := y[from:to]
		if standardize(rows, x[from:to], factors, spare, n, epsilon, center); biases == nil {
			setProduct(rows, rows, weights)
		} else {
			setMulAdd(rows, rows, weights, biases)
		}
	})
}

func normalizeGrad[T float](j *job) {
	const sharesAtMost, leafGroups = 32, 64
	x, weight, g, byX, byWeight := input[T](j, 0), input[T](j, 1), input[T](j, 2), output[T](j, 0), output[T](j, 1)
	epsilon, center, n := j.Op.Float("epsilon"), j.Op.Bool("center"), len(weight)
	if len(x) == 0 {
		clear(byWeight)
		return
	}
	// The weight's gradient is summed over a few groups in T, and from there in double precision.
	rows := len(x) / n
	shares := min(sharesAtMost, rows, (len(x)+taskElements-1)/taskElements)
	sums := scratch[float64](j, shares*n)
	clear(sums)
	parallel(j.Cancel, shares, taskElements, func(share, _ int) {
		w := newWorkspace()
		defer w.release()
		start, end := share*rows/shares, (share+1)*rows/shares
		group := min(groupRows(n), end-start)
		weights, standard, leaf := repeated(w, weight, group), room[T](w, group*n), room[T](w, group*n)
		factors, spare := room[T](w, group), room[T](w, group)
		for ; start < end; start += leafGroups * group {
			poll(j.Cancel)
			clear(leaf)
			for row := start; row < min(end, start+leafGroups*group); row += group {
				count := min(group, end-row)
				grad, dst, factors, spare := g[row*n:][:count*n], byX[row*n:][:count*n], factors[:count], spare[:count]
				standardize(standard, x[row*n:], factors, spare, n, epsilon, center)
				setMulAdd(leaf[:len(grad)], grad, standard, leaf)
				if setProduct(dst, grad, weights); center {
					centerRows(dst, dst, spare, n)
				}
				rowDots(spare, dst, standard, n)
				simd.MulRows(standard, standard, spare, n)
				addScaled(dst, -1/float64(n), standard)
				simd.MulRows(dst, dst, factors, n)
			}
			for row := range group {
				for i, value := range leaf[row*n:][:n] {
					sums[share*n+i] += float64(value)
				}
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
