package gradients_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type mapper = func(func(T) T) func(T) T

// loop is what Vmap must agree with.
func loop(f func(T) T) func(T) T {
	return func(xs T) T {
		rows := make([]T, xs.Dim(0))
		for i := range rows {
			rows[i] = f(xs.At(i))
		}
		return tensor.Stack(0, rows...)
	}
}

func needClose(t *testing.T, what string, got, want T) {
	t.Helper()
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-4*(1+math.Abs(b)) }
	if got.DType() != want.DType() || got.Device() != want.Device() || !got.Shape().Equal(want.Shape()) || !slices.EqualFunc(got.Float64s(), want.Float64s(), near) {
		t.Errorf("%s is\n%v\nwant\n%v", what, got, want)
	}
}

func TestVmapNests(t *testing.T) {
	tensor.Seed(1)
	xs, w := tensor.Randn(5, 3), tensor.Variable(tensor.Randn(3, 3))
	f := func(x T) T { return w.MatMul(x).Tanh().Mul(x.Softmax(0)) }
	byW := func(f func() T) T {
		_, grads := gradients.ValueAndGrad(f, w)
		return grads[0]
	}
	doubled := gradients.Custom((*tensor.Tensor).Sin, func(x, _, grad T) T { return grad.Mul(x).Mul(2) })
	for name, use := range map[string]func(vmap mapper) T{
		"of Grad":   func(vmap mapper) T { return vmap(gradients.Grad(f))(xs) },
		"in Grad":   func(vmap mapper) T { return gradients.Grad(vmap(f))(xs) },
		"between":   func(vmap mapper) T { return gradients.Grad(vmap(gradients.Grad(f)))(xs) },
		"of JVP":    func(vmap mapper) T { return vmap(slope(f))(xs) },
		"in JVP":    func(vmap mapper) T { return slope(vmap(f))(xs) },
		"Hessian":   func(vmap mapper) T { return vmap(func(x T) T { return gradients.Hessian(f, x) })(xs) },
		"Jacobian":  func(vmap mapper) T { return gradients.Jacobian(vmap(f), xs) },
		"a weight":  func(vmap mapper) T { return vmap(func(x T) T { return byW(func() T { return f(x) }) })(xs) },
		"constant":  func(vmap mapper) T { return vmap(func(T) T { return w })(xs) },
		"variables": func(vmap mapper) T { return byW(func() T { return vmap(f)(w) }) },
		"tangents": func(vmap mapper) T {
			return vmap(func(v T) T { _, dy := gradients.JVP(f, xs.At(0), v); return dy })(xs)
		},
		"itself": func(vmap mapper) T {
			return vmap(func(a T) T { return vmap(func(b T) T { return f(a).Sub(b).L2Norm() })(xs.Slice(0, 0, 4)) })(xs)
		},
		"in Compile": func(vmap mapper) T {
			compiled := graph.Compile(vmap(gradients.Grad(f)))
			compiled(xs.Neg())
			return compiled(xs)
		},
		"of Compile": func(vmap mapper) T { return vmap(graph.Compile(f))(xs) },
		"in Trace": func(vmap mapper) T {
			traced, err := graph.Trace(vmap(func(x T) T { return doubled(f(x)) }), xs)
			if err != nil {
				t.Fatal(err)
			}
			return gradients.Grad(func(xs T) T { return traced.Call(xs)[0] })(xs)
		},
		"Custom inside":  func(vmap mapper) T { return vmap(gradients.Grad(doubled))(xs) },
		"Custom outside": func(vmap mapper) T { return gradients.Grad(vmap(vmap(doubled)))(xs) },
		"Custom forward": func(vmap mapper) T { return slope(vmap(doubled))(xs) },
		"Recompute":      func(vmap mapper) T { return byW(func() T { return vmap(gradients.Recompute(f))(xs) }) },
		"Recompute that captures an example": func(vmap mapper) T {
			return gradients.Grad(vmap(func(x T) T { return gradients.Recompute(func(w T) T { return w.MatMul(x).Sin() })(w) }))(xs)
		},
		"negative indices": func(vmap mapper) T {
			return gradients.Grad(vmap(func(x T) T { return x.Take(0, x.ArgMax(0).Sub(3)).Square() }))(xs)
		},
		"a loop in Grad": func(vmap mapper) T {
			conv := func(k T) T { return xs.Reshape(1, 5, 3, 1).Conv(k.Reshape(1, 1, 3, 1), nil, tensor.Window{}).Square() }
			return gradients.Grad(vmap(conv))(xs)
		},
		"scopes": func(vmap mapper) T {
			return vmap(func(x T) (y T) {
				tensor.OnDevice("CPU:1", func() { tensor.MixedPrecision(func() { y = w.MatMul(x) }) })
				return y
			})(xs)
		},
		"FindNaN": func(vmap mapper) T {
			gradients.FindNaN(true)
			defer gradients.FindNaN(false)
			return vmap(gradients.Grad(func(x T) T { return x.Mul(0).L2Norm() }))(xs)
		},
	} {
		needClose(t, name, use(gradients.Vmap), use(loop))
	}
}

func perSampleGradients(model nn.Layer) func(...T) []T {
	params := nn.Params(model)
	return gradients.VmapN(func(example ...T) []T {
		_, grads := gradients.ValueAndGrad(func() T {
			return nn.CrossEntropy(model.Forward(example[0].Unsqueeze(0)), example[1].Unsqueeze(0))
		}, params...)
		return grads
	})
}

func TestPerSampleGradientsOfLayers(t *testing.T) {
	tensor.Seed(2)
	for name, test := range map[string]struct {
		model nn.Layer
		x     T
	}{
		"cnn": {nn.Sequential(nn.Conv2D(1, 2, 3), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(8, 3)), tensor.Randn(4, 4, 4, 1)},
		"transformer": {nn.Sequential(
			nn.Embedding(7, 4), nn.LayerNorm(4), nn.MultiHeadAttention(4, 2, nn.Causal()), nn.GELU(), nn.Flatten(), nn.Linear(20, 3),
		), tensor.RandInt(7, 4, 5)},
		"lstm": {nn.Sequential(nn.LSTM(2, 3), nn.Flatten(), nn.Linear(9, 3)), tensor.Randn(4, 3, 2)},
	} {
		y := tensor.RandInt(3, 4)
		got := perSampleGradients(test.model)(test.x, y)
		for row := range 4 {
			_, want := gradients.ValueAndGrad(func() T {
				return nn.CrossEntropy(test.model.Forward(test.x.Slice(0, row, row+1)), y.Slice(0, row, row+1))
			}, nn.Params(test.model)...)
			for i := range want {
				needClose(t, name, got[i].At(row), want[i])
			}
		}
	}
}

func TestVmapWithPyTorch(t *testing.T) {
	torchtest.Compare(t, "torch.func.vmap(torch.func.grad(lambda x: (b @ x).tanh().sum()))(a)", func(in ...T) T {
		return gradients.Vmap(gradients.Grad(func(x T) T { return in[1].MatMul(x).Tanh() }))(in[0])
	}, tensor.Randn(5, 3), tensor.Randn(2, 3))
}

func TestVmapKeepsTheRandomNumbersOfRecompute(t *testing.T) {
	noisy := func(x T) T { return x.Mul(tensor.RandLike(x)).Mul(tensor.Perm(3)) }
	ones := tensor.Ones(4, 3)
	for name, slopes := range map[string]func(f func(T) T) T{
		"inside":  func(f func(T) T) T { return gradients.Vmap(gradients.Grad(f))(ones) },
		"outside": func(f func(T) T) T { return gradients.Grad(gradients.Vmap(f))(ones) },
		"around the backward pass": func(f func(T) T) T {
			tape, x := gradients.NewTape(), tensor.Ones(3)
			tape.Watch(x)
			y := f(x)
			return gradients.Vmap(func(seed T) T { return tape.Gradients([]T{y}, []T{seed}, []T{x})[0] })(ones)
		},
	} {
		tensor.Seed(3)
		want := slopes(noisy)
		tensor.Seed(3)
		needClose(t, name, slopes(gradients.Recompute(noisy)), want)
	}
}

func TestVmapRefusesWhatALoopWouldDoOtherwise(t *testing.T) {
	xs, count := tensor.Ones(2, 3), tensor.Variable(tensor.Zeros())
	tape := gradients.NewTape()
	defer tape.Close()
	var kept T
	gradients.Vmap(func(x T) T { kept = x; return x })(xs)
	for want, f := range map[string]func(x T) T{
		"has no one value":       func(x T) T { return x.Mul(x.Sum().Item()) },
		"each example of a Vmap": func(x T) T { return x.Add(kept) },
		"changes a variable":     func(x T) T { count.AssignAdd(1); return x },
		"SetTraining":            func(x T) T { return nn.BatchNorm(1).Forward(x.Unsqueeze(1)) },
		"start recording inside": func(x T) T { return tape.Gradient(x.Mul(count), count)[0] },
		"[3] and [2]":            func(x T) T { return x.Add(tensor.Ones(2)) },
		"out of range":           func(x T) T { return x.Take(0, x.Mul(3).As(tensor.Int64)) },
		"no first axis":          func(x T) T { return gradients.Vmap(slope(nil))(x.Sum()) },
		"differ in their number": func(x T) T { return gradients.VmapN(gradients.IdentityN)(x, xs)[0] },
		"returned a nil":         func(T) T { return nil },
	} {
		if err := tensor.Try(func() { gradients.Vmap(f)(xs) }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
	if count.Item() != 0 {
		t.Error("a refused update was made")
	}
}

func TestJacobianInBlocksAndRowByRow(t *testing.T) {
	x := tensor.Arange(1500).As(tensor.Float32) // which takes two blocks
	needClose(t, "the diagonal", gradients.Jacobian((*tensor.Tensor).Square, x).Sum(0), x.Mul(2))
	inGo := gradients.Custom((*tensor.Tensor).Neg, func(_, _, grad T) T { return tensor.Of(grad.Float32s()).Neg() })
	needClose(t, "a rule in plain Go", gradients.Jacobian(inGo, tensor.Ones(2)), tensor.Eye(2).Neg())
}
