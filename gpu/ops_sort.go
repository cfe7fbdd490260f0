package gpu

import "github.com/gonabla/gonabla/runtime/backend"

// sortTile is as in sort.cu.
const sortTile = 2 * blockThreads

func init() {
	register(func(j *job) {
		if out := j.Out[0]; out.Shape.Size() > 0 {
			_, order := j.sort(j.input(0), j.Op.Bool("descending"))
			out.Shape = backend.Shape{order.Shape[0], j.Op.Int("count")}
			j.copy(out, slice(order, 1, 0, 1, out.Shape))
		}
	}, "ArgSort")
}

// sort sorts the rows of a dense view. It returns their keys and the positions
// that those came from, as matrices whose rows are padded at the end.
func (j *job) sort(in backend.View, descending bool) (keys, order backend.View) {
	r := rowsOf(in.Shape)
	padded := powerOfTwo(r.length)
	size := r.count * padded
	keys, order = j.temporary(backend.Uint64, r.count, padded), j.temporary(backend.Int64, r.count, padded)
	j.launch(kernelOf("sort", "SortKeys", in.DType), size, keys, order, in, size, r.length, padded, descending)
	tiles := kernelOf("sort", "SortTiles")
	j.launch(tiles, size/2, keys, order, size, padded, 2, min(padded, sortTile))
	for span := 2 * sortTile; span <= padded; span *= 2 {
		for gap := span / 2; gap >= sortTile; gap /= 2 {
			j.launch(kernelOf("sort", "SortStep"), size/2, keys, order, size, padded, span, gap)
		}
		j.launch(tiles, size/2, keys, order, size, padded, span, span)
	}
	return keys, order
}
