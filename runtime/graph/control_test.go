package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// traced returns f as a compiled call of its graph, which has both sides of each branch.
func traced(f func(T) T) func(T) T {
	var call func(...T) []T
	return func(x T) T {
		if call == nil {
			call = graph.Compile(must(graph.Trace(f, x)).Call)
		}
		return call(x)[0]
	}
}

func TestWhileOnIntegers(t *testing.T) {
	simple := func(a, b T) []T {
		return graph.While(func(s ...T) T { return s[0].Less(s[1]) }, func(s ...T) []T { return []T{s[0].Add(s[1]).Add(1), s[1]} }, a, b)
	}
	nested := func(a, b T) []T {
		return graph.While(func(s ...T) T { return s[0].Less(6) }, func(s ...T) []T {
			inner := graph.While(func(s ...T) T { return s[0].Less(3) }, func(s ...T) []T { return []T{s[0].Add(2), s[1].Add(1)} }, s...)
			return []T{s[0].Add(inner[1]), inner[1]}
		}, a, b)
	}
	for _, c := range []struct {
		f    func(a, b T) []T
		a, b int32
		want string
	}{{simple, -9, 2, "[3 2]"}, {simple, 2, 5, "[8 5]"}, {simple, 7, 5, "[7 5]"}, {nested, 0, 0, "[8 3]"}} {
		for _, f := range []func(a, b T) []T{c.f, graph.Compile(c.f), func(a, b T) []T { return graph.Compile(must(graph.Trace(c.f, a, b)).Call)(a, b) }} {
			if got := fmt.Sprint(f(tensor.Of(c.a), tensor.Of(c.b))); got != c.want {
				t.Errorf("from %d and %d: got %s, want %s", c.a, c.b, got, c.want)
			}
		}
	}
}

func TestControlFlowGradients(t *testing.T) {
	w, c := tensor.Variable(tensor.Of(1.3)), tensor.Of(0.7)
	count := func(x T) T {
		return graph.While(func(s ...T) T { return s[0].Less(10) }, func(s ...T) []T { return []T{s[0].Add(1)} }, x)[0]
	}
	same(t, "counting", traced(gradients.Grad(count))(floats(0)), floats(1), 0)

	f := func(x T) T {
		return graph.While(func(s ...T) T { return s[0].Abs().Less(5) }, func(s ...T) []T {
			y := graph.Cond(s[0].Greater(0), func() T { return s[0].Sqrt().Mul(w).Add(s[0]) }, func() T { return s[0].Mul(x).Mul(c).Add(1) })
			return []T{y, s[1].Add(1)}
		}, x, tensor.Of(0))[0].Mul(x)
	}
	bySource := func(source T) func(T) T {
		return func(x T) T {
			_, grads := gradients.ValueAndGrad(func() T { return f(x) }, source)
			return grads[0]
		}
	}
	for name, g := range map[string]func(T) T{
		"value": f, "first": gradients.Grad(f), "third": gradients.Grad(gradients.Grad(gradients.Grad(f))),
		"by a variable": bySource(w), "by a captured tensor": bySource(c), "recomputed": gradients.Grad(gradients.Recompute(f)),
		"forward": func(x T) T { _, dy := gradients.JVP(f, x, c); return dy },
	} {
		compiled, whole := graph.Compile(g), traced(g)
		for _, x := range []float64{0.5, -1.5, 7, -0.2} {
			w.AssignAdd(0.01)
			same(t, fmt.Sprint(name, " at ", x), compiled(tensor.Of(x)), g(tensor.Of(x)), 1e-12)
			same(t, fmt.Sprint(name, ", traced, at ", x), whole(tensor.Of(x)), g(tensor.Of(x)), 1e-12)
		}
	}
}

func TestOnlyTheChosenBranchHasEffects(t *testing.T) {
	v := tensor.Variable(floats(0))
	f := traced(func(x T) T {
		before := v.Mul(100)
		graph.CondN(x.Greater(0), func() []T { v.AssignAdd(x); return nil }, func() []T { return nil })
		return before.Add(v)
	})
	for _, step := range [][2]float32{{2, 2}, {-1, 202}, {3, 205}} {
		same(t, "sum", f(floats(step[0])), floats(step[1]), 0)
	}
}

func TestDrawsInADifferentiatedBranch(t *testing.T) {
	g := gradients.Grad(func(x T) T {
		return graph.Cond(x.Greater(0), func() T { return x.Mul(tensor.Rand(1)) }, x.Neg)
	})
	isError(t, errorOf(graph.Trace(g, floats(1))), status.Unimplemented, "draws random numbers")
	tensor.Seed(1)
	got := graph.Compile(g)(floats(1))
	tensor.Seed(1)
	same(t, "gradient", got, g(floats(1)), 0)
}

func TestControlFlowMisuse(t *testing.T) {
	run := func(f func(T) T) func() { return func() { traced(f)(floats(1)) } }
	always := func(s ...T) T { return s[0].Sum().Less(9) }
	fails(t, status.InvalidArgument, "one bool", run(func(x T) T { return graph.Cond(x, x.Neg, x.Neg) }))
	fails(t, status.InvalidArgument, "the second bool[1]", run(func(x T) T { return graph.Cond(x.IsNaN(), x.Neg, x.IsNaN) }))
	fails(t, status.InvalidArgument, "at least one", func() { graph.While(always, func(s ...T) []T { return s }) })
	grow := func(x T) T {
		return graph.While(always, func(s ...T) []T { return []T{tensor.Concat(0, s[0], s[0])} }, x)[0]
	}
	fails(t, status.InvalidArgument, "the body returns float32[2]", run(grow))
	fails(t, status.InvalidArgument, "the body returns float32[2]", func() { grow(floats(1)) })
	fails(t, status.FailedPrecondition, "no value outside", run(func(x T) (leaked T) {
		graph.Cond(x.IsNaN(), func() T { leaked = x.Neg(); return x }, x.Neg)
		return leaked
	}))
}

func TestWhatNoBranchDependsOnHasNoGradient(t *testing.T) {
	f := func(x, y T) []T {
		tape := gradients.NewTape()
		tape.Watch(x, y)
		z := graph.Cond(x.Greater(0), func() T { return x.Mul(gradients.Stop(y)) }, func() T { return tensor.Where(y.Less(0), x, 1) })
		state := graph.While(func(s ...T) T { return s[0].Less(y) }, func(s ...T) []T { return []T{s[0].Mul(2), s[1].Mul(s[0])} }, z, y)
		return tape.Gradient(state[0], x, y)
	}
	prints(t, []any{f(floats(0.5), floats(3)), graph.Compile(f)(floats(0.5), floats(3))}, "[[[6] <nil>] [[6] <nil>]]")
	prints(t, must(graph.Trace(f, floats(0), floats(0))).Call(floats(0.5), floats(3)), "[[6]]")
}

// The slope of the root is infinite at 0, and eagerly is never asked for.
func TestAnUntakenBranchMakesNoNaN(t *testing.T) {
	f := func(x T) T {
		root := x.Sqrt().Mul(2)
		inner := graph.Cond(x.Greater(0), root.Exp, x.Sin)
		return graph.Cond(x.Less(5), inner.Square, x.Cos)
	}
	for name, g := range map[string]func(T) T{
		"first": gradients.Grad(f), "second": gradients.Grad(gradients.Grad(f)), "recomputed": gradients.Grad(gradients.Recompute(f)),
	} {
		compiled := traced(g)
		for _, x := range []float64{0, -1, 2, 1e9} {
			same(t, fmt.Sprint(name, " at ", x), compiled(tensor.Of(x)), g(tensor.Of(x)), 1e-12)
		}
	}
}

// Eagerly the test for nil skips the update, and with it the decay. A trace would keep both.
func TestAssignRefusesAnUntakenBranchsGradient(t *testing.T) {
	w := tensor.Variable(floats(1, 2))
	for name, update := range map[string]func(grad T){
		"Assign":    func(grad T) { w.Assign(w.Mul(0.9).Sub(grad)) },
		"AssignAdd": func(grad T) { w.AssignAdd(grad.Mul(-0.1)) },
	} {
		_, err := graph.Trace(func(x T) {
			tape := gradients.NewTape()
			y := graph.Cond(x.Greater(0), func() T { return w.Sum() }, func() T { return x.Sum() })
			if grad := tape.Gradient(y, w)[0]; grad != nil {
				update(grad)
			}
		}, floats(1))
		if err == nil || !strings.Contains(err.Error(), "ValueAndGrad") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestApplyRefusesWhatWasAddedToAnUntakenBranchsGradient(t *testing.T) {
	w, shared := tensor.Variable(floats(1, 2)), tensor.Variable(floats(3, 4))
	opt := optim.SGD([]T{w, shared}, 0.1)
	trace := func(change func(g []T)) error {
		_, err := graph.Trace(func(x T) {
			tape := gradients.NewTape()
			y := graph.Cond(x.Greater(0), func() T { return w.Mul(shared).Sum() }, func() T { return x.Sum() })
			grads := tape.Gradient(y.Add(shared.Sum()), w, shared)
			change(grads)
			opt.Apply(grads)
		}, floats(1))
		return err
	}
	for name, change := range map[string]func([]T){
		"decay":         func(g []T) { g[0] = g[0].Add(w.Mul(0.1)) },
		"decay, scaled": func(g []T) { g[0] = g[0].Add(w).Clip(-1, 1).Mul(2) },
		"sign":          func(g []T) { g[0] = g[0].Sign() },
		"a branch":      func(g []T) { g[0] = graph.Cond(g[0].L2Norm().Greater(1), g[0].Neg, g[0].Abs) },
	} {
		if err := trace(change); err == nil || !strings.Contains(err.Error(), "WeightDecay") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	err := trace(func(g []T) {
		norm := g[0].L2Norm().Add(g[1].L2Norm())
		g[0], g[1] = g[0].Div(norm).Clip(-1, 1), g[1].Div(norm).Add(shared)
	})
	if err != nil {
		t.Error("clipping by the norm of all:", err)
	}
}

func TestAnOptimiserSkipsTheParametersOfAnUntakenBranch(t *testing.T) {
	for _, way := range []string{"whole", "zeros", "clipped"} {
		train := func(compile func(func(T) T) func(T) T) T {
			params := []T{tensor.Variable(floats(1)), tensor.Variable(floats(2)), tensor.Variable(floats(3))}
			opt := optim.AdamW(params, 0.1, optim.ClipNorm(1))
			step := compile(func(x T) T {
				loss := func(int) T {
					return graph.Cond(x.Greater(0), x.Mul(params[0]).Square, func() T { return x.Mul(params[1]) }).Mul(params[2])
				}
				switch way {
				case "whole":
					return opt.Accumulate(2, loss)
				case "clipped":
					tape := gradients.NewTape()
					grads := tape.Gradient(loss(0), params...)
					for i, grad := range grads {
						if grad != nil {
							grads[i] = grad.Div(2).Clip(-3, 3)
						}
					}
					opt.Apply(grads)
					return x
				}
				value, grads := gradients.ValueAndGrad(func() T { return loss(0) }, params...)
				opt.Apply(grads)
				return value
			})
			for _, x := range []float32{1, 2, -1, -2, 3} {
				step(floats(x))
			}
			return tensor.Concat(0, params...)
		}
		want := train(func(f func(T) T) func(T) T { return f })
		same(t, "compiled", train(graph.Compile), want, 0)
		same(t, "traced", train(traced), want, 0)
	}
}
