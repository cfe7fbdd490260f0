package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// widePanels is the most panels in a tile of AVX-512, where a panel is one vector.
// Its sums take 24 of the 32 registers.
const widePanels = 4

// The sums are in the first registers, and after them a row of b and a factor of a.
const firstTerm, wideFactor = stripRows * widePanels, stripRows*widePanels + widePanels

func z(i int) reg.Register { return reg.Vector.Lookup(reg.Index(i), reg.S512) }

// wideStrip emits a main kernel for AVX-512, given the loops over the terms of a tile.
func (p precision) wideStrip(name, doc string, loops func(stripper, *wideTerms)) {
	p.function(name, stripParameters, doc)
	s := stripper{p, pointer("c"), pointer("b"), p.bytes("aRow"), p.bytes("aStep"), p.bytes("bStep")}
	terms := func(t *wideTerms) { loops(s, t) }
	left, lanes := integer("cols"), panelBytes/p.size
	for rows := stripRows; rows > 0; rows-- {
		unless(integer("rows"), asm.JNE, rows, func() {
			whileAtLeast(left, widePanels*lanes, func() {
				s.wideTile(rows, widePanels, false, terms)
				asm.ADDQ(operand.U32(widePanels*panelBytes), s.c)
				asm.LEAQ(at(s.b).Idx(p.bytes("bPanel"), widePanels), s.b)
			})
			for panels := widePanels; panels > 0; panels-- {
				before := (panels - 1) * lanes
				unless(left, asm.JLE, before, func() {
					mask := asm.GP64()
					asm.SUBQ(operand.U32(before), left)
					asm.XORQ(mask, mask)
					asm.BTSQ(left, mask)
					asm.DECQ(mask)
					asm.KMOVW(mask.As32(), reg.K1)
					s.wideTile(rows, panels, true, terms)
					finish()
				})
			}
		})
	}
	finish()
}

// wideStream emits the kernel for weights that were packed long ago, and so come from memory.
func (p precision) wideStream() {
	p.function("wideStream", "c, a, b, next []T, rows, depth, cRow, aRow, bPanel, nextStep int, add bool", "is kernels.stream, for AVX-512.")
	s := stripper{precision: p, c: pointer("c"), b: pointer("b"), aRow: p.bytes("aRow")}
	for rows := stripRows; rows > 0; rows-- {
		unless(integer("rows"), asm.JNE, rows, func() {
			s.wideTile(rows, widePanels, false, func(t *wideTerms) {
				next, step := newRowSet(pointer("next"), t.b.stride, widePanels), p.bytes("nextStep")
				whileAtLeast(t.depth, streamTerms, func() {
					for panel := range widePanels {
						asm.PREFETCHT1(next.row(panel))
					}
					t.unrolled(streamTerms, p.size)
					next.advance(step)
				})
				whileAtLeast(t.depth, 1, func() { t.unrolled(1, p.size) })
			})
		})
	}
	finish()
}

// streamTerms is the number of terms that wideStream adds between prefetches.
const streamTerms = 2

// wideTerms is what the loops over a tile's terms work with.
type wideTerms struct {
	rows, panels int
	a, b         rowSet
	depth        reg.Register
	add          func(aOffset, bOffset int) // adds one term to the sums
}

// unrolled adds some terms of packed b, and steps past them.
func (t *wideTerms) unrolled(count, aStep int) {
	for k := range count {
		t.add(k*aStep, k*panelBytes)
	}
	t.a.advance(operand.U32(count * aStep))
	t.b.advance(operand.U32(count * panelBytes))
}

// usualSteps is anySteps with loops of their own for packed b, with a either contiguous or packed.
func (s stripper) usualSteps(t *wideTerms) {
	if t.rows == stripRows {
		unless(s.bStep, asm.JNE, panelBytes, func() {
			for _, aStep := range []int{s.size, stripRows * s.size} {
				unless(s.aStep, asm.JNE, aStep, func() { s.prefetching(t, aStep) })
			}
		})
	}
	s.anySteps(t)
}

// anySteps adds the terms that are left.
func (s stripper) anySteps(t *wideTerms) {
	whileAtLeast(t.depth, 1, func() {
		t.add(0, 0)
		t.a.advance(s.aStep)
		t.b.advance(s.bStep)
	})
}

// prefetching adds all but the last few terms, and meanwhile asks for this tile of c and the next strip of a.
func (s stripper) prefetching(t *wideTerms, aStep int) {
	// The first turns each ask for a row of c. All at once, they would hold up the loads of b.
	const termsPerRow = 2
	unless(t.depth, asm.JL, t.rows*termsPerRow, func() {
		cRow := s.bytes("cRow")
		row, left := clone(s.c), asm.GP64()
		asm.MOVQ(operand.U32(t.rows), left)
		whileAtLeast(left, 1, func() {
			for panel := range t.panels {
				asm.PREFETCHT1(at(row).Offset(panel * panelBytes))
			}
			t.unrolled(termsPerRow, aStep)
			asm.ADDQ(cRow, row)
		})
		asm.SUBQ(operand.U32(t.rows*termsPerRow), t.depth)
	})
	if aStep != s.size {
		whileAtLeast(t.depth, unroll/2, func() { t.unrolled(unroll/2, aStep) })
		return
	}
	next := asm.GP64() // the strip below
	asm.LEAQ(at(t.a.bases[1]).Idx(s.aRow, 2), next)
	asm.ADDQ(s.aRow, next)
	below := newRowSet(next, s.aRow, t.rows)
	whileAtLeast(t.depth, unroll, func() {
		for i := range t.rows {
			asm.PREFETCHT1(below.row(i))
		}
		t.unrolled(unroll, aStep)
		below.advance(operand.U32(unroll * aStep))
	})
}

// wideTile computes rows by panels of c, given the loops over its terms. If masked, the last panel has only the lanes in K1.
func (s stripper) wideTile(rows, panels int, masked bool, loops func(*wideTerms)) {
	asm.Commentf("A tile of %d rows by %d panels.", rows, panels)
	move, moveZeroing := asm.VMOVUPS, asm.VMOVUPS_Z
	if s.size == 8 {
		move, moveZeroing = asm.VMOVUPD, asm.VMOVUPD_Z
	}
	partial := func(panel int) bool { return masked && panel == panels-1 }
	load := func(panel int, from mem) reg.Register {
		v := z(firstTerm + panel)
		if partial(panel) {
			moveZeroing(from, reg.K1, v)
		} else {
			move(from, v)
		}
		return v
	}
	sums := make([]reg.Register, rows*panels)
	for i := range sums {
		sums[i] = z(i)
		asm.VPXORD(sums[i], sums[i], sums[i])
	}

	a, b, depth := newRowSet(pointer("a"), s.aRow, rows), newRowSet(s.b, s.bytes("bPanel"), panels), integer("depth")
	term := func(aOffset, bOffset int) {
		var terms []reg.Register
		for panel := range panels {
			terms = append(terms, load(panel, b.row(panel).Offset(bOffset)))
		}
		for i := range rows {
			factor := z(wideFactor + i%2)
			s.broadcast(a.row(i).Offset(aOffset), factor)
			for panel, term := range terms {
				s.fma(term, factor, sums[i*panels+panel])
			}
		}
	}
	loops(&wideTerms{rows, panels, a, b, depth, term})

	c := newRowSet(s.c, s.bytes("cRow"), rows)
	place := func(i int) mem { return c.row(i / panels).Offset(i % panels * panelBytes) }
	ifAdding(func() {
		for i, sum := range sums {
			s.add(load(i%panels, place(i)), sum, sum)
		}
	})
	for i, sum := range sums {
		if partial(i % panels) {
			move(sum, reg.K1, place(i))
		} else {
			move(sum, place(i))
		}
	}
}
