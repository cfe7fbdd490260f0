package gradients_test

import (
	"math"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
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

func TestRecomputeIgnoresWhatChangesAfterwards(t *testing.T) {
	bothWays(t, testRecomputeIgnoresWhatChangesAfterwards)
}

func testRecomputeIgnoresWhatChangesAfterwards(t *testing.T, way way) {
	calls := 0
	f := func(x T) T {
		scale, data, captured, square := 1.0, []float32{1}, x, false
		block := gradients.Recompute(func(y T) T {
			if calls++; square {
				y = y.Square()
			}
			return y.Mul(scale).Mul(tensor.Of(data)).Add(captured)
		})
		y := block(x) // 2x
		scale, data[0], captured, square = 2, 3, x.Mul(5), true
		y = block(y) // 24x² + 5x
		scale, data[0], captured, square = 100, 100, nil, false
		return y
	}
	expect(t, in(way, func(x T) []T { return []T{gradients.Grad(f)(x), gradients.Grad(gradients.Grad(f))(x)} })(floats(1)), "[[53] [48]]")
	expect(t, calls, "4")
}

func TestRecomputeReplaysDrawsOfSeveralGoroutines(t *testing.T) {
	var parts [8]T
	noisy := gradients.Recompute(func(x T) T {
		var group sync.WaitGroup
		for i := range parts {
			group.Go(func() { parts[i] = tensor.RandLike(x).Mul(x).Mul(i) })
		}
		group.Wait()
		return tensor.Stack(0, parts[:]...).Sum(0)
	})
	y, dx := gradients.VJP(noisy, tensor.Ones(50), tensor.Ones(50))
	torchtest.Near(t, "the slope of a linear function", dx, y, 1e-5)
}

func TestRecomputeAroundOtherRules(t *testing.T) { bothWays(t, testRecomputeAroundOtherRules) }

func testRecomputeAroundOtherRules(t *testing.T, way way) {
	round := gradients.Custom(T.Round, func(_, _, grad T) T { return grad.Mul(10) })
	for name, f := range map[string]func(T) T{
		"Custom":   func(x T) T { return round(x.Square()).Mul(x) },
		"Grad":     func(x T) T { return gradients.Grad(T.Sin)(x.Square()) },
		"JVP":      slope(T.Tanh),
		"identity": func(x T) T { return x },
		"constant": func(T) T { return floats(1, 2) },
		"inner captures": func(x T) T {
			h := x.Exp()
			return gradients.Recompute(func(y T) T { return y.Mul(h).Mul(x) })(x.Sin())
		},
		"mixed precision": func(x T) T {
			return mixedPrecision(func() T { return x.MatMul(tensor.Full(1.003, 2, 2)) }).As(tensor.Float32).Mul(x)
		},
	} {
		x := floats(0.3, 1.7)
		torchtest.Near(t, name, in(way, gradients.Grad(gradients.Recompute(f)))(x), gradients.Grad(f)(x), 1e-6)
	}
	both := gradients.RecomputeN(func(xs ...T) []T { return []T{xs[0].Mul(xs[1].Square()), xs[2].Add(1)} })
	expect(t, in(way, gradients.Grad(func(x T) T { return both(x, x, tensor.Arange(2))[0] }))(floats(2)), "[12]")
}
