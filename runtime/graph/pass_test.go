package graph_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func optimizedOps(f func(T) T) string {
	var names []string
	for _, n := range must(must(graph.Trace(f, tensor.Ones(64, 64))).Optimized()).Nodes()[1:] {
		names = append(names, n.Def().Op)
	}
	return strings.Join(names, " ")
}

func TestBuiltInPasses(t *testing.T) {
	for want, f := range map[string]func(T) T{
		"Sin":                    func(x T) T { x.Exp().Sum(); return x.Sin() },
		"Constant Mul":           func(x T) T { return x.Mul(tensor.Arange(64).Cos().Sum()) },
		"Tanh MatMul":            func(x T) T { return x.Tanh().MatMul(x.Tanh()) },
		"":                       func(x T) T { return x.Mul(1).Neg().Neg().T().T().Sub(0).Div(1).Reshape(-1).Reshape(64, 64) },
		"Constant Add":           func(x T) T { return x.Add(0) },
		"Constant FusedMatMul":   func(x T) T { y := x.MatMul(x).Add(1); return y.Sigmoid().Mul(y) },
		"Exp Sum Constant Fused": func(x T) T { y := x.Exp(); return y.Div(y.Sum()).Add(2) },
		"Constant RandomUniform": func(x T) T { tensor.Rand(2); return x },
		"Sum Exp Mul":            func(x T) T { return x.Mul(x.Sum(0).Exp()) },
	} {
		prints(t, optimizedOps(f), want)
	}
}

func TestUsersPasses(t *testing.T) {
	v := tensor.Variable(floats(0))
	f := traced(func(x T) T {
		v.AssignAdd(1)
		return graph.Cond(x.Greater(0), x.Abs, x.Neg).Abs()
	})
	same(t, "before", f(floats(3)), floats(3), 0)

	var seen []string
	pass := graph.Pass{Name: "square", DeviceType: "GPU", Disable: []string{"fuse"}}
	isError(t, graph.RegisterPass(pass), status.FailedPrecondition, "Optimize")
	pass.Optimize = func(f *graph.Function) (*graph.Function, error) {
		seen = append(seen, f.Outputs()[0].Spec().String())
		return f.Rewrite(func(g *graph.Graph, def graph.NodeDef) ([]graph.Output, error) {
			if def.Op != "Abs" {
				return nil, nil
			}
			return outputs{apply(g, "Square", def.Inputs...)}, nil
		})
	}
	defer graph.UnregisterPass(pass.Name)
	must(0, graph.RegisterPass(pass))
	same(t, "with a pass for another device", f(floats(3)), floats(3), 0)
	pass.DeviceType = "CPU"
	must(0, graph.RegisterPass(pass))
	same(t, "with the pass", f(floats(3)), floats(81), 0)
	prints(t, seen, "[float32[1] float32[1]]")
	prints(t, optimizedOps(func(x T) T { return x.Abs().Exp() }), "Square Exp")
	same(t, "updates", v, floats(3), 0)

	pass.Optimize = func(f *graph.Function) (*graph.Function, error) {
		return f.Rewrite(func(_ *graph.Graph, def graph.NodeDef) ([]graph.Output, error) {
			return map[string]outputs{"AssignAdd": {}}[def.Op], nil
		})
	}
	must(0, graph.RegisterPass(pass))
	fails(t, status.InvalidArgument, "preserve", func() { f(floats(3)) })
}

// BenchmarkTraceAndOptimize shows that the time grows in proportion to the graph.
func BenchmarkTraceAndOptimize(b *testing.B) {
	for _, nodes := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				graph.Compile(func(x T) T {
					for y, i := x, 0; i < nodes/5; i++ {
						x = x.Mul(float64(i)).Tanh().Add(y).Softmax(0)
					}
					return x
				})(tensor.Ones(4))
			}
		})
	}
}

// opsOf returns the names of the ops that f is optimised to, apart from its inputs and views.
func opsOf(f any, arguments ...any) (ops []string) {
	for _, n := range must(must(graph.Trace(f, arguments...)).Optimized()).Nodes() {
		if op := n.Def().Op; !slices.Contains([]string{"Input", "Constant", "ReadVariable", "Permute", "Reshape"}, op) {
			ops = append(ops, op)
		}
	}
	return ops
}

func TestAChainAfterAProductIsItsEpilogue(t *testing.T) {
	tensor.Seed(1)
	layer := func(x, w, bias, skip T) T { return x.MatMul(w).Add(bias).GELU().Mul(0.5).Add(skip) }
	for _, shapes := range [][3]tensor.Shape{
		{{130, 70}, {70, 600}, {600}}, {{3, 50, 300}, {300, 20}, {50, 1}}, {{2, 1, 40, 9}, {3, 9, 17}, {3, 1, 17}},
		{{3000, 40}, {40, 1}, {}}, {{2, 90}, {90, 2500}, {2500}}, {{50, 0}, {0, 50}, {50}}, {{46, 1<<14 + 5}, {1<<14 + 5, 46}, {46}},
	} {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			random := func(shape tensor.Shape) T { return tensor.Randn(shape...).As(dtype) }
			x, w, bias := random(shapes[0]), random(shapes[1]), random(shapes[2])
			skip := random(x.MatMul(w).T().Shape()).T()
			prints(t, opsOf(layer, x, w, bias, skip), "[FusedMatMul]")
			same(t, fmt.Sprint(shapes, dtype), graph.Compile(layer)(x, w, bias, skip), layer(x, w, bias, skip), 0)
		}
	}
	shown := func(x T) (T, T) { y := x.MatMul(x); return y, y.Tanh() }
	prints(t, opsOf(shown, tensor.Zeros(60, 60)), "[MatMul Tanh]")
}

func TestAProductReadsNarrowWeightsWithNoCast(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.BFloat16, tensor.Float16, tensor.Int8} {
		w := tensor.RandInt(9, 300, 64).As(dtype)
		layer := func(x T) T { return x.MatMul(w.T()).Mul(0.5) }
		if ops := optimizedOps(layer); strings.Contains(ops, "Cast") || !strings.Contains(ops, "FusedMatMul") {
			t.Errorf("%v: the ops are %s", dtype, ops)
		}
		x := tensor.RandInt(9, 64, 64).As(tensor.Float32)
		same(t, dtype.String(), graph.Compile(must(graph.Trace(layer, x)).Call)(x)[0], x.MatMul(w.As(tensor.Float32).T()).Mul(0.5), 0)
	}
}

func TestPoolingComesBeforeReLU(t *testing.T) {
	values := floats(float32(math.NaN()), float32(math.Copysign(0, -1)), 0, 0, -1, -2, -2, -3, -1, 1, 1, 2, float32(math.Inf(-1)))
	for i, options := range [][]nn.Option{nil, {nn.Stride(1)}, {nn.Padding(1)}} {
		pool := nn.MaxPool2D(2, options...)
		f := func(x, seed T) (T, T) {
			return gradients.VJP(func(x T) T { return pool.Forward(x.ReLU()) }, x, seed)
		}
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16} {
			x := values.Take(0, tensor.RandInt(values.Size(), 9, 6, 6, 11)).As(dtype)
			seed := tensor.RandnLike(pool.Forward(x))
			prints(t, opsOf(f, x, seed)[:2], []string{"[MaxPool ReLU]", "[ReLU MaxPool]"}[i/2])
			y, grad := graph.Compile(f)(x, seed)
			wantY, wantGrad := f(x, seed)
			same(t, "values, with their signs", y.Reciprocal(), wantY.Reciprocal(), 0)
			same(t, "gradient", grad, wantGrad, 0)
		}
	}
}
