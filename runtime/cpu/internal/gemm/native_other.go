//go:build !amd64

package gemm

// These are never chosen, because simd.Level never names AVX2 here.
var (
	avx2Single kernels[float32]
	avx2Double kernels[float64]
)
