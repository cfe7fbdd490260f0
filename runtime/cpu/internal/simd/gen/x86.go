//go:build !neon

package main

import (
	"flag"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var wide = flag.Bool("wide", false, "emit the routines for AVX-512")

func main() {
	level := "avx2"
	if flag.Parse(); *wide {
		vectorBytes, suffix, level = 64, "AVX512", "avx512"
		exponents = wideExponents{}
	}
	defineMasks()
	defineRoutines()
	function("sumOfFour", "(a, b, c, d []float32) float64", func() {
		total(16/lanes(), []string{"a", "b", "c", "d"}, func(at step) value {
			at.prefetch(2<<10, "a", "b", "c", "d")
			return add(add(at.load("a"), at.load("b")), add(at.load("c"), at.load("d")))
		})
	})
	if !*wide {
		defineNarrowRoutines()
		definePhilox()
		function("prefetch", "(p *byte, bytes int)", prefetch)
	}
	asm.Generate()
	writeTable(level, "amd64")
}

// fromUint8 converts whole vectors only.
func fromUint8() {
	loop(4, []string{"dst", "x"}, func(at step) {
		if at.mask != nil {
			return
		}
		at.store("dst", fromInt(apply(at.width, func(i int, result operand.Op) {
			asm.VPMOVZXBD(operand.Mem{Base: at.slices["x"], Index: at.index, Scale: 1, Disp: i * lanes()}, result)
		})))
	})
}

// prefetch fills the second-level cache, and leaves the first to the tile in hand.
func prefetch() {
	const lineBytes = 64
	p := asm.Load(asm.Param("p"), asm.GP64())
	left := asm.Load(asm.Param("bytes"), asm.GP64())
	asm.ADDQ(operand.U8(lineBytes-1), left)
	repeat(left, lineBytes, func() {
		asm.PREFETCHT1(operand.Mem{Base: p})
		asm.ADDQ(operand.U8(lineBytes), p)
	})
}

func lowHalf(v value) operand.Op { return v[0].(reg.Vec).AsX() }

// total returns the sum of all terms. Those of one step are added in float32,
// and the steps in float64.
func total(width int, slices []string, terms func(step) value) {
	low, high := copied(constant(0)), copied(constant(0))
	loop(width, slices, func(at step) {
		partial, doubles := fold(terms(at), add), newVector()
		extract, half := asm.VEXTRACTF128, reg.Vec.AsX
		if *wide {
			extract, half = func(i, from, to operand.Op) { asm.VEXTRACTF32X8(i, from, to) }, reg.Vec.AsY
		}
		asm.VCVTPS2PD(half(partial[0].(reg.Vec)), doubles)
		asm.VADDPD(doubles, low[0], low[0])
		extract(operand.U8(1), partial[0], half(doubles))
		asm.VCVTPS2PD(half(doubles), doubles)
		asm.VADDPD(doubles, high[0], high[0])
	})
	addDoubles := binary(asm.VADDPD)
	sum := addDoubles(low, high)
	if *wide {
		sum = addDoubles(sum, swapWideHalves(sum))
	}
	sum = addDoubles(sum, swapHalves(sum))
	sum = addDoubles(sum, swapPairs(sum))
	asm.VMOVSD(lowHalf(sum), address(asm.ReturnIndex(0)))
}

// acrossLanes combines the lanes of one vector, and leaves the result in each.
func acrossLanes(v value, combine func(a, b value) value) value {
	if *wide {
		v = combine(v, swapWideHalves(v))
	}
	for _, swap := range []func(value) value{swapHalves, swapPairs, swapNeighbours}[:either(3, 2)] {
		v = combine(v, swap(v))
	}
	return v
}

func swapWideHalves(v value) value { return binary(withImmediate(asm.VSHUFF64X2, 0b01_00_11_10))(v, v) }

var (
	swapHalves     = unary(withImmediate(asm.VPERMPD, 0b01_00_11_10))
	swapPairs      = unary(withImmediate(asm.VPERMILPS, 0b01_00_11_10))
	swapNeighbours = unary(withImmediate(asm.VPERMILPS, 0b10_11_00_01))
)

// flushingSubnormals emits body, to run with subnormals taken as zero. The mode
// cannot leak, because a goroutine is never preempted in assembly.
func flushingSubnormals(body func()) {
	const flushToZero, subnormalsAreZero = 1 << 15, 1 << 6
	saved, flushing, mode := asm.AllocLocal(8), asm.AllocLocal(8), asm.GP32()
	asm.VSTMXCSR(saved)
	asm.MOVL(saved, mode)
	asm.ORL(operand.U32(flushToZero|subnormalsAreZero), mode)
	asm.MOVL(mode, flushing)
	asm.VLDMXCSR(flushing)

	body()
	asm.VLDMXCSR(saved)
}

func returnFirstLane(v value) { asm.VMOVSS(lowHalf(v), address(asm.ReturnIndex(0))) }
