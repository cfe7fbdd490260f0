package cpu

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// argBestFloat finds each row's best value with vectors, and then its first place.
func argBestFloat[T float](j *job) {
	in, out, n, fold := input[T](j, 0), output[int64](j, 0), j.In[0].Shape[len(j.In[0].Shape)-1], simd.RowMins[T]
	if j.Op.Name() == "ArgMax" {
		fold = simd.RowMaxes[T]
	}
	eachRowGroup(j, len(in), n, func(from, _ int, best, _ []T) {
		fold(best, in[from:], n)
		for i, value := range best {
			row := in[from+i*n:][:n]
			place := slices.Index(row, value)
			if place < 0 {
				place = slices.IndexFunc(row, func(x T) bool { return x != x })
			}
			out[from/n+i] = int64(place)
		}
	})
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
	j.eachRow(j.In[0].Shape, func(_, from, to int) {
		running := float64(in[from])
		out[from] = in[from]
		for i := from + 1; i < to; i++ {
			if multiply {
				running *= float64(in[i])
			} else {
				running += float64(in[i])
			}
			out[i] = float32(running)
		}
	})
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
