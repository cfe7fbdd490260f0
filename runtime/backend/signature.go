package backend

import (
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Signature is an op with the specs of its inputs and outputs. A shape rule is
// given the first two, and declares the third.
type Signature struct {
	Op      Op
	In, Out []Spec
	// AllowOpen is set while graph.Trace leaves lengths open. A rule may compare such
	// a length with == and pass it on; it is negative, and no other use of it means anything.
	AllowOpen bool
}

// Infer sets Out by the op's shape rule. It panics with a *status.Error if the
// op does not accept the inputs.
func (s *Signature) Infer() {
	if want := s.Op.def.Inputs; want != Variadic && want != len(s.In) {
		s.Failf("takes %d inputs, not %d", want, len(s.In))
	}
	s.Out = s.Out[:0]
	s.Op.def.Rule(s)
}

// Output declares the op's next output.
func (s *Signature) Output(dtype DType, shape Shape) {
	if dtype.Kind() == 0 {
		s.Failf("%v is not a dtype", dtype)
	}
	if fault := shape.problem(s.AllowOpen); fault != "" {
		s.Failf("shape %v %s", shape, fault)
	}
	s.Out = append(s.Out, Spec{dtype, shape})
}

// Failf rejects the op, with a message that gives the offending values.
func (s *Signature) Failf(format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, s.Op.def.Name, format, args...))
}

// isOpen reports whether any of the lengths is open. What a rule cannot check then is checked when the op runs.
func (s *Signature) isOpen(lengths ...int) bool { return s.AllowOpen && dims.AnyOpen(lengths...) }

// needKnown rejects open lengths where a rule needs their values.
func (s *Signature) needKnown(what string, lengths ...int) {
	if s.isOpen(lengths...) {
		s.Failf("%s cannot be left open, as in %s", what, dims.List(lengths))
	}
}

// needKind rejects a dtype that is not of the kinds.
func (s *Signature) needKind(dtype DType, kinds Kind) {
	if !dtype.Is(kinds) {
		s.Failf("takes %v values, not %v; convert with As", kinds, dtype)
	}
}

// needRank rejects a shape with fewer axes than least.
func (s *Signature) needRank(shape Shape, least int) {
	if len(shape) < least {
		s.Failf("needs %d or more axes, but the shape is %v", least, shape)
	}
}

// needSame rejects two inputs that differ in dtype or shape.
func (s *Signature) needSame(a, b Spec) {
	if a.DType != b.DType || !a.Shape.Equal(b.Shape) {
		s.Failf("%v and %v must have the same dtype and shape", a, b)
	}
}

// needAxis rejects an axis that a shape lacks. Ops take no negative axes.
func (s *Signature) needAxis(axis int, shape Shape) {
	if axis < 0 || axis >= len(shape) {
		s.Failf("axis %d is out of range for shape %v", axis, shape)
	}
}

// axis returns the attribute "axis", checked against a shape.
func (s *Signature) axis(shape Shape) int {
	axis := s.Op.Int("axis")
	s.needAxis(axis, shape)
	return axis
}

// broadcastInputs returns the shape that all the inputs stretch to.
func (s *Signature) broadcastInputs() Shape {
	var shape Shape
	for _, in := range s.In {
		next, ok := broadcast(shape, in.Shape)
		if !ok {
			s.Failf("shapes %v and %v do not broadcast: from the last axis back, lengths must be equal or 1", shape, in.Shape)
		}
		shape = next
	}
	return shape
}

// Attributes that many ops have.
var (
	axisAttr  = Attr{"axis", 0}
	shapeAttr = Attr{"shape", []int(nil)}
	dtypeAttr = Attr{"dtype", Float32}
)
