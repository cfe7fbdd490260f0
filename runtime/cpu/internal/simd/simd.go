// Package simd holds the vectorised loops of the CPU backend: the commonest for
// float32 as functions, routines over many short rows in both precisions, and a
// table of other loops by name, which [Faster] looks in.
//
// Every function takes slices of any length and alignment, and runs on the
// calling goroutine. The length of the first slice is the length of the work;
// a shorter operand panics. The destination may be the very same slice as an
// input, but must not overlap one in any other way.
//
// Arithmetic and Sqrt are correctly rounded. Over the whole range, subnormals
// included, Exp and Log are within 1 ulp of the rounded true value, Tanh and
// Sigmoid within 3, and GELU within 4. GELU's derivative is within 8, or within
// 1e-7 near its zero. TestAccuracy samples these bounds.
//
// Each routine has a portable version in Go, which runs where there is no
// assembly for the processor, or when the environment has GONABLA_SIMD=off.
// Assembly cannot be preempted, so callers cut very long inputs into pieces.
package simd

import (
	"os"
	"strings"
	"sync/atomic"
	"unsafe"
)

//go:generate go run ./gen -out avx2_amd64.s -stubs avx2_amd64.go -pkg simd
//go:generate go run ./gen -wide -out avx512_amd64.s -stubs avx512_amd64.go -pkg simd
//go:generate go run -tags neon ./gen

// The levels that Level returns.
const (
	Portable = "portable"
	AVX2     = "avx2+fma"
	AVX512   = "avx512"
	NEON     = "neon"
)

// Level names the instruction set in use.
func Level() string { return active.Load().level }

// ForcePortable switches this package and gemm to their portable versions, for the
// whole process, until restore is called. It is meant for tests.
func ForcePortable() (restore func()) {
	previous := active.Swap(&portable)
	return func() { active.Store(previous) }
}

var active atomic.Pointer[kernels]

func init() { active.Store(choose(os.Getenv("GONABLA_SIMD"))) }

// choose returns the level that a setting of GONABLA_SIMD names. If it names none
// that the processor can run, it returns the best.
func choose(setting string) *kernels {
	if setting == "off" {
		return &portable
	}
	levels := append(native(), &portable)
	for _, k := range levels {
		if setting == k.level || setting == strings.TrimSuffix(k.level, "+fma") {
			return k
		}
	}
	return levels[0]
}

// kernels are the routines of one level. They may assume that no slice is
// shorter than the first.
type kernels struct {
	level string
	loops func() map[string]tabled // nil for the portable level

	add, sub, mul, div, maximum, minimum, reluGrad, geluGrad func(dst, a, b []float32)

	subScalar, mulScalar, axpy func(dst, x []float32, s float32)

	clip func(dst, x []float32, low, high float32)

	neg, abs, cube, sqrt, relu, exp, log, tanh, sigmoid, gelu func(dst, x []float32)

	sum          func(x []float32) float64
	dot          func(a, b []float32) float64
	expSum       func(dst, x []float32, shift float32) float64
	max          func(x []float32) float32
	fill         func(dst []float32, s float32)
	keepMax      func(best []float32, where []int32, x []float32, index int32)
	fromUint8    func(dst []float32, x []uint8)
	adam         func(dst, param, grad, m, v []float32, c adamFactors)
	momentum     func(param, grad, velocity []float32, decay, kept, ofGrad, ofVelocity float32)
	fromHighBits func(dst []float32, x []uint32, kept uint32)
	philox       func(dst [][4]uint32, keys [20]uint32, counter uint64)
	prefetch     func(p *byte, bytes int) // may be nil

	rows32 rowKernels[float32]
	rows64 rowKernels[float64]
}

// Prefetch hints that so many bytes at p will soon be used. They then travel from
// memory while the caller computes something else.
func Prefetch(p unsafe.Pointer, bytes int) {
	if prefetch := active.Load().prefetch; prefetch != nil {
		prefetch((*byte)(p), bytes)
	}
}

// fit cuts x to the length of dst. Unlike plain slicing, it panics rather than
// reach into spare capacity.
func fit[T any](x []T, dst []float32) []T { return x[:len(x):len(x)][:len(dst)] }
