package main

import "golang.org/x/sys/cpu"

// spinFMA does twelve independent multiply-adds of eight float32 in each turn.
func spinFMA(turns int)

// spinWideFMA is spinFMA with sixteen float32.
func spinWideFMA(turns int)

// fmaLoop returns a loop of nothing but multiply-adds with the widest vectors, and its float32 operations.
func fmaLoop() (loop func(), flops float64) {
	const turns = 1 << 17
	switch {
	case cpu.X86.HasAVX512F:
		return func() { spinWideFMA(turns) }, 2 * 16 * 12 * turns
	case cpu.X86.HasFMA:
		return func() { spinFMA(turns) }, 2 * 8 * 12 * turns
	}
	return nil, 0
}
