package simd

import (
	"sync"

	"golang.org/x/sys/cpu"
)

// native returns the kernels that the processor can run, the best first.
func native() []*kernels {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return nil
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL:
		return []*kernels{&avx512, &avx2}
	}
	return []*kernels{&avx2}
}

var avx2 = kernels{
	level: AVX2, loops: sync.OnceValue(avx2Loops),

	add: addAVX2, sub: subAVX2, mul: mulAVX2, div: divAVX2,
	maximum: maximumAVX2, minimum: minimumAVX2,
	reluGrad: reluGradAVX2, geluGrad: geluGradAVX2,

	subScalar: subScalarAVX2, mulScalar: mulScalarAVX2, axpy: axpyAVX2, clip: clipAVX2,

	neg: negAVX2, abs: absAVX2, cube: cubeAVX2, sqrt: sqrtAVX2, relu: reluAVX2,
	exp: expAVX2, log: logAVX2, tanh: tanhAVX2, sigmoid: sigmoidAVX2, gelu: geluAVX2,

	dot: dotAVX2, expSum: expSumAVX2, max: maxAVX2,
	fill: fillAVX2, keepMax: keepMaxAVX2, fromHighBits: fromHighBitsAVX2, prefetch: prefetchAVX2,
	sum: inStreams(sumAVX2, sumOfFourAVX2), momentum: momentumAVX2,
	fromUint8: func(dst []float32, x []uint8) {
		// Bytes have no masked load, so portable code converts the last few.
		whole := len(dst) &^ 7
		fromUint8AVX2(dst[:whole], x)
		portable.fromUint8(dst[whole:], x[whole:])
	},
	adam: func(dst, param, grad, m, v []float32, c adamFactors) {
		adamAVX2(dst, param, grad, m, v, c.coupledDecay, c.shrink, c.gain1, c.beta2, c.gain2, c.unbias2, c.epsilon, c.stepSize)
	},
	philox: func(dst [][4]uint32, keys [20]uint32, n uint64) {
		whole := len(dst) &^ 7
		// The counters are in the order that the routine's last shuffle undoes.
		philoxAVX2(dst[:whole], &keys, &[8]uint64{n, n + 2, n + 1, n + 3, n + 4, n + 6, n + 5, n + 7})
		philoxPortable(dst[whole:], keys, n+uint64(whole))
	},

	rows32: rowKernels[float32]{
		exp: rowExpFloat32AVX2,
		sum: rowSumFloat32AVX2, dot: rowDotFloat32AVX2, max: rowMaxFloat32AVX2, min: rowMinFloat32AVX2,
		fill: rowFillFloat32AVX2, sub: rowSubFloat32AVX2, mul: rowMulFloat32AVX2, transpose: transposeFloat32AVX2, lanes: 8,
	},
	rows64: rowKernels[float64]{
		exp: rowExpFloat64AVX2,
		sum: rowSumFloat64AVX2, dot: rowDotFloat64AVX2, max: rowMaxFloat64AVX2, min: rowMinFloat64AVX2,
		fill: rowFillFloat64AVX2, sub: rowSubFloat64AVX2, mul: rowMulFloat64AVX2, transpose: transposeFloat64AVX2, lanes: 4,
	},
}

// avx512 borrows from AVX2 the routines that would gain nothing.
var avx512 = kernels{
	level: AVX512, loops: sync.OnceValue(avx512Loops),

	add: addAVX512, sub: subAVX512, mul: mulAVX512, div: divAVX512,
	maximum: maximumAVX512, minimum: minimumAVX512,
	reluGrad: reluGradAVX512, geluGrad: geluGradAVX512,

	subScalar: subScalarAVX512, mulScalar: mulScalarAVX512, axpy: axpyAVX512, clip: clipAVX512,

	neg: negAVX512, abs: absAVX512, cube: cubeAVX512, sqrt: sqrtAVX512, relu: reluAVX512,
	exp: expAVX512, log: logAVX512, tanh: tanhAVX512, sigmoid: sigmoidAVX512, gelu: geluAVX512,

	dot: dotAVX512, expSum: expSumAVX512, max: maxAVX512,
	fill: fillAVX512, keepMax: keepMaxAVX512, fromHighBits: fromHighBitsAVX2, prefetch: prefetchAVX2,
	sum: inStreams(sumAVX512, sumOfFourAVX512), momentum: momentumAVX512,

	fromUint8: avx2.fromUint8, adam: avx2.adam, philox: avx2.philox,

	rows32: rowKernels[float32]{
		exp: rowExpFloat32AVX512,
		sum: rowSumFloat32AVX512, dot: rowDotFloat32AVX512, max: rowMaxFloat32AVX512, min: rowMinFloat32AVX512,
		fill: rowFillFloat32AVX512, sub: rowSubFloat32AVX512, mul: rowMulFloat32AVX512, transpose: transposeFloat32AVX2, lanes: 8,
	},
	rows64: rowKernels[float64]{
		exp: rowExpFloat64AVX512,
		sum: rowSumFloat64AVX512, dot: rowDotFloat64AVX512, max: rowMaxFloat64AVX512, min: rowMinFloat64AVX512,
		fill: rowFillFloat64AVX512, sub: rowSubFloat64AVX512, mul: rowMulFloat64AVX512, transpose: transposeFloat64AVX2, lanes: 4,
	},
}

// inStreams sums a long slice by quarters, since memory delivers several streams faster than one.
func inStreams(ofOne func(x []float32) float64, ofFour func(a, b, c, d []float32) float64) func([]float32) float64 {
	return func(x []float32) float64 {
		if len(x) < 8192 {
			return ofOne(x)
		}
		n := len(x) / 64 * 16
		return ofFour(x[:n], x[n:], x[2*n:], x[3*n:]) + ofOne(x[4*n:])
	}
}
