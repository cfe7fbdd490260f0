package cpu

import (
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// These give generic kernels the vector routines. The choice between the
// precisions is made at compile time, since they are called on short rows.

// doubleLoops are the loops in Float64 that kernels use.
type doubleLoops struct{ add, mul, div, exp, log, mulAdd loop }

var (
	doubles = sync.OnceValue(func() *doubleLoops {
		set := vectorised(backend.Float64, loopSet{
			"Add": zip(add[float64]), "Mul": zip(mul[float64]), "Div": zip(div[float64]),
			"Exp": unary(exp), "Log": unary(log), "MulAdd": mulAdd[float64],
		})
		return &doubleLoops{set["Add"], set["Mul"], set["Div"], set["Exp"], set["Log"], set["MulAdd"]}
	})
	singleMulAdd = sync.OnceValue(func() loop { return simd.Faster("MulAddFloat32", mulAdd[float32]) })
)

func isSingle[T float]() bool { return unsafe.Sizeof(T(0)) == 4 }

func singles[T float](x []T) []float32 { return *(*[]float32)(unsafe.Pointer(&x)) }

// room returns n uninitialised elements, until the workspace is released.
func room[T float](w *workspace, n int) []T { return slice[T](w.take(dtypeOf[T](), n), n) }

// addTo adds x to dst.
func addTo[T float](dst, x []T) {
	switch {
	case len(dst) < 8:
		for i := range dst {
			dst[i] += x[i]
		}
	case isSingle[T]():
		simd.Add(singles(dst), singles(dst), singles(x))
	default:
		doubles().add(pointer(dst), pointer(dst), pointer(x[:len(dst)]), nil, len(dst))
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
	doubles().mul(pointer(dst), pointer(a[:len(dst)]), pointer(b[:len(dst)]), nil, len(dst))
}

// setMulAdd sets dst to a times b, plus c.
func setMulAdd[T float](dst, a, b, c []T) {
	n, f := len(dst), doubles().mulAdd
	if isSingle[T]() {
		f = singleMulAdd()
	}
	f(pointer(dst), pointer(a[:n]), pointer(b[:n]), pointer(c[:n]), n)
}

func exponentiate[T float](x []T) {
	if isSingle[T]() {
		simd.Exp(singles(x), singles(x))
		return
	}
	doubles().exp(pointer(x), pointer(x), nil, nil, len(x))
}

// repeated returns so many copies of a row, one after the other, until the workspace is released.
func repeated[T float](w *workspace, row []T, copies int) []T {
	all := room[T](w, copies*len(row))
	for done := copy(all, row); 0 < done && done < len(all); done *= 2 {
		copy(all[done:], all[:done])
	}
	return all
}

// setExp sets dst to exp(x - shift), and returns its sum.
func setExp[T float](dst, x []T, shift T) float64 {
	if isSingle[T]() {
		return simd.ExpSum(singles(dst), singles(x), float32(shift))
	}
	setShifted(dst, x, float64(shift))
	exponentiate(dst)
	return wideSum(dst)
}

func wideSum[T float](x []T) float64 {
	if isSingle[T]() {
		return simd.Sum(singles(x))
	}
	return float64(sum(x))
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
