//go:build !amd64 && !arm64

package simd

func native() []*kernels { return nil }

func nativeLoops() map[string]tabled { return nil }
