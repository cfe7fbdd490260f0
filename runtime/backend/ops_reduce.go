package backend

import "slices"

func init() {
	// Sums of floats must not lose accuracy with their length, as a running sum does.
	defineReduction("Sum", nonString, true)
	defineReduction("Prod", nonString, true)
	defineReduction("Mean", Inexact, true)
	// NaN wins both of these, and the two below, which give the first of equal candidates.
	defineReduction("Max", ordered, false)
	defineReduction("Min", ordered, false)
	for _, name := range []string{"ArgMax", "ArgMin"} {
		define(Def{Name: name, Inputs: 1, Rule: argRule})
	}

	// The scans, like ArgMax and ArgMin, work along the last axis.
	for _, name := range []string{"CumSum", "CumProd"} {
		define(Def{Name: name, Inputs: 1, Rule: func(s *Signature) {
			s.needKind(s.In[0].DType, nonString)
			s.needRank(s.In[0].Shape, 1)
			s.Output(accumulated(s.In[0].DType), s.In[0].Shape)
		}})
	}
	// Recurrence(a, b) is y[0] = b[0], y[i] = a[i]*y[i-1] + b[i]. It gives products
	// a gradient that divides by nothing.
	define(Def{Name: "Recurrence", Inputs: 2, Rule: func(s *Signature) {
		s.needKind(s.In[0].DType, Inexact)
		s.needRank(s.In[0].Shape, 1)
		s.needSame(s.In[0], s.In[1])
		sameAsInput(s)
	}})
}

// accumulated returns the dtype of a sum or a product.
func accumulated(dtype DType) DType {
	if dtype.Is(Bools|Integers) && dtype != Uint64 {
		return Int64
	}
	return dtype
}

// defineReduction defines an op that folds the axes, which are in rising order,
// and keeps them with length 1 or drops them.
func defineReduction(name string, kinds Kind, accumulates bool) {
	define(Def{Name: name, Inputs: 1, Attrs: []Attr{{"axes", []int(nil)}, {"keep", false}}, Rule: func(s *Signature) {
		in, axes, keep := s.In[0], s.Op.Ints("axes"), s.Op.Bool("keep")
		s.needKind(in.DType, kinds)
		for i, axis := range axes {
			s.needAxis(axis, in.Shape)
			if i > 0 && axis <= axes[i-1] {
				s.Failf("axes %v must be distinct and in rising order", axes)
			}
			if !accumulates {
				s.needElements(axis, in.Shape)
			}
		}
		var shape Shape
		for axis, n := range in.Shape {
			if !slices.Contains(axes, axis) {
				shape = append(shape, n)
			} else if keep {
				shape = append(shape, 1)
			}
		}
		if accumulates {
			in.DType = accumulated(in.DType)
		}
		s.Output(in.DType, shape)
	}})
}

func (s *Signature) needElements(axis int, shape Shape) {
	if shape[axis] == 0 {
		s.Failf("axis %d of shape %v has no elements to choose from", axis, shape)
	}
}

func argRule(s *Signature) {
	in := s.In[0]
	s.needKind(in.DType, ordered)
	s.needRank(in.Shape, 1)
	last := len(in.Shape) - 1
	s.needElements(last, in.Shape)
	s.Output(Int64, in.Shape[:last:last])
}
