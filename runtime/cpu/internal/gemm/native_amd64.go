package gemm

import "github.com/gonabla/gonabla/runtime/cpu/internal/simd"

var (
	singleKernels = kernels[float32]{
		strip: strip32,
		dots:  dots32,
		packA: vectorPacker(stripRows, copyStrips32, nil),
		packB: vectorPacker(panelCols[float32](), copyPanels32, transpose32),
	}
	doubleKernels = kernels[float64]{
		strip: strip64,
		dots:  dots64,
		packA: vectorPacker(stripRows, copyStrips64, nil),
		packB: vectorPacker(panelCols[float64](), copyPanels64, transpose64),
	}
)

// native returns the kernels of a level, or nil if it has none.
func native(level string) (*kernels[float32], *kernels[float64]) {
	switch level {
	case simd.AVX2:
		return &singleKernels, &doubleKernels
	case simd.AVX512:
		return &wideSingle, &wideDouble
	}
	return nil, nil
}

var wideSingle, wideDouble = widened(singleKernels, wideStrip32), widened(doubleKernels, wideStrip64)

// widened replaces only the strip kernel, since memory bounds the others.
func widened[T Float](k kernels[T], strip stripKernel[T]) kernels[T] {
	k.strip = strip
	return k
}
