package tensor

import (
	"cmp"
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Window says how a convolution or a pooling slides over its input. Each list
// has one value for all the spatial axes, or one for each. The zero Window has no
// padding and no gaps.
type Window struct {
	// Stride is the step between positions: by default 1, or a pooling's size.
	Stride []int
	// Padding is added at both ends of an axis. With two values for each axis,
	// they are what comes before it and what comes after.
	Padding []int
	// Dilation is the step between the window's taps, by default 1.
	Dilation []int
	// OutputPadding lengthens the result of ConvTranspose at the far end.
	OutputPadding []int
	// Groups splits a convolution's channels into so many that do not mix. 0 means 1.
	Groups int
}

// Conv slides filters over x and adds the bias, which may be nil. As is usual in
// deep learning, the filters are not flipped. The shapes are, in one dimension,
//
//	x [batch, length, in], weight [out, size, in/groups], result [batch, length', out]
//
// and in two,
//
//	x [batch, height, width, in], weight [out, size, size, in/groups]
func (x *Tensor) Conv(weight, bias *Tensor, window Window) *Tensor {
	const op = "Conv"
	s := window.over(op, x)
	return compose(op, func() *Tensor {
		return s.restore(apply(backend.NewOp(op, s.stride, s.padding, s.dilation, s.groups), s.operands(x, weight, bias)...))
	})
}

// ConvTranspose is the adjoint of Conv with the same weight and window, plus a
// bias, which may be nil. So the weight is [in, size, size, out/groups], and a
// stride makes the result larger.
func (x *Tensor) ConvTranspose(weight, bias *Tensor, window Window) *Tensor {
	const op = "ConvTranspose"
	s := window.over(op, x)
	extra := s.perAxis("OutputPadding", window.OutputPadding, 0)
	return compose(op, func() *Tensor {
		in, size := s.operands(x, weight, bias), make([]int, 2)
		if have, want := x.Dim(-1), weight.Dim(0); have != want {
			failf(op, "the input has %d channels on its last axis, but the weight takes %d", have, want)
		}
		for i := range size {
			if extra[i] >= max(s.stride[i], s.dilation[i]) {
				failf(op, "OutputPadding %v must be less than the stride or the dilation", window.OutputPadding)
			}
			full := dims.Add(dims.Mul(dims.Sub(in[0].length(op, 1+i), 1), s.stride[i]), (in[1].Dim(1+i)-1)*s.dilation[i]+1+extra[i])
			if size[i] = dims.Sub(full, s.padding[2*i]+s.padding[2*i+1]); dims.Less(size[i], 1) {
				failf(op, "padding %v leaves nothing of a result of length %s", window.Padding, dims.String(full))
			}
		}
		// Output padding of a whole stride would make room for a position that x lacks.
		images := in[0]
		for i := range size {
			if more := extra[i] / s.stride[i]; more > 0 {
				images = images.do("Unslice", 1+i, 0, 1, dims.Add(images.length(op, 1+i), more))
			}
		}
		y := apply(backend.NewOp(op, s.stride, s.padding, s.dilation, s.groups, size), images, in[1])
		if bias == nil {
			return s.restore(y)
		}
		if want := (Shape{y.Dim(-1)}); !bias.lengths().Equal(want) {
			failf(op, "the bias has shape %v, not %v", bias.lengths(), want)
		}
		return s.restore(apply(backend.Lookup("Add").In(y.DType()), y, in[2]))
	})
}

// MaxPool gives the greatest value under each position of a window, channel by
// channel. x is [batch, length, channels] or [batch, height, width, channels].
// As in PyTorch, the gradient goes to the first of equal values.
func (x *Tensor) MaxPool(window Window, size ...int) *Tensor { return x.pool("MaxPool", window, size) }

// AvgPool is like MaxPool, but gives the mean. Padding counts as zeros.
func (x *Tensor) AvgPool(window Window, size ...int) *Tensor { return x.pool("AvgPool", window, size) }

func (x *Tensor) pool(op string, window Window, size []int) *Tensor {
	s := window.over(op, x)
	if len(size) == 0 || window.Groups != 0 {
		failf(op, "needs a size and no groups, but has size %v and %d groups", size, window.Groups)
	}
	taps := s.perAxis("the size", size, 1)
	if len(window.Stride) == 0 {
		s.stride = taps
	}
	for i, padding := range s.padding {
		if padding > ((taps[i/2]-1)*s.dilation[i/2]+1)/2 {
			failf(op, "padding %v is more than half a window of size %v", window.Padding, size)
		}
	}
	return compose(op, func() *Tensor {
		return s.restore(apply(backend.NewOp(op, s.stride, s.padding, s.dilation, taps), s.lift(x)))
	})
}

// A sliding is a Window as the primitives take it: always in two dimensions.
type sliding struct {
	op                        string
	axes, groups              int
	stride, padding, dilation []int
}

func (w Window) over(op string, x *Tensor) sliding {
	shape := x.partialShape(op)
	s := sliding{op: op, axes: len(shape) - 2, groups: cmp.Or(w.Groups, 1)}
	if s.axes != 1 && s.axes != 2 {
		failf(op, "the input must be [batch, length, channels] or [batch, height, width, channels], not %v", shape)
	}
	if len(w.OutputPadding) > 0 && op != "ConvTranspose" {
		failf(op, "OutputPadding applies only to ConvTranspose")
	}
	s.stride, s.dilation = s.perAxis("Stride", w.Stride, 1), s.perAxis("Dilation", w.Dilation, 1)
	if len(w.Padding) == 2*s.axes {
		s.needRange("Padding", w.Padding, 0)
		s.padding = append(make([]int, 4-len(w.Padding)), w.Padding...)
	} else {
		both := s.perAxis("Padding", w.Padding, 0)
		s.padding = []int{both[0], both[0], both[1], both[1]}
	}
	return s
}

func (s *sliding) needRange(name string, values []int, least int) {
	if slices.ContainsFunc(values, func(n int) bool { return n < least || n > math.MaxInt32 }) {
		failf(s.op, "%s %v must be from %d to %d", name, values, least, math.MaxInt32)
	}
}

// perAxis returns a value for the height and one for the width. The least allowed is also the default.
func (s *sliding) perAxis(name string, values []int, least int) []int {
	if len(values) > s.axes {
		failf(s.op, "%s %v does not suit an input with %d spatial axes", name, values, s.axes)
	}
	s.needRange(name, values, least)
	pair := []int{least, least}
	for i := 0; i < s.axes && len(values) > 0; i++ {
		pair[2-s.axes+i] = values[i%len(values)]
	}
	return pair
}

// lift gives a one-dimensional operand a height of 1, and restore takes that away.
func (s *sliding) lift(x *Tensor) *Tensor {
	if s.axes == 1 {
		return x.Unsqueeze(1)
	}
	return x
}

func (s *sliding) restore(y *Tensor) *Tensor {
	if s.axes == 1 {
		return y.Squeeze(1)
	}
	return y
}

// operands returns x, the weight and any bias, lifted and in one dtype.
func (s *sliding) operands(x, weight, bias *Tensor) []*Tensor {
	if shape := weight.shape(s.op); len(shape) != s.axes+2 {
		failf(s.op, "the input has shape %v, so the weight needs %d axes, not the shape %v", x.lengths(), s.axes+2, shape)
	}
	operands := []*Tensor{s.lift(x), s.lift(weight)}
	if bias != nil {
		operands = append(operands, bias)
	}
	return commonDType(s.op, operands...)
}
