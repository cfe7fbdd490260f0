package tensor_test

import (
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func sameValues(t *testing.T, name string, got, want *tensor.Tensor) {
	t.Helper()
	if !slices.Equal(got.Shape(), want.Shape()) || got.DType() != want.DType() || got.Equal(want).All().Item() != 1 {
		t.Errorf("%s: got %v, want %v", name, got, want)
	}
}

// lastUse gives f a fresh copy of x as a cell would, and reports whether the result took its buffer.
func lastUse(x *tensor.Tensor, f func(fresh *tensor.Tensor) *tensor.Tensor) (y *tensor.Tensor, inPlace bool) {
	fresh := x.Add(0)
	y = f(fresh)
	inPlace = raw.Inner(y).View().Buffer == raw.Inner(fresh).View().Buffer
	raw.Release(fresh)
	return y, inPlace
}

func TestDonatedBuffersAreReusedOnlyWhenDead(t *testing.T) {
	x := tensor.Randn(100, 100)
	var view *tensor.Tensor
	for _, test := range []struct {
		name    string
		f       func(*tensor.Tensor) *tensor.Tensor
		want    *tensor.Tensor
		inPlace bool
	}{
		{"left", func(y *tensor.Tensor) *tensor.Tensor { return raw.Donated(y).Mul(3) }, x.Mul(3), true},
		{"right", func(y *tensor.Tensor) *tensor.Tensor { return x.At(0).Sub(raw.Donated(y)) }, x.At(0).Sub(x), true},
		{"both", func(y *tensor.Tensor) *tensor.Tensor { return raw.Donated(y).Mul(y) }, x.Mul(x), true},
		{"formula", func(y *tensor.Tensor) *tensor.Tensor { return raw.Donated(y).Softplus() }, x.Softplus(), true},
		{"composite", func(y *tensor.Tensor) *tensor.Tensor { return raw.Donated(y).ELU(1) }, x.ELU(1), false},
		{"other dtype", func(y *tensor.Tensor) *tensor.Tensor { return raw.Donated(y).Less(0) }, x.Less(0), false},
		{"viewed", func(y *tensor.Tensor) *tensor.Tensor { view = y.T(); return raw.Donated(y).Exp() }, x.Exp(), false},
	} {
		got, inPlace := lastUse(x, test.f)
		if sameValues(t, test.name, got, test.want); inPlace != test.inPlace {
			t.Errorf("%s: in place: %v", test.name, inPlace)
		}
	}
	sameValues(t, "the view", view, x.T())

	loss := func(use func(*tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
		return gradients.Grad(func(x *tensor.Tensor) *tensor.Tensor {
			return use(use(use(use(x.Add(1)).Add(2)).Square()).Tanh()).Add(1)
		})(x)
	}
	sameValues(t, "the gradient", loss(raw.Donated), loss(func(x *tensor.Tensor) *tensor.Tensor { return x }))
}

func TestOpsOnPermutedInputsKeepTheirValues(t *testing.T) {
	a, b := tensor.Randn(20, 1, 30, 10).Permute(2, 1, 3, 0), tensor.Randn(20, 1, 30, 10).Permute(2, 1, 3, 0)
	dense := func(x *tensor.Tensor) *tensor.Tensor { return x.Flatten().Reshape(x.Shape()...) }
	sameValues(t, "Sub", a.Sub(b), dense(a).Sub(dense(b)))
	sameValues(t, "Where", tensor.Where(a.Less(0), 1, b).Flatten(), tensor.Where(dense(a).Less(0), 1, dense(b)).Flatten())
	sameValues(t, "a slice", a.Slice(0, 0, 20).Neg(), dense(a).Slice(0, 0, 20).Neg())
	sameValues(t, "a variable", tensor.Variable(a.Neg()), dense(a).Neg())
}

func TestNarrowWeightsMultiplyAsTheirWideCopies(t *testing.T) {
	whole := func(shape ...int) *tensor.Tensor { return tensor.RandInt(9, shape...).Sub(4).As(tensor.Float32) }
	for _, dtype := range []tensor.DType{tensor.BFloat16, tensor.Float16, tensor.Int8} {
		for _, w := range []*tensor.Tensor{whole(50, 70).As(dtype), whole(70, 50).As(dtype).T(), whole(2, 50, 3).As(dtype), whole(50).As(dtype)} {
			for _, x := range []*tensor.Tensor{whole(50), whole(2, 1, 50), whole(50, 20).T()} {
				product := func(w *tensor.Tensor) (y, byX *tensor.Tensor) {
					y, grads := gradients.ValueAndGrad(func() *tensor.Tensor { return x.MatMul(w) }, x)
					return y, grads[0]
				}
				y, byX := product(w)
				wantY, wantByX := product(w.As(tensor.Float32))
				sameValues(t, dtype.String(), y, wantY)
				sameValues(t, "the gradient beside "+dtype.String(), byX, wantByX)
			}
		}
	}
	x, w := whole(3, 50), whole(50, 70)
	byW := gradients.Grad(x.MatMul)
	sameValues(t, "the weights' gradient", byW(w.As(tensor.BFloat16)), byW(w).As(tensor.BFloat16))
}
