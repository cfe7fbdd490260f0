package main

import (
	"math"

	"golang.org/x/sys/cpu"
)

// spinFMA does twelve independent multiply-adds of eight float32 in each turn.
func spinFMA(turns int)

// peakFlops returns the most float32 operations a second with 256-bit vectors.
func peakFlops() float64 {
	const turns = 1 << 21
	if !cpu.X86.HasFMA {
		return math.NaN()
	}
	return 2 * 8 * 12 * turns * bestRate(func(int) { spinFMA(turns) })
}
