package cpu

import (
	"math"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/half"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// vectorNames are the dtypes as the names of simd's loops spell them.
var vectorNames = map[backend.DType]string{
	backend.Bool: "Bool", backend.Int8: "Int8", backend.Int32: "Int32", backend.Int64: "Int64", backend.Float16: "Float16", backend.BFloat16: "BFloat16",
	backend.Float32: "Float32", backend.Float64: "Float64",
}

// vectorised replaces each loop of a lane by simd's, where it has one.
func vectorised(lane backend.DType, set loopSet) loopSet {
	for op, portable := range set {
		set[op] = simd.Faster(op+vectorNames[lane], portable)
	}
	return set
}

func vectorisedFloats[T float](set loopSet) loopSet {
	sin, cos, pow := set["Sin"], set["Cos"], set["Pow"]
	set = vectorised(dtypeOf[T](), set)
	set["Sin"], set["Cos"], set["Pow"] = withinTrigLimit[T](set["Sin"], sin), withinTrigLimit[T](set["Cos"], cos), power[T](pow)
	return set
}

// A scalarLoop is for a float32 op whose operands after the first are each one number, which it need not repeat in memory.
type scalarLoop = func(dst, x []float32, s, t float32) (done bool)

var scalarLoops = map[string]scalarLoop{
	"Add": func(dst, x []float32, s, _ float32) bool { simd.SubScalar(dst, x, -s); return true },
	"Sub": func(dst, x []float32, s, _ float32) bool { simd.SubScalar(dst, x, s); return true },
	"Mul": func(dst, x []float32, s, _ float32) bool { simd.MulScalar(dst, x, s); return true },
	"Clip": func(dst, x []float32, low, high float32) bool {
		if low <= high {
			simd.Clip(dst, x, low, high)
		}
		return low <= high
	},
	"Pow": func(dst, x []float32, s, _ float32) bool {
		switch s {
		case 2:
			simd.Mul(dst, x, x)
		case 3:
			simd.Cube(dst, x)
		}
		return s == 2 || s == 3
	},
}

// bfloat16Loops are for operands of that dtype, which they widen in registers.
var bfloat16Loops = sync.OnceValue(func() loopSet {
	narrowed := func(f func(x, y float32) float32) loop {
		return binary(func(x, y uint16) uint16 { return half.BFloat16(f(half.FromBFloat16(x), half.FromBFloat16(y))) })
	}
	return vectorised(backend.BFloat16, loopSet{
		"Add": narrowed(func(x, y float32) float32 { return x + y }),
		"Sub": narrowed(func(x, y float32) float32 { return x - y }),
		"Mul": narrowed(func(x, y float32) float32 { return x * y }),
	})
})

// inTiles gives f the operands of a loop a tile at a time, with a workspace.
func inTiles[T float](operands int, f func(w *workspace, dst, x, y []T)) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int) {
		if operands == 1 {
			b = a
		}
		out, x, y := slice[T](dst, n), slice[T](a, n), slice[T](b, n)
		for from := 0; from < n; from += tile {
			w, to := newWorkspace(), min(n, from+tile)
			f(w, out[from:to], x[from:to], y[from:to])
			w.release()
		}
	}
}

// extremes returns the least and the greatest of x, which are NaN if any is.
func extremes[T float](w *workspace, x []T) (least, greatest T) {
	both := room[T](w, 2)
	simd.RowMins(both[:1], x, len(x))
	simd.RowMaxes(both[1:], x, len(x))
	return both[0], both[1]
}

func withinTrigLimit[T float](fast, exact loop) loop {
	return inTiles(1, func(w *workspace, dst, x, _ []T) {
		chosen := exact
		if least, greatest := extremes(w, x); -simd.TrigLimit <= least && greatest <= simd.TrigLimit {
			chosen = fast
		}
		chosen(pointer(dst), pointer(x), nil, nil, len(dst))
	})
}

// power multiplies out small whole exponents, and takes float32 by way of logarithms in float64.
func power[T float](exact loop) loop {
	return inTiles(2, func(w *workspace, dst, x, y []T) {
		least, greatest := extremes(w, y)
		switch same := least == greatest; {
		case same && least == 1:
			copy(dst, x)
		case same && least == 2:
			setProduct(dst, x, x)
		case same && least == 3:
			square := room[T](w, len(x))
			setProduct(square, x, x)
			setProduct(dst, square, x)
		case !isSingle[T]():
			exact(pointer(dst), pointer(x), pointer(y), nil, len(dst))
		default:
			results := room[float64](w, len(x))
			if same && math.Abs(float64(least)) <= 8 && least == T(int(least)) {
				wholePower(results, widened(w, x), int(least))
			} else {
				powerByLogarithms(w, results, widened(w, x), widened(w, y))
			}
			convert(pointer(dst), backend.Float32, pointer(results), backend.Float64, len(dst))
		}
	})
}

func widened[T float](w *workspace, x []T) []float64 {
	wide := room[float64](w, len(x))
	convert(pointer(wide), backend.Float64, pointer(x), dtypeOf[T](), len(x))
	return wide
}

func wholePower(dst, x []float64, exponent int) {
	fill(dst, 1)
	step := doubles().mul
	if exponent < 0 {
		step, exponent = doubles().div, -exponent
	}
	for range exponent {
		step(pointer(dst), pointer(dst), pointer(x), nil, len(dst))
	}
}

func powerByLogarithms(w *workspace, dst, x, y []float64) {
	doubles().log(pointer(dst), pointer(x), nil, nil, len(dst))
	setProduct(dst, dst, y)
	least, greatest := extremes(w, dst)
	doubles().exp(pointer(dst), pointer(dst), nil, nil, len(dst))
	if math.Abs(least)+math.Abs(greatest) < math.Inf(1) {
		return
	}
	for i, base := range x {
		if !(base > 0) || math.IsNaN(dst[i]) { // where signs and limits matter
			dst[i] = math.Pow(base, y[i])
		}
	}
}

// wordwise makes a loop for Bool of a function on eight at a time. Not is given its operand twice.
func wordwise(f func(dst, a, b []uint64)) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int) {
		if b == nil {
			b = a
		}
		words := n / 8
		f(slice[uint64](dst, words), slice[uint64](a, words), slice[uint64](b, words))
		if done := 8 * words; done < n {
			last := make([]uint64, 2)
			bytes := slice[byte](pointer(last), 16)
			copy(bytes, slice[byte](a, n)[done:])
			copy(bytes[8:], slice[byte](b, n)[done:])
			f(last[:1], last, last[1:])
			copy(slice[byte](dst, n)[done:], bytes)
		}
	}
}

func boolLoops() loopSet {
	onWords := func(name string, portable func(dst, a, b []uint64)) func(dst, a, b []uint64) {
		fast := simd.Faster(name, zip(portable))
		return func(dst, a, b []uint64) { fast(pointer(dst), pointer(a), pointer(b), nil, len(dst)) }
	}
	return loopSet{
		"Not": wordwise(func(dst, a, _ []uint64) {
			for i := range dst {
				dst[i] = a[i] ^ 0x0101010101010101
			}
		}),
		"And": wordwise(onWords("BitAndInt64", bitAnd[uint64])),
		"Or":  wordwise(onWords("BitOrInt64", bitOr[uint64])),
	}
}
