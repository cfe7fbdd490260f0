package nn_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestNormsAndResizingLayersAgreeWithPyTorch(t *testing.T) {
	compareLayer(t, "GELU()", "run(x)", nn.ExactGELU(), 9)
	compareLayer(t, "GroupNorm(2, 6)", "last(x)", nn.GroupNorm(2, 6), 2, 3, 4, 6)
	compareLayer(t, "GroupNorm(3, 12, 0.1)", "run(x)", nn.GroupNorm(3, 12, nn.Epsilon(0.1)), 2, 12)
	compareLayer(t, "Upsample(scale_factor=3, mode='bilinear')", "last(x)", nn.Bilinear2D(3), 2, 3, 4, 2)
	compareLayer(t, "AdaptiveAvgPool2d(1)", "last(x)", nn.AdaptiveAvgPool(1), 2, 3, 4, 2)
	compareLayer(t, "AdaptiveMaxPool2d((2, 3))", "last(x)", nn.AdaptiveMaxPool(2, 3), 2, 5, 4, 2)
}

func TestSoftLabelsAgreeWithPyTorch(t *testing.T) {
	logits, labels, weights := tensor.Randn(5, 4), tensor.Randn(5, 4).Softmax(1), tensor.Of([]float32{1, 2, 3, 4})
	torchtest.Compare(t, "F.cross_entropy(a, b)", func(a, b T) T { return nn.CrossEntropy(a, b) }, logits, labels)
	torchtest.Compare(t, "F.cross_entropy(a, b, torch.arange(1., 5), label_smoothing=0.2)", func(a, b T) T {
		return nn.CrossEntropy(a, b, nn.ClassWeights(weights), nn.LabelSmoothing(0.2))
	}, logits, labels)
}

func TestSoftLabelsAreProbabilities(t *testing.T) {
	ruledOut := nn.CrossEntropy(tensor.Of([]float64{0, 0, math.Inf(-1)}), tensor.Of([]float64{0.5, 0.5, 0}))
	torchtest.Near(t, "with a logit of -Inf", ruledOut, tensor.Of(math.Ln2), 1e-12)
	needError(t, "BinaryCrossEntropy", func() { nn.CrossEntropy(tensor.Randn(2, 1), tensor.Of([][]float32{{1}, {0}})) })
}

func TestGroupedQueriesAreAsRepeatedKeys(t *testing.T) {
	for _, time := range []int{1, 3} {
		for _, mask := range [][]int{nil, {5}, {2, 1, 1, 5}, {1, 6, time, 5}, {2, 6, 1, 5}, {6, 1, 5}} {
			q, k, v := tensor.Randn(2, 6, time, 4), tensor.Randn(2, 2, 5, 4), tensor.Randn(2, 2, 5, 3)
			options := []nn.Option{nn.Causal()}
			if mask != nil {
				options = append(options, nn.Mask(tensor.Rand(mask...).Less(0.6)))
			}
			results := func(attend func() T) []T {
				y, grads := gradients.ValueAndGrad(func() T { return attend().Sin() }, q, k, v)
				return append(grads, y)
			}
			want := results(func() T { return nn.Attention(q, k.Repeat(1, 3), v.Repeat(1, 3), options...) })
			for name, attend := range map[string]func() T{
				"grouped":        func() T { return nn.Attention(q, k, v, options...) },
				"stored weights": func() T { return nn.Attention(q, k, v, append(options, nn.AttentionDropout(1e-12))...) },
			} {
				for i, got := range results(attend) {
					torchtest.Near(t, fmt.Sprint(name, time, mask, i), got, want[i], 1e-5)
				}
			}
		}
	}
	needError(t, "multiple", func() { nn.Attention(tensor.Ones(1, 3, 1, 2), tensor.Ones(1, 2, 1, 2), tensor.Ones(1, 2, 1, 2)) })
}

func TestAttentionDropsWeightsOnlyInTraining(t *testing.T) {
	// With one key, each weight is 1, and so becomes 0 or 2.
	y := nn.Attention(tensor.Ones(1, 1, 1000, 2), tensor.Ones(1, 1, 1, 2), tensor.Ones(1, 1, 1, 1), nn.AttentionDropout(0.5))
	if values := fmt.Sprint(y.Unique().Ints()); values != "[0 2]" || math.Abs(y.Mean().Item()-1) > 0.15 {
		t.Errorf("the results are %s, with a mean of %v", values, y.Mean())
	}
	layer, x := nn.MultiHeadAttention(4, 2, nn.AttentionDropout(0.5)), tensor.Randn(2, 5, 4)
	for _, training := range []bool{true, false} {
		nn.SetTraining(layer, training)
		if varies := layer.Forward(x).NotEqual(layer.Forward(x)).Any().Bools()[0]; varies != training {
			t.Errorf("training: %v, but the result varies: %v", training, varies)
		}
	}
}

func TestRotaryAgreesWithPyTorch(t *testing.T) {
	const code = `angles = (b[..., None] * 100 ** -(torch.arange(0, 6, 2) / 6)).tile(2).unsqueeze(-3)
a * angles.cos() + torch.cat((-a[..., 3:], a[..., :3]), -1) * angles.sin()`
	rotate := func(x, positions T) T { return nn.Rotary(positions, nn.RotaryFrequencies(6, 100))(x) }
	torchtest.Compare(t, code, rotate, tensor.Randn(2, 3, 4, 6), tensor.Arange(4))
	torchtest.Compare(t, code, rotate, tensor.Randn(2, 4, 3, 6).Transpose(1, 2), tensor.RandInt(9, 2, 4))
}

func TestACacheGivesWhatTheWholeSequenceDoes(t *testing.T) {
	x, frequencies := tensor.Randn(2, 4, 6, 4), nn.RotaryFrequencies(4, 10)
	heads := func(x, positions T) (q, k, v T) {
		rotate := nn.Rotary(positions, frequencies)
		return rotate(x), rotate(x.Slice(1, 0, 2)), x.Slice(1, 2, 4)
	}
	q, k, v := heads(x, tensor.Arange(6))
	want := nn.Attention(q, k, v, nn.Causal())

	cache := nn.NewKVCache(2, 2, 4, 4)
	step := func(x T) T { return cache.Attend(heads(x, cache.Positions(x.Dim(2)))) }
	step(x.Slice(2, 0, 3))
	needError(t, "no room for 2", func() { step(x.Slice(2, 3, 5)) })
	cache.Grow(2)
	torchtest.Near(t, "after Grow", step(x.Slice(2, 3, 6)), want.Slice(2, 3, 6), 1e-5)
	traced, err := graph.Trace(step, x.Slice(2, 0, 1))
	if err != nil {
		t.Fatal(err)
	}
	for name, step := range map[string]func(T) T{"eager": step, "compiled": graph.Compile(step), "traced": func(x T) T { return traced.Call(x)[0] }} {
		cache.Reset()
		for i := range 6 {
			torchtest.Near(t, fmt.Sprint(name, i), step(x.Slice(2, i, i+1)), want.Slice(2, i, i+1), 1e-5)
		}
	}
	needError(t, "no gradient flows", func() { gradients.Grad(step)(x) })
}

func ExampleTopP() {
	logits := tensor.Of([]float64{0.1, 0.5, 0.15, 0.25}).Log()
	fmt.Printf("%.2f\n", nn.TopP(logits, 0.7).Exp().Float64s())
	fmt.Printf("%.2f\n", nn.TopP(logits, 0).Exp().Float64s())
	fmt.Printf("%.2f\n", nn.TopP(logits, 1).Exp().Float64s())
	fmt.Printf("%.2f\n", nn.TopK(logits, 3).Exp().Float64s())
	// Output:
	// [0.00 0.50 0.00 0.25]
	// [0.00 0.50 0.00 0.00]
	// [0.10 0.50 0.15 0.25]
	// [0.00 0.50 0.15 0.25]
}
