package graph_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// BenchmarkTinyStep is cmd/bench's mlp_step with next to no arithmetic. The difference
// between its two forms is what it costs to run a step's Go code on every call.
func BenchmarkTinyStep(b *testing.B) {
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	model := nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4))
	opt := optim.Adam(nn.Params(model), 1e-3)
	x, y := tensor.Randn(2, 4), tensor.RandInt(4, 2)
	step := func(xs ...T) []T {
		return []T{opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(xs[0]), xs[1]) })}
	}
	for name, f := range map[string]func(...T) []T{"Go": step, "graph": must(graph.Trace(step, x, y)).Call} {
		b.Run(name, func(b *testing.B) {
			compiled := graph.Compile(f)
			for b.Loop() {
				compiled(x, y)
			}
		})
	}
}
