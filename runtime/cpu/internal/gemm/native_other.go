//go:build !amd64 && !arm64

package gemm

func native(string) (*kernels[float32], *kernels[float64]) { return nil, nil }

func nativeLines(string, Format) lineKernels { return lineKernels{} }
