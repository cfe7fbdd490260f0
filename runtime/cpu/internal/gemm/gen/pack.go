package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// copyPanels emits a packer of panels that are width bytes wide, for a source
// whose lines are adjacent. It reads the source in the order of memory.
func (p precision) copyPanels(name string, width int) {
	p.function(name, "dst, src []T, lines, depth, step, panel int",
		"packs adjacent lines. It may write a cache line past each panel.")
	dst, src := pointer("dst"), pointer("src")
	lines, depth, step, panel := p.bytes("lines"), integer("depth"), p.bytes("step"), p.bytes("panel")
	whileAtLeast(depth, 1, func() {
		to, from, left := clone(dst), clone(src), clone(lines)
		whileAtLeast(left, width, func() {
			asm.PREFETCHT0(at(from).Idx(step, 4))
			copyBytes(at(to), at(from), width)
			asm.ADDQ(operand.U8(width), from)
			asm.ADDQ(panel, to)
		})
		for v := range 2 {
			unless(left, asm.JLE, v*vectorBytes, func() {
				asm.VMOVUPS(maskOf(left).Offset(v*vectorBytes), edgeMask)
				asm.VMASKMOVPS(at(from).Offset(v*vectorBytes), edgeMask, y(0))
				asm.VMOVUPS(y(0), at(to).Offset(v*vectorBytes))
			})
		}
		asm.ADDQ(step, src)
		asm.ADDQ(operand.U8(width), dst)
	})
	finish()
}

// copyBytes copies a multiple of eight bytes with the widest moves that fit.
func copyBytes(to, from mem, n int) {
	for done := 0; done < n; {
		move, register, size := asm.VMOVUPS, reg.Register(y(0)), 32
		if n-done < 32 {
			register, size = y(0).AsX(), 16
		}
		if n-done < 16 {
			move, size = func(ops ...operand.Op) { asm.VMOVQ(ops[0], ops[1]) }, 8
		}
		move(from.Offset(done), register)
		move(register, to.Offset(done))
		done += size
	}
}

// transpose emits a packer of half a panel, for a source whose terms are
// adjacent. The loads pair up the halves of vectors, so that every shuffle stays
// within a half, where it is cheap.
func (p precision) transpose() {
	p.function("transpose", "dst, src []T, depth, line int",
		"packs one vector's worth of lines. The depth must fill whole half vectors.")
	half := vectorBytes / 2 / p.size
	dst, left := pointer("dst"), p.bytes("depth")
	src := newRowSet(pointer("src"), p.bytes("line"), 2*half)
	turn := func() {
		for i := range half {
			asm.VMOVUPS(src.row(i), y(i).AsX())
			asm.VINSERTF128(operand.U8(1), src.row(i+half), y(i), y(i))
		}
		if p.size == 4 {
			asm.VUNPCKLPS(y(1), y(0), y(4))
			asm.VUNPCKHPS(y(1), y(0), y(5))
			asm.VUNPCKLPS(y(3), y(2), y(1))
			asm.VUNPCKHPS(y(3), y(2), y(3))
			asm.VMOVAPS(y(4), y(0))
			asm.VMOVAPS(y(5), y(2))
		}
		for i := 0; i < half; i += 2 {
			asm.VUNPCKLPD(y(i+1), y(i), y(4))
			asm.VUNPCKHPD(y(i+1), y(i), y(5))
			asm.VMOVUPS(y(4), at(dst).Offset(i*panelBytes))
			asm.VMOVUPS(y(5), at(dst).Offset((i+1)*panelBytes))
		}
		src.advance(operand.U8(vectorBytes / 2))
		asm.ADDQ(operand.U32(half*panelBytes), dst)
	}
	next := asm.GP64() // the lines of the next call
	asm.LEAQ(at(src.bases[0]).Idx(src.stride, uint8(2*half)), next)
	following := newRowSet(next, src.stride, 2*half)
	whileAtLeast(left, panelBytes, func() {
		for i := range 2 * half {
			asm.PREFETCHT1(following.row(i))
		}
		following.advance(operand.U8(panelBytes))
		for range panelBytes / (vectorBytes / 2) {
			turn()
		}
	})
	whileAtLeast(left, vectorBytes/2, turn)
	finish()
}
