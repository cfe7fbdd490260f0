// Command arm64 writes the NEON kernels of package gemm. Run it through go
// generate. The kernels' contracts are in that package's kernels.go.
package main

import (
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/runtime/cpu/internal/neon"
)

const (
	stripRows   = 6
	vectorBytes = neon.VectorBytes
	panelBytes  = 4 * vectorBytes
)

type register = *neon.Register

// A precision is the size of an element.
type precision int

func main() {
	for _, p := range []precision{4, 8} {
		p.function("strip", "c, a, b []T, rows, cols, depth, cRow, aRow, aStep, bStep, bPanel int, add bool", p.strip)
		p.function("dots", "c, a, x []T, rows, depth, cRow, aRow int, add bool", p.dots)
		const packer = "dst, src []T, lines, depth, step, panel int"
		p.function("copyStrips", packer, func() { p.copyPanels(stripRows * int(p)) })
		p.function("copyPanels", packer, func() { p.copyPanels(panelBytes) })
	}
	defineThin()
	neon.Generate("gemm")
}

// function emits a function. In its parameters, T stands for the element type.
func (p precision) function(name, parameters string, body func()) {
	neon.Function(fmt.Sprint(name, 8*p), "("+strings.ReplaceAll(parameters, "[]T", fmt.Sprint("[]float", 8*p))+")", body)
}

// bytes loads a parameter that counts elements, as a count of bytes.
func (p precision) bytes(name string) register {
	r := neon.Int(name)
	neon.Emit("LSL $%d, R%d", p/4+1, r)
	return r
}

// spaced returns the addresses of count rows.
func spaced(first, stride register, count int) []register {
	rows := []register{neon.Clone(first)}
	for i := 1; i < count; i++ {
		rows = append(rows, neon.General())
		neon.Emit("ADD R%d, R%d, R%d", stride, rows[i-1], rows[i])
	}
	return rows
}

// eachPiece cuts a width into whole vectors and a last, shorter one.
func eachPiece(width int, f func(piece, offset, bytes int)) {
	for offset := 0; offset < width; offset += vectorBytes {
		f(offset/vectorBytes, offset, min(vectorBytes, width-offset))
	}
}

func load(from register, width int) (pieces []register) {
	eachPiece(width, func(_, offset, bytes int) { pieces = append(pieces, neon.Load(from, offset, bytes)) })
	return pieces
}

func store(pieces []register, to register, width int) {
	eachPiece(width, func(i, offset, bytes int) { neon.Store(pieces[i], to, offset, bytes) })
}

func zeros(rows, width int) [][]register {
	sums := make([][]register, rows)
	for i := range sums {
		eachPiece(width, func(_, _, _ int) { sums[i] = append(sums[i], neon.Zero()) })
	}
	return sums
}

// storeSums sets or adds to the rows of c, as the parameter add has it.
func (p precision) storeSums(sums [][]register, c register, width int) {
	rows, add := spaced(c, p.bytes("cRow"), len(sums)), neon.General()
	neon.Emit("MOVBU %s, R%d", neon.Param("add"), add)
	neon.Unless(add, "BEQ", 0, func() {
		for i, row := range rows {
			for v, old := range load(row, width) {
				neon.Into("fadd", int(p), sums[i][v], sums[i][v], old)
			}
		}
	})
	for i, row := range rows {
		store(sums[i], row, width)
	}
}

// strip emits the main kernel, with a copy of the loops for each number of rows.
// NEON has no masks, so ever narrower tiles take the columns after the last whole panel.
func (p precision) strip() {
	c, b, left := neon.Base("c"), neon.Base("b"), p.bytes("cols")
	for rows := stripRows; rows > 0; rows-- {
		neon.Unless(neon.Int("rows"), "BNE", rows, func() {
			neon.Repeat(left, panelBytes, func() {
				p.tile(c, b, rows, panelBytes)
				neon.Add(b, p.bytes("bPanel"))
			})
			for width := panelBytes / 2; width >= int(p); width /= 2 {
				neon.Repeat(left, width, func() {
					p.tile(c, b, rows, width)
					neon.Advance(b, width)
				})
			}
			neon.Emit("RET")
		})
	}
}

// tile computes rows by width bytes of c, and moves c on. The largest keeps 24 vectors of sums.
func (p precision) tile(c, panel register, rows, width int) {
	sums, a, b := zeros(rows, width), spaced(neon.Base("a"), p.bytes("aRow"), rows), neon.Clone(panel)
	term, aStep, bStep := neon.Word("$0"), p.bytes("aStep"), p.bytes("bStep")
	neon.Repeat(neon.Int("depth"), 1, func() {
		panelRow := load(b, width)
		for i := range rows {
			factor := neon.Vector()
			neon.Emit("FMOV%c (R%d)(R%d), F%d", "SD"[p/8], a[i], term, factor)
			for v, piece := range panelRow {
				neon.Into("fmla lane", int(p), sums[i][v], piece, factor)
			}
		}
		neon.Add(term, aStep)
		neon.Add(b, bStep)
	})
	p.storeSums(sums, c, width)
	neon.Advance(c, width)
}

// dots emits the matrix-vector kernel, which takes four rows at a time.
func (p precision) dots() {
	c, a, rows, aRow, cRow := neon.Base("c"), neon.Base("a"), neon.Int("rows"), p.bytes("aRow"), p.bytes("cRow")
	for _, count := range []int{4, 1} {
		neon.Repeat(rows, count, func() {
			p.storeSums(p.dotRows(spaced(a, aRow, count)), c, int(p))
			for range count {
				neon.Add(c, cRow)
				neon.Add(a, aRow)
			}
		})
	}
}

// dotRows returns a vector for each row, whose first lane is the row's product with x.
func (p precision) dotRows(a []register) [][]register {
	size := int(p)
	sums, x, left := zeros(len(a), panelBytes), neon.Base("x"), p.bytes("depth")
	for _, width := range []int{panelBytes, vectorBytes, size} {
		neon.Repeat(left, width, func() {
			factors := load(x, width)
			neon.Advance(x, width)
			for i, row := range a {
				for v, piece := range load(row, width) {
					neon.Into("fmla", size, sums[i][v], piece, factors[v])
				}
				neon.Advance(row, width)
			}
		})
	}
	for i, s := range sums {
		total := neon.Op("fadd", size, neon.Op("fadd", size, s[0], s[1]), neon.Op("fadd", size, s[2], s[3]))
		for lanes := vectorBytes / size; lanes > 1; lanes /= 2 {
			total = neon.Op("faddp", size, total, total)
		}
		sums[i] = []register{total}
	}
	return sums
}

// copyPanels emits a packer of panels that are width bytes wide, for a source
// whose lines are adjacent. It reads the source in the order of memory.
func (p precision) copyPanels(width int) {
	dst, src, step, panel := neon.Base("dst"), neon.Base("src"), p.bytes("step"), p.bytes("panel")
	neon.Repeat(neon.Int("depth"), 1, func() {
		to, from, left := neon.Clone(dst), neon.Clone(src), p.bytes("lines")
		neon.Repeat(left, width, func() {
			store(load(from, width), to, width)
			neon.Advance(from, width)
			neon.Add(to, panel)
		})
		neon.Repeat(left, int(p), func() {
			store(load(from, int(p)), to, int(p))
			neon.Advance(from, int(p))
			neon.Advance(to, int(p))
		})
		neon.Add(src, step)
		neon.Advance(dst, width)
	})
}
