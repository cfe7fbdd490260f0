package simd

import "sync"

// native returns the kernels that the processor can run, the best first. Every arm64 has NEON.
func native() []*kernels { return []*kernels{&neon} }

var neon = kernels{
	level: NEON, loops: sync.OnceValue(neonLoops),

	add: addNEON, sub: subNEON, mul: mulNEON, div: divNEON,
	maximum: maximumNEON, minimum: minimumNEON,
	reluGrad: reluGradNEON, geluGrad: geluGradNEON,

	subScalar: subScalarNEON, mulScalar: mulScalarNEON, axpy: axpyNEON, clip: clipNEON,

	neg: negNEON, abs: absNEON, cube: cubeNEON, sqrt: sqrtNEON, relu: reluNEON,
	exp: expNEON, log: logNEON, tanh: tanhNEON, sigmoid: sigmoidNEON, gelu: geluNEON,

	dot: dotNEON, expSum: expSumNEON, max: maxNEON,
	fill: fillNEON, keepMax: keepMaxNEON, fromHighBits: fromHighBitsNEON,
	sum: sumNEON, momentum: momentumNEON, fromUint8: fromUint8NEON,
	adam: func(dst, param, grad, m, v []float32, c adamFactors) {
		adamNEON(dst, param, grad, m, v, c.coupledDecay, c.shrink, c.gain1, c.beta2, c.gain2, c.unbias2, c.epsilon, c.stepSize)
	},
	philox: philoxPortable,

	rows32: rowKernels[float32]{
		exp: rowExpFloat32NEON,
		sum: rowSumFloat32NEON, dot: rowDotFloat32NEON, max: rowMaxFloat32NEON, min: rowMinFloat32NEON,
		fill: rowFillFloat32NEON, sub: rowSubFloat32NEON, mul: rowMulFloat32NEON, transpose: transposeFloat32NEON, lanes: 8,
	},
	rows64: rowKernels[float64]{
		exp: rowExpFloat64NEON,
		sum: rowSumFloat64NEON, dot: rowDotFloat64NEON, max: rowMaxFloat64NEON, min: rowMinFloat64NEON,
		fill: rowFillFloat64NEON, sub: rowSubFloat64NEON, mul: rowMulFloat64NEON, transpose: transposeFloat64NEON, lanes: 4,
	},
}
