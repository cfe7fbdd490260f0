package ir

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Spec is what is known of a value's dtype and shape. See graph.Spec.
type Spec struct {
	DType   backend.DType
	Shape   backend.Shape
	AnyRank bool
}

const (
	// Unknown stands for a length that is not known.
	Unknown = -1
	// MostAxes bounds the rank.
	MostAxes = 254
	// longTrial is a length that is larger than most, and has many divisors.
	longTrial = 6720
)

// String returns the spec as "float32[-1 3]", or as "float32[...]" for any rank.
func (s Spec) String() string {
	if s.AnyRank {
		return s.DType.String() + "[...]"
	}
	return fmt.Sprint(s.DType.String(), s.Shape)
}

// SpecOf returns the spec of a tensor.
func SpecOf(s backend.Spec) Spec { return Spec{DType: s.DType, Shape: s.Shape} }

// Known is the inverse of SpecOf, for a value of a concrete graph.
func (s Spec) Known() backend.Spec { return backend.Spec{DType: s.DType, Shape: s.Shape} }

// Dense returns the row-major layout of a value of a concrete graph.
func (s Spec) Dense() backend.View { return backend.View{Spec: s.Known()} }

func specsOf(values []Value) []Spec { return lists.Map(values, Value.Spec) }

// IsPartial reports whether the rank or a length is not known.
func (s Spec) IsPartial() bool { return s.hasUnknown() || dims.AnyOpen(s.Shape...) }

func (s Spec) hasUnknown() bool { return s.AnyRank || slices.Contains(s.Shape, Unknown) }

// Checked returns a copy of a spec that a tensor could have.
func (s Spec) Checked(op string) Spec {
	if s.DType.Kind() == 0 || s.AnyRank && len(s.Shape) > 0 || slices.ContainsFunc(s.Shape, func(n int) bool { return n < Unknown && !dims.IsOpen(n) }) {
		raw.Failf(op, "no tensor has the dtype %v and the shape %v", s.DType, s.Shape)
	}
	if len(s.Shape) > MostAxes {
		raw.Failf(op, "a shape has %d axes, and the limit is %d", len(s.Shape), MostAxes)
	}
	s.Shape = slices.Clone(s.Shape)
	return s
}

// Merge returns what two specs say together, and reports whether they can both hold.
func (s Spec) Merge(other Spec) (Spec, bool) {
	switch {
	case s.AnyRank:
		return other, s.DType == other.DType
	case other.AnyRank || len(s.Shape) != len(other.Shape):
		return s, other.AnyRank && s.DType == other.DType
	}
	s.Shape = slices.Clone(s.Shape)
	for i, n := range other.Shape {
		if n != Unknown && s.Shape[i] != Unknown && s.Shape[i] != n {
			return s, false
		}
		if n != Unknown {
			s.Shape[i] = n
		}
	}
	return s, s.DType == other.DType
}

// infer returns the specs of an op's outputs.
//
// Shape rules take known and open lengths. Nothing says which Unknown ones are equal, so a rule is tried with
// several in their place. A length that comes out the same from widely differing trials is known.
func infer(op backend.Op, in []Spec) []Spec {
	if !slices.ContainsFunc(in, Spec.hasUnknown) {
		return inferWith(op, in, 0, 0)
	}
	lengths, ranks := []int{1, 2, longTrial}, []int{0}
	if slices.ContainsFunc(in, func(s Spec) bool { return s.AnyRank }) {
		ranks = []int{2, 0, 1, 3, 4}
	}
	if op.Name() == "Reshape" {
		lengths = append(lengths, max(1, size(op.Ints("shape"))/max(1, size(in[0].Shape))), size(op.Ints("shape")))
	}
	for _, spec := range in {
		lengths = append(lengths, spec.Shape...)
	}
	slices.Sort(lengths)
	var (
		out      []Spec
		failure  error
		accepted []int
	)
	for _, length := range slices.Compact(lengths) {
		for _, rank := range ranks {
			if length == Unknown {
				continue
			}
			err := raw.Try(func() { out = common(out, inferWith(op, in, length, rank)) })
			if failure = cmp.Or(failure, err); err == nil {
				accepted = append(accepted, length)
			}
		}
	}
	if len(accepted) == 0 {
		raw.Failf(op.Name(), "found no lengths with which the op takes %v; Refine them if there are any (%v)", in, failure)
	}
	switch {
	case op.Name() == "Reshape":
		out[0] = Spec{DType: out[0].DType, Shape: slices.Clone(op.Ints("shape"))}
	case len(ranks) > 1:
		for i := range out {
			out[i].Shape, out[i].AnyRank = nil, true
		}
	case op.Name() == "MatMul" || op.Def().Elementwise() != 0:
		out[0].Shape = productShape(op.Name() == "MatMul", in)
	case slices.Min(accepted) > 2 || slices.Max(accepted) < longTrial: // one unknown length was tied to another
		for i := range out {
			out[i].Shape = slices.Repeat([]int{Unknown}, len(out[i].Shape))
		}
	}
	return out
}

// size multiplies the known lengths.
func size(shape []int) int {
	return backend.Shape(slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n < 0 })).Size()
}

// productShape broadcasts shapes of known ranks, apart from the matrices of a MatMul.
func productShape(matrices bool, in []Spec) (shape backend.Shape) {
	for _, spec := range in {
		own := spec.Shape
		if matrices {
			own = own[:len(own)-2]
		}
		shape = append(slices.Repeat([]int{1}, max(0, len(own)-len(shape))), shape...)
		for i, n := range own {
			if have := &shape[len(shape)-len(own)+i]; n != 1 && (*have == 1 || *have == Unknown) {
				*have = n
			}
		}
	}
	if matrices {
		a, b := in[0].Shape, in[1].Shape
		shape = append(shape, a[len(a)-2], b[len(b)-1])
	}
	return shape
}

// inferWith applies the shape rule, with a length and a rank in place of the unknown ones.
func inferWith(op backend.Op, in []Spec, length, rank int) (out []Spec) {
	s := backend.Signature{AllowOpen: true}
	for _, spec := range in {
		shape := slices.Clone(spec.Shape)
		if spec.AnyRank {
			shape = slices.Repeat([]int{Unknown}, rank)
		}
		for i, n := range shape {
			if n == Unknown {
				shape[i] = length
			}
		}
		s.In = append(s.In, backend.Spec{DType: spec.DType, Shape: shape})
	}
	if s.Op = op; len(in) == 1 {
		s.Op = Settled(op, s.In[0].Shape)
	}
	s.Infer()
	return lists.Map(s.Out, SpecOf)
}

// Settled returns op, with a Reshape's length of -1 worked out for an input.
func Settled(op backend.Op, input backend.Shape) backend.Op {
	if op.Name() != "Reshape" || !slices.Contains(op.Ints("shape"), Unknown) {
		return op
	}
	shape := slices.Clone(op.Ints("shape"))
	i := slices.Index(shape, Unknown)
	shape[i] = 1
	if rest := backend.Shape(shape).Size(); !dims.Less(rest, 1) {
		shape[i] = dims.Div(input.Size(), rest)
	}
	return backend.NewOp("Reshape", shape)
}

// common returns what two inferences agree on. The first may be nil.
func common(a, b []Spec) []Spec {
	for i := range min(len(a), len(b)) {
		if a[i].AnyRank || len(a[i].Shape) != len(b[i].Shape) {
			b[i].Shape, b[i].AnyRank = nil, true
		}
		b[i].Shape = slices.Clone(b[i].Shape)
		for axis, n := range b[i].Shape {
			if n != a[i].Shape[axis] {
				b[i].Shape[axis] = Unknown
			}
		}
	}
	return b
}
