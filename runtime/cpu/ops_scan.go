package cpu

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// argBestFloat finds each row's best value with vectors, and then its first place.
func argBestFloat[T float](j *job) {
	in, out, n, fold := input[T](j, 0), output[int64](j, 0), j.In[0].Shape[len(j.In[0].Shape)-1], simd.RowMins[T]
	if j.Op.Name() == "ArgMax" {
		fold = simd.RowMaxes[T]
	}
	eachRowGroup(j, len(in), n, func(from, _ int, best, spare []T) {
		const block = 128
		fold(best, in[from:], n)
		for i, value := range best {
			row := in[from+i*n:][:n]
			start := 0
			for ; n-start > block; start += block { // vectors first narrow the search to one block
				if fold(spare[:1], row[start:], block); indexOrNaN(spare[:1], value) == 0 {
					break
				}
			}
			place := start + indexOrNaN(row[start:], value)
			out[from/n+i] = int64(place)
		}
	})
}

// indexOrNaN returns the first place of a value or of a NaN, or else the length of x.
func indexOrNaN[T float](x []T, value T) int {
	for i, element := range x {
		if element == value || element != element {
			return i
		}
	}
	return len(x)
}

func argBest[T integer](j *job) {
	in, out, best := input[T](j, 0), output[int64](j, 0), slices.Min[[]T]
	if j.Op.Name() == "ArgMax" {
		best = slices.Max[[]T]
	}
	j.eachRow(j.In[0].Shape, func(row, from, to int) { out[row] = int64(slices.Index(in[from:to], best(in[from:to]))) })
}

func scanSingles(j *job) {
	in, out, multiply := input[float32](j, 0), output[float32](j, 0), j.Op.Name() == "CumProd"
	n := j.In[0].Shape[len(j.In[0].Shape)-1]
	if len(in) == 0 {
		return
	}
	parallel(j.Cancel, len(in)/n, n, func(row, end int) {
		for ; !multiply && n >= 32 && row+4 <= end; row += 4 {
			sumFourRows(out[row*n:][:4*n], in[row*n:][:4*n])
		}
		for ; row < end; row++ {
			running := float64(in[row*n])
			out[row*n] = in[row*n]
			for i := row*n + 1; i < (row+1)*n; i++ {
				if multiply {
					running *= float64(in[i])
				} else {
					running += float64(in[i])
				}
				out[i] = float32(running)
			}
		}
	})
}

// sumFourRows scans four rows side by side, since each sum must wait for the one before it.
func sumFourRows(out, in []float32) {
	const block = 256
	w := newWorkspace()
	defer w.release()
	wide, n := (*[4][block]float64)(pointer(room[float64](w, 4*block))), len(in)/4
	zero := math.Copysign(0, -1) // which leaves any term as it is
	a, b, c, d := zero, zero, zero, zero
	for from := 0; from < n; from += block {
		count := min(block, n-from)
		for row := range wide {
			convert(pointer(wide[row][:]), backend.Float64, pointer(in[row*n+from:]), backend.Float32, count)
		}
		for i := range wide[0][:count] {
			a, b, c, d = a+wide[0][i], b+wide[1][i], c+wide[2][i], d+wide[3][i]
			wide[0][i], wide[1][i], wide[2][i], wide[3][i] = a, b, c, d
		}
		for row := range wide {
			convert(pointer(out[row*n+from:]), backend.Float32, pointer(wide[row][:]), backend.Float64, count)
		}
	}
}

func scan[T number](j *job) {
	in, out, multiply := input[T](j, 0), output[T](j, 0), j.Op.Name() == "CumProd"
	j.eachRow(j.In[0].Shape, func(_, from, to int) {
		running := in[from]
		out[from] = running
		for i := from + 1; i < to; i++ {
			if multiply {
				running *= in[i]
			} else {
				running += in[i]
			}
			out[i] = running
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
