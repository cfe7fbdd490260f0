package cpu

import (
	"cmp"
	"math"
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
		if singles, ok := any(values).([]float32); ok && room == len(values) && room >= 64 && room <= math.MaxUint32 {
			radixSort(j, out[row*count:][:count], singles, descending)
			return
		}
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

// radixSort sets out to the first places of the values in order, which is stable, with NaN as the greatest.
func radixSort(j *job, out []int64, values []float32, descending bool) {
	var items, spare []uint64 // a key that orders as the value does, above the value's place
	if n := len(values); n > taskElements {
		items, spare = make([]uint64, n), make([]uint64, n)
	} else {
		w := newWorkspace()
		defer w.release()
		items, spare = slice[uint64](w.take(backend.Uint64, n), n), slice[uint64](w.take(backend.Uint64, n), n)
	}
	var starts [4][256]uint32
	for i, x := range values {
		key := math.Float32bits(x)
		if x == 0 { // of either sign
			key = 0
		}
		if key ^= uint32(int32(key)>>31) | 1<<31; x != x {
			key = math.MaxUint32
		}
		if descending {
			key = ^key
		}
		items[i] = uint64(key)<<32 | uint64(i)
		for digit := range starts {
			starts[digit][uint8(key>>(8*digit))]++
		}
	}
	for digit := range starts {
		poll(j.Cancel)
		next, total, shift := &starts[digit], uint32(0), (32+8*digit)&63
		for i, count := range next {
			next[i], total = total, total+count
		}
		for _, item := range items {
			spare[next[uint8(item>>shift)]] = item
			next[uint8(item>>shift)]++
		}
		items, spare = spare, items
	}
	for i := range out {
		out[i] = int64(uint32(items[i]))
	}
}
