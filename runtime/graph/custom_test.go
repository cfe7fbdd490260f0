package graph_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func first(f *graph.Function) func(T) T { return func(x T) T { return f.Call(x)[0] } }

var roundThrough = gradients.Custom((*tensor.Tensor).Round, func(x, _, grad T) T { return grad.Mul(x) })

func TestATraceKeepsCustomGradients(t *testing.T) {
	plain := func(x T) T { return roundThrough(x).Square() }
	branching := func(x T) T { return graph.Cond(x.Sum().Greater(0), func() T { return plain(x) }, x.Neg) }
	x := floats(0.7, 1.7)
	for _, f := range []func(T) T{plain, branching} {
		fn := must(graph.Trace(f, x))
		rewritten := must(fn.Rewrite(func(*graph.Graph, graph.NodeDef) ([]graph.Output, error) { return nil, nil }))
		for name, g := range map[string]func(T) T{
			"traced": first(fn), "batched": first(must(graph.TraceBatched(f, floats(1, 2, 3)))),
			"traced again": first(must(graph.Trace(first(fn), x))), "rewritten": first(rewritten),
		} {
			same(t, name, gradients.Grad(g)(x), floats(1.4, 6.8), 1e-6)
			same(t, name+", compiled", graph.Compile(gradients.Grad(g))(x), floats(1.4, 6.8), 1e-6)
			same(t, name+", second", gradients.Grad(gradients.Grad(g))(x), gradients.Grad(gradients.Grad(f))(x), 1e-6)
			_, tangent := gradients.JVP(g, x, floats(1, 1))
			same(t, name+", forward", tangent, floats(1.4, 6.8), 1e-6)
		}
	}
}

func TestAGradientNodeFollowsACustomRuleOnEveryCall(t *testing.T) {
	slope := 2
	fn := must(graph.Trace(gradients.Custom((*tensor.Tensor).Round, func(_, _, grad T) T { return grad.Mul(slope) }), floats(0)))
	g := new(graph.Graph)
	x := must(g.Add(graph.NodeDef{Op: "Input", Attrs: map[string]any{"spec": fn.Inputs()[0].Spec()}})).Outputs()
	y := must(g.Add(graph.NodeDef{Op: "Call", Inputs: x, Attrs: map[string]any{"function": fn}})).Outputs()
	call := graph.Compile(must(g.Function("slope", x, must(g.AddGradients("", y, x)))).Call)
	for ; slope < 5; slope++ {
		same(t, "slope", call(floats(1))[0], floats(float32(slope)), 0)
	}
}

func TestATracedCustomRuleRefusesWhatItsFunctionCaptured(t *testing.T) {
	w, x := tensor.Variable(floats(2)), floats(3)
	fn := must(graph.Trace(gradients.Custom(func(x T) T { return x.Mul(w) }, func(_, _, grad T) T { return grad }), x))
	same(t, "by the input", gradients.Grad(first(fn))(x), floats(1), 0)
	fails(t, status.FailedPrecondition, "not among its inputs", func() { gradients.ValueAndGrad(func() T { return fn.Call(x)[0] }, w) })
}

func TestASavedCustomGradientIsAnError(t *testing.T) {
	x := floats(0.7, 1.7)
	loaded := reloaded(t, must(graph.Trace(roundThrough, x)))
	for _, f := range []*graph.Function{loaded, reloaded(t, loaded), reloaded(t, must(graph.Trace(first(loaded), x)))} {
		same(t, "value", f.Call(x)[0], floats(1, 2), 0)
		fails(t, status.FailedPrecondition, "is not saved", func() { gradients.Grad(first(f))(x) })
	}
	same(t, "a saved gradient", reloaded(t, must(graph.Trace(gradients.Grad(roundThrough), x))).Call(x)[0], x, 0)
}
