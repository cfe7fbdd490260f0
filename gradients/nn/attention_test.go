package nn_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// All the lengths are 4, so that a mask would fit any axis.
func TestKeyMaskIsLikeDroppingThePadding(t *testing.T) {
	layer, x, lengths := nn.MultiHeadAttention(8, 4), tensor.Randn(4, 4, 8), []int{4, 3, 2, 1}
	seen := tensor.Arange(4).Less(tensor.Of(lengths).Unsqueeze(1))
	notSecond := tensor.Arange(4).NotEqual(1)
	alone, combined := layer.Attend(x, x, nn.KeyMask(seen)), layer.Attend(x, x, nn.KeyMask(seen), nn.Mask(notSecond))
	for i, length := range lengths {
		example := x.Slice(0, i, i+1)
		keys := example.Slice(1, 0, length)
		torchtest.Near(t, "alone", alone.Slice(0, i, i+1), layer.Attend(example, keys), 1e-5)
		torchtest.Near(t, "with Mask", combined.Slice(0, i, i+1), layer.Attend(example, keys, nn.Mask(notSecond.Slice(0, 0, length))), 1e-5)
	}
}

func TestAMaskMustLeaveNoDoubtOfItsAxes(t *testing.T) {
	attend := func(batch, heads int, option func(T) nn.Option, shape ...int) func() {
		q, k := tensor.Ones(batch, heads, 3, 1), tensor.Ones(batch, heads, 5, 1)
		return func() { nn.Attention(q, k, k, option(tensor.Ones(shape...).Greater(0))) }
	}
	needError(t, "the batch or the queries", attend(3, 2, nn.Mask, 3, 5))
	needError(t, "the batch or the heads", attend(2, 2, nn.Mask, 2, 3, 5))
	needError(t, "the batch or the heads", attend(2, 2, nn.Mask, 2, 1, 5))
	needError(t, "use nn.KeyMask", attend(4, 2, nn.Mask, 4, 5))
	needError(t, "does not broadcast", attend(4, 2, nn.Mask, 1, 4, 2, 3, 5))
	needError(t, "must be [batch, keys], which is [4 5]", attend(4, 2, nn.KeyMask, 3, 5))
	for _, shape := range [][]int{{}, {5}, {1, 5}, {3, 5}, {1, 3, 5}, {2, 3, 5}, {4, 1, 3, 5}} {
		if err := tensor.Try(attend(4, 2, nn.Mask, shape...)); err != nil {
			t.Error(shape, err)
		}
	}
}
