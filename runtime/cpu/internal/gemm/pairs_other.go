//go:build !amd64

package gemm

func runnablePairKernels() map[string]*kernels[float32] { return nil }

func nativePairs() *kernels[float32] { return nil }
