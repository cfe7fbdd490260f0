package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// alias checks a function and its argument, and returns a new tensor with x's value. In
// Grad(func(y) { return y.Mul(x) })(x), the captured x then counts as a constant.
func alias(op string, f func(*tensor.Tensor) *tensor.Tensor, x *tensor.Tensor) *tensor.Tensor {
	needFunc(op, f != nil)
	raw.Need(op, x)
	needInexact(op, x)
	return raw.Apply(identityOp, x)
}

// result checks what a user's function returned, and gives its value.
func result(op string, y *tensor.Tensor) *tensor.Tensor {
	if y == nil {
		raw.Failf(op, "the function returned a nil tensor")
	}
	return valueOf(y)
}

// callN calls a user's function of several inputs and results.
func callN(op string, f func(...*tensor.Tensor) []*tensor.Tensor, inputs []*tensor.Tensor) []*tensor.Tensor {
	results := slices.Clone(f(slices.Clone(inputs)...))
	for i, y := range results {
		results[i] = result(op, y)
	}
	return results
}

// valueOf returns x, or its present value if it is a variable. Nil stays nil.
func valueOf(x *tensor.Tensor) *tensor.Tensor {
	if x != nil && x.IsVariable() {
		return raw.Apply(readOp, x)
	}
	return x
}

func valuesOf(xs []*tensor.Tensor) []*tensor.Tensor { return lists.Map(xs, valueOf) }

func specOf(x *tensor.Tensor) backend.Spec { return raw.Inner(x).Spec() }
func inexact(x *tensor.Tensor) bool        { return x.DType().Is(backend.Inexact) }

func needFunc(op string, given bool) {
	if !given {
		raw.Failf(op, "a function is nil")
	}
}

func needInexact(op string, x *tensor.Tensor) {
	if !inexact(x) {
		raw.Failf(op, "%v values have no gradient; convert with As(tensor.Float32)", x.DType())
	}
}

// needLike rejects a tangent or a seed that does not suit its tensor.
func needLike(op, role string, direction, x *tensor.Tensor) {
	if direction.DType().Kind() > x.DType().Kind() || !raw.Shape(direction).Equal(raw.Shape(x)) {
		raw.Failf(op, "the %s is %v, which does not suit a tensor of %v; it needs that shape, and no higher a kind of dtype", role, specOf(direction), specOf(x))
	}
}
