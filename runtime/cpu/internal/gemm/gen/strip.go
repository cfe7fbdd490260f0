package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// unroll is the number of terms in one turn of the hottest loops.
const unroll = 8

const stripParameters = "c, a, b []T, rows, cols, depth, cRow, aRow, aStep, bStep, bPanel int, add bool"

// Registers 0 to 11 hold the sums of a tile, and 12 and 13 a row of b.
var factor, edgeMask = y(14), y(15)

func sum(row, vector int) reg.VecPhysical { return y(2*row + vector) }
func panelRow(vector int) reg.VecPhysical { return y(12 + vector) }

// A stripper holds the registers that last from one tile to the next.
type stripper struct {
	precision
	c, b, aRow, aStep, bStep reg.Register
}

// strip emits the main kernel. It has a copy of the loops for each number of
// rows, and in each, a narrower masked tile for the last columns.
func (p precision) strip() {
	p.function("strip", stripParameters, "is kernels.strip.")
	s := stripper{p, pointer("c"), pointer("b"), p.bytes("aRow"), p.bytes("aStep"), p.bytes("bStep")}
	left := p.bytes("cols")
	for rows := stripRows; rows > 0; rows-- {
		unless(integer("rows"), asm.JNE, rows, func() {
			whileAtLeast(left, panelBytes, func() {
				if rows == stripRows {
					s.prefetch(left)
				}
				s.tile(rows, 2, false)
				asm.ADDQ(operand.U8(panelBytes), s.c)
				asm.ADDQ(p.bytes("bPanel"), s.b)
			})
			for vectors := 2; vectors > 0; vectors-- {
				before := (vectors - 1) * vectorBytes
				unless(left, asm.JLE, before, func() {
					asm.VMOVUPS(maskOf(left).Offset(before), edgeMask)
					s.tile(rows, vectors, true)
					finish()
				})
			}
		})
	}
	finish()
}

// prefetch asks for this tile of c, and for one line of each row of the next
// strip of a. A full slab has as many tiles as such a row has lines.
func (s stripper) prefetch(left reg.Register) {
	c := newRowSet(s.c, s.bytes("cRow"), stripRows)
	for i := range stripRows {
		asm.PREFETCHT0(c.row(i).Offset(panelBytes - 1))
	}
	ahead := asm.GP64()
	asm.IMUL3Q(operand.U8(stripRows), s.aRow, ahead)
	asm.ADDQ(pointer("a"), ahead)
	asm.ADDQ(left, ahead)
	a := newRowSet(ahead, s.aRow, stripRows)
	for i := range stripRows {
		asm.PREFETCHT1(a.row(i).Offset(-panelBytes))
	}
}

// tile computes rows by vectors of c. If masked, the last vector is partial.
func (s stripper) tile(rows, vectors int, masked bool) {
	asm.Commentf("A tile of %d rows by %d vectors.", rows, vectors)
	move := func(vector int, from, to operand.Op) {
		if masked && vector == vectors-1 {
			asm.VMASKMOVPS(from, edgeMask, to)
		} else {
			asm.VMOVUPS(from, to)
		}
	}
	eachSum := func(f func(row, vector int)) {
		for i := range rows * vectors {
			f(i/vectors, i%vectors)
		}
	}
	eachSum(func(i, v int) { asm.VXORPS(sum(i, v), sum(i, v), sum(i, v)) })

	a, b, depth := newRowSet(pointer("a"), s.aRow, rows), clone(s.b), integer("depth")
	term := func(aOffset, bOffset int) {
		for v := range vectors {
			move(v, at(b).Offset(bOffset+v*vectorBytes), panelRow(v))
		}
		eachSum(func(i, v int) {
			if v == 0 {
				s.broadcast(a.row(i).Offset(aOffset), factor)
			}
			s.fma(panelRow(v), factor, sum(i, v))
		})
	}
	// The usual steps get unrolled loops with no address arithmetic between
	// terms: packed b, with a either contiguous or packed.
	unrolled := func(aStep int) {
		whileAtLeast(depth, unroll, func() {
			for k := range unroll {
				term(k*aStep, k*panelBytes)
			}
			a.advance(operand.U32(unroll * aStep))
			asm.ADDQ(operand.U32(unroll*panelBytes), b)
		})
	}
	if rows == stripRows && !masked {
		unless(s.bStep, asm.JNE, panelBytes, func() {
			for _, aStep := range []int{s.size, stripRows * s.size} {
				unless(s.aStep, asm.JNE, aStep, func() { unrolled(aStep) })
			}
		})
	}
	whileAtLeast(depth, 1, func() {
		term(0, 0)
		a.advance(s.aStep)
		asm.ADDQ(s.bStep, b)
	})

	c := newRowSet(s.c, s.bytes("cRow"), rows)
	ifAdding(func() {
		eachSum(func(i, v int) {
			move(v, c.row(i).Offset(v*vectorBytes), factor)
			s.add(factor, sum(i, v), sum(i, v))
		})
	})
	eachSum(func(i, v int) { move(v, sum(i, v), c.row(i).Offset(v*vectorBytes)) })
}

// dots emits the matrix-vector kernel, which takes four rows at a time.
func (p precision) dots() {
	p.function("dots", "c, a, x []T, rows, depth, cRow, aRow int, add bool", "is kernels.dots.")
	c, a, rows, aRow := pointer("c"), pointer("a"), integer("rows"), p.bytes("aRow")
	for _, count := range []int{4, 1} {
		whileAtLeast(rows, count, func() {
			p.dotRows(newRowSet(a, aRow, count), count)
			for i := range count {
				p.storeTotal(i, at(c))
				asm.ADDQ(p.bytes("cRow"), c)
				asm.ADDQ(aRow, a)
			}
		})
	}
	finish()
}

// dotRows leaves in the sums of each row the products of that row with x.
func (p precision) dotRows(a rowSet, count int) {
	for i := range 2 * count {
		asm.VXORPS(y(i), y(i), y(i))
	}
	x, left := pointer("x"), p.bytes("depth")
	whileAtLeast(left, panelBytes, func() {
		for v := range 2 {
			asm.VMOVUPS(at(x).Offset(v*vectorBytes), factor)
			for i := range count {
				p.fma(a.row(i).Offset(v*vectorBytes), factor, sum(i, v))
			}
		}
		a.advance(operand.U8(panelBytes))
		asm.ADDQ(operand.U8(panelBytes), x)
	})
	for v := range 2 {
		unless(left, asm.JLE, v*vectorBytes, func() {
			asm.VMOVUPS(maskOf(left).Offset(v*vectorBytes), edgeMask)
			asm.VMASKMOVPS(at(x).Offset(v*vectorBytes), edgeMask, factor)
			for i := range count {
				asm.VMASKMOVPS(a.row(i).Offset(v*vectorBytes), edgeMask, panelRow(v))
				p.fma(panelRow(v), factor, sum(i, v))
			}
		})
	}
}

// storeTotal adds up all the lanes of a row's sums, and sets or adds to c.
func (p precision) storeTotal(row int, c mem) {
	total, other := sum(row, 0).AsX(), sum(row, 1).AsX()
	p.add(sum(row, 1), sum(row, 0), sum(row, 0))
	asm.VEXTRACTF128(operand.U8(1), sum(row, 0), other)
	p.add(other, total, total)
	asm.VMOVHLPS(total, total, other)
	p.add(other, total, total)
	addOne, storeOne := asm.VADDSD, asm.VMOVSD
	if p.size == 4 {
		asm.VMOVSHDUP(total, other)
		p.add(other, total, total)
		addOne, storeOne = asm.VADDSS, asm.VMOVSS
	}
	ifAdding(func() { addOne(c, total, total) })
	storeOne(total, c)
}
