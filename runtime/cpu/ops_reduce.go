package cpu

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	sumFloat32 := func(x []float32) float32 { return float32(simd.Sum(x)) }
	register("Sum", byLane(reduce("Add", sumFloat32), reduce("Add", sum[float64]),
		reduce("Add", sum[int64]), reduce("Add", sum[uint64]), reduce("Add", sum[complex128])))
	register("Mean", byLane(mean(sumFloat32), mean(sum[float64]), nil, nil, mean(sum[complex128])))
	register("Prod", byLane(reduce("Mul", product[float32]), reduce("Mul", product[float64]),
		reduce("Mul", product[int64]), reduce("Mul", product[uint64]), reduce("Mul", product[complex128])))
	register("Max", byLane(reduce("Maximum", simd.Max), reduce("Maximum", slices.Max[[]float64]),
		reduce("Maximum", slices.Max[[]int64]), reduce("Maximum", slices.Max[[]uint64])))
	register("Min", byLane(reduce("Minimum", simd.Min), reduce("Minimum", slices.Min[[]float64]),
		reduce("Minimum", slices.Min[[]int64]), reduce("Minimum", slices.Min[[]uint64])))
	for _, name := range []string{"ArgMax", "ArgMin"} {
		register(name, byLane(argBest[float32], argBest[float64], argBest[int64], argBest[uint64]))
	}
	// Running values are held in double precision, so that long scans do not stall.
	for _, name := range []string{"CumSum", "CumProd"} {
		register(name, byLane(scan[float64], scan[float64], scan[int64], scan[uint64], scan[complex128]))
	}
	register("Recurrence", byLane(recurrence[float64], recurrence[float64], nil, nil, recurrence[complex128]))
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
func reduce[T number](merge string, fold func([]T) T) kernel {
	return func(j *job) { reduceInto(j, output[T](j, 0), merge, fold) }
}

func mean[T number](fold func([]T) T) kernel {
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
func reduceInto[T number](j *job, out []T, merge string, fold func([]T) T) int {
	in, axes := j.In[0], j.Op.Ints("axes")
	if in.Shape.Size() == 0 {
		if len(out) > 0 {
			fill(out, fold(nil))
		}
		return 0
	}
	// The axes are ordered as [outer, reduced, inner], where inner is worth
	// keeping only if it is long enough for vectors.
	split, n := len(in.Shape), in.Shape.Size()/len(out)
	if len(axes) > 0 && in.Shape[axes[len(axes)-1]+1:].Size() >= 8 {
		split = axes[len(axes)-1] + 1
	}
	inner := in.Shape[split:].Size()
	order := make([]int, 0, len(in.Shape))
	for axis := range split {
		if !slices.Contains(axes, axis) {
			order = append(order, axis)
		}
	}
	order = append(order, axes...)
	for axis := split; axis < len(in.Shape); axis++ {
		order = append(order, axis)
	}
	if !slices.IsSorted(order) {
		in = in.Permute(order)
	}
	if inner == 1 {
		reduceRows(j, out, &in, n, fold)
	} else {
		reduceColumns(j, out, &in, n, inner, loopOf(merge, dtypeOf[T]()))
	}
	return n
}

// reduceRows folds each run of n elements: tiles into chunks, and chunks into the result.
func reduceRows[T number](j *job, out []T, in *backend.View, n int, fold func([]T) T) {
	chunks, partial, lane := (n+taskElements-1)/taskElements, out, dtypeOf[T]()
	if chunks > 1 {
		partial = scratch[T](j, len(out)*chunks)
	}
	parallel(j.Cancel, len(partial), n, func(from, to int) {
		w := newWorkspace()
		defer w.release()
		r := w.reader(in, in.Shape, lane, tile)
		tiles := slice[T](w.take(lane, taskElements/tile), taskElements/tile)
		for i := from; i < to; i++ {
			row, start := i/chunks*n, i%chunks*taskElements
			tiles = tiles[:0]
			for end := min(n, start+taskElements); start < end; start += tile {
				count := min(tile, end-start)
				tiles = append(tiles, fold(slice[T](r.read(row+start, count), count)))
			}
			if partial[i] = tiles[0]; len(tiles) > 1 {
				partial[i] = fold(tiles)
			}
		}
	})
	for i := 0; chunks > 1 && i < len(out); i++ {
		out[i] = fold(partial[i*chunks : (i+1)*chunks])
	}
}

// reduceColumns merges each n rows of inner elements, by halves.
func reduceColumns[T number](j *job, out []T, in *backend.View, n, inner int, merge loop) {
	const leafRows = 32
	strips, lane := (inner+tile-1)/tile, dtypeOf[T]()
	parallel(j.Cancel, len(out)/inner*strips, n*min(inner, tile), func(from, to int) {
		w := newWorkspace()
		defer w.release()
		r := w.reader(in, in.Shape, lane, tile)
		var levels [][]T
		var mergeRows func(dst []T, start, rows, depth int)
		mergeRows = func(dst []T, start, rows, depth int) {
			if rows <= leafRows {
				r.copyTo(pointer(dst), start, len(dst))
				for row := 1; row < rows; row++ {
					merge(pointer(dst), pointer(dst), r.read(start+row*inner, len(dst)), nil, len(dst))
				}
				return
			}
			poll(j.Cancel)
			if depth == len(levels) {
				levels = append(levels, slice[T](w.take(lane, tile), tile))
			}
			mergeRows(dst, start, rows/2, depth+1)
			mergeRows(levels[depth][:len(dst)], start+rows/2*inner, rows-rows/2, depth+1)
			merge(pointer(dst), pointer(dst), pointer(levels[depth]), nil, len(dst))
		}
		for i := from; i < to; i++ {
			outer, column := i/strips, i%strips*tile
			mergeRows(out[outer*inner+column:][:min(tile, inner-column)], outer*n*inner+column, n, 0)
		}
	})
}

func argBest[T realNumber](j *job) {
	in, out, greatest := input[T](j, 0), output[int64](j, 0), j.Op.Name() == "ArgMax"
	j.eachRow(j.In[0].Shape, func(row, from, to int) {
		best := from
		for i := from; i < to; i++ {
			if x := in[i]; x != x {
				best = i
				break
			} else if greatest && x > in[best] || !greatest && x < in[best] {
				best = i
			}
		}
		out[row] = int64(best - from)
	})
}

func scan[T number](j *job) {
	in, out, multiply := input[T](j, 0), output[T](j, 0), j.Op.Name() == "CumProd"
	j.eachRow(j.In[0].Shape, func(_, from, to int) {
		out[from] = in[from]
		for i := from + 1; i < to; i++ {
			if multiply {
				out[i] = out[i-1] * in[i]
			} else {
				out[i] = out[i-1] + in[i]
			}
		}
	})
}

func recurrence[T number](j *job) {
	a, b, out := input[T](j, 0), input[T](j, 1), output[T](j, 0)
	j.eachRow(j.In[0].Shape, func(_, from, to int) {
		out[from] = b[from]
		for i := from + 1; i < to; i++ {
			out[i] = a[i]*out[i-1] + b[i]
		}
	})
}
