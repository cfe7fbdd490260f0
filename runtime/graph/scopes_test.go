package graph_test

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestCompiledCodeFollowsMixedPrecision(t *testing.T) {
	x := tensor.Randn(4, 4)
	f := gradients.Grad(func(x T) (y T) {
		tensor.FullPrecision(func() { y = x.MatMul(x) })
		return y.MatMul(x).Softmax(0).Square()
	})
	compiled := graph.Compile(f)
	for range 2 {
		same(t, "full", compiled(x), f(x), 0)
		tensor.MixedPrecision(func() { same(t, "mixed", compiled(x), f(x), 0) })
	}
	inside := func(x T) (y T) {
		tensor.MixedPrecision(func() { y = f(x) })
		return y
	}
	same(t, "a scope inside", graph.Compile(inside)(x), inside(x), 0)
}

func TestFindNaNSeesIntoCompiledCode(t *testing.T) {
	f := graph.Compile(gradients.Grad(func(x T) T { return x.Sqrt().Mul(2) }))
	f(floats(0))
	gradients.FindNaN(true)
	defer gradients.FindNaN(false)
	if err := tensor.Try(func() { f(floats(0)) }); err == nil || !strings.Contains(err.Error(), "Sqrt: its gradient made the first Inf") {
		t.Errorf("got %v", err)
	}
}
