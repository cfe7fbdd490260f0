package gemm

import (
	"fmt"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/half"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// A Format is how the elements of [Weights] are stored.
type Format int

// The formats.
const (
	AsFloat32 Format = iota
	AsBFloat16
	AsFloat16
	AsInt8
	formatCount
)

func (f Format) size() int { return [formatCount]int{4, 2, 2, 1}[f] }

// Weights are the right operand of a product, in a format that widens exactly to
// float32. They lie in lines of adjacent elements, which are their rows or their columns.
type Weights struct {
	Data       []byte
	Format     Format
	Rows, Cols int
	ByColumns  bool
	// Stride is the number of elements from one line to the next.
	Stride int
}

// from returns the data from an element of a line on.
func (w *Weights) from(line, element int) []byte {
	return w.Data[(line*w.Stride+element)*w.Format.size():]
}

// Widening is [Float32] for weights that are read as they are stored. No float32
// copy of the whole of them is made. The rows of c and of a must be contiguous.
func Widening(c, a Matrix[float32], w Weights, options Options) {
	lines, length := w.Rows, w.Cols
	if w.ByColumns {
		lines, length = length, lines
	}
	if c.ColStride != 1 || a.ColStride != 1 || !c.inBounds() || !a.inBounds() || a.Rows != c.Rows || a.Cols != w.Rows || w.Cols != c.Cols ||
		min(c.Rows, lines, length) < 1 || w.Stride < 0 || ((lines-1)*w.Stride+length)*w.Format.size() > len(w.Data) {
		panic(fmt.Sprintf("gemm: %d×%d times %d×%d weights in %d bytes is malformed", a.Rows, a.Cols, w.Rows, w.Cols, len(w.Data)))
	}
	if c.Rows <= thinRows {
		multiplyThin(c, a, w, options)
		return
	}
	// Each block of the weights is widened into the second-level cache, and multiplied from there.
	const blockCols, blockDepth = 128, 512
	blocks := min(2*ceilDiv(c.Cols, 2*blockCols), ceilDiv(c.Cols, thinStep))
	rowBlocks := min(ceilDiv(8, blocks), ceilDiv(c.Rows, 256))
	options.each(blocks*rowBlocks, func(task int) {
		s := single.takeScratch(0)
		defer single.scratch.Put(s)
		rows, cols := part(task/blocks, rowBlocks, c.Rows, 256), part(task%blocks, blocks, c.Cols, thinStep)
		for k := 0; k < a.Cols; k += blockDepth {
			terms := span{k, min(k+blockDepth, a.Cols)}
			Float32(c.part(rows, cols), a.part(rows, terms), w.widen(s.b, terms, cols),
				Options{Accumulate: options.Accumulate || k > 0, Serial: true, Cancelled: options.Cancelled})
		}
		options.finish(rows, cols)
	})
}

// widen returns a part of the weights as float32, in room.
func (w *Weights) widen(room []float32, rows, cols span) Matrix[float32] {
	lines, elements := rows, cols
	if w.ByColumns {
		lines, elements = cols, rows
	}
	m := RowMajor(room, lines.size(), elements.size())
	for i := range m.Rows {
		if later := lines.start + i + thinLines; later < lines.end {
			simd.Prefetch(unsafe.Pointer(&w.from(later, elements.start)[0]), m.Cols*w.Format.size())
		}
		w.Format.widen(m.from(i, 0)[:m.Cols], w.from(lines.start+i, elements.start))
	}
	if w.ByColumns {
		return m.Transposed()
	}
	return m
}

// widen fills dst, which is not empty, from as many elements of src.
func (f Format) widen(dst []float32, src []byte) {
	wideners[f](unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[:len(dst)*f.size()][0]), nil, nil, len(dst))
}

var wideners = [formatCount]simd.Loop{
	AsFloat32:  widener(func(x float32) float32 { return x }),
	AsBFloat16: simd.Faster("Float32FromBFloat16", widener(half.FromBFloat16)),
	AsFloat16:  simd.Faster("Float32FromFloat16", widener(half.FromFloat16)),
	AsInt8:     simd.Faster("Float32FromInt8", widener(func(x int8) float32 { return float32(x) })),
}

func widener[S any](f func(S) float32) simd.Loop {
	return func(dst, src, _, _ unsafe.Pointer, n int) {
		out := unsafe.Slice((*float32)(dst), n)
		for i, x := range unsafe.Slice((*S)(src), n) {
			out[i] = f(x)
		}
	}
}
