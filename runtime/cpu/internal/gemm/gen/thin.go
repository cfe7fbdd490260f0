package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A thin kernel takes so many lines at once, and so many elements of each.
const thinLines, thinStep = 4, 16

// A thinKernel is a format of weights, and the width of the vectors that they are widened to.
type thinKernel struct {
	name  string
	size  int
	widen func(from mem, to reg.Register)
	lanes int
}

func defineThin() {
	for _, k := range []thinKernel{
		{name: "Float32", size: 4, widen: func(from mem, to reg.Register) { asm.VMOVUPS(from, to) }},
		{name: "BFloat16", size: 2, widen: func(from mem, to reg.Register) {
			asm.VPMOVZXWD(from, to)
			asm.VPSLLD(operand.U8(16), to, to)
		}},
		{name: "Float16", size: 2, widen: func(from mem, to reg.Register) { asm.VCVTPH2PS(from, to) }},
		{name: "Int8", size: 1, widen: func(from mem, to reg.Register) {
			asm.VPMOVSXBD(from, to)
			asm.VCVTDQ2PS(to, to)
		}},
	} {
		k.lanes = 8
		k.function("dotLines", k.dotLines)
		k.function("addLines", k.addLines)
		k.lanes = 16
		k.function("wideDotLines", k.dotLines)
		k.function("wideAddLines", k.addLines)
	}
}

func (k thinKernel) vector(i int) reg.Register {
	if k.lanes == 16 {
		return z(i)
	}
	return y(i)
}

// function emits a kernel, given what it does with each group of lines.
func (k thinKernel) function(name string, group func(c, x reg.Register, sweep func(along reg.Register, body vectorBody))) {
	asm.TEXT(name+k.name, asm.NOSPLIT, "func(c, x []float32, w []byte, groups, length, stride, step, ahead int)")
	asm.Doc(name + k.name + " is a lineKernel.")
	asm.Pragma("noescape")
	c, x, w, stride := pointer("c"), pointer("x"), pointer("w"), integer("stride")
	whileAtLeast(integer("groups"), 1, func() {
		group(c, x, func(along reg.Register, body vectorBody) { k.sweep(w, stride, clone(along), body) })
		asm.ADDQ(integer("step"), w)
	})
	finish()
}

// A vectorBody is given the place of a vector of float32, and a function that widens the same stretch of a line.
type vectorBody func(place mem, v int, line func(i int) reg.Register)

// sweep walks a group of lines, and a row of float32 along with them. It prefetches once for each cache line.
func (k thinKernel) sweep(w, stride, along reg.Register, body vectorBody) {
	later, left := integer("ahead"), integer("length")
	asm.ADDQ(w, later)
	lines, coming := newRowSet(w, stride, thinLines), newRowSet(later, stride, thinLines)
	step := func(elements int) {
		for v := range elements / k.lanes {
			body(at(along).Offset(4*v*k.lanes), v, func(i int) reg.Register {
				k.widen(lines.row(i).Offset(v*k.lanes*k.size), k.vector(12+i%2))
				return k.vector(12 + i%2)
			})
		}
		lines.advance(operand.U32(elements * k.size))
		asm.ADDQ(operand.U32(4*elements), along)
	}
	whileAtLeast(left, panelBytes/k.size, func() {
		for i := range thinLines {
			asm.PREFETCHT0(coming.row(i))
		}
		coming.advance(operand.U8(panelBytes))
		step(panelBytes / k.size)
	})
	if thinStep*k.size < panelBytes {
		whileAtLeast(left, thinStep, func() { step(thinStep) })
	}
}

// dotLines keeps two sums for each line, in registers i and thinLines+i.
func (k thinKernel) dotLines(c, x reg.Register, sweep func(reg.Register, vectorBody)) {
	for i := range 2 * thinLines {
		asm.VXORPS(y(i), y(i), y(i))
	}
	sweep(x, func(place mem, v int, line func(int) reg.Register) {
		asm.VMOVUPS(place, k.vector(14))
		for i := range thinLines {
			asm.VFMADD231PS(line(i), k.vector(14), k.vector(v%2*thinLines+i))
		}
	})
	for i := range thinLines {
		asm.VADDPS(k.vector(thinLines+i), k.vector(i), k.vector(i))
		if k.lanes == 16 {
			asm.VEXTRACTF64X4(operand.U8(1), z(i), y(14))
			asm.VADDPS(y(14), y(i), y(i))
		}
	}
	asm.VHADDPS(y(1), y(0), y(0))
	asm.VHADDPS(y(3), y(2), y(2))
	asm.VHADDPS(y(2), y(0), y(0))
	totals, upper := y(0).AsX(), y(1).AsX()
	asm.VEXTRACTF128(operand.U8(1), y(0), upper)
	asm.VADDPS(upper, totals, totals)
	asm.VADDPS(at(c), totals, totals)
	asm.VMOVUPS(totals, at(c))
	asm.ADDQ(operand.U8(4*thinLines), c)
}

// addLines keeps the factor of line i in register i.
func (k thinKernel) addLines(c, x reg.Register, sweep func(reg.Register, vectorBody)) {
	for i := range thinLines {
		asm.VBROADCASTSS(at(x).Offset(4*i), k.vector(i))
	}
	asm.ADDQ(operand.U8(4*thinLines), x)
	sweep(c, func(place mem, _ int, line func(int) reg.Register) {
		total := k.vector(14)
		asm.VMULPS(line(0), k.vector(0), total)
		for i := 1; i < thinLines; i++ {
			asm.VFMADD231PS(line(i), k.vector(i), total)
		}
		asm.VADDPS(place, total, total)
		asm.VMOVUPS(total, place)
	})
}
