package tensor_test

import (
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// The tests of package graph try these with open lengths.
func TestLengthsAgreeWithPyTorch(t *testing.T) {
	x := randn(2, 5, 4)
	compare(t, "a.reshape(10, 2, 2)", func(a T) T { return a.ReshapeTo(a.Len(0).Mul(a.Len(1)), a.Len(2).Div(2), -1) }, x)
	compare(t, "a.reshape_as(b)", func(a, b T) T { return a.ReshapeLike(b) }, x, tensor.RandInt(2, 8, 5))
	compare(t, "a.expand(3, 2, 5, 4)", func(a T) T { return a.Expand(a.Len(0).Add(1), 2, a.Len(1).Max(3), 4) }, x)
	compare(t, "a.narrow(1, -3, 2).narrow(2, 1, 3)", func(a T) T { return a.Narrow(1, -3, a.Len(1).Min(2)).Narrow(2, 1, a.Len(2).Sub(1)) }, x)
	compare(t, "a / 5 + torch.arange(4)", func(a T) T { return a.Div(a.Len(1)).Add(a.Len(-1).Arange()) }, x)
}
