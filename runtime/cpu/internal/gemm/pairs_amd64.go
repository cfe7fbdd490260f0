package gemm

import (
	"math"
	"slices"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/gonabla/gonabla/internal/core/half"
)

func pairsBy(strip stripKernel[float32]) *kernels[float32] {
	k := widened(singleKernels, strip, nil)
	k.dots = nil
	return &k
}

var nativePairs = sync.OnceValue(func() *kernels[float32] {
	// Intel's processors that also have AMX are slower at VDPBF16PS than at float32.
	if !cpu.X86.HasAVX512BF16 || cpu.X86.HasAMXBF16 || !agreesWithEmulation(pairStrip32) {
		return nil
	}
	return pairsBy(pairStrip32)
})

// agreesWithEmulation tries every shape of tile on small whole numbers, whose sums are exact.
// Most machines cannot run the real kernel in their tests, so one that can checks it before use.
func agreesWithEmulation(strip stripKernel[float32]) bool {
	const depth, mostCols = 5, 80
	terms := make([]float32, depth*mostCols)
	for i := range terms {
		low, high := half.BFloat16(float32(i%7-3)), half.BFloat16(float32(i%11-5))
		terms[i] = math.Float32frombits(uint32(high)<<16 | uint32(low))
	}
	got, want := make([]float32, stripRows*mostCols), make([]float32, stripRows*mostCols)
	for rows := 1; rows <= stripRows; rows++ {
		for cols := 8; cols <= mostCols; cols += 8 {
			strip(got, terms[1:], terms, rows, cols, depth, mostCols, depth, 1, mostCols, panelCols[float32](), true)
			emulatedPairStrip32(want, terms[1:], terms, rows, cols, depth, mostCols, depth, 1, mostCols, panelCols[float32](), true)
		}
	}
	return slices.Equal(got, want)
}

func runnablePairKernels() map[string]*kernels[float32] {
	all := map[string]*kernels[float32]{"emulated": pairsBy(emulatedPairStrip32)}
	if cpu.X86.HasAVX512BF16 {
		all["AVX512_BF16"] = pairsBy(pairStrip32)
	}
	return all
}
