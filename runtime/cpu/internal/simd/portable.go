package simd

import "math"

// portable holds the fallbacks in plain Go. The transcendental ones work in float64,
// which makes them the reference for accuracy as well.
var portable = kernels{
	level: Portable,

	add:      func(dst, a, b []float32) { zip(dst, a, b, func(a, b float32) float32 { return a + b }) },
	sub:      func(dst, a, b []float32) { zip(dst, a, b, func(a, b float32) float32 { return a - b }) },
	mul:      func(dst, a, b []float32) { zip(dst, a, b, func(a, b float32) float32 { return a * b }) },
	div:      func(dst, a, b []float32) { zip(dst, a, b, func(a, b float32) float32 { return a / b }) },
	maximum:  func(dst, a, b []float32) { zip(dst, a, b, func(a, b float32) float32 { return max(a, b) }) },
	minimum:  func(dst, a, b []float32) { zip(dst, a, b, func(a, b float32) float32 { return min(a, b) }) },
	reluGrad: func(dst, grad, x []float32) { zip(dst, grad, x, gate) },
	geluGrad: func(dst, grad, x []float32) { zip(dst, grad, x, geluGrad32) },

	subScalar: func(dst, x []float32, s float32) { each(dst, x, func(x float32) float32 { return x - s }) },
	mulScalar: func(dst, x []float32, s float32) { each(dst, x, func(x float32) float32 { return x * s }) },
	axpy:      func(dst, x []float32, s float32) { zip(dst, dst, x, func(y, x float32) float32 { return y + s*x }) },

	clip: func(dst, x []float32, low, high float32) {
		each(dst, x, func(x float32) float32 {
			if x < low {
				return low
			} else if x > high {
				return high
			}
			return x
		})
	},

	cube: func(dst, x []float32) { each(dst, x, func(x float32) float32 { return x * x * x }) },
	neg:  func(dst, x []float32) { each(dst, x, func(x float32) float32 { return -x }) },
	abs:  func(dst, x []float32) { each(dst, x, abs32) },
	sqrt: func(dst, x []float32) { each(dst, x, sqrt32) },
	relu: func(dst, x []float32) { zip(dst, x, x, gate) },
	exp:  func(dst, x []float32) { each(dst, x, exp32) },
	log:  func(dst, x []float32) { each(dst, x, func(x float32) float32 { return float32(math.Log(float64(x))) }) },
	tanh: func(dst, x []float32) {
		each(dst, x, func(x float32) float32 { return float32(math.Tanh(float64(x))) })
	},
	sigmoid: func(dst, x []float32) {
		each(dst, x, func(x float32) float32 { return float32(sigmoid64(float64(x))) })
	},
	gelu: func(dst, x []float32) { each(dst, x, gelu32) },

	sum:       sumPortable,
	dot:       dotPortable,
	expSum:    expSumPortable,
	max:       maxPortable,
	fill:      func(dst []float32, s float32) { each(dst, dst, func(float32) float32 { return s }) },
	fromUint8: func(dst []float32, x []uint8) { each(dst, x, func(x uint8) float32 { return float32(x) }) },
	adam:      adamPortable,
	momentum:  momentumPortable,
	keepMax:   KeepMaxOf[float32],
	fromHighBits: func(dst []float32, x []uint32, kept uint32) {
		each(dst, x, func(x uint32) float32 { return float32(x&kept>>8) * 0x1p-24 })
	},
	philox: philoxPortable,

	rows32: portableRows[float32](),
	rows64: portableRows[float64](),
}

// each and zip are small enough to be inlined together with f.
func each[T any](dst []float32, x []T, f func(T) float32) {
	for i := range dst {
		dst[i] = f(x[i])
	}
}

func zip(dst, a, b []float32, f func(a, b float32) float32) {
	for i := range dst {
		dst[i] = f(a[i], b[i])
	}
}

// gate returns 0 if x <= 0, and otherwise value.
func gate(value, x float32) float32 {
	if x <= 0 {
		return 0
	}
	return value
}

func abs32(x float32) float32     { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }
func sqrt32(x float32) float32    { return float32(math.Sqrt(float64(x))) }
func exp32(x float32) float32     { return float32(math.Exp(float64(x))) }
func sigmoid64(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// GELU is x * sigmoid(geluLinear*x + geluCubic*x³). This equals the tanh form,
// and does not cancel for negative x.
const (
	geluLinear = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic  = 0.044715 * geluLinear
	geluFlat   = 12 // beyond ±geluFlat the sigmoid is 0 or 1 in float32
)

func gelu32(x32 float32) float32 {
	x := float64(max(x32, -geluFlat))
	return float32(x * sigmoid64(x*(geluLinear+geluCubic*x*x)))
}

func geluGrad32(grad, x32 float32) float32 {
	x := float64(min(max(x32, -geluFlat), geluFlat))
	s := sigmoid64(x * (geluLinear + geluCubic*x*x))
	return grad * float32(s+x*s*(1-s)*(geluLinear+3*geluCubic*x*x))
}

func sumPortable(x []float32) (sum float64) {
	for _, v := range x {
		sum += float64(v)
	}
	return sum
}

func dotPortable(a, b []float32) (sum float64) {
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

func expSumPortable(dst, x []float32, shift float32) float64 {
	each(dst, x, func(x float32) float32 { return exp32(x - shift) })
	return sumPortable(dst)
}

func maxPortable(x []float32) float32 {
	greatest := float32(math.Inf(-1))
	for _, v := range x {
		greatest = max(greatest, v)
	}
	return greatest
}
