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
	below, ahead := pointer("a"), asm.AllocLocal(8)
	asm.LEAQ(at(below).Idx(s.aRow, 4), below)
	asm.LEAQ(at(below).Idx(s.aRow, 2), below)
	asm.MOVQ(below, ahead)
	terms := func(t *wideTerms) {
		t.ahead = ahead
		loops(s, t)
	}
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
	masked       bool
	add          func(aOffset, bOffset int) // adds one term to the sums
	ahead        mem                        // holds the first row of a, below this strip, that no tile has asked for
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
			done := newLabel("done")
			if !t.masked {
				s.pacedIfLarge(t, done)
			}
			for _, aStep := range []int{s.size, stripRows * s.size} {
				unless(s.aStep, asm.JNE, aStep, func() { s.prefetching(t, aStep) })
			}
			asm.Label(done)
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

// pacedIfLarge is prefetching for a strip of contiguous a with several deep tiles, and then jumps to done. A request holds a
// fill buffer until the third-level cache answers, and the loads of b need those too. So here requests come one at a time,
// and each tile asks for only half of a strip.
func (s stripper) pacedIfLarge(t *wideTerms, done string) {
	const rowsAhead = stripRows / 2
	lineTerms := panelBytes / s.size
	paced := func() {
		below := rowSet{[]reg.Register{asm.GP64()}, s.aRow}
		asm.MOVQ(t.ahead, below.bases[0])
		for range rowsAhead {
			asm.ADDQ(s.aRow, t.ahead)
		}
		// turn adds a cache line of terms, and asks for the next line of each row ahead, and for any row of c.
		turn := func(cRow reg.Register) {
			spacing := lineTerms / t.panels
			for k := range lineTerms {
				if k%spacing == 0 && k/spacing < rowsAhead {
					asm.PREFETCHT1(below.row(k / spacing))
				} else if k%spacing == spacing/2 && cRow != nil {
					asm.PREFETCHT1(at(cRow).Offset(k / spacing * panelBytes))
				}
				t.add(k*s.size, k*panelBytes)
			}
			t.a.advance(operand.U32(panelBytes))
			t.b.advance(operand.U32(lineTerms * panelBytes))
			below.advance(operand.U32(panelBytes))
		}
		row, left, loop := clone(s.c), asm.AllocLocal(8), newLabel("loop") // no register is left to count in
		asm.MOVQ(operand.U32(t.rows), left)
		asm.Label(loop)
		turn(row)
		asm.ADDQ(s.bytes("cRow"), row)
		asm.DECQ(left)
		asm.JG(operand.LabelRef(loop))
		asm.SUBQ(operand.U32(t.rows*lineTerms), t.depth)
		whileAtLeast(t.depth, lineTerms, func() { turn(nil) })
		asm.JMP(operand.LabelRef(done))
	}
	unless(s.aStep, asm.JNE, s.size, func() {
		unless(integer("cols"), asm.JL, 2*widePanels*lineTerms, func() { unless(t.depth, asm.JL, t.rows*lineTerms, paced) })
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
	loops(&wideTerms{rows: rows, panels: panels, a: a, b: b, depth: depth, masked: masked, add: term})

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
