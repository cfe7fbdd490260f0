package nn_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// torchLayer makes PyTorch's module m, and gives it our parameters, which follow the
// input x. Run then calls it, and last calls it on a channels-last input.
const torchLayer = `
x, m = a, nn.%s
own = lambda p: p.movedim(-1, 1) if p.dim() > 2 else p
params = {name: own(inputs[1 + i]) for (name, _), i in zip(m.named_parameters(), %s, strict=True)}
assert len(params) == len(inputs) - 1 and all(params[name].shape == p.shape for name, p in m.named_parameters())
run = lambda *args, **named: torch.func.functional_call(m, params, args, named)
last = lambda x: run(x.movedim(-1, 1)).movedim(1, -1)
`

// compareLayer demands PyTorch's values and gradients, with every parameter drawn at random.
func compareLayer(t *testing.T, module, call string, layer nn.Layer, shape ...int) {
	t.Helper()
	compareForward(t, module, call, layer, layer.Forward, tensor.Randn(shape...))
}

func compareForward(t *testing.T, module, call string, model any, forward func(T) T, x T) {
	t.Helper()
	params, order := nn.Params(model), "range(len(inputs) - 1)"
	switch model.(type) {
	case *nn.LSTMLayer, *nn.GRULayer:
		order = "(0, 2, 1, 3)" // PyTorch lists both weights first
	}
	for _, param := range params {
		param.Assign(tensor.RandnLike(param).Mul(0.5))
	}
	inputs, code := append([]T{x}, params...), fmt.Sprintf(torchLayer, module, order)
	want := torchtest.Eval(t, code+"y = "+call+`
sources = [p for p in inputs if p.requires_grad]
[y, *torch.autograd.grad(y.sin().sum(), sources)]`, inputs...)
	if x.DType() == tensor.Int64 {
		inputs = params
	}
	var y T
	_, grads := gradients.ValueAndGrad(func() T { y = forward(x); return y.Sin() }, inputs...)
	for i, got := range append([]T{y}, grads...) {
		torchtest.Near(t, fmt.Sprintf("%s: result %d", module, i), got, want[i], 1e-4)
	}
}

func TestLayersAgreeWithPyTorch(t *testing.T) {
	compareLayer(t, "Linear(3, 4)", "run(x)", nn.Linear(3, 4), 2, 5, 3)
	compareLayer(t, "Identity()", "F.silu(x.relu().tanh().sigmoid()).flatten(1)", nn.Sequential(nn.ReLU(), nn.Tanh(), nn.Sigmoid(), nn.SiLU(), nn.Flatten()), 2, 5, 3)
	compareLayer(t, "LeakyReLU(0.2)", "run(x)", nn.LeakyReLU(0.2), 9)
	compareLayer(t, "Unflatten(-1, (2, 3))", "run(x)", nn.Unflatten(2, 3), 4, 6)
	compareLayer(t, "Upsample(scale_factor=3)", "last(x)", nn.Sequential(nn.Upsample2D(1), nn.Upsample2D(3)), 2, 3, 4, 2)
	compareLayer(t, "GELU('tanh')", "run(x)", nn.GELU(), 9)
	compareLayer(t, "Conv2d(3, 4, 3, padding=1)", "last(x)", nn.Conv2D(3, 4, 3), 2, 5, 6, 3)
	compareLayer(t, "Conv2d(3, 4, 4, padding='same', dilation=(1, 3))", "last(x)", nn.Conv2D(3, 4, 4, nn.Dilation(1, 3)), 2, 5, 6, 3)
	compareLayer(t, "Conv2d(4, 6, 3, 2, 1, groups=2, bias=False)", "last(x)", nn.Conv2D(4, 6, 3, nn.Stride(2), nn.Groups(2), nn.NoBias()), 2, 5, 6, 4)
	compareLayer(t, "Conv1d(2, 3, 3, dilation=2)", "last(x)", nn.Conv1D(2, 3, 3, nn.Padding(0), nn.Dilation(2)), 2, 9, 2)
	compareLayer(t, "ConvTranspose2d(4, 2, 4, 2, 1)", "last(x)", nn.ConvTranspose2D(4, 2, 4, nn.Stride(2)), 2, 3, 4, 4)
	compareLayer(t, "ConvTranspose2d(3, 2, 2, 2)", "last(x)", nn.ConvTranspose2D(3, 2, 2, nn.Stride(2)), 2, 3, 4, 3)
	compareLayer(t, "ConvTranspose1d(4, 6, 3, 3, 2, 1, 2)", "last(x)", nn.ConvTranspose1D(4, 6, 3, nn.Stride(3), nn.Padding(2), nn.OutputPadding(1), nn.Groups(2)), 2, 5, 4)
	compareLayer(t, "MaxPool2d(2)", "last(x)", nn.MaxPool2D(2), 2, 5, 6, 3)
	compareLayer(t, "MaxPool1d(3, 2, 1)", "last(x)", nn.MaxPool1D(3, nn.Stride(2), nn.Padding(1)), 2, 7, 3)
	compareLayer(t, "AvgPool2d(3, 1, 1)", "last(x)", nn.AvgPool2D(3, nn.Stride(1), nn.Padding(1)), 2, 5, 6, 3)
	compareLayer(t, "AvgPool1d(2)", "last(x)", nn.AvgPool1D(2), 2, 7, 3)
	compareLayer(t, "LayerNorm(70)", "run(x)", nn.LayerNorm(70), 3, 200, 70)
	compareLayer(t, "LayerNorm(5, 0.1, bias=False)", "run(x)", nn.LayerNorm(5, nn.Epsilon(0.1), nn.NoBias()), 5)
	compareLayer(t, "RMSNorm(9)", "run(x)", nn.RMSNorm(9), 2, 3, 9)
	compareLayer(t, "BatchNorm2d(3)", "last(x)", nn.BatchNorm(3), 2, 4, 5, 3)
	compareLayer(t, "BatchNorm1d(3, 0.1)", "run(x)", nn.BatchNorm(3, nn.Epsilon(0.1)), 6, 3)
	compareLayer(t, "MultiheadAttention(8, 2, batch_first=True)", "run(x, x, x)[0]", nn.MultiHeadAttention(8, 2), 2, 5, 8)
	compareLayer(t, "MultiheadAttention(6, 3, bias=False, batch_first=True)", "run(x, x, x, attn_mask=torch.ones(5, 5).triu(1).bool())[0]", nn.MultiHeadAttention(6, 3, nn.Causal(), nn.NoBias()), 2, 5, 6)
	compareLayer(t, "LSTM(3, 4, batch_first=True)", "run(x)[0]", nn.LSTM(3, 4), 2, 7, 3)
	compareLayer(t, "LSTM(3, 20, batch_first=True)", "run(x)[0]", nn.LSTM(3, 20), 35, 4, 3) // in several groups, with packed weights
	compareLayer(t, "GRU(3, 4, batch_first=True)", "run(x)[0]", nn.GRU(3, 4), 2, 7, 3)

	embedding, cross, lstm, gru := nn.Embedding(5, 3), nn.MultiHeadAttention(4, 2), nn.LSTM(3, 3), nn.GRU(3, 3)
	compareForward(t, "Embedding(5, 3)", "run(x)", embedding, embedding.Forward, tensor.RandInt(5, 2, 6))
	compareForward(t, "MultiheadAttention(4, 2, batch_first=True)", "run(x[:, :2], x, x, key_padding_mask=x[..., 0] > 1)[0]", cross, func(x T) T {
		return cross.Attend(x.Slice(1, 0, 2), x, nn.Mask(x.Slice(2, 0, 1).LessEqual(1).Reshape(2, 1, 1, 6)))
	}, tensor.Randn(2, 6, 4))
	compareForward(t, "LSTM(3, 3, batch_first=True)", "torch.cat(run(x[:2], (x[None, 2, :2], x[None, 3, :2]))[1])", lstm, func(x T) T {
		_, h, c := lstm.Run(x.Slice(0, 0, 2), x.At(2).Slice(0, 0, 2), x.At(3).Slice(0, 0, 2))
		return tensor.Stack(0, h, c)
	}, tensor.Randn(4, 5, 3))
	compareForward(t, "GRU(3, 3, batch_first=True)", "run(x[:2], x[None, 2, :2])[1][0]", gru, func(x T) T {
		_, h := gru.Run(x.Slice(0, 0, 2), x.At(2).Slice(0, 0, 2))
		return h
	}, tensor.Randn(3, 5, 3))
}

func TestBatchNormRemembersAsInPyTorch(t *testing.T) {
	batches, layer := tensor.Randn(5, 6, 3).Mul(2).Add(7), nn.BatchNorm(3, nn.Momentum(0.3))
	for i := range 5 {
		layer.Forward(batches.At(i))
	}
	nn.SetTraining(layer, false)
	torchtest.Compare(t, "m = nn.BatchNorm1d(3, momentum=0.3)\nfor x in a: m(x.detach())\nm.eval()(a[0])", func(x T) T { return layer.Forward(x.At(0)) }, batches)
}

func TestAttentionAgreesWithPyTorch(t *testing.T) {
	compare := func(arguments string, queries, keys int, options ...nn.Option) {
		t.Helper()
		q, k, v := tensor.Randn(2, queries, 3, 8).Transpose(1, 2), tensor.Randn(2, 3, keys, 8), tensor.Randn(2, 3, keys, 5)
		torchtest.Compare(t, "F.scaled_dot_product_attention(a, b, c, "+arguments+")", func(q, k, v T) T { return nn.Attention(q, k, v, options...) }, q, k, v)
	}
	compare("", 40, 7)
	compare("scale=0.2", 1, 90, nn.Scale(0.2))
	compare("is_causal=True", 80, 80, nn.Causal())
	compare("torch.ones(40, 50).tril(10).bool()", 40, 50, nn.Causal())
	compare("torch.ones(50, 4).tril(-46).bool()", 50, 4, nn.Causal())
	compare("torch.arange(6)[:, None] % 3 > torch.arange(4)", 6, 4, nn.Mask(tensor.Arange(6).Unsqueeze(1).Mod(3).Greater(tensor.Arange(4))))
}

func TestLossesAgreeWithPyTorch(t *testing.T) {
	compare := func(code string, loss func(a, b T, options ...nn.Option) T, a, b T, options ...nn.Option) {
		t.Helper()
		torchtest.Compare(t, "w = torch.arange(1., 6)\nF."+code, func(a, b T) T { return loss(a, b, options...) }, a, b)
	}
	x, y, logits, labels := tensor.Randn(3, 4).Mul(2), tensor.Rand(3, 4), tensor.Randn(12, 5).Mul(9), tensor.Arange(12).Mod(5)
	weights, padded := nn.ClassWeights(tensor.Arange(5).Add(1)), tensor.Where(labels.Equal(3), -100, labels)
	compare("mse_loss(a, b)", nn.MSE, x, y)
	compare("mse_loss(a, b, reduction='none')", nn.MSE, x, y, nn.Unreduced())
	compare("l1_loss(a, b)", nn.MAE, x.Round(), y.Round())
	compare("huber_loss(a, b)", nn.Huber, x.Round(), y.Round())
	compare("huber_loss(a, b, delta=0.3)", nn.Huber, x, y, nn.Delta(0.3))
	compare("binary_cross_entropy_with_logits(a, b)", nn.BinaryCrossEntropy, x, y)
	compare("binary_cross_entropy_with_logits(a, b.float())", nn.BinaryCrossEntropy, x.Mul(100), y.Greater(0.5))
	compare("cross_entropy(a.mT, b.long())", nn.CrossEntropy, logits.Reshape(2, 6, 5), labels.Reshape(2, 6).As(tensor.Uint8))
	compare("cross_entropy(a, b, w)", nn.CrossEntropy, logits, labels, weights)
	compare("cross_entropy(a, b, label_smoothing=0.2)", nn.CrossEntropy, logits, labels, nn.LabelSmoothing(0.2))
	compare("cross_entropy(a, b)", nn.CrossEntropy, logits, padded, nn.IgnoreLabel(-100))
	compare("cross_entropy(a, b.long())", nn.CrossEntropy, logits, labels.As(tensor.Uint8), nn.IgnoreLabel(-100))
	compare("cross_entropy(a, b, ignore_index=0)", nn.CrossEntropy, logits, labels.Mul(0), nn.IgnoreLabel(0))
	compare("cross_entropy(a, b, w, label_smoothing=0.2)", nn.CrossEntropy, logits, padded, weights, nn.LabelSmoothing(0.2), nn.IgnoreLabel(-100))
	compare("cross_entropy(a, b, w, reduction='none')", nn.CrossEntropy, logits, padded, weights, nn.IgnoreLabel(-100), nn.Unreduced())
}

func TestLayersStartAsInPyTorch(t *testing.T) {
	for module, layer := range map[string]nn.Layer{
		"Linear(400, 300)":                      nn.Linear(400, 300),
		"Embedding(100, 50)":                    nn.Embedding(100, 50),
		"Conv2d(20, 300, 3, groups=2)":          nn.Conv2D(20, 300, 3, nn.Groups(2)),
		"ConvTranspose1d(20, 300, 3, groups=2)": nn.ConvTranspose1D(20, 300, 3, nn.Groups(2)),
		"LayerNorm(5)":                          nn.LayerNorm(5),
		"BatchNorm1d(5)":                        nn.BatchNorm(5),
		"MultiheadAttention(64, 2)":             nn.MultiHeadAttention(64, 2),
		"GRU(10, 100, bias=False)":              nn.GRU(10, 100, nn.NoBias()),
		"LSTM(300, 100, bias=False)":            nn.LSTM(300, 100, nn.NoBias()),
	} {
		want := torchtest.Eval(t, "torch.manual_seed(0)\n[p.square().mean().sqrt() for p in nn."+module+".parameters()]")
		for i, param := range nn.Params(layer) {
			if got, want := param.Square().Mean().Sqrt().Item(), want[i].Item(); math.Abs(got-want) > 0.12*want {
				t.Errorf("%s: %s has a root mean square of %v, want %v", module, param.Name(), got, want)
			}
		}
	}
}
