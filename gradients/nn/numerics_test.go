package nn_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// These are singularities, overflows, ties, empty inputs and cancellations that are easy to get wrong.
func TestHardValues(t *testing.T) {
	type v = []float32
	inf := float32(math.Inf(1))
	column := func(layer nn.Layer) func(T) T { return func(x T) T { return layer.Forward(x.Unsqueeze(1)) } }
	sequence := func(layer nn.Layer) func(T) T { return func(x T) T { return layer.Forward(x.Reshape(1, -1, 1)) } }
	// One query of 1 attends to the keys x, and the values are 1, 2 and so on.
	attend := func(keys T) T {
		values := tensor.Arange(keys.Size()).Add(1).As(tensor.Float32)
		return nn.Attention(tensor.Ones(1, 1, 1, 1), keys.Reshape(1, 1, keys.Size(), 1), values.Reshape(1, 1, keys.Size(), 1))
	}
	against := func(loss func(a, b T, options ...nn.Option) T, targets ...float32) func(T) T {
		return func(x T) T { return loss(x, tensor.Of(targets), nn.Unreduced()) }
	}
	for name, c := range map[string]struct {
		f              func(T) T
		x, value, grad v
	}{
		"flat row":         {nn.LayerNorm(3).Forward, v{0.1, 0.1, 0.1}, v{0, 0, 0}, v{0, 0, 0}},
		"far row":          {nn.LayerNorm(2, nn.Epsilon(0)).Forward, v{1e7, 1e7 + 1}, v{-1, 1}, v{0, 0}},
		"huge row":         {nn.LayerNorm(2).Forward, v{-3e38, 3e38}, v{-1, 1}, v{0, 0}},
		"huge mean square": {nn.RMSNorm(2).Forward, v{1e30, 1e30}, v{1, 1}, v{0, 0}},
		"tiny mean square": {nn.RMSNorm(2, nn.Epsilon(0)).Forward, v{1e-30, 1e-30}, v{1, 1}, nil},
		"zero row":         {nn.RMSNorm(2, nn.Epsilon(0.25)).Forward, v{0, 0}, v{0, 0}, v{2, 2}},
		"flat channel":     {column(nn.BatchNorm(1)), v{0.1, 0.1, 0.1}, v{0, 0, 0}, v{0, 0, 0}},
		"far channel":      {column(nn.BatchNorm(1, nn.Epsilon(0))), v{1e7, 1e7 + 1}, v{-1, 1}, v{0, 0}},
		"pooled tie":       {sequence(nn.MaxPool1D(2)), v{1, 1, -inf, -inf}, v{1, -inf}, v{1, 0, 1, 0}},
		"huge pooled mean": {sequence(nn.AvgPool1D(2)), v{3e38, 3e38}, v{3e38}, v{0.5, 0.5}},
		"huge score":       {attend, v{-1e30, 1e30}, v{2}, v{0, 0}},
		"huge tied scores": {attend, v{1e8, 1e8}, v{1.5}, v{-0.25, 0.25}},
		"no keys":          {attend, v{}, v{0}, v{}},
		"sure logits":      {against(nn.BinaryCrossEntropy, 0, 1, 1), v{200, 200, -200}, v{200, 0, 200}, v{1, 0, -1}},
		"even logit":       {against(nn.BinaryCrossEntropy, 1), v{0}, v{math.Ln2}, v{-0.5}},
		"Huber's kinks":    {against(nn.Huber, 0, 0, 0, 0), v{-1, 0, 1, 1e30}, v{0.5, 0, 0.5, 1e30}, v{-1, 0, 1, 1}},
		"smoothed":         {func(x T) T { return nn.CrossEntropy(x, tensor.Of(0), nn.LabelSmoothing(0.5)) }, v{-400, 400}, v{600}, v{-0.75, 0.75}},
		"ignored -Inf":     {func(x T) T { return nn.CrossEntropy(x, tensor.Of(9), nn.IgnoreLabel(9), nn.Unreduced()) }, v{-inf, 0}, v{0}, v{0, 0}},
		"all dropped":      {nn.Dropout(1).Forward, v{3}, v{0}, v{0}},
	} {
		x := tensor.Of(c.x)
		value, grads := gradients.ValueAndGrad(func() T { return c.f(x) }, x)
		if torchtest.Near(t, name, value.Flatten(), tensor.Of(c.value), 1e-6); c.grad != nil {
			torchtest.Near(t, name+": gradient", grads[0], tensor.Of(c.grad), 1e-5)
		}
	}
}

func sequenceLayers() map[string]nn.Layer {
	return map[string]nn.Layer{
		"Conv": nn.Conv1D(2, 2, 3), "ConvTranspose": nn.ConvTranspose1D(2, 2, 3), "MaxPool": nn.MaxPool1D(2), "AvgPool": nn.AvgPool1D(2),
		"LayerNorm": nn.LayerNorm(2, nn.Epsilon(0.5)), "RMSNorm": nn.RMSNorm(2), "Attention": nn.MultiHeadAttention(2, 2, nn.Causal()),
		"LSTM": nn.LSTM(2, 2), "GRU": nn.GRU(2, 2), "BatchNorm": nn.BatchNorm(2),
	}
}

func TestEmptyBatches(t *testing.T) {
	for name, layer := range sequenceLayers() {
		nn.SetTraining(layer, false)
		y, grads := gradients.ValueAndGrad(func() T { return layer.Forward(tensor.Zeros(0, 4, 2)) }, nn.Params(layer)...)
		if y.Dim(0) != 0 || y.Dim(2) != 2 {
			t.Errorf("%s gives the shape %v", name, y.Shape())
		}
		for _, grad := range grads {
			torchtest.Near(t, name, grad, tensor.ZerosLike(grad), 0)
		}
	}
}

func TestSecondDerivatives(t *testing.T) {
	x := tensor.Variable(tensor.Randn(2, 4, 2).As(tensor.Float64))
	for name, layer := range sequenceLayers() {
		slope := gradients.Grad(func(x T) T { return layer.Forward(x).Sin() })
		if err := gradients.Check(func() T { return slope(x).Square().Sum() }, x); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLongBatches(t *testing.T) {
	const n = 1 << 20
	x := tensor.Of([]float32{0.3, -0.3}).BroadcastTo(n, 2)
	rows, channels := nn.RMSNorm(2, nn.Epsilon(0)), nn.BatchNorm(2, nn.Momentum(1))
	_, grads := gradients.ValueAndGrad(func() T { return rows.Forward(x).Mul(0.1) }, rows.Weight)
	torchtest.Near(t, "the weight's gradient", grads[0], tensor.Of([]float32{0.1 * n, -0.1 * n}), 2e-6)
	channels.Forward(x)
	torchtest.Near(t, "the running mean", channels.RunningMean, x.At(0), 1e-7)
	logits, labels := tensor.Zeros(1<<17, 2).As(tensor.Float16), tensor.Full(1, 1<<17)
	torchtest.Near(t, "a mean in 16 bits", nn.CrossEntropy(logits, labels, nn.IgnoreLabel(0)), tensor.Full(math.Ln2).As(tensor.Float16), 1e-3)
}
