package onnxops

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var windowAttrs = attrs{
	"auto_pad": oneOf{"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}, "kernel_shape": list, "strides": list, "dilations": list, "pads": list,
}

// A slide says how a window moves along one spatial axis.
type slide struct{ taps, stride, dilation, before, after int }

// reach is the distance from the first tap to past the last.
func (s slide) reach() int { return (s.taps-1)*s.dilation + 1 }

// positions counts those of the window on an axis that is padded already.
func (s slide) positions(padded int) int {
	if padded < s.reach() {
		failf("a window that reaches over %d does not fit in a length of %d", s.reach(), padded)
	}
	return (padded-s.reach())/s.stride + 1
}

// tap returns what lies under one tap at each position, along an axis that is padded already.
func (s slide) tap(x T, axis, tap int) T {
	first := tap * s.dilation
	return x.SliceStep(axis, first, first+(s.positions(x.Dim(axis))-1)*s.stride+1, s.stride)
}

// split sets the padding, which is odd at the end that auto_pad says.
func (s *slide) split(total int, autoPad string) {
	if s.before = total >> 1; autoPad != "SAME_UPPER" {
		s.before = total - total>>1
	}
	s.after = total - s.before
}

// slidesOf reads a node's window as it is written, with no regard for auto_pad.
func (n *Node) slidesOf(taps []int) []slide {
	axes := len(taps)
	strides, dilations, pads := n.perAxis("strides", axes, 1), n.perAxis("dilations", axes, 1), n.perAxis("pads", 2*axes, 0)
	if all := slices.Concat(taps, strides, dilations); axes == 0 || slices.Min(all) < 1 || slices.Min(pads) < 0 || slices.Max(append(all, pads...)) > math.MaxInt32 {
		failf("no window has the size %v, the strides %v, the dilations %v and the pads %v", taps, strides, dilations, pads)
	}
	slides := make([]slide, axes)
	for i := range slides {
		slides[i] = slide{taps[i], strides[i], dilations[i], pads[i], pads[axes+i]}
	}
	return slides
}

// slidesOver returns the window of a convolution or a pooling over x, whose channels are first.
func (n *Node) slidesOver(x T, taps []int) []slide {
	if len(taps) != x.Rank()-2 {
		failf("a window of size %v does not suit an input of shape %v", taps, shapeOf(x))
	}
	slides := n.slidesOf(taps)
	for i := range slides {
		switch s, mode := &slides[i], n.Text("auto_pad"); {
		case mode == "NOTSET":
		case mode == "VALID":
			s.before, s.after = 0, 0
		case s.stride == 1:
			s.split(s.reach()-1, mode)
		default:
			length := x.Dim(2 + i)
			s.split(max(0, (dims.Div(length+s.stride-1, s.stride)-1)*s.stride+s.reach()-length), mode)
		}
	}
	return slides
}

// windowOf returns one or two slides as our ops take them.
func windowOf(slides []slide) (w tensor.Window, taps []int) {
	for _, s := range slides {
		w.Stride, w.Dilation, w.Padding = append(w.Stride, s.stride), append(w.Dilation, s.dilation), append(w.Padding, s.before, s.after)
		taps = append(taps, s.taps)
	}
	return w, taps
}

// windows returns, on a new last axis, all that lies under each position of a window. x has
// two axes before the spatial ones, and is padded with a value.
func windows(x T, slides []slide, value tensor.Operand) T {
	for i, s := range slides {
		x = x.Pad(2+i, s.before, s.after, value)
		taps := make([]T, s.taps)
		for tap := range taps {
			taps[tap] = s.tap(x, 2+i, tap)
		}
		x = tensor.Stack(-1, taps...)
	}
	shape := x.Shape()
	return x.Reshape(append(shape[:2+len(slides):2+len(slides)], shape[2+len(slides):].Size())...)
}
