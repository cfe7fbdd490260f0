package onnxops

import (
	"cmp"
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The ops that sample images at computed positions, and that choose among boxes.
func defineSampleOps() {
	define("AffineGrid", 2, 2, affineGrid).with(attrs{"align_corners": 0}).reads(1)
	define("GridSample", 2, 2, gridSample).with(attrs{
		"align_corners": 0, "mode": oneOf{"linear", "bilinear", "nearest", "cubic", "bicubic"}, "padding_mode": oneOf{"zeros", "border", "reflection"},
	})
	define("NonMaxSuppression", 2, 5, suppress).with(attrs{"center_point_box": 0}).reads(2, 3, 4).gives(int64s)
}

func affineGrid(c *call) T {
	theta, size := c.in(0), tensor.Shape(c.ints(1))[2:]
	coordinates := []T{scalar(theta, 1).BroadcastTo(size...)}
	for axis, n := range size {
		steps, extent := arange(theta, n).Mul(2).Sub(n-1).As(tensor.Float64), n
		if c.Flag("align_corners") {
			extent = max(1, n-1)
		}
		coordinates = append(coordinates, onAxis(steps.Div(extent).As(theta.DType()), axis, len(size)).BroadcastTo(size...))
	}
	slices.Reverse(coordinates)
	grid := tensor.Stack(-1, coordinates...).Reshape(size.Size(), len(size)+1).MatMul(theta.T())
	return grid.Reshape(slices.Concat([]int{theta.Dim(0)}, size, []int{len(size)})...)
}

// A neighbour is a pixel near each of many points, and its weight there.
type neighbour struct{ place, weight T }

func gridSample(c *call) T {
	x, grid := widened(floating(c.in(0))), widened(c.in(1))
	shape, points := x.Shape(), grid.Shape()[:grid.Rank()-1]
	if len(points) != len(shape)-1 || grid.Dim(-1) != len(shape)-2 || points[0] != shape[0] {
		failf("a grid of shape %v does not suit an input of shape %v", grid.Shape(), shape)
	}
	corners := []neighbour{{onAxis(arange(x, shape[0]), 0, len(points)), scalar(grid, 1)}}
	for axis, coordinate := range slices.Backward(grid.Unstack(-1)) { // which has x before y
		n := shape[len(shape)-1-axis]
		var more []neighbour
		for _, near := range c.neighbours(coordinate, n) {
			for _, corner := range corners {
				more = append(more, neighbour{corner.place.Mul(n).Add(near.place), corner.weight.Mul(near.weight)})
			}
		}
		corners = more
	}
	pixels, sum := asMatrix(channelsLast(x), len(shape)-1), scalar(x, 0)
	for _, corner := range corners {
		sum = sum.Add(pixels.Take(0, corner.place).Mul(corner.weight.Unsqueeze(-1)))
	}
	return channelsFirst(sum.As(c.dtype()))
}

// neighbours returns the pixels along an axis of length n around coordinates from -1 to 1.
func (c *call) neighbours(coordinate T, n int) (near []neighbour) {
	low, high := -0.5, float64(n)-0.5
	if c.Flag("align_corners") {
		low, high = 0, float64(n-1)
	}
	padded := func(x T) T {
		switch mode := c.Text("padding_mode"); {
		case mode == "zeros":
			return x
		case mode == "reflection" && high > low:
			x = x.Sub(high).Mod(2 * (high - low)).Sub(high - low).Abs().Add(low)
		}
		return x.Clip(0, n-1)
	}
	add := func(place, weight T) {
		place = padded(place)
		inside := place.GreaterEqual(0).And(place.Less(n))
		near = append(near, neighbour{tensor.Where(inside, place, 0).As(tensor.Int64), tensor.Where(inside, weight, 0)})
	}
	switch x := coordinate.Add(1).Mul((high - low) / 2).Add(low); c.Text("mode") {
	case "nearest":
		add(padded(x).Round(), tensor.OnesLike(x))
	case "linear", "bilinear":
		x = padded(x)
		share := x.Sub(x.Floor())
		add(x.Floor(), share.Neg().Add(1))
		add(x.Floor().Add(1), share)
	default: // the filter of cubic, with a = -0.75
		for offset := -1; offset <= 2; offset++ {
			place := x.Floor().Add(offset)
			if d := x.Sub(place).Abs(); offset == 0 || offset == 1 {
				add(place, d.Mul(1.25).Sub(2.25).Mul(d.Square()).Add(1))
			} else {
				add(place, d.Sub(1).Mul(d.Sub(2).Square()).Mul(-0.75))
			}
		}
	}
	return near
}

// suppress picks, for each image and class, the best boxes that do not overlap a better one too much.
func suppress(c *call) T {
	corners, scores := c.in(0).Float32s(), c.in(1).Float32s()
	classes, count, most := c.in(1).Dim(1), c.in(1).Dim(2), c.number(2, 0)
	threshold := func(i int, otherwise float64) float32 {
		if c.in(i) != nil {
			return float32(c.in(i).Item())
		}
		return float32(otherwise)
	}
	mostOverlap, leastScore := threshold(3, 0), threshold(4, math.Inf(-1))
	boxes := slices.Collect(slices.Chunk(corners, 4))
	for _, b := range boxes {
		if c.Flag("center_point_box") {
			b[0], b[1], b[2], b[3] = b[0]-b[2]/2, b[1]-b[3]/2, b[0]+b[2]/2, b[1]+b[3]/2
		}
		b[0], b[1], b[2], b[3] = min(b[0], b[2]), min(b[1], b[3]), max(b[0], b[2]), max(b[1], b[3])
	}
	chosen := []int{}
	for row := range c.in(1).Dim(0) * classes {
		scores, boxes := scores[row*count:][:count], boxes[row/classes*count:][:count]
		candidates := slices.DeleteFunc(lists.Span(0, count), func(i int) bool { return !(scores[i] > leastScore) })
		slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		var kept []int
		for _, i := range candidates {
			if len(kept) < most && !slices.ContainsFunc(kept, func(j int) bool { return overlap(boxes[i], boxes[j]) > mostOverlap }) {
				kept, chosen = append(kept, i), append(chosen, row/classes, row%classes, i)
			}
		}
	}
	return beside(c.in(0), chosen).Reshape(len(chosen)/3, 3)
}

// overlap is the intersection over the union.
func overlap(a, b []float32) float32 {
	common := max(0, min(a[2], b[2])-max(a[0], b[0])) * max(0, min(a[3], b[3])-max(a[1], b[1]))
	return common / ((a[2]-a[0])*(a[3]-a[1]) + (b[2]-b[0])*(b[3]-b[1]) - common)
}
