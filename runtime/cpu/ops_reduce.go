package cpu

import (
	"math"
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("Sum", byLane(reduce("Add", sumSingles), reduce("Add", simd.RowSums[float64]),
		reduce("Add", byRow(sum[int64])), reduce("Add", byRow(sum[uint64])), reduce("Add", byRow(sum[complex128]))))
	register("Mean", byLane(mean(sumSingles), mean(simd.RowSums[float64]), nil, nil, mean(byRow(sum[complex128]))))
	register("Prod", byLane(reduce("Mul", byRow(product[float32])), reduce("Mul", byRow(product[float64])),
		reduce("Mul", byRow(product[int64])), reduce("Mul", byRow(product[uint64])), reduce("Mul", byRow(product[complex128]))))
	register("Max", byLane(reduce("Maximum", simd.RowMaxes[float32]), reduce("Maximum", simd.RowMaxes[float64]),
		reduce("Maximum", byRow(slices.Max[[]int64])), reduce("Maximum", byRow(slices.Max[[]uint64]))))
	register("Min", byLane(reduce("Minimum", simd.RowMins[float32]), reduce("Minimum", simd.RowMins[float64]),
		reduce("Minimum", byRow(slices.Min[[]int64])), reduce("Minimum", byRow(slices.Min[[]uint64]))))
	for _, name := range []string{"ArgMax", "ArgMin"} {
		register(name, byLane(argBestFloat[float32], argBestFloat[float64], argBest[int64], argBest[uint64]))
	}
	// Running values are held in double precision, so that long scans do not stall.
	for _, name := range []string{"CumSum", "CumProd"} {
		register(name, byLane(scanSingles, scan[float64], scan[int64], scan[uint64], scan[complex128]))
	}
	register("Recurrence", byLane(recurrence[float64], recurrence[float64], nil, nil, recurrence[complex128]))
}

// A rowReducer reduces each row of n elements of x to one element of dst.
type rowReducer[T number] = func(dst, x []T, n int)

func byRow[T number](fold func([]T) T) rowReducer[T] {
	return func(dst, x []T, n int) {
		for row := range dst {
			dst[row] = fold(x[row*n:][:n])
		}
	}
}

func sumSingles(dst, x []float32, n int) {
	if n <= 64 { // as many as simd.Sum adds in float32
		simd.RowSums(dst, x, n)
		return
	}
	for row := range dst {
		dst[row] = float32(simd.Sum(x[row*n:][:n]))
	}
}

func sum[T number](values []T) (total T) {
	for _, x := range values {
		total += x
	}
	return total
}

func product[T number](values []T) T {
	total := T(1)
	for _, x := range values {
		total *= x
	}
	return total
}

// reduce returns the kernel of a reduction, given the elementwise op that merges
// two values and the function that folds many. Both are applied in a tree, so
// that rounding errors do not grow with the length.
func reduce[T number](merge string, fold rowReducer[T]) kernel {
	return func(j *job) { reduceInto(j, output[T](j, 0), merge, fold) }
}

func mean[T number](fold rowReducer[T]) kernel {
	return func(j *job) {
		out := output[T](j, 0)
		n := int64(reduceInto(j, out, "Add", fold))
		count := make([]T, 1)
		convert(pointer(count), dtypeOf[T](), pointer([]int64{n}), backend.Int64, 1)
		for i := range out {
			out[i] /= count[0]
		}
	}
}

// reduceInto returns the number of elements that went into each result.
func reduceInto[T number](j *job, out []T, merge string, fold rowReducer[T]) int {
	in, axes := j.In[0], j.Op.Ints("axes")
	if in.Shape.Size() == 0 {
		fold(out, nil, 0)
		return 0
	}
	n := in.Shape.Size() / len(out)
	whole := merge == "Add" && dtypeOf[T]() == backend.Float32
	// Where a kept axis lies between reduced ones, the rows go first, so that memory is read in order.
	if last := len(in.Shape) - 1; in.Strides == nil && len(axes) > 1 && slices.Contains(axes, last) && slices.Min(axes) <= last-len(axes) && in.Shape[last] >= 32 {
		rows := j.temporary(dtypeOf[T](), append(slices.Clone(in.Shape[:last]), 1))
		reduceRows(j, elements[T](rows), &in, in.Shape[last], fold, whole)
		in = rows
	}
	count := in.Shape.Size() / len(out)
	order, inner := reductionOrder(&in, axes, count)
	if !slices.IsSorted(order) {
		in = in.Permute(order)
	}
	if inner == 1 {
		reduceRows(j, out, &in, count, fold, whole)
	} else {
		reduceColumns(j, out, &in, count, inner, loopOf(merge, dtypeOf[T]()))
	}
	return n
}

// reductionOrder arranges the axes as [outer, reduced, inner], as nearly in the
// order of memory as keeps that of the results. It returns the size of inner too.
func reductionOrder(in *backend.View, axes []int, n int) (order []int, inner int) {
	strides, reduced, nearest := in.Steps(), slices.Clone(axes), math.MaxInt
	distance := func(axis int) int { return max(strides[axis], -strides[axis]) }
	slices.SortStableFunc(reduced, func(a, b int) int { return distance(b) - distance(a) })
	for axis, length := range in.Shape {
		if !slices.Contains(axes, axis) {
			order = append(order, axis)
		} else if length > 1 && strides[axis] != 0 {
			nearest = min(nearest, distance(axis))
		}
	}
	split := len(order)
	for inner = 1; split > 0 && (in.Shape[order[split-1]] == 1 || distance(order[split-1]) < nearest); split-- {
		inner *= in.Shape[order[split-1]]
	}
	if inner < 8 && n < tile { // neither fills a vector
		split, inner = len(order), 1
	}
	return slices.Insert(order, split, reduced...), inner
}

// reduceRows folds each run of n elements: tiles into chunks, and chunks into the result.
// If whole is set, fold keeps its precision over a chunk, and needs no tiles.
func reduceRows[T number](j *job, out []T, in *backend.View, n int, fold rowReducer[T], whole bool) {
	chunks, partial, lane := (n+taskElements-1)/taskElements, out, dtypeOf[T]()
	if chunks > 1 {
		partial = scratch[T](j, len(out)*chunks)
	}
	parallel(j.Cancel, len(partial), n, func(from, to int) {
		w := newWorkspace()
		defer w.release()
		r := w.reader(in, in.Shape, lane, tile)
		if n <= tile {
			for w.readAhead(&r, from*n, to*n); from < to; from += tile / n {
				rows := min(tile/n, to-from)
				fold(out[from:][:rows], slice[T](r.read(from*n, rows*n), rows*n), n)
			}
			return
		}
		const shortStretch = 64
		tiles := slice[T](w.take(lane, 2*taskElements/shortStretch), 2*taskElements/shortStretch)
		run, stretch := tile, math.MaxInt // a run that stays within a stretch of adjacent elements is read in place
		if len(r.axes) > 0 && r.axes[0].stride == 1 && r.axes[0].length >= shortStretch {
			stretch = r.axes[0].length
		}
		if whole && len(r.axes) == 0 && r.from == lane {
			run = taskElements
		}
		for i := from; i < to; i++ {
			row, start, done := i/chunks*n, i%chunks*taskElements, 0
			for end := min(n, start+taskElements); start < end; done++ {
				count := min(run, end-start, stretch-(row+start)%stretch)
				fold(tiles[done:][:1], slice[T](r.read(row+start, count), count), count)
				start += count
			}
			fold(partial[i:][:1], tiles, done)
		}
	})
	if chunks > 1 {
		fold(out, partial, chunks)
	}
}

// reduceColumns merges each n rows of inner elements. Where that makes too few
// tasks, the rows are cut into chunks, whose results are merged in their turn.
func reduceColumns[T number](j *job, out []T, in *backend.View, n, inner int, merge loop) {
	const tasksWanted = 16
	strips, width, lane := (inner+tile-1)/tile, min(inner, tile), dtypeOf[T]()
	outer := len(out) / inner
	chunks := max(1, min(tasksWanted/(outer*strips), n*width/(2*taskElements)))
	var partial backend.View
	results := out
	if chunks > 1 {
		partial = j.temporary(lane, backend.Shape{outer, chunks, inner})
		results = elements[T](partial)
	}
	parallel(j.Cancel, outer*chunks*strips, n/chunks*width, func(from, to int) {
		w := newWorkspace()
		defer w.release()
		m := columnMerger[T]{j: j, w: w, r: w.reader(in, in.Shape, lane, tile), merge: merge, inner: inner}
		for i := from; i < to; i++ {
			block, column := i/strips, i%strips*tile
			rows := func(chunk int) int { return block/chunks*n + chunk*n/chunks }
			first, end := rows(block%chunks), rows(block%chunks+1)
			m.all(results[block*inner+column:][:min(tile, inner-column)], first*inner+column, end-first)
		}
	})
	if chunks > 1 {
		reduceColumns(j, out, &partial, chunks, inner, merge)
	}
}

// A columnMerger merges rows by halves.
type columnMerger[T number] struct {
	j      *job
	w      *workspace
	r      reader
	merge  loop
	inner  int
	levels [][]T
}

func (m *columnMerger[T]) level(depth, n int) []T {
	for depth >= len(m.levels) {
		m.levels = append(m.levels, slice[T](m.w.take(dtypeOf[T](), tile), tile))
	}
	return m.levels[depth][:n]
}

func (m *columnMerger[T]) into(dst []T, src unsafe.Pointer) {
	m.merge(pointer(dst), pointer(dst), src, nil, len(dst))
}

// all sets dst to the merger of rows. Narrow ones are first taken many at a time, as one wide row.
func (m *columnMerger[T]) all(dst []T, start, rows int) {
	group := 1
	for 2*group*m.inner <= tile && 4*group <= rows {
		group *= 2
	}
	if group == 1 {
		m.halves(dst, start, m.inner, rows, 0)
		return
	}
	wide, rest := m.level(0, group*m.inner), rows%group*m.inner
	m.halves(wide, start, len(wide), rows/group, 1)
	if rest > 0 {
		m.into(wide[:rest], m.r.read(start+rows*m.inner-rest, rest))
	}
	for half := len(wide) / 2; half >= m.inner; half /= 2 {
		m.into(wide[:half], pointer(wide[half:]))
	}
	copy(dst, wide)
}

func (m *columnMerger[T]) halves(dst []T, start, step, rows, depth int) {
	const leafRows = 32
	if rows <= leafRows {
		m.r.copyTo(pointer(dst), start, len(dst))
		for row := 1; row < rows; row++ {
			m.into(dst, m.r.read(start+row*step, len(dst)))
		}
		return
	}
	poll(m.j.Cancel)
	other := m.level(depth, len(dst))
	m.halves(dst, start, step, rows/2, depth+1)
	m.halves(other, start+rows/2*step, step, rows-rows/2, depth+1)
	m.into(dst, pointer(other))
}
