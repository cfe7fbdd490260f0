package gemm

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/cpu/internal/pool"
)

const (
	streamPanels = 4   // the panels in a tile of kernels.stream
	streamRows   = 256 // with more rows in a block, the time to fetch packed b is too small a share to hide
)

// PackedLen returns the number of elements that [Pack] needs for a matrix.
func PackedLen[T Float](rows, cols int) int {
	return ceilDiv(cols, panelCols[T]()) * packedSize[T](panelCols[T](), rows)
}

// Pack lays b out in room as the kernels read it, so that many products can share that work.
// The result serves only as it is, as the right operand of a product whose rows are contiguous.
func Pack[T Float](room []T, b Matrix[T]) Matrix[T] {
	if !b.inBounds() || b.Rows == 0 || b.Cols == 0 {
		panic(fmt.Sprintf("gemm: cannot pack %d×%d from %d elements", b.Rows, b.Cols, len(b.Data)))
	}
	width, pack := panelCols[T](), kernelsOf[T]().packB
	packed := Matrix[T]{room[:PackedLen[T](b.Rows, b.Cols)], b.Rows, b.Cols, width, 1, packedSize[T](width, b.Rows), b.isTransposed()}
	tasks := min(ceilDiv(b.Cols, width), pool.Threads(), ceilDiv(b.Rows*b.Cols, 1<<15))
	pool.For(tasks, func(task int) {
		cols := part(task, tasks, b.Cols, width)
		pack(packed.Data[cols.start/width*packed.panel:], b.from(0, cols.start), cols.size(), b.Rows, b.ColStride, b.RowStride, packed.panel)
	})
	return packed
}

// GainsByPacking reports whether so many contiguous rows times b are quicker with b from [Pack].
// If so, the result is the same to the last bit. Only the shape and the strides of b count.
func GainsByPacking[T Float](rows int, b Matrix[T]) bool {
	return rows > max(thinRows, dotCols) && min(b.Rows, b.Cols) > dotCols && (b.ColStride != 1 || rows > fewRows)
}

func (m *Matrix[T]) isTransposed() bool {
	return m.wasTransposed || m.RowStride == 1 && m.ColStride != 1
}

// streams reports whether blocks of so many rows go by streamTiles.
func (p *plan[T]) streams(rows int) bool {
	return p.b.panel != 0 && p.kernels.stream != nil && p.a.ColStride == 1 && p.c.ColStride == 1 && rows <= streamRows
}

// streamTiles adds some terms to the block c, a tile of packed b at a time. While the strips
// of a pass over one tile, they share the work of fetching the next from memory.
func (p *plan[T]) streamTiles(c *Matrix[T], rows, cols, terms span) {
	width, depth, add := panelCols[T](), terms.size(), p.Accumulate || terms.start > 0
	tileAt := func(col, term int) []T { return p.b.Data[col/width*p.b.panel+term*width:] }
	strips := ceilDiv(c.Rows, stripRows)
	nextStep := ceilDiv(2*width, max(2, strips))
	for col := cols.start; col < cols.end; col += streamPanels * width {
		b, n := tileAt(col, terms.start), min(streamPanels*width, cols.end-col)
		next := b
		if col+n < cols.end {
			next = tileAt(col+n, terms.start)
		} else if terms.end < p.a.Cols {
			next = tileAt(cols.start, terms.end)
		}
		for i := range strips {
			own := part(i, strips, c.Rows, 1)
			out, a := c.from(own.start, col-cols.start), p.a.from(rows.start+own.start, terms.start)
			if n < streamPanels*width {
				p.kernels.strip(out, a, b, own.size(), n, depth, c.RowStride, p.a.RowStride, 1, width, p.b.panel, add)
			} else {
				p.kernels.stream(out, a, b, next[min(i*depth*width/strips, len(next)):], own.size(), depth, c.RowStride, p.a.RowStride, p.b.panel, nextStep, add)
			}
		}
	}
}
