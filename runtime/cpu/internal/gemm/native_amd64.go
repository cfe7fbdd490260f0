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

var wideSingle, wideDouble = widened(singleKernels, wideStrip32, wideStream32), widened(doubleKernels, wideStrip64, wideStream64)

// widened replaces only the kernels of strips, since memory bounds the others.
func widened[T Float](k kernels[T], strip stripKernel[T], stream streamKernel[T]) kernels[T] {
	k.strip, k.stream, k.depth = strip, stream, deepSlab
	return k
}

var avx2Lines = [formatCount]lineKernels{
	AsFloat32:  {dotLinesFloat32, addLinesFloat32},
	AsBFloat16: {dotLinesBFloat16, addLinesBFloat16},
	AsFloat16:  {dotLinesFloat16, addLinesFloat16},
	AsInt8:     {dotLinesInt8, addLinesInt8},
}

var wideLines = [formatCount]lineKernels{
	AsFloat32:  {wideDotLinesFloat32, wideAddLinesFloat32},
	AsBFloat16: {wideDotLinesBFloat16, wideAddLinesBFloat16},
	AsFloat16:  {wideDotLinesFloat16, wideAddLinesFloat16},
	AsInt8:     {wideDotLinesInt8, wideAddLinesInt8},
}

// nativeLines returns the kernels of a level for a format, which are nil if it has none.
func nativeLines(level string, format Format) lineKernels {
	switch level {
	case simd.AVX2:
		return avx2Lines[format]
	case simd.AVX512:
		return wideLines[format]
	}
	return lineKernels{}
}
