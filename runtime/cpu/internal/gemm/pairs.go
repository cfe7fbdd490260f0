package gemm

import (
	"cmp"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// forcedPairs, if it is set, takes the place of nativePairs.
var forcedPairs atomic.Pointer[kernels[float32]]

func pairKernels() *kernels[float32] { return cmp.Or(forcedPairs.Load(), nativePairs()) }

// HasPairs reports whether [Pairs] may be called: the processor multiplies bfloat16 quicker than float32.
func HasPairs() bool { return simd.Level() == simd.AVX512 && pairKernels() != nil }

// Pairs is [Float32] for bfloat16 operands. Each element of a and of b holds the bits of two successive terms, so
// packing moves them as it does any others. c must have over four rows and columns. Subnormal terms and sums count as zero.
func Pairs(c, a, b Matrix[float32], options Options) {
	if check(&c, &a, &b); min(c.Rows, c.Cols) <= dotCols {
		panic("gemm: a product of pairs is too thin")
	}
	single.multiply(pairKernels(), &c, &a, &b, options)
}

// ForEachPairKernel calls f while Pairs uses each kernel that the processor can run, whatever its speed. It is meant for tests.
func ForEachPairKernel(f func(name string)) {
	defer forcedPairs.Store(nil)
	for name, k := range runnablePairKernels() {
		if forcedPairs.Store(k); HasPairs() {
			f(name)
		}
	}
}
