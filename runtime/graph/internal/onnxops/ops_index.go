package onnxops

import (
	"cmp"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func defineIndexOps() {
	axis, reduction := attrs{"axis": 0}, attrs{"reduction": oneOf{"none", "add", "mul", "max", "min"}}
	define("Gather", 2, 2, func(c *call) T { return c.in(0).Take(c.Int("axis"), c.in(1)) }).with(axis).onLengths = func(c *call) []T {
		if c.Inputs[1].fromShape {
			return nil
		}
		return c.def.run(c)
	}
	define("GatherElements", 2, 2, func(c *call) T { return c.in(0).Gather(c.Int("axis"), c.in(1)) }).with(axis)
	define("GatherND", 2, 2, func(c *call) T {
		rows, places := asRows(c.in(0), c.in(1), c.Int("batch_dims"))
		return rows.Take(0, places)
	}).with(attrs{"batch_dims": 0})
	for _, name := range []string{"Scatter", "ScatterElements"} {
		define(name, 3, 3, func(c *call) T {
			x := c.in(0)
			places := arange(x, x.Size()).Reshape(x.Shape()...).Gather(c.Int("axis"), c.in(1))
			return scatterRows(x.Flatten(), places.Flatten(), c.in(2).Flatten(), c.Text("reduction")).Reshape(x.Shape()...)
		}).with(axis).with(reduction)
	}
	define("ScatterND", 3, 3, func(c *call) T {
		rows, places := asRows(c.in(0), c.in(1), 0)
		updates := c.in(2).Reshape(append([]int{places.Size()}, rows.Shape()[1:]...)...)
		return scatterRows(rows, places.Flatten(), updates, c.Text("reduction")).Reshape(c.in(0).Shape()...)
	}).with(reduction)
	define("TensorScatter", 2, 3, tensorScatter).with(attrs{"axis": -2, "mode": oneOf{"linear", "circular"}})
	define("OneHot", 3, 3, oneHot).with(attrs{"axis": -1}).reads(1).gives(like(2))
	define("ReverseSequence", 2, 2, func(c *call) T {
		x, time := c.in(0), c.Int("time_axis")
		steps, lengths := onAxis(arange(x, x.Dim(time)), time, x.Rank()), onAxis(c.in(1), c.Int("batch_axis"), x.Rank())
		return x.Gather(time, tensor.Where(steps.Less(lengths), lengths.Sub(steps).Sub(1), steps).BroadcastTo(x.Shape()...))
	}).with(attrs{"batch_axis": 1, "time_axis": 0})
	define("Compress", 2, 2, func(c *call) T {
		places := c.in(1).NonZero().Flatten()
		if !c.has("axis") {
			return c.in(0).Flatten().Take(0, places)
		}
		return c.in(0).Take(c.Int("axis"), places)
	}).with(axis).reads(1)
	define("NonZero", 1, 1, func(c *call) T { return withRank(c.in(0), 1).NonZero().T() }).gives(int64s).reads(0)
	defineAll("TopK", 1, 2, 2, topK).with(attrs{"axis": -1, "largest": 1, "sorted": 1, "k": 0}).reads(1).gives(like(0), int64s)
	defineAll("Unique", 1, 1, 4, unique).with(attrs{"axis": 0, "sorted": 1}).gives(like(0), int64s)
}

// asRows joins the axes of x that the last axis of indices addresses, and the batch axes before them. It returns the place of each index there.
func asRows(x, indices T, batchAxes int) (rows, places T) {
	shape, picked := shapeOf(x), shapeOf(indices)
	depth := batchAxes + indices.Dim(-1)
	batch := append(slices.Clone(picked[:batchAxes]), slices.Repeat([]int{1}, len(picked)-1-batchAxes)...)
	places = arange(x, shape[:batchAxes].Size()).Reshape(batch...).BroadcastTo(picked[:len(picked)-1]...)
	for i, index := range indices.Unstack(-1) {
		n := shape[batchAxes+i]
		places = places.Mul(raw.LengthTensor(n)).Add(arange(x, n).Take(0, index)) // which checks it, and counts a negative one from the end
	}
	return x.Reshape(append([]int{shape[:depth].Size()}, shape[depth:]...)...), places
}

// scatterRows combines the rows of x at places with those of updates, which has one for each place.
func scatterRows(x, places, updates T, reduction string) T {
	n, count := x.Dim(0), places.Size()
	if updates.Dim(0) != count {
		failf("there are %d updates for %d indices", updates.Dim(0), count)
	}
	replace := func(places, updates T) T {
		return tensor.Concat(0, x, updates).Take(0, arange(x, n).Scatter(0, places, arange(x, count).Add(n)))
	}
	switch reduction {
	case "none":
		return replace(places, updates)
	case "add":
		return x.IndexAdd(0, places, updates)
	}
	// A segmented scan over the sorted places leaves each one's total in its last row, which is the one that wins.
	combine := map[string]func(T, tensor.Operand) T{"mul": T.Mul, "max": T.Maximum, "min": T.Minimum}[reduction]
	order := places.ArgSort(0)
	places, updates = places.Take(0, order), updates.Take(0, order)
	for step := 1; step < count; step *= 2 {
		same := places.Equal(places.Slice(0, 0, count-step).Pad(0, step, 0, -1))
		updates = tensor.Where(onAxis(same, 0, x.Rank()), combine(updates, updates.Roll(0, step)), updates)
	}
	return replace(places, combine(x.Take(0, places), updates))
}

func tensorScatter(c *call) T {
	cache, update := c.in(0), c.in(1)
	axis := axisIn(c.Int("axis"), cache.Rank())
	places := onAxis(arange(cache, update.Dim(axis)), axis, cache.Rank())
	if c.in(2) != nil {
		places = places.Add(onAxis(c.in(2), 0, cache.Rank()))
	}
	if c.Text("mode") == "circular" {
		places = places.Mod(cache.Dim(axis))
	}
	return cache.Scatter(axis, places.BroadcastTo(update.Shape()...), update)
}

func oneHot(c *call) T {
	indices, depth := c.in(0).As(tensor.Int64), c.number(1, 0)
	indices = tensor.Where(indices.Less(0), indices.Add(depth), indices)
	axis := axisIn(c.Int("axis"), indices.Rank()+1)
	hot := indices.Unsqueeze(axis).Equal(onAxis(arange(indices, depth), axis, indices.Rank()+1))
	return tensor.Where(hot, c.in(2).At(1), c.in(2).At(0))
}

func topK(c *call) []T {
	x, axis, k := c.in(0), c.Int("axis"), c.number(1, c.Int("k"))
	if c.Flag("largest") {
		values, indices := x.TopK(axis, k)
		return []T{values, indices}
	}
	indices := x.ArgSort(axis).Slice(axis, 0, k)
	return []T{x.Gather(axis, indices), indices}
}

func unique(c *call) []T {
	x, axis := c.in(0), c.Int("axis")
	if !c.has("axis") {
		x = x.Flatten()
	}
	rows := asMatrix(x.MoveAxis(axis, 0), 1)
	var compare func(a, b int) int
	if rows.DType().Is(backend.Floats) {
		compare = rowOrder(rows.Float64s(), rows.Dim(1))
	} else if rows.DType() == tensor.Uint64 {
		compare = rowOrder(raw.Inner(rows).Read("Unique", nil).([]uint64), rows.Dim(1))
	} else {
		compare = rowOrder(rows.Ints(), rows.Dim(1))
	}
	order := lists.Span(0, rows.Dim(0))
	slices.SortStableFunc(order, compare)
	var groups [][]int // of equal rows
	for i, row := range order {
		if i == 0 || compare(order[i-1], row) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	if !c.Flag("sorted") {
		slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	}
	firsts, counts, inverse := make([]int, len(groups)), make([]int, len(groups)), make([]int, len(order))
	for i, group := range groups {
		firsts[i], counts[i] = group[0], len(group)
		for _, row := range group {
			inverse[row] = i
		}
	}
	return []T{x.Take(axis, beside(x, firsts)), beside(x, firsts), beside(x, inverse), beside(x, counts)}
}

func rowOrder[E cmp.Ordered](values []E, width int) func(a, b int) int {
	return func(a, b int) int { return slices.Compare(values[a*width:][:width], values[b*width:][:width]) }
}
