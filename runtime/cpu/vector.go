package cpu

import (
	"math"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// These give generic kernels the vector routines in Float32, and plain loops in
// Float64. The choice is made at compile time, since they are called on short rows.

func isSingle[T float]() bool { return unsafe.Sizeof(T(0)) == 4 }

func singles[T float](x []T) []float32 { return *(*[]float32)(unsafe.Pointer(&x)) }

// room returns n elements of garbage, until the workspace is released.
func room[T float](w *workspace, n int) []T { return slice[T](w.take(dtypeOf[T](), n), n) }

// addTo adds x to dst.
func addTo[T float](dst, x []T) {
	if isSingle[T]() && len(dst) >= 8 {
		simd.Add(singles(dst), singles(dst), singles(x))
		return
	}
	for i := range dst {
		dst[i] += x[i]
	}
}

// addScaled adds factor times x to dst.
func addScaled[T float](dst []T, factor float64, x []T) {
	if isSingle[T]() {
		simd.Axpy(singles(dst), float32(factor), singles(x))
		return
	}
	for i := range dst {
		dst[i] += T(factor) * x[i]
	}
}

// setShifted sets dst to x minus shift.
func setShifted[T float](dst, x []T, shift float64) {
	if isSingle[T]() {
		simd.SubScalar(singles(dst), singles(x), float32(shift))
		return
	}
	for i := range dst {
		dst[i] = x[i] - T(shift)
	}
}

// setProduct sets dst to a times b.
func setProduct[T float](dst, a, b []T) {
	if isSingle[T]() {
		simd.Mul(singles(dst), singles(a), singles(b))
		return
	}
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

// setExp sets dst to exp(x - shift), and returns its sum.
func setExp[T float](dst, x []T, shift T) float64 {
	if isSingle[T]() {
		return simd.ExpSum(singles(dst), singles(x), float32(shift))
	}
	total := 0.0
	for i := range dst {
		dst[i] = T(math.Exp(float64(x[i] - shift)))
		total += float64(dst[i])
	}
	return total
}

func wideSum[T float](x []T) float64 {
	if isSingle[T]() {
		return simd.Sum(singles(x))
	}
	return float64(sum(x))
}

func wideDot[T float](a, b []T) (total float64) {
	if isSingle[T]() {
		return simd.Dot(singles(a), singles(b))
	}
	for i := range a {
		total += float64(a[i] * b[i])
	}
	return total
}

// multiply sets c to the product of a and b, or adds that to it.
func multiply[T float](j *job, c, a, b gemm.Matrix[T], accumulate bool) {
	options := gemm.Options{Accumulate: accumulate, Cancelled: j.Cancel.Cancelled}
	switch c := any(c).(type) {
	case gemm.Matrix[float32]:
		gemm.Float32(c, any(a).(gemm.Matrix[float32]), any(b).(gemm.Matrix[float32]), options)
	case gemm.Matrix[float64]:
		gemm.Float64(c, any(a).(gemm.Matrix[float64]), any(b).(gemm.Matrix[float64]), options)
	}
	poll(j.Cancel)
}

// spaced views data as rows that begin stride apart.
func spaced[T float](data []T, rows, cols, stride int) gemm.Matrix[T] {
	return gemm.Matrix[T]{Data: data, Rows: rows, Cols: cols, RowStride: stride, ColStride: 1}
}
