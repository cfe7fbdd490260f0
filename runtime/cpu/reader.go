package cpu

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// tile is how many elements a kernel handles at a time, so that its intermediate
// values stay in the first-level cache.
const tile = 1024

// A workspace is the scratch memory of one task.
type workspace struct {
	words   []uint64
	axes    []axis
	readers []reader
	values  []value
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func newWorkspace() *workspace { return workspaces.Get().(*workspace) }

func (w *workspace) release() {
	clear(w.readers)
	clear(w.values)
	w.words, w.axes, w.readers, w.values = w.words[:0], w.axes[:0], w.readers[:0], w.values[:0]
	workspaces.Put(w)
}

// take returns room for n elements, until the workspace is released.
func (w *workspace) take(dtype backend.DType, n int) unsafe.Pointer {
	if dtype == backend.String {
		return pointer(make([]string, n))
	}
	words := n*dtype.Size()/64*8 + 8 // whole cache lines
	if len(w.words)+words > cap(w.words) {
		w.words = make([]uint64, 0, max(4<<10, 2*(cap(w.words)+words))) // Go begins so large an object on a cache line
	}
	start := len(w.words)
	w.words = w.words[:start+words]
	return pointer(w.words[start:])
}

type axis struct{ length, stride int }

// A reader gives runs of a view's elements, in row-major order, as adjacent
// elements of a dtype. It is what lets kernels ignore strides and broadcasting.
type reader struct {
	base     unsafe.Pointer
	from, to backend.DType
	// axes are the view's, innermost first, merged where possible. A dense view has none.
	axes []axis
	// gathered and converted each have room for one run, where they are needed.
	gathered, converted unsafe.Pointer
	// If the view repeats a short row, period is its length. Once filled is set, gathered holds copies of it.
	period, room int
	filled       bool
	// origin is the index of the element at base, after readAhead.
	origin int
}

// reader returns a reader of v, stretched to a shape, for runs of at most n elements.
func (w *workspace) reader(v *backend.View, shape backend.Shape, dtype backend.DType, n int) reader {
	r := reader{base: address(v), from: v.DType, to: dtype}
	if v.Strides != nil || v.Shape.Size() != shape.Size() {
		r.axes = w.mergeAxes(v, shape)
		if last := len(r.axes) - 1; last == 0 && r.axes[0].stride == 0 {
			r.period = 1
		} else if last == 1 && r.axes[1].stride == 0 && r.axes[0].length < n {
			r.period = r.axes[0].length
		}
		r.room = min(n+r.period, shape.Size())
		r.gathered = w.take(r.from, r.room)
	}
	if r.to != r.from {
		r.converted = w.take(r.to, n)
	}
	return r
}

func (w *workspace) mergeAxes(v *backend.View, shape backend.Shape) []axis {
	start, dense := len(w.axes), 1
	for i, own := len(shape)-1, len(v.Shape)-1; i >= 0; i, own = i-1, own-1 {
		next := axis{length: shape[i]}
		if own >= 0 && v.Shape[own] != 1 {
			if next.stride = dense; v.Strides != nil {
				next.stride = v.Strides[own]
			}
			dense *= next.length
		}
		last := len(w.axes) - 1
		switch {
		case next.length == 1:
		case last >= start && next.stride == w.axes[last].length*w.axes[last].stride:
			w.axes[last].length *= next.length
		default:
			w.axes = append(w.axes, next)
		}
	}
	return w.axes[start:]
}

// read returns n elements, starting at a row-major index. They are good until the next read.
func (r *reader) read(start, n int) unsafe.Pointer {
	p := r.gathered
	switch {
	case len(r.axes) == 0:
		p = advance(r.base, start-r.origin, r.from)
	case r.period > 0:
		if !r.filled {
			r.gather(p, 0, r.room)
			r.filled = true
		}
		p = advance(p, start%r.period, r.from)
	case r.axes[0].stride == 1 && start%r.axes[0].length+n <= r.axes[0].length:
		p = advance(r.base, r.offset(start), r.from)
	default:
		r.gather(p, start, n)
	}
	if r.to == r.from {
		return p
	}
	convert(r.converted, r.to, p, r.from, n)
	return r.converted
}

// adjacent returns how many elements from an index on can be read in place, if that is worth shorter runs. Otherwise it is tile.
func (r *reader) adjacent(start int) int {
	if len(r.axes) == 0 || r.period > 0 || r.axes[0].stride != 1 || r.axes[0].length < tile/8 {
		return tile
	}
	return r.axes[0].length - start%r.axes[0].length
}

// copyTo writes any number of elements to dst.
func (r *reader) copyTo(dst unsafe.Pointer, start, n int) {
	switch {
	case len(r.axes) == 0 && r.to == r.from:
		copyElements(dst, advance(r.base, start-r.origin, r.from), n, r.from)
	case r.to == r.from:
		r.gather(dst, start, n)
	case len(r.axes) == 0:
		convert(dst, r.to, advance(r.base, start-r.origin, r.from), r.from, n)
	default:
		for done := 0; done < n; done += tile {
			count := min(tile, n-done)
			copyElements(advance(dst, done, r.to), r.read(start+done, count), count, r.to)
		}
	}
}

// isTransposed reports whether a view's rows lie side by side, so that they are best gathered many at a time.
func (r *reader) isTransposed() bool {
	return len(r.axes) > 1 && r.axes[0].stride > 1 && r.axes[1].stride == 1 && (r.from.Size() == 4 || r.from.Size() == 8)
}

// readAhead gathers at once all of a transposed view that will be read.
func (w *workspace) readAhead(r *reader, from, to int) {
	if r.isTransposed() {
		all := w.take(r.from, to-from)
		r.gather(all, from, to-from)
		r.base, r.origin, r.axes = all, from, nil
	}
}

// eachSpan is parallel for the elements of views, which are stretched to a shape.
// If any may be transposed, a span has enough rows to use whole cache lines of it.
func eachSpan(cancel backend.Canceller, shape backend.Shape, views []backend.View, f func(from, to int)) {
	size := shape.Size()
	if !slices.ContainsFunc(views, func(v backend.View) bool { return len(v.Strides) > 1 && v.Strides[len(v.Strides)-1] > 1 }) {
		parallel(cancel, size, 1, f)
		return
	}
	span := min(max(taskElements, 16*shape[len(shape)-1]), 16*taskElements)
	parallel(cancel, ceilDiv(size, span), taskElements, func(i, _ int) { f(i*span, min(size, (i+1)*span)) })
}

// offset returns where the element with a row-major index lies.
func (r *reader) offset(index int) (offset int) {
	for _, a := range r.axes {
		offset += index % a.length * a.stride
		index /= a.length
	}
	return offset
}

func (r *reader) gather(dst unsafe.Pointer, start, n int) {
	switch size := r.from.Size(); {
	case r.from == backend.String:
		gather(r, slice[string](dst, n), start)
	case size == 1:
		gather(r, slice[uint8](dst, n), start)
	case size == 2:
		gather(r, slice[uint16](dst, n), start)
	case size == 4:
		gather(r, slice[uint32](dst, n), start)
	case size == 8:
		gather(r, slice[uint64](dst, n), start)
	default:
		gather(r, slice[complex128](dst, n), start)
	}
}

func gather[T any](r *reader, dst []T, start int) {
	size := int(unsafe.Sizeof(dst[0]))
	inner, outer := r.axes[0], axis{1, 0}
	if len(r.axes) > 1 {
		outer = r.axes[1]
	}
	sideBySide := outer.stride == 1 && inner.stride >= 0 && (size == 4 || size == 8)
	for len(dst) > 0 {
		// Divisions are slow, so they are done once for each sweep of the two inner axes.
		column, row := start%inner.length, start/inner.length%outer.length
		offset := r.offset(start - column)
		for ; row < outer.length && len(dst) > 0; row++ {
			run := dst[:min(len(dst), inner.length-column)]
			src := unsafe.Add(r.base, (offset+column*inner.stride)*size)
			switch {
			case column == 0 && sideBySide && len(dst) >= 4*inner.length && row+4 <= outer.length:
				rows := min(outer.length-row, len(dst)/inner.length)
				if run = dst[:rows*inner.length]; size == 4 {
					gatherRows[float32](pointer(run), src, rows, inner)
				} else {
					gatherRows[float64](pointer(run), src, rows, inner)
				}
				row, offset = row+rows-1, offset+rows-1
			case column == 0 && inner.stride == 1 && len(run) == inner.length:
				rows := min(outer.length-row, len(dst)/inner.length)
				run = dst[:rows*inner.length]
				gatherRuns(run, src, inner.length, outer.stride*size)
				row, offset = row+rows-1, offset+(rows-1)*outer.stride
			case inner.stride == 0:
				fill(run, *(*T)(src))
			case inner.stride == 1:
				copy(run, slice[T](src, len(run)))
			case inner.stride == 2 && size == 4: // all but the last have a neighbour that may be read
				last := len(run) - 1
				everyOther(pointer(run), src, nil, nil, last)
				run[last] = *(*T)(unsafe.Add(src, 2*last*size))
			default:
				gatherStrided(run, src, inner.stride*size)
			}
			dst, start, offset, column = dst[len(run):], start+len(run), offset+outer.stride, 0
		}
	}
}

// gatherRuns makes adjacent some runs of n elements that begin so many bytes apart.
func gatherRuns[T any](dst []T, src unsafe.Pointer, n, step int) {
	for offset := 0; len(dst) > 0; dst, offset = dst[n:], offset+step {
		copy(dst[:n], unsafe.Slice((*T)(unsafe.Add(src, offset)), n))
	}
}

// everyOther copies the first of each pair of 4-byte elements. Where there is assembly, that is the low half of their word.
var everyOther = simd.Faster("Int32FromInt64", func(dst, src, _, _ unsafe.Pointer, n int) { gatherStrided(slice[uint32](dst, n), src, 8) })

// gatherStrided copies elements that lie so many bytes apart.
func gatherStrided[T any](dst []T, src unsafe.Pointer, step int) {
	offset := 0
	for ; len(dst) >= 4; dst, offset = dst[4:], offset+4*step {
		first, third := unsafe.Add(src, offset), unsafe.Add(src, offset+2*step)
		dst[0], dst[1], dst[2], dst[3] = *(*T)(first), *(*T)(unsafe.Add(first, step)), *(*T)(third), *(*T)(unsafe.Add(third, step))
	}
	for i := range dst {
		dst[i] = *(*T)(unsafe.Add(src, offset+i*step))
	}
}

// gatherRows copies rows that begin at adjacent elements. T is any type of their size.
func gatherRows[T float](dst, src unsafe.Pointer, rows int, along axis) {
	out, in := slice[T](dst, rows*along.length), slice[T](src, (along.length-1)*along.stride+rows)
	if along.stride == 0 {
		simd.FillRows(out, in, along.length)
		return
	}
	simd.Transpose(out, in, along.length, rows, along.length, along.stride)
}

// copyView writes a view's elements to dst, row-major, in a dtype.
func copyView(cancel backend.Canceller, dst unsafe.Pointer, dtype backend.DType, v *backend.View) {
	eachSpan(cancel, v.Shape, []backend.View{*v}, func(from, to int) {
		w := newWorkspace()
		r := w.reader(v, v.Shape, dtype, tile)
		if dtype != v.DType {
			w.readAhead(&r, from, to)
		}
		r.copyTo(advance(dst, from, dtype), from, to-from)
		w.release()
	})
}
