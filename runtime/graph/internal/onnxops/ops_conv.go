package onnxops

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var convAttrs = attrs{"group": 1}

func defineConvOps() {
	define("Conv", 2, 3, func(c *call) T { return convolution(c.Node, c.in(0), c.in(1), c.in(2)) }).with(windowAttrs).with(convAttrs)
	define("ConvTranspose", 2, 3, transposedConvolution).with(windowAttrs).with(convAttrs).with(attrs{"output_padding": list, "output_shape": list})
	define("Col2Im", 3, 3, columnsToImage).with(attrs{"strides": list, "dilations": list, "pads": list}).reads(1, 2)
}

// tapsOf returns the size of a convolution's window.
func (n *Node) tapsOf(x, weight T) []int {
	if x.Rank() < 3 || weight.Rank() != x.Rank() {
		failf("a weight of shape %v does not suit an input of shape %v", shapeOf(weight), shapeOf(x))
	}
	taps := weight.Shape()[2:]
	if given := n.Ints("kernel_shape"); len(given) > 0 && !slices.Equal(given, taps) {
		failf("kernel_shape is %v, but the weight has shape %v", given, weight.Shape())
	}
	return taps
}

func convolution(n *Node, x, weight, bias T) T {
	return channelsFirst(convolve(channelsLast(x), channelsLast(weight), bias, n.slidesOver(x, n.tapsOf(x, weight)), n.Int("group")))
}

// convolve has the channels last. Over three axes or more, it adds up a convolution for each tap of the first.
func convolve(x, weight, bias T, slides []slide, groups int) (sum T) {
	if len(slides) <= 2 {
		window, _ := windowOf(slides)
		window.Groups = groups
		return x.Conv(weight, bias, window)
	}
	s := slides[0]
	x = x.Pad(1, s.before, s.after, 0)
	for tap, filter := range weight.Unstack(1) {
		part := inFrames(s.tap(x, 1, tap), func(frames T) T { return convolve(frames, filter, bias, slides[1:], groups) })
		if bias = nil; sum != nil {
			part = sum.Add(part)
		}
		sum = part
	}
	return sum
}

// inFrames applies f with the first two axes of x as one.
func inFrames(x T, f func(T) T) T {
	shape := shapeOf(x)
	y := f(x.Reshape(append([]int{shape[:2].Size()}, shape[2:]...)...))
	return y.Reshape(slices.Concat(shape[:2], shapeOf(y)[1:])...)
}

// transposedConvolution makes the whole result, and then cuts off the padding.
func transposedConvolution(c *call) T {
	x, weight := c.in(0), c.in(1)
	slides := c.slidesOf(c.tapsOf(x, weight))
	y := spread(channelsLast(x), channelsLast(weight), slides, c.Int("group"))
	extra, wanted, mode := c.perAxis("output_padding", len(slides), 0), c.Ints("output_shape"), c.Text("auto_pad")
	for i, s := range slides {
		switch {
		case len(wanted) > 0:
			if total := y.Dim(1+i) + extra[i] - wanted[len(wanted)-len(slides)+i]; total >= 0 {
				s.split(total, mode)
			} else {
				s.before, s.after = 0, total
			}
		case mode == "VALID":
			s.before, s.after = 0, 0
		case mode != "NOTSET":
			s.split(max(0, dims.Sub(shapeOf(y)[1+i], dims.Mul(shapeOf(x)[2+i], s.stride))+extra[i]), mode)
		}
		y = padAxis(y, 1+i, -s.before, extra[i]-s.after, "constant", 0)
	}
	if c.in(2) != nil {
		y = y.Add(c.in(2))
	}
	return channelsFirst(y)
}

// spread is the adjoint of convolve, with no padding.
func spread(x, weight T, slides []slide, groups int) (sum T) {
	if len(slides) <= 2 {
		window, _ := windowOf(slides)
		window.Groups, window.Padding = groups, nil
		return x.ConvTranspose(weight, nil, window)
	}
	s := slides[0]
	for tap, filter := range weight.Unstack(1) {
		part := inFrames(x, func(frames T) T { return spread(frames, filter, slides[1:], groups) })
		if sum == nil {
			shape := part.Shape()
			shape[1] = (x.Dim(1)-1)*s.stride + s.reach()
			sum = scalar(part, 0).BroadcastTo(shape...)
		}
		sum = sum.IndexAdd(1, arange(x, x.Dim(1)).Mul(s.stride).Add(tap*s.dilation), part)
	}
	return sum
}

func columnsToImage(c *call) T {
	x, image, block := c.in(0), tensor.Shape(c.ints(1)), tensor.Shape(c.ints(2))
	size := image.Size() // which is also the place that all the padding adds into
	places := windows(arange(x, size).Reshape(append([]int{1, 1}, image...)...), c.slidesOf(block), size).Reshape(-1, block.Size()).T()
	shape := []int{x.Dim(0), x.Dim(1) / block.Size()}
	sums := scalar(x, 0).BroadcastTo(shape[0], shape[1], size+1).IndexAdd(2, places, x.Reshape(shape[0], shape[1], block.Size(), x.Dim(2)))
	return sums.Slice(2, 0, size).Reshape(append(shape, image...)...)
}
