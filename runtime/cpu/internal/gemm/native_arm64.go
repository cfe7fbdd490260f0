package gemm

import "github.com/gonabla/gonabla/runtime/cpu/internal/simd"

var (
	singleKernels = kernels[float32]{
		strip: strip32,
		dots:  dots32,
		packA: vectorPacker(stripRows, copyStrips32, nil),
		packB: vectorPacker(panelCols[float32](), copyPanels32, transposeHalfPanel),
	}
	doubleKernels = kernels[float64]{
		strip: strip64,
		dots:  dots64,
		packA: vectorPacker(stripRows, copyStrips64, nil),
		packB: vectorPacker(panelCols[float64](), copyPanels64, transposeHalfPanel),
	}
)

// native returns the kernels of a level, or nil if it has none.
func native(level string) (*kernels[float32], *kernels[float64]) {
	if level == simd.NEON {
		return &singleKernels, &doubleKernels
	}
	return nil, nil
}

func transposeHalfPanel[T Float](dst, src []T, depth, line int) {
	simd.Transpose(dst, src, panelCols[T]()/2, depth, panelCols[T](), line)
}

var neonLines = [formatCount]lineKernels{
	AsFloat32:  {dotLinesFloat32, addLinesFloat32},
	AsBFloat16: {dotLinesBFloat16, addLinesBFloat16},
	AsFloat16:  {dotLinesFloat16, addLinesFloat16},
	AsInt8:     {dotLinesInt8, addLinesInt8},
}

// nativeLines returns the kernels of a level for a format, which are nil if it has none.
func nativeLines(level string, format Format) lineKernels {
	if level == simd.NEON {
		return neonLines[format]
	}
	return lineKernels{}
}
