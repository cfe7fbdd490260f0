package nn

import (
	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A ConvLayer slides filters over sequences of shape [batch, length, channels] or
// images of shape [batch, height, width, channels].
type ConvLayer struct {
	// Weight is [out, size, size, in/groups], or [in, size, size, out/groups] if the
	// layer is transposed: PyTorch's weight with its second axis moved last.
	Weight *tensor.Tensor
	// Bias has the shape [out], or is nil.
	Bias *tensor.Tensor

	op     string // for displays
	window tensor.Window
	traits //nolint:unused // by private.Of
}

// Conv2D returns a convolution from in channels to out, with square filters. It
// takes the options [Stride], [Padding], [Dilation], [Groups] and [NoBias]. The default
// padding makes the output as large as the input, divided by the stride and rounded up.
func Conv2D(in, out, size int, options ...Option) *ConvLayer {
	return newConv("Conv2D", false, in, out, []int{size, size}, options)
}

// Conv1D is [Conv2D] for sequences.
func Conv1D(in, out, size int, options ...Option) *ConvLayer {
	return newConv("Conv1D", false, in, out, []int{size}, options)
}

// ConvTranspose2D returns the adjoint of a convolution, which enlarges images. It
// takes the options of [Conv2D] and [OutputPadding]. With neither kind of padding
// given, the output is as large as the input times the stride.
func ConvTranspose2D(in, out, size int, options ...Option) *ConvLayer {
	return newConv("ConvTranspose2D", true, in, out, []int{size, size}, options)
}

// ConvTranspose1D is [ConvTranspose2D] for sequences.
func ConvTranspose1D(in, out, size int, options ...Option) *ConvLayer {
	return newConv("ConvTranspose1D", true, in, out, []int{size}, options)
}

func newConv(op string, transposed bool, in, out int, size []int, options []Option) *ConvLayer {
	accepted, first, last := []string{"Stride", "Padding", "Dilation", "Groups", "NoBias"}, out, in
	if transposed {
		accepted, first, last = append(accepted, "OutputPadding"), in, out
	}
	s := settingsOf(op, options, accepted...)
	l := &ConvLayer{op: op, window: s.window}
	*private.Of(l) = named.Traits{Transposed: transposed, Groups: s.window.Groups}
	needPositive(op, in, out, size[0])
	groups := max(1, s.window.Groups)
	if in%groups != 0 || out%groups != 0 {
		raw.Failf(op, "%d and %d channels cannot both be split into %d groups", in, out, groups)
	}
	if l.window.Padding == nil && l.window.OutputPadding == nil {
		l.keepSize(size)
	}
	filter := tensor.Shape(append(size, last/groups))
	l.Weight = uniformVariable(filter.Size(), append([]int{first}, filter...)...)
	if !s.noBias {
		l.Bias = uniformVariable(filter.Size(), out)
	}
	return l
}

// keepSize pads so that only the stride changes the size.
func (l *ConvLayer) keepSize(size []int) {
	along := func(steps []int, axis int) int {
		if len(steps) == 0 {
			return 1
		}
		return steps[axis%len(steps)]
	}
	w := &l.window
	for axis, taps := range size {
		total := (taps - 1) * along(w.Dilation, axis)
		w.Padding = append(w.Padding, total/2, total-total/2)
		if private.Of(l).Transposed {
			w.OutputPadding = append(w.OutputPadding, along(w.Stride, axis)-1)
		}
	}
}

// Forward implements [Layer].
func (l *ConvLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	op, slide := "Conv", (*tensor.Tensor).Conv
	if private.Of(l).Transposed {
		op, slide = "ConvTranspose", (*tensor.Tensor).ConvTranspose
	}
	raw.Need(op, l.Weight)
	if l.Weight.Rank() == 3 {
		op += "1D"
	} else {
		op += "2D"
	}
	needSpatial(op, x, l.Weight.Rank()-2)
	if in, _ := private.Of(l).Channels(l.Weight); x.Dim(-1) != in && raw.Shape(x)[1] == in {
		raw.Failf(op, "the input has shape %v, but its %d channels must come last; move them with Permute", raw.Shape(x), in)
	}
	return Observe(l, x, compose(op, func() *tensor.Tensor { return slide(x, l.Weight, l.Bias, l.window) }))
}

func needSpatial(op string, x *tensor.Tensor, axes int) {
	if raw.Need(op, x); x.Rank() == axes+2 {
		return
	}
	want := "[batch, height, width, channels]"
	if axes == 1 {
		want = "[batch, length, channels]"
	}
	raw.Failf(op, "the input has shape %v, but must be %s; Unsqueeze adds an axis", raw.Shape(x), want)
}
