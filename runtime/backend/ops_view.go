package backend

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
)

func init() {
	for _, name := range []string{"Identity", "StopGradient"} {
		define(Def{Name: name, Inputs: 1, Rule: sameAsInput, View: func(_ Op, in View, _ Shape) (View, bool) { return in, true }})
	}
	define(Def{Name: "Reshape", Inputs: 1, Attrs: []Attr{shapeAttr}, Rule: reshapeRule, View: reshapeView})
	define(Def{
		Name: "Permute", Inputs: 1, Attrs: []Attr{{"order", []int(nil)}}, Rule: permuteRule,
		View: func(op Op, in View, _ Shape) (View, bool) { return in.Permute(op.Ints("order")), true },
	})
	define(Def{
		Name: "BroadcastTo", Inputs: 1, Attrs: []Attr{shapeAttr}, Rule: broadcastRule,
		View: func(_ Op, in View, shape Shape) (View, bool) { return in.Broadcast(shape), true },
	})
	// Slice picks count positions of an axis: start, start+step, and so on.
	define(Def{Name: "Slice", Inputs: 1, Attrs: []Attr{axisAttr, {"start", 0}, {"step", 1}, {"count", 0}}, Rule: sliceRule, View: sliceView})
	// Unslice is its adjoint: it puts its input at those positions of an axis of the given length, among zeros.
	define(Def{Name: "Unslice", Inputs: 1, Attrs: []Attr{axisAttr, {"start", 0}, {"step", 1}, {"length", 0}}, Rule: unsliceRule})
}

func sameAsInput(s *Signature) { s.Output(s.In[0].DType, s.In[0].Shape) }

func reshapeRule(s *Signature) {
	in, shape := s.In[0], Shape(s.Op.Ints("shape"))
	s.Output(in.DType, shape)
	// Whether an open length divides evenly shows only when the op runs.
	if have, want := in.Shape.Size(), shape.Size(); have != want && !dims.Uses(have, dims.Quotient) && !dims.Uses(want, dims.Quotient) {
		s.Failf("shape %v has %s elements, but shape %v has %s", in.Shape, dims.String(have), shape, dims.String(want))
	}
}

// reshapeView finds strides for the new shape, which exist if every group of
// axes that merges is evenly spaced.
func reshapeView(_ Op, in View, shape Shape) (View, bool) {
	if in.Strides == nil {
		in.Shape = shape
		return in, true
	}
	strides := make([]int, len(shape))
	next, left, step := len(in.Shape)-1, 1, 0 // left positions of the input, step apart, are yet to be assigned
	for axis := len(shape) - 1; axis >= 0; axis-- {
		for ; left%shape[axis] != 0; next-- {
			switch {
			case in.Shape[next] == 1:
			case left == 1:
				left, step = in.Shape[next], in.Strides[next]
			case in.Strides[next] == left*step:
				left *= in.Shape[next]
			default:
				return in, false
			}
		}
		strides[axis] = step
		left, step = left/shape[axis], step*shape[axis]
	}
	return in.Restride(shape, strides), true
}

func permuteRule(s *Signature) {
	in, order := s.In[0], s.Op.Ints("order")
	valid := len(order) == len(in.Shape)
	for axis := range in.Shape {
		valid = valid && slices.Contains(order, axis)
	}
	if !valid {
		s.Failf("order %v must name each axis of shape %v once", order, in.Shape)
	}
	s.Output(in.DType, permuted(in.Shape, order))
}

func broadcastRule(s *Signature) {
	in, shape := s.In[0], Shape(s.Op.Ints("shape"))
	if both, ok := broadcast(shape, in.Shape); !ok || !both.Equal(shape) {
		s.Failf("shape %v does not broadcast to %v", in.Shape, shape)
	}
	s.Output(in.DType, shape)
}

// needPositions rejects a slice whose count positions do not all lie in an axis of the given length.
func (s *Signature) needPositions(count, length int) {
	start, step := s.Op.Int("start"), s.Op.Int("step")
	if step != 0 && s.isOpen(start, count, length) {
		return
	}
	room := length - 1 - start
	if step < 0 {
		room = -start
	}
	if step == 0 || count > 0 && (start < 0 || start >= length || count-1 > room/step) {
		s.Failf("%d positions from %d in steps of %d do not fit an axis of length %d", count, start, step, length)
	}
}

func sliceRule(s *Signature) {
	in, count := s.In[0], s.Op.Int("count")
	axis := s.axis(in.Shape)
	s.needPositions(count, in.Shape[axis])
	s.Output(in.DType, in.Shape.with(axis, count))
}

func sliceView(op Op, in View, shape Shape) (View, bool) {
	axis, strides := op.Int("axis"), in.Steps()
	if in.Strides != nil { // or else Steps has made them anew
		strides = slices.Clone(strides)
	}
	in.Offset += op.Int("start") * strides[axis]
	strides[axis] *= op.Int("step")
	return in.Restride(shape, strides), true
}

func unsliceRule(s *Signature) {
	in, length := s.In[0], s.Op.Int("length")
	axis := s.axis(in.Shape)
	s.needPositions(in.Shape[axis], length)
	s.Output(in.DType, in.Shape.with(axis, length))
}
