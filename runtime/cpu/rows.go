package cpu

import "github.com/gonabla/gonabla/runtime/cpu/internal/simd"

// Kernels that work along the last axis take rows in groups that fit the
// first-level cache, and make each pass over a whole group.

// shortRow is the length up to which the sum of a row stays in its own precision.
const shortRow = 256

// groupRows returns the number of rows of n in a group.
func groupRows(n int) int { return max(1, tile/max(1, n)) }

// eachRowGroup calls f in parallel with the bounds of a group of rows of n, and
// room for two values for each of those rows.
func eachRowGroup[T float](j *job, size, n int, f func(from, to int, first, second []T)) {
	if size == 0 {
		return
	}
	parallel(j.Cancel, size/n, 2*n, func(from, to int) {
		w, group := newWorkspace(), groupRows(n)
		defer w.release()
		first, second := room[T](w, group), room[T](w, group)
		for ; from < to; from += group {
			rows := min(group, to-from)
			f(from*n, (from+rows)*n, first[:rows], second[:rows])
		}
	})
}

func rowSums[T float](dst, x []T, n int) {
	if !isSingle[T]() || n <= shortRow {
		simd.RowSums(dst, x, n)
		return
	}
	for row := range dst {
		dst[row] = T(wideSum(x[row*n:][:n]))
	}
}

func rowDots[T float](dst, x, y []T, n int) {
	if !isSingle[T]() || n <= shortRow {
		simd.RowDots(dst, x, y, n)
		return
	}
	for row := range dst {
		dst[row] = T(simd.Dot(singles(x[row*n:][:n]), singles(y[row*n:])))
	}
}

// centerRows sets dst to the rows of x less their means, which it leaves in means.
func centerRows[T float](dst, x, means []T, n int) {
	rowSums(means, x, n)
	for row := range means {
		means[row] /= T(n)
	}
	simd.SubRows(dst, x, means, n)
}

// expRows sets dst to the exponentials of the rows of x less their shifts, and totals to the sums of those.
func expRows[T float](dst, x, shifts, totals []T, n int) {
	if n > shortRow && isSingle[T]() {
		for row, shift := range shifts {
			totals[row] = T(setExp(dst[row*n:][:n], x[row*n:][:n], shift))
		}
		return
	}
	if n < 16 { // such rows would leave most of each vector empty
		simd.SubRows(dst, x, shifts, n)
		exponentiate(dst)
		simd.RowSums(totals, dst, n)
		return
	}
	copy(totals, shifts)
	simd.ExpRows(dst, x, totals, n)
}

// divideRows divides each row of n by its total, and leaves the reciprocals in totals.
func divideRows[T float](x, totals []T, n int) {
	for row, total := range totals {
		totals[row] = 1 / total
	}
	simd.MulRows(x, x, totals, n)
}
