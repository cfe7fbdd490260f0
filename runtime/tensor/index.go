package tensor

import "github.com/gonabla/gonabla/runtime/backend"

// Take picks positions along an axis, which the axes of indices replace, as
// NumPy's take does. A negative index counts from the end.
func (x *Tensor) Take(axis int, indices *Tensor) *Tensor {
	return apply(backend.NewOp("Take", x.axis("Take", axis)), x, indices)
}

// Concat joins tensors along an axis that they have.
func Concat(axis int, parts ...*Tensor) *Tensor {
	if len(parts) == 0 {
		failf("Concat", "needs at least one tensor")
	}
	return apply(backend.NewOp("Concat", parts[0].axis("Concat", axis)), commonDType("Concat", parts...)...)
}

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, parts ...*Tensor) *Tensor {
	return compose("Stack", func() *Tensor {
		slabs := make([]*Tensor, len(parts))
		for i, part := range parts {
			if first, shape := parts[0].shape("Stack"), part.shape("Stack"); !shape.Equal(first) {
				failf("Stack", "shapes %v and %v must be the same", first, shape)
			}
			slabs[i] = part.Unsqueeze(axis)
		}
		return Concat(axis, slabs...)
	})
}
