package onnxops

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// When a model is traced with open lengths, a folded Shape gives their handles (see package dims) as
// the elements of a tensor. Only an op's onLengths, and call.lengths, may see such a tensor.

// holdsOpenLengths reports whether x, which the value has in this run, is such a tensor.
func (v *Value) holdsOpenLengths(x T) bool {
	return v != nil && v.fromShape && x.DType() == tensor.Int64 && trace.IsOpen() && raw.Inner(x).Symbol() == nil && dims.AnyOpen(x.Ints()...)
}

func (c *call) takesOpenLengths() bool {
	for i, v := range c.Inputs {
		if v.holdsOpenLengths(c.inputs[i]) {
			return !c.takesOnlyShape()
		}
	}
	return false
}

// AsData returns x in a form that any op can take.
func (v *Value) AsData(x T) T {
	if !v.holdsOpenLengths(x) {
		return x
	}
	return lengthsAsData(x.Ints()).Reshape(x.Shape()...)
}

func lengthsAsData(lengths []int) T {
	if !dims.AnyOpen(lengths...) {
		return tensor.Of(lengths)
	}
	return tensor.Stack(0, lists.Map(lengths, raw.LengthTensor)...)
}

// pairwise makes the onLengths of a binary op. f reports whether its answer holds for all lengths.
func pairwise[R int | bool](f func(a, b int) (R, bool)) func(c *call) []T {
	return func(c *call) []T {
		if c.explicit != 2 {
			return nil
		}
		shape := broadcast(c.in(0).Shape(), c.in(1).Shape())
		a, b := c.in(0).BroadcastTo(shape...).Ints(), c.in(1).BroadcastTo(shape...).Ints()
		results := make([]R, len(a))
		for i := range a {
			var ok bool
			if results[i], ok = f(a[i], b[i]); !ok {
				return nil
			}
		}
		return []T{tensor.Of(results).Reshape(shape...)}
	}
}

func arithmetic(f func(a, b int) int) func(c *call) []T {
	return pairwise(func(a, b int) (int, bool) { return f(a, b), true })
}

// broadcast returns the shape that two others stretch to, if they can.
func broadcast(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, n := range b {
		if at := &shape[len(a)-len(b)+i]; *at == 1 {
			*at = n
		} else if n != 1 && n != *at {
			raw.Failf("", "shapes %v and %v do not broadcast", tensor.Shape(a), tensor.Shape(b))
		}
	}
	return shape
}
