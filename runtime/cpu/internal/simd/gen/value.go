package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// A value is a few vectors that go through the same instructions side by side,
// which hides their latency. A value of one vector combines with any other.
type value []operand.Op

func (v value) at(i int) operand.Op { return v[i%len(v)] }

// double is set while routines for float64 are emitted. Formulas, constants and
// instructions all follow it, so that a routine is written once for both precisions.
var double bool

// inBothPrecisions calls emit for float32 and then for float64.
func inBothPrecisions(emit func()) {
	emit()
	inDouble(emit)
}

func inDouble(emit func()) {
	defer func(was bool) { double = was }(double)
	double = true
	emit()
}

// either picks by the precision.
func either[T any](ofSingle, ofDouble T) T {
	if double {
		return ofDouble
	}
	return ofSingle
}

func laneBytes() int { return either(4, 8) }

func lanes() int { return vectorBytes / laneBytes() }

// inStep returns the width for a long formula, given what fits in 16 registers. AVX-512 has more.
func inStep(vectors int) int {
	if vectorBytes > 32 {
		return vectors + 1
	}
	return vectors
}

func fractionBits() int { return either(23, 52) }

func exponentBias() int { return either(127, 1023) }

func constant(x float64) value {
	return bits(either(uint64(math.Float32bits(float32(x))), math.Float64bits(x)))
}

func signBit() value { return bits(1 << (8*laneBytes() - 1)) }

func toExponent(x value) value { return shiftLeft(x, fractionBits()) }

// fold combines the vectors of v into one, pairwise.
func fold(v value, combine func(a, b value) value) value {
	if len(v) == 1 {
		return v
	}
	return combine(fold(v[:len(v)/2], combine), fold(v[len(v)/2:], combine))
}
