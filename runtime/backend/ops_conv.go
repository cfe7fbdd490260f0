package backend

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/dims"
)

// Convolution and pooling slide a window over images of shape [batch, height, width, channels]. The
// attributes stride and dilation are [down, across], and padding is [top, bottom, left, right]. A tap is
// one position within the window: along an axis, tap k at output position o reads input position o*stride +
// k*dilation - paddingBefore. One-dimensional ops are these on images of height 1.
func init() {
	// Conv(x, weight) or Conv(x, weight, bias) is a cross-correlation, with zeros
	// as the padding. The weight is [out, height, width, channels/groups].
	define(Def{Name: "Conv", Inputs: Variadic, Attrs: windowAttrs(groupsAttr), Rule: func(s *Signature) {
		s.needInputs(2, 3)
		s.needImages(s.In[:2]...)
		x, weight := s.In[0], s.In[1]
		if len(s.In) == 3 {
			s.needSame(s.In[2], Spec{x.DType, weight.Shape[:1]})
		}
		s.Output(x.DType, s.convolved(x.Shape, weight.Shape))
	}})
	// ConvTranspose(y, weight) is Conv's adjoint by x, whose [height, width] is size.
	define(Def{Name: "ConvTranspose", Inputs: 2, Attrs: windowAttrs(groupsAttr, sizeAttr), Rule: func(s *Signature) {
		s.needImages(s.In...)
		y, weight, size := s.In[0], s.In[1].Shape, s.imageSize()
		s.needKnown("the filters", weight...)
		s.Output(y.DType, Shape{y.Shape[0], size[0], size[1], weight[3] * s.groups(weight[0])})
		s.needSame(y, Spec{y.DType, s.convolved(s.Out[0].Shape, weight)})
	}})
	// ConvWeightGrad(x, y) is Conv's adjoint by the weight, whose [height, width] is size.
	define(Def{Name: "ConvWeightGrad", Inputs: 2, Attrs: windowAttrs(groupsAttr, sizeAttr), Rule: func(s *Signature) {
		s.needImages(s.In...)
		x, y, size := s.In[0].Shape, s.In[1], s.bounded("size", 2, 1)
		s.Output(y.DType, Shape{y.Shape[3], size[0], size[1], x[3] / s.groups(x[3])})
		s.needSame(y, Spec{y.DType, s.convolved(x, s.Out[0].Shape)})
	}})

	// MaxPool gives each window's greatest value, and the Int32 index of its tap,
	// row-major. Padding is skipped. The first of equals wins, but the last NaN.
	// A window of padding alone gives -Inf and -1.
	define(Def{Name: "MaxPool", Inputs: 1, Attrs: windowAttrs(windowAttr), Rule: func(s *Signature) {
		poolRule(s)
		s.Output(Int32, s.Out[0].Shape)
	}})
	// MaxPoolGrad(y, taps) adds each y into zeros of the given size, under that tap
	// of its window. A tap that is in the padding, or in no window, adds nothing.
	define(Def{Name: "MaxPoolGrad", Inputs: 2, Attrs: windowAttrs(windowAttr, sizeAttr), Rule: func(s *Signature) {
		unpoolRule(s)
		s.needSame(s.In[1], Spec{Int32, s.In[0].Shape})
	}})
	// AvgPool gives each window's mean, in which padding counts as zeros. AvgPoolGrad is its adjoint.
	define(Def{Name: "AvgPool", Inputs: 1, Attrs: windowAttrs(windowAttr), Rule: poolRule})
	define(Def{Name: "AvgPoolGrad", Inputs: 1, Attrs: windowAttrs(windowAttr, sizeAttr), Rule: unpoolRule})
}

var (
	groupsAttr = Attr{"groups", 1}
	sizeAttr   = Attr{"size", []int(nil)}
	windowAttr = Attr{"window", []int(nil)} // [height, width], in taps
)

func windowAttrs(more ...Attr) []Attr {
	return append([]Attr{{"stride", []int{1, 1}}, {"padding", []int{0, 0, 0, 0}}, {"dilation", []int{1, 1}}}, more...)
}

// needInputs rejects a number of inputs outside a range.
func (s *Signature) needInputs(least, most int) {
	if len(s.In) < least || len(s.In) > most {
		s.Failf("takes from %d to %d inputs, not %d", least, most, len(s.In))
	}
}

// needImages rejects inputs that are not of rank 4 and of one float dtype.
func (s *Signature) needImages(specs ...Spec) {
	for _, spec := range specs {
		s.needKind(spec.DType, Floats)
		if len(spec.Shape) != 4 || spec.DType != specs[0].DType {
			s.Failf("%v must have 4 axes and the dtype %v", spec, specs[0].DType)
		}
	}
}

// bounded returns an attribute of count values, whose products cannot overflow.
func (s *Signature) bounded(name string, count, least int) []int {
	values := s.Op.Ints(name)
	if len(values) != count {
		s.Failf("%s needs %d values, not %v", name, count, values)
	}
	for _, value := range values {
		if value < least || value > math.MaxInt32 {
			s.Failf("%s must be from %d to %d, not %d", name, least, math.MaxInt32, value)
		}
	}
	return values
}

// imageSize returns the attribute "size", whose lengths may be open.
func (s *Signature) imageSize() []int {
	if size := s.Op.Ints("size"); len(size) == 2 && s.isOpen(size...) {
		return size
	}
	return s.bounded("size", 2, 0)
}

// groups returns the attribute "groups", which must divide a number of channels.
func (s *Signature) groups(channels int) int {
	groups := s.Op.Int("groups")
	s.needKnown("the channels", channels)
	if groups < 1 || groups > math.MaxInt32 || channels%groups != 0 {
		s.Failf("%d channels cannot be split into %d groups", channels, groups)
	}
	return groups
}

// slidingShape returns the shape of images with a pixel for each position of a window.
func (s *Signature) slidingShape(images Shape, window []int, channels int) Shape {
	stride, padding, dilation := s.bounded("stride", 2, 1), s.bounded("padding", 4, 0), s.bounded("dilation", 2, 1)
	if min(window[0], window[1]) < 1 || window[0] > math.MaxInt32/window[1] {
		s.Failf("a window of %v must have from 1 to %d taps", window, math.MaxInt32)
	}
	shape := Shape{images[0], 0, 0, channels}
	for i := range 2 {
		span, room := (window[i]-1)*dilation[i]+1, dims.Add(images[1+i], padding[2*i]+padding[2*i+1])
		if dims.Less(room, span) {
			s.Failf("a window that spans %d does not fit an axis of length %d, or %d with its padding", span, images[1+i], room)
		}
		shape[1+i] = dims.Add(dims.Div(dims.Sub(room, span), stride[i]), 1)
	}
	return shape
}

func (s *Signature) convolved(x, weight Shape) Shape {
	s.needKnown("the channels and the filters", x[3], weight[1], weight[2], weight[3])
	if groups := s.groups(weight[0]); x[3]%groups != 0 || x[3]/groups != weight[3] {
		s.Failf("the input has %d channels on its last axis, but the weight takes %d", x[3], weight[3]*groups)
	}
	return s.slidingShape(x, weight[1:3], weight[0])
}

func poolRule(s *Signature) {
	x := s.In[0]
	s.needImages(x)
	s.Output(x.DType, s.slidingShape(x.Shape, s.bounded("window", 2, 1), x.Shape[3]))
}

func unpoolRule(s *Signature) {
	y, size := s.In[0], s.imageSize()
	s.needImages(y)
	s.Output(y.DType, Shape{y.Shape[0], size[0], size[1], y.Shape[3]})
	s.needSame(y, Spec{y.DType, s.slidingShape(s.Out[0].Shape, s.bounded("window", 2, 1), y.Shape[3])})
}
