package tensor_test

import (
	"slices"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
	"pgregory.net/rapid"
)

func TestViewsAgreeWithPyTorch(t *testing.T) {
	x := randn(2, 3, 4)
	compare(t, "a.permute(2, 0, 1).reshape(-1, 2)", func(a T) T { return a.Permute(-1, 0, 1).Reshape(-1, 2) }, x)
	compare(t, "a[1, -1]", func(a T) T { return a.At(1, -1) }, x)
	compare(t, "a[:, :, 1:-1].flip(0, 2)", func(a T) T { return a.Slice(2, 1, -1).Flip(0, 2) }, x)
	compare(t, "a.movedim(0, -1).unsqueeze(1).expand(3, 5, 4, 2)", func(a T) T { return a.MoveAxis(0, -1).Unsqueeze(1).BroadcastTo(3, 5, 4, 2) }, x)
	compare(t, "a[:, b]", func(a, b T) T { return a.Take(1, b) }, x, tensor.Of([][]int32{{2, -1}, {0, 2}}))
	compare(t, "torch.cat([a, b], -1)", func(a, b T) T { return tensor.Concat(-1, a, b) }, x, tensor.RandInt(5, 2, 3, 1))
	compare(t, "torch.stack([a, b], 1)", func(a, b T) T { return tensor.Stack(1, a, b) }, x, randn(2, 4, 3).T())
	compare(t, "torch.linspace(-1, 2, 7)", func() T { return tensor.Linspace(-1, 2, 7) })
	compare(t, "torch.eye(3)", func() T { return tensor.Eye(3) })
}

func TestMatMulAgreesWithPyTorch(t *testing.T) {
	for _, shapes := range [][2][]int{{{3}, {3}}, {{3}, {2, 3, 4}}, {{2, 4, 3}, {3}}, {{2, 5, 3}, {3, 4}}, {{2, 1, 4, 3}, {5, 3, 2}}, {{40, 50}, {50, 33}}, {{0, 3}, {3, 2}}} {
		compare(t, "a @ b", T.MatMul, randn(shapes[0]...), randn(shapes[1]...))
		compare(t, "a @ b", T.MatMul, complexes(shapes[0]...), complexes(shapes[1]...))
		compare(t, "a @ b", T.MatMul, tensor.RandInt(9, shapes[0]...), tensor.RandInt(9, shapes[1]...))
	}
	compare(t, "a @ b", T.MatMul, sample(tensor.Float64, dims{2, 2, 17000}), sample(tensor.Float64, dims{2, 17000, 2}))
	compare(t, "a.mT @ b.mT", func(a, b T) T { return a.T().MatMul(b.T()) }, randn(5, 3), randn(4, 5))
	compare(t, "a @ b", T.MatMul, randn(3, 4).As(tensor.BFloat16), randn(4, 2).As(tensor.BFloat16))
}

// Whatever views made a tensor, ops must see what they see in a dense copy of it.
func TestChainsOfViews(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := tensor.Shape(rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 3, 4, 6, 12}), 1, 4).Draw(t, "shape"))
		x := tensor.Arange(shape.Size()).Reshape(shape...)
		for range 4 {
			axis := rapid.IntRange(0, x.Rank()-1).Draw(t, "axis")
			pick := rapid.IntRange(0, 5).Draw(t, "view")
			view := []func(T) T{
				func(x T) T { return x.Flip(axis) },
				func(x T) T { return x.MoveAxis(axis, 0) },
				func(x T) T { return x.Slice(axis, x.Dim(axis)/2, x.Dim(axis)) },
				func(x T) T { return x.BroadcastTo(append([]int{2}, x.Shape()...)...) },
				func(x T) T { return x.Reshape(x.Shape()[:axis].Size(), -1) },
				func(x T) T { return x.Reshape(-1, 2-x.Size()%2, 1) },
			}[pick]
			dense := view(tensor.Of(x.Ints()).Reshape(x.Shape()...))
			x = view(x)
			if !slices.Equal(x.Ints(), dense.Ints()) || !slices.Equal(x.Add(x.SumKeep(0)).Ints(), dense.Add(dense.SumKeep(0)).Ints()) {
				t.Fatalf("got %v, want %v", x, dense)
			}
		}
	})
}
