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
		avx512 := avx2 // for the routines that memory limits
		avx512.level = AVX512
		avx512.exp, avx512.log, avx512.tanh, avx512.sigmoid = expAVX512, logAVX512, tanhAVX512, sigmoidAVX512
		avx512.gelu, avx512.geluGrad, avx512.expSum = geluAVX512, geluGradAVX512, expSumAVX512
		return []*kernels{&avx512, &avx2}
	}
	return []*kernels{&avx2}
}

// nativeLoops returns the table of the levels that native returns.
var nativeLoops = sync.OnceValue(func() map[string]tabled {
	if native() == nil {
		return nil
	}
	return avx2Loops()
})

var avx2 = kernels{
	level: AVX2,

	add: addAVX2, sub: subAVX2, mul: mulAVX2, div: divAVX2,
	maximum: maximumAVX2, minimum: minimumAVX2,
	reluGrad: reluGradAVX2, geluGrad: geluGradAVX2,

	subScalar: subScalarAVX2, mulScalar: mulScalarAVX2, axpy: axpyAVX2,

	neg: negAVX2, abs: absAVX2, sqrt: sqrtAVX2, relu: reluAVX2,
	exp: expAVX2, log: logAVX2, tanh: tanhAVX2, sigmoid: sigmoidAVX2, gelu: geluAVX2,

	dot: dotAVX2, expSum: expSumAVX2, max: maxAVX2,
	fill: fillAVX2, keepMax: keepMaxAVX2, fromHighBits: fromHighBitsAVX2, prefetch: prefetchAVX2,
	sum: func(x []float32) float64 {
		if len(x) < 8192 {
			return sumAVX2(x)
		}
		// Memory delivers several streams faster than one.
		n := len(x) / 4
		return sumOfFourAVX2(x[:n], x[n:], x[2*n:], x[3*n:]) + sumAVX2(x[4*n:])
	},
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
		sum: rowSumFloat32AVX2, dot: rowDotFloat32AVX2, max: rowMaxFloat32AVX2, min: rowMinFloat32AVX2,
		fill: rowFillFloat32AVX2, sub: rowSubFloat32AVX2, mul: rowMulFloat32AVX2, transpose: transposeFloat32AVX2, lanes: 8,
	},
	rows64: rowKernels[float64]{
		sum: rowSumFloat64AVX2, dot: rowDotFloat64AVX2, max: rowMaxFloat64AVX2, min: rowMinFloat64AVX2,
		fill: rowFillFloat64AVX2, sub: rowSubFloat64AVX2, mul: rowMulFloat64AVX2, transpose: transposeFloat64AVX2, lanes: 4,
	},
}
