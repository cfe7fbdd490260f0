package backend

import "slices"

// Pack joins one tensor from each device into a tensor of a parallel device, and Unpack splits that again.
// The dispatcher runs both itself, with no kernel.
//
// Only these ops allow components of different shapes. Packing [2 3] with [4 3] gives the shape [-1 3], and
// components of different ranks give [-2].
func init() {
	define(Def{Name: "Pack", Inputs: Variadic, Attrs: []Attr{{"device", ""}}, Rule: packRule})
	// Where the shapes differ, "shapes" has the rank and then the lengths of each in turn.
	define(Def{Name: "Unpack", Inputs: 1, Attrs: []Attr{{"device", ""}, {"count", 1}, {"shapes", []int(nil)}}, Rule: unpackRule})
}

const (
	mixedLengths, mixedRanks = -1, -2
	mostComponents           = 1 << 16
)

func packRule(s *Signature) {
	if len(s.In) == 0 {
		s.Failf("there are no components")
	}
	shape := slices.Clone(s.In[0].Shape)
	for _, in := range s.In {
		if in.DType != s.In[0].DType {
			s.Failf("the components must have one dtype, not %v and %v; convert with As", s.In[0].DType, in.DType)
		}
		if len(in.Shape) != len(shape) || slices.Contains(in.Shape, mixedRanks) || slices.Contains(shape, mixedRanks) {
			shape = Shape{mixedRanks}
			continue
		}
		for axis, n := range in.Shape {
			if shape[axis] != n {
				shape[axis] = mixedLengths
			}
		}
	}
	s.Out = append(s.Out, Spec{s.In[0].DType, shape})
}

func unpackRule(s *Signature) {
	in, count, shapes := s.In[0], s.Op.Int("count"), s.Op.Ints("shapes")
	if count < 1 || count > mostComponents {
		s.Failf("there cannot be %d components", count)
	}
	for even := len(shapes) == 0; len(s.Out) < count; {
		if !even {
			if len(shapes) == 0 || shapes[0] < 0 || shapes[0] >= len(shapes) {
				s.Failf("%v does not hold %d shapes", s.Op.Ints("shapes"), count)
			}
			in.Shape, shapes = shapes[1:1+shapes[0]], shapes[1+shapes[0]:]
		}
		s.Out = append(s.Out, in)
	}
}
