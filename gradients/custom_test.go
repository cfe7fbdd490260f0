package gradients_test

import (
	"math"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestCustom(t *testing.T) { bothWays(t, testCustom) }

func testCustom(t *testing.T, way way) {
	passThrough := gradients.Custom(T.Exp, func(_, _, grad T) T { return grad })
	expect(t, in(way, gradients.Grad(passThrough))(floats(1)), "[1]")

	f := func(x T) T { return tensor.Of(math.Exp(2 * x.Item())) }
	if way.traced { // where no value can be read
		f = func(x T) T { return gradients.Stop(x).Mul(2).Exp() }
	}
	exp := gradients.Custom(f, func(_, y, grad T) T { return y.Mul(2).Mul(grad) })
	expect(t, in(way, func(x T) []T {
		return []T{gradients.Grad(gradients.Grad(exp))(x), slope(slope(exp))(x), slope(gradients.Grad(slope(exp)))(x)}
	})(tensor.Of(0.0)), "[4 4 8]")
}

func TestACustomRuleMayKeepItsTensors(t *testing.T) {
	var kept []T
	keeping := gradients.Custom(T.Neg, func(x, y, grad T) T {
		kept = []T{x, y, grad, grad.Neg()}
		return kept[3]
	})
	gradients.Grad(func(x T) T { return keeping(x.Add(1)).Mul(3) })(tensor.Ones(100, 100))
	expect(t, tensor.Stack(0, kept...).Mean(1, 2), "[2 -2 3 -3]")
}

func TestCustomOfSeveral(t *testing.T) { bothWays(t, testCustomOfSeveral) }

func testCustomOfSeveral(t *testing.T, way way) {
	f := gradients.CustomN(
		func(xs ...T) []T { return []T{xs[0].Mul(xs[1]), xs[0].Add(xs[1]), xs[0].ArgMax(0)} },
		func(c *gradients.Call) []T {
			return []T{c.Grads[0].Mul(c.Inputs[1]).Add(c.Grads[1]), c.Grads[0].Mul(c.Inputs[0]).Add(c.Grads[1])}
		})
	a, b := tensor.Variable(floats(1, 2)), tensor.Variable(tensor.Full(3.0))
	sum := func() T { return f(a, b)[0].Add(f(a, a)[1]) }
	expect(t, gradients.Check(sum, a, b), "<nil>")
	_, grads := in(way, func() (T, []T) { return gradients.ValueAndGrad(sum, a, b) })()
	expect(t, grads, "[[5 5] 3]")
}

func TestCustomRefusesSilentZeros(t *testing.T) { bothWays(t, testCustomRefusesSilentZeros) }

func testCustomRefusesSilentZeros(t *testing.T, way way) {
	w, x := tensor.Variable(floats(3)), floats(1)
	pass := func(_, _, grad T) T { return grad }
	try := func(f func(T) T, rule func(x, y, grad T) T, sources ...T) error {
		return tensor.Try(in(way, func() { gradients.ValueAndGrad(func() T { return gradients.Custom(f, rule)(x) }, sources...) }))
	}
	expect(t, try(func(y T) T { return y.Mul(w) }, pass, x), "<nil>")
	expect(t, try(func(y T) T { return y.Mul(gradients.Stop(w)) }, pass, x, w), "<nil>")
	expect(t, try(func(y T) T { return y.Mul(w) }, pass, w), "Custom: the function uses a variable or watched tensor")
	expect(t, try(func(T) T { return x }, pass, x), "Custom: the function uses a variable or watched tensor")
	expect(t, try(T.Exp, func(T, T, T) T { return floats(1, 2) }, x), "Custom: the gradient rule returned float32[2] for input 0")
	expect(t, try(func(T) T { return nil }, pass, x), "Custom: the function returned a nil tensor")
}

func TestRecomputeGivesTheSameGradients(t *testing.T) {
	bothWays(t, testRecomputeGivesTheSameGradients)
}

func testRecomputeGivesTheSameGradients(t *testing.T, way way) {
	var w, calls T
	reset := func() T {
		tensor.Seed(1)
		w, calls = tensor.Variable(tensor.Randn(100, 100).Mul(0.1)), tensor.Variable(tensor.Ones())
		return tensor.Randn(100, 100)
	}
	run := func(wrap func(func(T) T) func(T) T, x T) []T {
		tape := gradients.NewTape(gradients.Persistent())
		defer tape.Close()
		tape.Watch(x)
		captured := x.Sin()
		inner := wrap(func(x T) T {
			calls.AssignAdd(0.5)
			var mask T
			var group sync.WaitGroup
			group.Go(func() { mask = tensor.RandLike(x).Greater(0.5) })
			group.Wait()
			return x.MatMul(w).Mul(mask).Mul(calls).Tanh()
		})
		outer := wrap(func(y T) T { return inner(inner(y).Add(captured)).Mul(tensor.RandnLike(y)).Add(x) })
		var y T
		tensor.OnDevice("CPU:1", func() { y = outer(outer(x)).Square().Mean() })
		w.Assign(0)
		first := tape.Gradient(y, x, w)
		second := tape.Gradient(first[1].Square().Sum(), x, w)
		_, tangent := gradients.JVP(outer, x, x)
		return []T{y, first[0].Mul(1e3), first[1].Mul(10), second[0].Mul(1e3), second[1], tangent, calls, tensor.Rand(3)}
	}
	got := in(way, run)(gradients.Recompute, reset())
	for i, want := range run(func(f func(T) T) func(T) T { return f }, reset()) {
		torchtest.Near(t, "result "+string(rune('0'+i)), got[i], want, 1e-4)
	}
}

func TestRecomputeKeepsNoIntermediate(t *testing.T) {
	var hidden weak.Pointer[tensor.Tensor]
	block := gradients.Recompute(func(x T) T {
		h := x.Exp()
		hidden = weak.Make(h)
		return h.Square()
	})
	grad := gradients.Grad(func(x T) T {
		y := block(x)
		if runtime.GC(); hidden.Value() != nil {
			t.Error("the intermediate value is still held")
		}
		return y
	})
	expect(t, grad(floats(0)), "[2]")
}

func TestRecomputeNoticesAChangedFunction(t *testing.T) {
	bothWays(t, testRecomputeNoticesAChangedFunction)
}

func testRecomputeNoticesAChangedFunction(t *testing.T, way way) {
	other := tensor.Variable(floats(1))
	for want, second := range map[string]func(x T) T{
		"returned other shapes": func(x T) T { return x.Sum() },
		"no longer uses":        func(x T) T { return x },
		"drew other random":     tensor.RandLike,
		"read other variables":  func(x T) T { return x.Mul(other) },
	} {
		err := tensor.Try(func() {
			in(way, gradients.Grad(func(x T) T {
				f := func(y T) T { return y.Mul(x) }
				defer func() { f = second }()
				return gradients.Recompute(func(y T) T { return f(y) })(x)
			}))(floats(1))
		})
		expect(t, err, "Recompute: called again for the backward pass, the function "+want)
	}
}
