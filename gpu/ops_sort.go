package gpu

import "github.com/gonabla/gonabla/runtime/backend"

// sortTile is as in sort.cu.
const sortTile = 8 * blockThreads

func init() {
	register(func(j *job) {
		if out, count := j.Out[0], j.Op.Int("count"); out.Shape.Size() > 0 {
			_, order := j.sort(j.input(0), j.Op.Bool("descending"), count)
			out.Shape = backend.Shape{order.Shape[0], count}
			j.copy(out, slice(order, 1, 0, 1, out.Shape))
		}
	}, "ArgSort")
}

// sort finds the first count elements of each row of a dense view, in sorted order. It returns their
// keys and the positions that those came from, as matrices whose rows may go on after them.
//
// If count is small, as in top-k, that is a tournament: each round sorts short groups,
// and only the first count of each group go on to the next.
func (j *job) sort(in backend.View, descending bool, count int) (keys, order backend.View) {
	last := len(in.Shape) - 1
	rows, length, group := in.Shape[:last].Size(), in.Shape[last], max(128, powerOfTwo(8*count))
	isFinal := func() bool { return length <= 4*group }
	pairs := func() (keys, order backend.View, padded int) {
		if padded = ceilDiv(length, group) * group; isFinal() {
			padded = powerOfTwo(length)
		}
		return j.temporary(backend.Uint64, rows, padded), j.temporary(backend.Int64, rows, padded), padded
	}
	keys, order, padded := pairs()
	j.launch(kernelOf("sort", "SortKeys", in.DType), rows*padded, keys, order, in, rows*padded, length, padded, descending)
	for !isFinal() {
		j.sortGroups(keys, order, group)
		sortedKeys, sortedOrder, groups := keys, order, padded/group
		length = groups * count
		keys, order, padded = pairs()
		j.launch(kernelOf("sort", "Shortlist"), rows*padded, keys, order, sortedKeys, sortedOrder, rows*padded, padded, groups, group, count)
	}
	j.sortGroups(keys, order, padded)
	return keys, order
}

// sortGroups sorts each group of pairs, whose length is a power of two.
func (j *job) sortGroups(keys, order backend.View, group int) {
	size, tiles := keys.Shape.Size(), kernelOf("sort", "SortTiles")
	threads := ceilDiv(size, sortTile) * blockThreads
	j.launch(tiles, threads, keys, order, size, group, 2, min(group, sortTile))
	for span := 2 * sortTile; span <= group; span *= 2 {
		for gap := span / 2; gap >= sortTile; gap /= 2 {
			j.launch(kernelOf("sort", "SortStep"), size/2, keys, order, size, group, span, gap)
		}
		j.launch(tiles, threads, keys, order, size, group, span, span)
	}
}
