package simd

import (
	"math"
	"unsafe"
)

// Float is either precision.
type Float interface{ float32 | float64 }

// rowKernels work on many rows of n elements at once, which spares short rows a
// call each. The slices that hold one value for each row give the number of rows.
type rowKernels[T Float] struct {
	sum, max, min, fill func(dst, x []T, n int)
	dot, sub, mul, exp  func(dst, x, y []T, n int)
	// transpose is Transpose for a vector's worth of rows, and a multiple of half as many columns. It may be nil.
	transpose func(dst, src *byte, cols, dstBytes, srcBytes int)
	lanes     int
}

func rowsOf[T Float]() *rowKernels[T] {
	if unsafe.Sizeof(T(0)) == 4 {
		return (*rowKernels[T])(unsafe.Pointer(&active.Load().rows32))
	}
	return (*rowKernels[T])(unsafe.Pointer(&active.Load().rows64))
}

// rows cuts x to one row of n for each element of each.
func rows[T any](x, each []T, n int) []T { return x[:len(x):len(x)][:len(each)*n] }

// RowSums sets each element of dst to the sum of a row of n. It adds in T, so rows should be short.
func RowSums[T Float](dst, x []T, n int) { rowsOf[T]().sum(dst, rows(x, dst, n), n) }

// RowDots is RowSums of x * y.
func RowDots[T Float](dst, x, y []T, n int) {
	rowsOf[T]().dot(dst, rows(x, dst, n), rows(y, dst, n), n)
}

// RowMaxes sets each element of dst to the Max of a row of n.
func RowMaxes[T Float](dst, x []T, n int) { rowsOf[T]().max(dst, rows(x, dst, n), n) }

// RowMins sets each element of dst to the least of a row of n, or to NaN if the row has one.
func RowMins[T Float](dst, x []T, n int) { rowsOf[T]().min(dst, rows(x, dst, n), n) }

// FillRows fills each row of n with an element of each.
func FillRows[T Float](dst, each []T, n int) { rowsOf[T]().fill(rows(dst, each, n), each, n) }

// SubRows sets each row of n to that of x less an element of each.
func SubRows[T Float](dst, x, each []T, n int) {
	rowsOf[T]().sub(rows(dst, each, n), rows(x, each, n), each, n)
}

// MulRows sets each row of n to that of x times an element of each.
func MulRows[T Float](dst, x, each []T, n int) {
	rowsOf[T]().mul(rows(dst, each, n), rows(x, each, n), each, n)
}

// ExpRows sets each row of n to the exponentials of that of x less an element of each, and then
// replaces that element by the sum of the row. It adds in T, so rows should be short.
func ExpRows[T Float](dst, x, each []T, n int) {
	rowsOf[T]().exp(rows(dst, each, n), rows(x, each, n), each, n)
}

// Transpose copies element (i, j) of src, which has rows by cols, to (j, i) of dst.
// The strides, between rows, are not negative. Bits are kept, so any type of T's size can be moved.
func Transpose[T Float](dst, src []T, rows, cols, dstStride, srcStride int) {
	if rows == 0 || cols == 0 {
		return
	}
	_, _ = dst[(cols-1)*dstStride+rows-1], src[(rows-1)*srcStride+cols-1]
	k, size := rowsOf[T](), int(unsafe.Sizeof(T(0)))
	if k.transpose == nil || rows < k.lanes || cols < k.lanes/2 {
		for j := range cols {
			for i := range rows {
				dst[j*dstStride+i] = src[i*srcStride+j]
			}
		}
		return
	}
	// Ragged edges are covered by blocks that overlap their neighbours.
	const panel = 16 // columns, so that dst is written in few streams
	for done, half := 0, k.lanes/2; done < cols; {
		width := max(half, min(panel, cols-done)&^(half-1))
		j := min(done, cols-width)
		done += width
		for i := 0; i < rows; i += k.lanes {
			i := min(i, rows-k.lanes)
			k.transpose((*byte)(unsafe.Pointer(&dst[j*dstStride+i])), (*byte)(unsafe.Pointer(&src[i*srcStride+j])), width, dstStride*size, srcStride*size)
		}
	}
}

func portableRows[T Float]() rowKernels[T] {
	return rowKernels[T]{
		sum: func(dst, x []T, n int) { foldRows(dst, x, x, n, 0, func(total, x, _ T) T { return total + x }) },
		dot: func(dst, x, y []T, n int) { foldRows(dst, x, y, n, 0, func(total, x, y T) T { return total + x*y }) },
		max: func(dst, x []T, n int) {
			foldRows(dst, x, x, n, T(math.Inf(-1)), func(best, x, _ T) T { return max(best, x) })
		},
		min: func(dst, x []T, n int) {
			foldRows(dst, x, x, n, T(math.Inf(1)), func(best, x, _ T) T { return min(best, x) })
		},

		exp: func(dst, x, each []T, n int) {
			mapRows(dst, x, each, n, func(x, s T) T { return T(math.Exp(float64(x - s))) })
			foldRows(each, dst, dst, n, 0, func(total, x, _ T) T { return total + x })
		},
		fill: func(dst, each []T, n int) { mapRows(dst, dst, each, n, func(_, s T) T { return s }) },
		sub:  func(dst, x, each []T, n int) { mapRows(dst, x, each, n, func(x, s T) T { return x - s }) },
		mul:  func(dst, x, each []T, n int) { mapRows(dst, x, each, n, func(x, s T) T { return x * s }) },
	}
}

func foldRows[T Float](dst, x, y []T, n int, start T, f func(total, x, y T) T) {
	for row := range dst {
		total := start
		for i := row * n; i < (row+1)*n; i++ {
			total = f(total, x[i], y[i])
		}
		dst[row] = total
	}
}

func mapRows[T Float](dst, x, each []T, n int, f func(x, s T) T) {
	for row, s := range each {
		for i := row * n; i < (row+1)*n; i++ {
			dst[i] = f(x[i], s)
		}
	}
}
