//go:build !amd64

package simd

// native returns the best kernels that the processor can run.
func native() *kernels { return &portable }

func nativeLoops() map[string]tabled { return nil }
