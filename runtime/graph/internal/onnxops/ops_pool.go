package onnxops

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func definePoolOps() {
	pool := func(o *op) *op { return o.with(windowAttrs).with(attrs{"ceil_mode": 0}).needs("kernel_shape", list) }
	pool(defineAll("MaxPool", 1, 1, 2, maxPool)).with(attrs{"storage_order": 0}).gives(like(0), int64s)
	pool(define("AveragePool", 1, 1, averagePool)).with(attrs{"count_include_pad": 0})
	pool(define("LpPool", 1, 1, func(c *call) T {
		_, slides := c.pooling()
		return windows(c.in(0), slides, 0).Norm(float64(c.Int("p")), -1)
	})).with(attrs{"p": 2})
	define("MaxUnpool", 2, 3, maxUnpool).with(windowAttrs).needs("kernel_shape", list).reads(2)

	global := func(name string, f func(c *call, x T, axes []int) T) *op {
		return define(name, 1, 1, func(c *call) T {
			if c.in(0).Rank() < 3 {
				failf("shape %v has no spatial axes", shapeOf(c.in(0)))
			}
			return channelsFirst(f(c, channelsLast(c.in(0)), lists.Span(1, c.in(0).Rank()-1)))
		})
	}
	global("GlobalAveragePool", func(_ *call, x T, axes []int) T { return x.MeanKeep(axes...) })
	global("GlobalMaxPool", func(_ *call, x T, axes []int) T { return x.MaxKeep(axes...) })
	global("GlobalLpPool", func(c *call, x T, axes []int) T { return x.NormKeep(float64(c.Int("p")), axes...) }).with(attrs{"p": 2})
}

// pooling returns a pool's window with the padding that it declares, and with what more ceil_mode needs.
func (c *call) pooling() (declared, slides []slide) {
	declared = c.slidesOver(c.in(0), c.Ints("kernel_shape"))
	slides = slices.Clone(declared)
	for i := 0; i < len(slides) && c.Flag("ceil_mode"); i++ {
		s, length := &slides[i], c.in(0).Dim(2+i)
		last := (length + s.before + s.after - s.reach() + s.stride - 1) / s.stride * s.stride
		if last < s.before+length { // no window may start in the padding after
			s.after = last + s.reach() - length - s.before
		}
	}
	return declared, slides
}

// pooled applies one of our pools, which take one or two axes and padding of up to half a window.
func pooled(x T, slides []slide, pool func(T, tensor.Window, ...int) T, padding float64) T {
	x, slides = channelsLast(x), slices.Clone(slides)
	for i, s := range slides {
		if max(s.before, s.after) > s.reach()/2 {
			x, slides[i].before, slides[i].after = x.Pad(1+i, s.before, s.after, padding), 0, 0
		}
	}
	window, taps := windowOf(slides)
	return channelsFirst(pool(x, window, taps...))
}

func maxPool(c *call) []T {
	x := floating(c.in(0))
	_, slides := c.pooling()
	if len(slides) <= 2 && !c.wants(1) {
		return []T{keepingIntegers(pooled(x, slides, T.MaxPool, math.Inf(-1)), c.dtype())}
	}
	order := lists.Span(0, x.Rank())
	if c.Flag("storage_order") {
		slices.Reverse(order[2:])
	}
	values := windows(x, slides, math.Inf(-1))
	places := windows(arange(x, x.Size()).Reshape(x.Permute(order...).Shape()...).Permute(order...), slides, -1)
	best := values.Equal(values.MaxKeep(-1)).Or(values.IsNaN()).And(places.GreaterEqual(0)).As(tensor.Uint8).ArgMax(-1).Unsqueeze(-1)
	return []T{keepingIntegers(values.Gather(-1, best).Squeeze(-1), c.dtype()), places.Gather(-1, best).Squeeze(-1)}
}

func averagePool(c *call) T {
	x := c.in(0)
	if !x.DType().Is(backend.Floats) {
		failf("takes floats, not %v", x.DType())
	}
	declared, slides := c.pooling()
	mean := func(x T, slides []slide) T {
		if len(slides) > 2 {
			return windows(x, slides, 0).Mean(-1)
		}
		return pooled(x, slides, T.AvgPool, 0)
	}
	y := mean(x, slides)
	// Our mean counts all the padding. The mean of ones, with zeros for what is not to count, corrects that.
	for i, s := range slides {
		length := shapeOf(x)[2+i]
		if c.Flag("count_include_pad") {
			length = dims.Add(length, s.before+declared[i].after)
			s.before, s.after = 0, max(0, s.after-declared[i].after)
		}
		if s.before+s.after > 0 {
			share := onAxis(mean(widened(scalar(x, 1)).BroadcastTo(1, 1, length), []slide{s}), 2+i, x.Rank())
			y = inMemoryOrder([]T{y, share}, func(in []T, _ func(int) int) T { return narrowed(in[0].Div(in[1]), x) })
		}
	}
	return y
}

func maxUnpool(c *call) T {
	x, shape := c.in(0), c.in(0).Shape()
	for i, s := range c.slidesOf(c.Ints("kernel_shape")) {
		shape[2+i] = (shape[2+i]-1)*s.stride + s.taps - s.before - s.after
	}
	y := scalar(x, 0).BroadcastTo(shape.Size()).Scatter(0, c.in(1).Flatten(), x.Flatten()).Reshape(shape...)
	for axis, n := range c.ints(2) {
		y = padAxis(y, axis, 0, n-shape[axis], "constant", 0)
	}
	return y
}
