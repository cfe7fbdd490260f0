package gemm

import (
	"unsafe"

	"github.com/gonabla/gonabla/runtime/cpu/internal/pool"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// A product of few rows, as in decoding a language model, takes as long as it takes
// to read the weights. So they are read once, in the order of memory, and never packed.
const (
	thinRows = 4
	// The assembly takes whole groups of lines, and whole steps along them.
	thinLines, thinStep = 4, 16

	thinTaskBytes = 32 << 10 // the least weights that repay handing work to a thread
	thinTaskCols  = 4096     // the most columns whose sums stay in the first-level cache
	prefetchBytes = 1 << 10  // covers the latency of memory
)

// A lineKernel reads groups of lines of weights, which have a length in elements. The lines of
// a group lie stride bytes apart, and the groups step bytes. It prefetches so many bytes ahead.
type lineKernel func(c, x []float32, w []byte, groups, length, stride, step, ahead int)

// lineKernels are those of one format. dot adds to c[i] the dot product of x with
// the i-th line that it reads, and add adds to c that line times x[i].
type lineKernels struct{ dot, add lineKernel }

// asThin returns b as the weights of a thin product, if that is the best way to multiply.
func asThin(c, a, b *Matrix[float32]) (w Weights, ok bool) {
	w = Weights{Rows: b.Rows, Cols: b.Cols, ByColumns: b.RowStride == 1, Stride: max(b.RowStride, b.ColStride)}
	ok = c.Rows > 0 && c.Rows <= thinRows && c.ColStride == 1 && a.ColStride == 1 && b.panel == 0 && min(b.RowStride, b.ColStride) == 1 &&
		min(b.Rows, b.Cols) >= 2*thinStep && (w.ByColumns || c.Rows == 1)
	w.Data = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(b.Data))), 4*len(b.Data))
	return w, ok
}

func multiplyThin(c, a Matrix[float32], w Weights, options Options) {
	tasks, threads := ceilDiv(c.Cols, thinTaskCols), pool.Threads()
	if bytes := w.Rows * w.Cols * w.Format.size(); bytes >= 2*thinTaskBytes && !options.Serial {
		threads = min(threads, bytes/thinTaskBytes)
		tasks = min(ceilDiv(tasks, threads)*threads, ceilDiv(c.Cols, thinStep))
	}
	if tasks == 1 { // which spares the closure
		thinBlock(&c, &a, &w, span{0, c.Cols}, &options)
		return
	}
	shareThin(c, a, w, tasks, options)
}

func shareThin(c, a Matrix[float32], w Weights, tasks int, options Options) {
	p := &struct {
		c, a Matrix[float32]
		w    Weights
		Options
	}{c, a, w, options}
	options.each(tasks, func(task int) { thinBlock(&p.c, &p.a, &p.w, part(task, tasks, p.c.Cols, thinStep), &p.Options) })
}

// thinBlock computes some columns of c. They are summed in scratch, where no other thread's cache wants them.
func thinBlock(c, a *Matrix[float32], w *Weights, cols span, options *Options) {
	s := single.takeScratch(0)
	defer single.scratch.Put(s)
	rows := span{0, c.Rows}
	block, sums := c.part(rows, cols), RowMajor(s.b, c.Rows, cols.size())
	if options.Accumulate {
		copyRows(sums, block)
	} else {
		clear(s.b[:sums.Rows*sums.Cols])
	}
	lines, elements := span{0, w.Rows}, cols
	if w.ByColumns {
		lines, elements = cols, span{0, w.Rows}
	}
	// With more rows than one, a band of lines stays in the first-level cache for all of them.
	bandBytes, lineBytes := compactBytes, elements.size()*w.Format.size()
	if c.Rows == 1 {
		bandBytes *= 256
	}
	height, kernels := max(1, bandBytes/lineBytes/thinLines)*thinLines, nativeLines(simd.Level(), w.Format)
	for band := lines.start; band < lines.end && !options.cancelled(); band += height {
		for i := range c.Rows {
			data, count := w.from(band, elements.start), min(height, lines.end-band)
			if w.ByColumns {
				w.sweep(kernels, sums.from(i, band-cols.start), a.from(i, 0), data, count, elements.size(), c.Rows == 1, s.a)
			} else {
				w.sweep(kernels, sums.from(i, 0), a.from(i, band), data, count, elements.size(), c.Rows == 1, s.a)
			}
		}
	}
	copyRows(block, sums)
	options.finish(rows, cols)
}

// sweep gives the kernels, if there are any, all that they can take. The rest is widened to room, and done in Go.
// once means that the lines will not be read again.
func (w *Weights) sweep(kernels lineKernels, c, x []float32, data []byte, lines, length int, once bool, room []float32) {
	size := w.Format.size()
	stride, groups, done := w.Stride*size, 0, 0
	if kernels.dot != nil && length >= thinStep {
		groups, done = lines/thinLines, length&^(thinStep-1)
	}
	ahead := ceilDiv(prefetchBytes, length*size) * stride
	switch {
	case groups == 0:
	case !w.ByColumns:
		kernels.add(c, x, data, groups, done, stride, thinLines*stride, thinLines*ahead)
	case !once && thinLines*length*size > compactBytes: // the next group would push this one out of the cache
		kernels.dot(c, x, data, groups, done, stride, thinLines*stride, 0)
	case !once:
		kernels.dot(c, x, data, groups, done, stride, thinLines*stride, thinLines*stride)
	default: // Memory delivers several streams faster than one, so a group takes a line from each quarter.
		if w.Stride == length {
			ahead = prefetchBytes
		}
		sums := room[:thinLines*groups]
		clear(sums)
		kernels.dot(sums, x, data, groups, done, groups*stride, stride, ahead)
		for quarter := range thinLines {
			for i := range c[quarter*groups:][:groups] {
				c[quarter*groups+i] += sums[i*thinLines+quarter]
			}
		}
	}
	doneLines := thinLines * groups
	first := 0
	if done == length {
		first = doneLines
	}
	for i := first; i < lines; i++ {
		if i == doneLines {
			done = 0
		}
		for from := done; from < length; from += len(room) {
			line := room[:min(len(room), length-from)]
			if w.Format.widen(line, data[i*stride+from*size:]); w.ByColumns {
				c[i] += dotStrided(line, x[from:], len(line), 1, 1)
				continue
			}
			for j, weight := range line {
				c[from+j] += x[i] * weight
			}
		}
	}
}
