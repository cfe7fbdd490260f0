package cpu

import (
	"cmp"
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	numbers := byLane(argSortNumbers[float32], argSortNumbers[float64], argSortNumbers[int64], argSortNumbers[uint64])
	register("ArgSort", func(j *job) {
		if j.In[0].DType == backend.String {
			argSort(j, elements[string](j.dense(j.In[0], backend.String)))
		} else {
			numbers(j)
		}
	})
}

func argSortNumbers[T realNumber](j *job) { argSort(j, input[T](j, 0)) }

func argSort[T cmp.Ordered](j *job, in []T) {
	out, count, descending := output[int64](j, 0), j.Op.Int("count"), j.Op.Bool("descending")
	if len(out) == 0 {
		return
	}
	shape := j.In[0].Shape
	room := min(shape[len(shape)-1], 2*count)
	candidates := out
	if room > count {
		candidates = scratch[int64](j, len(out)/count*room)
	}
	j.eachRow(shape, func(row, from, to int) {
		values, comparisons := in[from:to], 0
		order := func(a, b int64) int {
			if comparisons++; comparisons%taskElements == 0 {
				poll(j.Cancel)
			}
			x, y := values[a], values[b]
			if descending {
				x, y = y, x
			}
			switch {
			case x < y || y != y && x == x:
				return -1
			case x > y || x != x && y == y:
				return 1
			}
			return int(a - b)
		}
		// Whenever the room is full its worse half is dropped, so the top few cost one pass.
		best, bar := candidates[row*room:][:0:room], int64(-1)
		for i := range int64(len(values)) {
			if bar >= 0 && order(i, bar) > 0 {
				continue
			}
			if len(best) == room {
				slices.SortFunc(best, order)
				best, bar = best[:count], best[count-1]
			}
			best = append(best, i)
		}
		slices.SortFunc(best, order)
		copy(out[row*count:], best[:count])
	})
}
