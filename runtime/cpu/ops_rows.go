package cpu

import (
	"math"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("L2Norm", byLane(l2Norm[float32], l2Norm[float64]))
	register("LogSumExp", byLane(logSumExp[float32], logSumExp[float64]))
	register("Gather", gatherRowwise)
}

// l2Norm can go by parts, since the norm of their norms is that of the whole.
func l2Norm[T float](j *job) {
	in, out := &j.In[0], output[T](j, 0)
	if in.Shape.Size() == 0 {
		clear(out)
		return
	}
	reduceRows(j, out, in, in.Shape.Size()/len(out), rowNorms[T], isSingle[T]())
}

func rowNorms[T float](dst, x []T, n int) {
	least, greatest := 1e-24, 1e36 // between these, no square that matters has left the range of T
	if !isSingle[T]() {
		least, greatest = 1e-280, 1e300
	}
	rowDots(dst, x, x, n)
	for row, total := range dst {
		if square := float64(total); least < square && square < greatest {
			dst[row] = T(math.Sqrt(square))
		} else {
			dst[row] = T(scaledNorm(x[row*n:][:n]))
		}
	}
}

// scaledNorm divides by the largest magnitude, so that no square overflows or underflows.
func scaledNorm[T float](x []T) float64 {
	var largest, square float64
	for _, value := range x {
		largest = max(largest, math.Abs(float64(value)))
	}
	if largest == 0 || largest-largest != 0 {
		return largest
	}
	for _, value := range x {
		ratio := float64(value) / largest
		square += ratio * ratio
	}
	return largest * math.Sqrt(square)
}

func logSumExp[T float](j *job) {
	in, out, n := input[T](j, 0), output[T](j, 0), j.In[0].Shape[len(j.In[0].Shape)-1]
	if n == 0 {
		fill(out, T(math.Inf(-1)))
		return
	}
	// A long row goes by parts, whose results are then taken as a row in their turn.
	for n > taskElements {
		parts := ceilDiv(n, taskElements)
		partial := scratch[T](j, len(out)*parts)
		parallel(j.Cancel, len(partial), taskElements, func(i, _ int) {
			part := in[i/parts*n:][:n][i%parts*taskElements:]
			part = part[:min(len(part), taskElements)]
			rowLogSumExps(partial[i:][:1], part, len(part))
		})
		in, n = partial, parts
	}
	parallel(j.Cancel, len(out), 2*n, func(from, to int) { rowLogSumExps(out[from:to], in[from*n:], n) })
}

func rowLogSumExps[T float](dst, x []T, n int) {
	w, group := newWorkspace(), groupRows(n)
	defer w.release()
	terms, totals := room[T](w, group*n), room[T](w, group)
	for ; len(dst) > 0; dst, x = dst[min(group, len(dst)):], x[min(group, len(dst))*n:] {
		shifts := dst[:min(group, len(dst))]
		simd.RowMaxes(shifts, x, n)
		expRows(terms[:len(shifts)*n], x, shifts, totals[:len(shifts)], n)
		for i, shift := range shifts {
			switch row := terms[i*n:][:n]; {
			case shift-shift != 0: // an infinity or a NaN is the answer
			case totals[i] < 1.5: // the greatest term, which is 1, has swallowed the low bits of the others
				row[indexOrNaN(row, 1)] = 0
				shifts[i] = T(float64(shift) + math.Log1p(wideSum(row)))
			default:
				shifts[i] = T(float64(shift) + math.Log(float64(totals[i])))
			}
		}
	}
}

func gatherRowwise(j *job) {
	x, ok := j.dense(j.In[0], j.In[0].DType), false
	length := x.Shape[len(x.Shape)-1]
	if j.In[1].DType == backend.Uint64 { // a large one must not pass for negative
		j.positions(1, length)
	}
	switch x.DType.Size() {
	case 1:
		ok = pickInRows[uint8](j, x)
	case 2:
		ok = pickInRows[uint16](j, x)
	case 4:
		ok = pickInRows[uint32](j, x)
	default:
		ok = pickInRows[uint64](j, x)
	}
	if !ok {
		j.positions(1, length) // which names the first bad index
	}
}

func pickInRows[T any](j *job, x backend.View) (ok bool) {
	in, indices, out := elements[T](x), input[int64](j, 1), elements[T](j.Out[0])
	last := len(x.Shape) - 1
	length, count := x.Shape[last], j.Out[0].Shape[last]
	var failed atomic.Bool
	parallel(j.Cancel, len(out), 4, func(from, to int) {
		for row := from / count; from < to; row++ {
			end := min(to, (row+1)*count)
			if !pickEach(out[from:end], in[row*length:][:length], indices[from:end]) {
				failed.Store(true)
			}
			from = end
		}
	})
	return !failed.Load()
}
