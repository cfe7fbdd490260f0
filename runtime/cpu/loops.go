package cpu

import (
	"cmp"
	"maps"
	"math"
	"math/cmplx"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// A loop applies an elementwise op to n adjacent elements of each argument.
type loop = func(dst, a, b, c unsafe.Pointer, n int)

type loopSet map[string]loop

// loopOf returns an op's loop for a lane, or nil. An op with a formula needs
// one only to be faster.
func loopOf(op string, lane backend.DType) loop { return loops()[lane][op] }

var loops = sync.OnceValue(func() *[dtypeCount]loopSet {
	return &[dtypeCount]loopSet{
		backend.Bool:       boolLoops(),
		backend.Int64:      vectorised(backend.Int64, integerLoops[int64]()),
		backend.Uint64:     integerLoops[uint64](),
		backend.Float32:    merged(vectorisedFloats[float32](floatLoops[float32]()), vectorLoops()),
		backend.Float64:    vectorisedFloats[float64](floatLoops[float64]()),
		backend.Complex128: complexLoops(),
		backend.String:     merged(orderedLoops[string](), loopSet{"Add": zip(add[string])}),
	}
})

// merged joins sets of loops. Later ones win.
func merged(first loopSet, others ...loopSet) loopSet {
	for _, set := range others {
		maps.Copy(first, set)
	}
	return first
}

func vectorLoops() loopSet {
	set := loopSet{}
	for name, f := range map[string]func(dst, x []float32){
		"Neg": simd.Neg, "Abs": simd.Abs, "Sqrt": simd.Sqrt, "Exp": simd.Exp, "Log": simd.Log,
		"Tanh": simd.Tanh, "Sigmoid": simd.Sigmoid, "ReLU": simd.ReLU, "GELU": simd.GELU,
	} {
		set[name] = func(dst, a, _, _ unsafe.Pointer, n int) { f(slice[float32](dst, n), slice[float32](a, n)) }
	}
	for name, f := range map[string]func(dst, a, b []float32){
		"Add": simd.Add, "Sub": simd.Sub, "Mul": simd.Mul, "Div": simd.Div, "Maximum": simd.Maximum,
		"Minimum": simd.Minimum, "ReLUGrad": simd.ReLUGrad, "GELUGrad": simd.GELUGrad,
	} {
		set[name] = zip(f)
	}
	// These two are formulas of other ops, but as one loop they keep all in registers.
	return merged(set, vectorised(backend.Float32, loopSet{
		"SiLU":     unary(func(x float32) float32 { return x * float32(sigmoid(float64(x))) }),
		"Softplus": unary(func(x float32) float32 { return max(x, 0) + float32(math.Log1p(math.Exp(-math.Abs(float64(x))))) }),
	}))
}

func sigmoid(x float64) float64 { return exp(min(x, 0)) / (1 + exp(-math.Abs(x))) }

func comparableLoops[T comparable]() loopSet {
	return loopSet{"Equal": zip(equal[T]), "Where": where[T]}
}

func orderedLoops[T cmp.Ordered]() loopSet {
	return merged(comparableLoops[T](), loopSet{
		"Less": zip(less[T]), "LessEqual": zip(lessEqual[T]), "Maximum": zip(maximum[T]), "Minimum": zip(minimum[T]),
	})
}

func numberLoops[T number]() loopSet {
	return loopSet{"Add": zip(add[T]), "Sub": zip(sub[T]), "Mul": zip(mul[T]), "Neg": unary(func(x T) T { return -x })}
}

func integerLoops[T integer]() loopSet {
	return merged(orderedLoops[T](), numberLoops[T](), loopSet{
		"Abs":      unary(func(x T) T { return x * sign(x) }),
		"Sign":     unary(sign[T]),
		"Pow":      binary(integerPow[T]),
		"BitAnd":   zip(bitAnd[T]),
		"BitOr":    zip(bitOr[T]),
		"BitXor":   binary(func(x, y T) T { return x ^ y }),
		"FloorDiv": binary(func(x, y T) T { q, _ := integerDivMod(x, y); return q }),
		"Mod":      binary(func(x, y T) T { _, r := integerDivMod(x, y); return r }),
	})
}

func floatLoops[T float]() loopSet {
	set := merged(orderedLoops[T](), numberLoops[T](), loopSet{
		"Div":           zip(div[T]),
		"TanhGrad":      zip(tanhGrad[T]),
		"SigmoidGrad":   zip(sigmoidGrad[T]),
		"Clip":          ternary(clip[T]),
		"LeakyReLU":     binary(func(x, slope T) T { return leak(x, x, slope) }),
		"LeakyReLUGrad": ternary(leak[T]),
		"NotEqual":      zip(notEqual[T]),
		"Sign":          unary(sign[T]),
		"Complex":       binary(func(x, y T) complex128 { return complex(float64(x), float64(y)) }),
	})
	for name, f := range map[string]func(float64) float64{
		"Abs": math.Abs, "Sqrt": math.Sqrt, "Exp": exp, "Expm1": math.Expm1, "Log": log, "Log1p": math.Log1p,
		"Sin": math.Sin, "Cos": math.Cos, "Tan": math.Tan, "Asin": asin, "Acos": acos, "Atan": math.Atan,
		"Sinh": hyperbolic(math.Sinh), "Cosh": hyperbolic(math.Cosh), "ErfInv": math.Erfinv, "LogGamma": logGamma,
		"Tanh": math.Tanh, "Asinh": math.Asinh, "Acosh": math.Acosh, "Atanh": math.Atanh,
		"Erf": math.Erf, "Erfc": math.Erfc, "Floor": math.Floor, "Ceil": math.Ceil, "Round": math.RoundToEven, "Trunc": math.Trunc,
	} {
		set[name] = unary(func(x T) T { return T(f(float64(x))) })
	}
	for name, f := range map[string]func(x, y float64) float64{
		"Pow": pow, "Atan2": math.Atan2, "Hypot": math.Hypot, "Polygamma": polygamma, "FloorDiv": floorDiv, "Mod": mod,
	} {
		set[name] = binary(func(x, y T) T { return T(f(float64(x), float64(y))) })
	}
	return set
}

func complexLoops() loopSet {
	set := merged(comparableLoops[complex128](), numberLoops[complex128](), loopSet{
		"Div":  zip(div[complex128]),
		"Pow":  binary(cmplx.Pow),
		"Abs":  unary(cmplx.Abs),
		"Real": unary(func(z complex128) float64 { return real(z) }),
		"Imag": unary(func(z complex128) float64 { return imag(z) }),
	})
	for name, f := range map[string]func(complex128) complex128{
		"Sign": complexSign, "Conj": cmplx.Conj, "Sqrt": cmplx.Sqrt, "Exp": cmplx.Exp, "Expm1": complexExpm1,
		"Log": cmplx.Log, "Log1p": complexLog1p, "Sin": cmplx.Sin, "Cos": cmplx.Cos, "Tan": cmplx.Tan,
		"Asin": cmplx.Asin, "Acos": cmplx.Acos, "Atan": cmplx.Atan, "Sinh": cmplx.Sinh, "Cosh": cmplx.Cosh,
		"Tanh": complexTanh, "Asinh": cmplx.Asinh, "Acosh": cmplx.Acosh, "Atanh": cmplx.Atanh,
	} {
		set[name] = unary(f)
	}
	return set
}

func unary[T, R any](f func(T) R) loop {
	each := converting(f)
	return func(dst, a, _, _ unsafe.Pointer, n int) { each(dst, a, n) }
}

func binary[T, R any](f func(x, y T) R) loop {
	return zip(func(dst []R, a, b []T) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	})
}

func ternary[T any](f func(x, y, z T) T) loop {
	return func(dst, a, b, c unsafe.Pointer, n int) {
		out, x, y, z := slice[T](dst, n), slice[T](a, n), slice[T](b, n), slice[T](c, n)
		for i := range out {
			out[i] = f(x[i], y[i], z[i])
		}
	}
}

// zip makes a loop of a function on whole slices, which spares a call for each element.
func zip[T, R any](f func(dst []R, a, b []T)) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int) { f(slice[R](dst, n), slice[T](a, n), slice[T](b, n)) }
}

func where[T any](dst, cond, a, b unsafe.Pointer, n int) {
	out, sides := slice[T](dst, n), [2][]T{slice[T](b, n), slice[T](a, n)}
	for i, side := range slice[uint8](cond, n) {
		out[i] = sides[side&1][i] // no branch, which would be mispredicted
	}
}
