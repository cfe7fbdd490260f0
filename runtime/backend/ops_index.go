package backend

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
)

func init() {
	// Take(x, indices) replaces an axis of x by the axes of indices. A negative
	// index counts from the end, and one out of range is an OutOfRange error.
	define(Def{Name: "Take", Inputs: 2, Attrs: []Attr{axisAttr}, Rule: func(s *Signature) {
		x, indices := s.In[0], s.In[1]
		axis := s.axis(x.Shape)
		s.needIndices(indices)
		s.Output(x.DType, slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:]))
	}})
	// Untake(y, indices) is its adjoint: it adds y's slices into zeros, along an axis of the given length.
	define(Def{Name: "Untake", Inputs: 2, Attrs: []Attr{axisAttr, {"length", 0}}, Rule: func(s *Signature) {
		y, indices, axis := s.In[0], s.In[1], s.Op.Int("axis")
		s.needKind(y.DType, Numbers)
		s.needIndices(indices)
		end := axis + len(indices.Shape)
		if axis < 0 || axis > len(y.Shape)-len(indices.Shape) || !y.Shape[axis:end].Equal(indices.Shape) {
			s.Failf("shape %v does not have the indices' shape %v at axis %d", y.Shape, indices.Shape, axis)
		}
		s.Output(y.DType, slices.Concat(y.Shape[:axis], Shape{s.Op.Int("length")}, y.Shape[end:]))
	}})
	define(Def{Name: "Concat", Inputs: Variadic, Attrs: []Attr{axisAttr}, Rule: concatRule})
	// Arange gives the Int64 values 0 to count-1.
	define(Def{Name: "Arange", Attrs: []Attr{{"count", 0}}, Rule: func(s *Signature) {
		s.Output(Int64, Shape{s.Op.Int("count")})
	}})
}

func (s *Signature) needIndices(indices Spec) {
	if !indices.DType.Is(Integers) {
		s.Failf("indices must be integers, not %v; convert with As(tensor.Int64)", indices.DType)
	}
}

func concatRule(s *Signature) {
	if len(s.In) == 0 {
		s.Failf("needs at least one tensor")
	}
	first := s.In[0]
	axis, length := s.axis(first.Shape), 0
	for _, part := range s.In {
		if part.DType != first.DType {
			s.Failf("%v and %v must have the same dtype", first, part)
		}
		if len(part.Shape) != len(first.Shape) || !part.Shape[:axis].Equal(first.Shape[:axis]) || !part.Shape[axis+1:].Equal(first.Shape[axis+1:]) {
			s.Failf("shapes %v and %v may differ only in axis %d", first.Shape, part.Shape, axis)
		}
		length = min(dims.Add(length, part.Shape[axis]), maxElements+1)
	}
	s.Output(first.DType, first.Shape.with(axis, length))
}
