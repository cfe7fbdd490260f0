package gemm

import (
	"unsafe"

	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func sizeOf[T Float]() int    { return int(unsafe.Sizeof(T(0))) }
func panelCols[T Float]() int { return panelBytes / sizeOf[T]() }

// packedSize is the distance between packed panels. The extra cache line takes
// what packing writes past the end, and keeps panels off each other's cache sets.
func packedSize[T Float](width, depth int) int { return width*depth + panelCols[T]() }

// A span is the indices from start up to end.
type span struct{ start, end int }

func (s span) size() int { return s.end - s.start }

// part returns the i-th of count nearly equal parts of length, cut at multiples of unit.
func part(i, count, length, unit int) span {
	if count == 1 {
		return span{0, length}
	}
	units := ceilDiv(length, unit)
	return span{i * units / count * unit, min((i+1)*units/count*unit, length)}
}

// block computes one block of c.
func (p *plan[T]) block(task int) {
	rows := part(task/p.colBlocks, p.rowBlocks, p.c.Rows, stripRows)
	cols := part(task%p.colBlocks, p.colBlocks, p.c.Cols, p.colUnit)
	c := p.c.part(rows, cols)
	var s *scratch[T]
	if p.packA || p.packB || p.stageC || c.ColStride != 1 {
		s = p.engine.takeScratch(p.serial)
		defer p.engine.scratch.Put(s)
	}
	sums, staged := c, p.stageC && c.Rows*c.Cols <= len(s.sums)
	if staged {
		if sums = RowMajor(s.sums, c.Rows, c.Cols); p.Accumulate {
			copyRows(sums, c)
		}
	}
	streams := p.streams(c.Rows)
	for k := 0; k < p.a.Cols && !p.cancelled(); k += p.depth {
		terms := span{k, min(k+p.depth, p.a.Cols)}
		switch {
		case p.dots:
			p.sweepDots(s, &sums, rows, cols, terms)
		case streams:
			p.streamTiles(&sums, rows, cols, terms)
		default:
			p.sweepStrips(s, &sums, rows, cols, terms, !staged && terms.end == p.a.Cols)
		}
	}
	if staged {
		copyRows(c, sums)
	}
	if staged || p.dots || streams {
		p.finish(rows, cols)
	}
}

// finish tells the caller of a part of c that has all its terms.
func (p *plan[T]) finish(rows, cols span) {
	if p.transposed {
		rows, cols = cols, rows
	}
	p.Options.finish(rows, cols)
}

// copyRows copies a matrix. Each of the two has contiguous rows, or one has contiguous columns.
func copyRows[T Float](dst, src Matrix[T]) {
	switch {
	case dst.ColStride != 1:
		simd.Transpose(dst.Data, src.Data, src.Rows, src.Cols, dst.ColStride, src.RowStride)
	case src.ColStride != 1:
		simd.Transpose(dst.Data, src.Data, src.Cols, src.Rows, dst.RowStride, src.ColStride)
	default:
		for i := range dst.Rows {
			copy(dst.from(i, 0)[:dst.Cols], src.from(i, 0))
		}
	}
}

// sweepStrips adds some terms to the block c, a strip at a time. The last
// sweep finishes each band as it goes.
func (p *plan[T]) sweepStrips(s *scratch[T], c *Matrix[T], rows, cols, terms span, last bool) {
	n, depth, add := cols.size(), terms.size(), p.Accumulate || terms.start > 0

	b, bStep, bPanel := p.b.from(terms.start, cols.start), p.b.RowStride, panelCols[T]()
	if p.b.panel != 0 {
		b, bPanel = p.b.Data[cols.start/bPanel*p.b.panel+terms.start*bStep:], p.b.panel
	} else if p.packB {
		bStep, bPanel = panelCols[T](), packedSize[T](panelCols[T](), depth)
		if p.serial == 0 || s.packedFor != p.serial {
			p.kernels.packB(s.b, b, n, depth, p.b.ColStride, p.b.RowStride, bPanel)
			s.packedFor = p.serial
		}
		b = s.b
	}
	for band := rows.start; band < rows.end; band += bandRows {
		if band > rows.start && p.cancelled() {
			return
		}
		m := min(bandRows, rows.end-band)
		a, aRow, aStep, aStrip := p.a.from(band, terms.start), p.a.RowStride, p.a.ColStride, stripRows*p.a.RowStride
		if p.packA {
			aRow, aStep, aStrip = 1, stripRows, packedSize[T](stripRows, depth)
			p.kernels.packA(s.a, a, m, depth, p.a.RowStride, p.a.ColStride, aStrip)
			a = s.a
		}
		for i := 0; i < m; i += stripRows {
			out, strip, height := c.from(band-rows.start+i, 0), a[i/stripRows*aStrip:], min(stripRows, m-i)
			if c.ColStride == 1 {
				p.kernels.strip(out, strip, b, height, n, depth, c.RowStride, aRow, aStep, bStep, bPanel, add)
				continue
			}
			p.kernels.strip(s.c, strip, b, height, n, depth, n, aRow, aStep, bStep, bPanel, false)
			for r := range height {
				for j, sum := range s.c[r*n : (r+1)*n] {
					store(&out[r*c.RowStride+j*c.ColStride], sum, add)
				}
			}
		}
		if last {
			p.finish(span{band, band + m}, cols)
		}
	}
}

// sweepDots adds some terms to the block c, as dot products.
func (p *plan[T]) sweepDots(s *scratch[T], c *Matrix[T], rows, cols, terms span) {
	n, depth, add := cols.size(), terms.size(), p.Accumulate || terms.start > 0

	b, bCol := p.b.from(terms.start, cols.start), p.b.ColStride
	if p.packB {
		packAny(s.b, b, n, depth, p.b.ColStride, p.b.RowStride, depth, 1)
		b, bCol = s.b, depth
	}
	// A band is short enough to stay in cache from one column to the next.
	height := max(4, compactBytes/sizeOf[T]()/depth&^3)
	for band := rows.start; band < rows.end; band += height {
		if band > rows.start && p.cancelled() {
			return
		}
		for j := range n {
			p.kernels.dots(c.from(band-rows.start, j), p.a.from(band, terms.start), b[j*bCol:],
				min(height, rows.end-band), depth, c.RowStride, p.a.RowStride, add)
		}
	}
}
