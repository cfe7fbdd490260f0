package nn_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func mixed(f func() T) (y T) {
	tensor.MixedPrecision(func() { y = f() })
	return y
}

func full(f func() T) (y T) {
	tensor.FullPrecision(func() { y = f() })
	return y
}

// PyTorch's autocast for the CPU leaves softmax, sums and layer norm in the dtype of
// their input, where its autocast for CUDA, which we follow, widens them. Hence float().
func TestMixedPrecisionAgainstAutocast(t *testing.T) {
	tensor.Seed(1)
	linear := func(x, w, b T) T { return (&nn.LinearLayer{Weight: w, Bias: b}).Forward(x) }
	r, labels := tensor.Randn, tensor.Of([]int{0, 2, 1, 2})
	for _, c := range []struct {
		code   string
		f      func(in []T) T
		inputs []T
	}{
		{"a @ b", func(in []T) T { return in[0].MatMul(in[1]) }, []T{r(2, 4, 5), r(5, 3)}},
		{"a.double() @ b.double()", func(in []T) T { return in[0].As(tensor.Float64).MatMul(in[1]) }, []T{r(4, 5), r(5, 3)}},
		{"torch.einsum('ij,kj->ik', a, b)", func(in []T) T { return tensor.Einsum("ij,kj->ik", in...) }, []T{r(4, 5), r(3, 5)}},
		{"F.linear(a, b, c).relu()", func(in []T) T { return linear(in[0], in[1], in[2]).ReLU() }, []T{r(4, 5), r(3, 5), r(3)}},
		{"a @ b + c", func(in []T) T { return in[0].MatMul(in[1]).Add(in[2]) }, []T{r(4, 5), r(5, 3), r(3)}},
		{"F.conv1d(a.mT, b.mT, c).mT", func(in []T) T { return in[0].Conv(in[1], in[2], tensor.Window{}) }, []T{r(2, 5, 2), r(3, 2, 2), r(3)}},
		{"F.conv_transpose1d(a.mT, b.mT, c).mT", func(in []T) T { return in[0].ConvTranspose(in[1], in[2], tensor.Window{}) }, []T{r(2, 5, 2), r(2, 2, 3), r(3)}},
		{"F.scaled_dot_product_attention(a, b, c, is_causal=True)", func(in []T) T { return nn.Attention(in[0], in[1], in[2], nn.Causal()) }, []T{r(1, 2, 4, 3), r(1, 2, 4, 3), r(1, 2, 4, 3)}},
		{"F.cross_entropy(a @ b, c, torch.tensor([1., 2, 3]))", func(in []T) T {
			return nn.CrossEntropy(in[0].MatMul(in[1]), in[2], nn.ClassWeights(tensor.Of([]float32{1, 2, 3})))
		}, []T{r(4, 5), r(5, 3), labels}},
		{"F.huber_loss(a @ b, a @ c)", func(in []T) T { return nn.Huber(in[0].MatMul(in[1]), in[0].MatMul(in[2])) }, []T{r(4, 5), r(5, 3), r(5, 3)}},
		{"(a @ b).float().softmax(0)", func(in []T) T { return in[0].MatMul(in[1]).Softmax(0) }, []T{r(4, 5), r(5, 3)}},
		{"(a @ b).float().sum(1)", func(in []T) T { return in[0].MatMul(in[1]).Sum(1) }, []T{r(4, 5), r(5, 3)}},
		{"(a @ b).float().logsumexp(1)", func(in []T) T { return in[0].MatMul(in[1]).LogSumExp(1) }, []T{r(4, 5), r(5, 3)}},
		{"F.layer_norm((a @ b).float(), [6])", func(in []T) T { return nn.LayerNorm(6).Forward(in[0].MatMul(in[1])) }, []T{r(4, 5), r(5, 6)}},
	} {
		var sources []T
		for _, x := range c.inputs {
			if x.DType() == tensor.Float32 {
				sources = append(sources, x)
			}
		}
		var y T
		_, grads := gradients.ValueAndGrad(func() T {
			y = mixed(func() T { return c.f(c.inputs) })
			return y.As(tensor.Float32).Sin()
		}, sources...)
		want := torchtest.Eval(t, "with torch.autocast('cpu', torch.bfloat16):\n y = "+c.code+
			"\n[y, *torch.autograd.grad(y.float().sin().sum(), [x for x in inputs if x.requires_grad])]", c.inputs...)
		torchtest.Near(t, c.code, y, want[0], 0.02)
		for i, grad := range grads {
			torchtest.Near(t, c.code+": gradient", grad, want[1+i], 0.06)
		}
	}
}

func TestPrecisionScopesNest(t *testing.T) {
	x := tensor.Full(1+0x1p-10, 1, 1) // which is 1 in BFloat16
	square := func() T { return x.MatMul(x) }
	exact, rounded := square(), tensor.Ones(1, 1).As(tensor.BFloat16)
	torchtest.Near(t, "mixed", mixed(square), rounded, 0)
	torchtest.Near(t, "off inside", mixed(func() T { return full(square) }), exact, 0)
	torchtest.Near(t, "on again", mixed(func() T { return full(func() T { return mixed(square) }) }), rounded, 0)
	torchtest.Near(t, "in a goroutine", mixed(func() T {
		result := make(chan T)
		go func() { result <- square() }()
		return <-result
	}), rounded, 0)
	tensor.OnDevice("CPU:1", func() {
		if y := mixed(square); y.Device() != "CPU:1" || y.DType() != tensor.BFloat16 {
			t.Errorf("on CPU:1, got %v on %v", y.DType(), y.Device())
		}
	})
	if tensor.Try(func() { mixed(func() T { return x.MatMul(nil) }) }) == nil || tensor.Try(func() { tensor.MixedPrecision(nil) }) == nil {
		t.Error("nil was accepted")
	}
	torchtest.Near(t, "after a panic", square(), exact, 0)
}

func TestDerivativesKeepTheForwardPrecision(t *testing.T) {
	x := tensor.Full(1+0x1p-10, 1, 1)
	exact := func(x T) T { return full(func() T { return x.MatMul(x) }) }
	rounded := func(x T) T { return x.MatMul(x) }
	forward := func(f func(T) T) func() T {
		return func() T { _, dy := gradients.JVP(f, x, tensor.OnesLike(x)); return dy.As(tensor.Float32) }
	}
	two := tensor.Full(2.0, 1, 1)
	torchtest.Near(t, "backward, exact", mixed(func() T { return gradients.Grad(exact)(x) }), x.Mul(2), 0)
	torchtest.Near(t, "backward, rounded", mixed(func() T { return gradients.Grad(rounded)(x) }), two, 0)
	torchtest.Near(t, "forward, exact", mixed(forward(exact)), x.Mul(2), 0)
	torchtest.Near(t, "forward, rounded", mixed(forward(rounded)), two, 0)
	recomputed := func(x T) T { return mixed(func() T { return gradients.Recompute(rounded)(x) }) }
	torchtest.Near(t, "recomputed", gradients.Grad(recomputed)(x), two, 0)
}

func TestMixedPrecisionTrains(t *testing.T) {
	tensor.Seed(2)
	points, tokens := tensor.Randn(64, 4), tensor.RandInt(5, 16, 6)
	for name, c := range map[string]struct {
		build     func() nn.Layer
		x, labels T
	}{
		"MLP": {func() nn.Layer { return nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 4)) }, points, points.ArgMax(1)},
		"attention": {func() nn.Layer {
			return nn.Sequential(nn.Embedding(5, 16), nn.MultiHeadAttention(16, 2, nn.Causal()), nn.LayerNorm(16), nn.Linear(16, 5))
		}, tokens, tokens.CumMax(1)},
	} {
		train := func(scope func(func() T) T) (loss float64) {
			tensor.Seed(3)
			model := c.build()
			opt := optim.Adam(nn.Params(model), 0.02)
			for range 60 {
				loss = scope(func() T { return opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(c.x), c.labels) }) }).Item()
			}
			return loss
		}
		if got, want := train(mixed), train(full); !(got < 0.1) || got == want || math.Abs(got-want) > 0.03 {
			t.Errorf("%s: the loss ends at %v in mixed precision, and at %v in full", name, got, want)
		}
	}
}
