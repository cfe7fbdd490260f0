package main

import (
	"math"

	"golang.org/x/sys/cpu"
)

// spinFMA does twelve independent multiply-adds of eight float32 in each turn.
func spinFMA(turns int)

// spinWideFMA is spinFMA with sixteen float32.
func spinWideFMA(turns int)

// peakFlops returns the most float32 operations a second with the widest vectors.
func peakFlops() float64 {
	const turns = 1 << 21
	switch {
	case cpu.X86.HasAVX512F:
		return 2 * 16 * 12 * turns * bestRate(func(int) { spinWideFMA(turns) })
	case cpu.X86.HasFMA:
		return 2 * 8 * 12 * turns * bestRate(func(int) { spinFMA(turns) })
	}
	return math.NaN()
}
