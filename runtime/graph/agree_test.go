package graph_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// TestEveryOpAndItsDerivativesTrace compares each op's samples, and their first and second
// derivatives, with the eager ones, which package cpu checks against finite differences.
func TestEveryOpAndItsDerivativesTrace(t *testing.T) {
	for _, def := range backend.Defs() {
		if def.Writes != nil || def.Name == "ReadVariable" {
			continue
		}
		for _, sample := range opsample.For(def) {
			for _, dtype := range []tensor.DType{tensor.Float64, tensor.Int32, tensor.Float16, tensor.Complex128}[:fewer(4, 1)] {
				call, ok := sample.With(dtype)
				if !ok {
					continue
				}
				var inputs []T
				for i, spec := range call.In {
					inputs = append(inputs, raw.Public(eager.FromHost("test", devices.Host, spec, call.Data[i])))
				}
				f := func(xs []T) []T { return raw.ApplyAll(call.Op, xs...) }
				if rules.Find(def).Backward != nil && dtype.Real() == tensor.Float64 {
					f = withGradients(withGradients(f))
				}
				var want []T
				if tensor.Try(func() { want = f(inputs) }) != nil {
					continue // the sample has a value that the op refuses in this dtype
				}
				for i, got := range graph.Compile(f)(inputs) {
					same(t, fmt.Sprint(call.Op, call.In, " result ", i), got, want[i], 0)
				}
			}
		}
	}
}

// withGradients returns f, with the gradients of its results' squares after those.
func withGradients(f func([]T) []T) func([]T) []T {
	return func(xs []T) []T {
		tape := gradients.NewTape()
		var sources, targets []T
		for _, x := range xs {
			if x.DType().Is(backend.Inexact) {
				sources = append(sources, x)
			}
		}
		tape.Watch(sources...)
		results := f(xs)
		for _, y := range results {
			if y.DType().Is(backend.Inexact) {
				targets = append(targets, y.Square())
			}
		}
		for _, grad := range tape.Gradients(targets, nil, sources) {
			if grad != nil {
				results = append(results, grad)
			}
		}
		return results
	}
}

// randomProgram returns a function of square matrices that uses what each pass looks for.
func randomProgram(seed uint64, v T) func([]T) []T {
	return func(xs []T) []T {
		r, side := rand.New(rand.NewPCG(seed, 0)), xs[0].Dim(0)
		values := append([]T{}, xs...)
		pick := func() T { return values[max(0, len(values)-1-int(r.ExpFloat64()*2))] }
		number := func() float64 { return []float64{0, math.Copysign(0, -1), 1, -1, 0.3}[r.IntN(5)] }
		for range 5 + r.IntN(40) {
			x, y, n := pick(), pick(), number()
			choices := []func() T{
				func() T { return x.Add(y) }, func() T { return x.Sub(y) }, func() T { return x.Mul(y) }, func() T { return x.Maximum(y) },
				func() T { return x.Add(n) }, func() T { return x.Sub(n) }, func() T { return x.Mul(n) }, func() T { return x.Div(n) },
				x.Neg, x.Neg().Neg, x.Tanh, x.Sigmoid, x.GELU, x.ReLU, x.T, x.T().T,
				func() T { return tensor.Where(x.Less(y), x, n) },
				func() T { return x.As(tensor.Float16) }, func() T { return x.As(tensor.Float64) }, func() T { return x.As(tensor.Float32) },
				func() T { return x.Reshape(-1).Reshape(side, side) },
				func() T { return x.Sub(y.MaxKeep(0).Exp()) },
				func() T { return x.Add(tensor.Arange(side).Mul(n).Cos()) },
				func() T { return x.Tanh().MatMul(y.Tanh()) },
				func() T { return x.Mul(tensor.RandLike(x)) },
				func() T { return x.Add(v) },
				func() T { v.Assign(x.Tanh()); return y.Mul(v) },
				func() T { return gradients.Stop(x) },
			}
			values = append(values, choices[r.IntN(len(choices))]())
		}
		return []T{values[len(values)-1], pick(), values[r.IntN(len(values))]}
	}
}

func unoptimised(f func([]T) []T) func([]T) []T {
	return func(xs []T) []T {
		outputs := []ir.Output{ir.OutputOf(raw.Inner(xs[0])), ir.OutputOf(raw.Inner(xs[1]))}
		traced, _ := trace.Record(func(xs []*eager.Tensor) []*eager.Tensor { return raw.Inners(f(raw.Publics(xs))) }, outputs)
		return raw.Publics(exec.NewProgram(traced, nil).Run(raw.Inners(xs)))
	}
}

func TestRandomProgramsAgree(t *testing.T) {
	for seed := range fewer[uint64](120, 15) {
		side := []int{3, 3, 3, 4, 50}[seed%5]
		run := func(transform func(func([]T) []T) func([]T) []T) (results []T) {
			tensor.Seed(seed)
			v := tensor.Variable(tensor.Randn(side, side))
			f := randomProgram(seed, v)
			if seed%2 == 0 {
				f = withGradients(f)
			}
			f = transform(f)
			for range 2 {
				results = append(results, f([]T{tensor.Randn(side, side), tensor.Randn(side, side).Round()})...)
			}
			return append(results, v)
		}
		want := run(func(f func([]T) []T) func([]T) []T { return f })
		for name, got := range map[string][]T{"traced": run(unoptimised), "optimised": run(graph.Compile)} {
			for i := range want {
				a, b := got[i].Float64s(), want[i].Float64s()
				if got[i].DType() != want[i].DType() || !got[i].Shape().Equal(want[i].Shape()) {
					t.Fatalf("seed %d, %s, result %d: got %+v, want %+v", seed, name, i, got[i], want[i])
				}
				for j := range b {
					if math.Float64bits(a[j]) != math.Float64bits(b[j]) && (!math.IsNaN(a[j]) || !math.IsNaN(b[j])) {
						t.Fatalf("seed %d, %s, result %d, element %d: got %v, want %v", seed, name, i, j, a[j], b[j])
					}
				}
			}
		}
	}
}

// randomFlow returns a function of branches and loops, with values whose slopes are not finite where they go unused.
func randomFlow(seed uint64) func(x, y T) T {
	return func(x, y T) T {
		var build func(seed uint64, depth int, values ...T) T
		build = func(seed uint64, depth int, values ...T) T {
			r := rand.New(rand.NewPCG(seed, 1))
			for range 3 {
				a, b, left, right := values[r.IntN(len(values))], values[len(values)-1], r.Uint64(), r.Uint64()
				choices := []func() T{
					func() T { return a.Mul(b).Sin() }, func() T { return a.Sub(b) }, func() T { return gradients.Stop(b).Add(a) },
					func() T {
						root := a.Sqrt()
						return graph.Cond(a.Greater(0.01), func() T { return build(left, depth+1, root, b) }, func() T { return build(right, depth+1, b) })
					},
					func() T {
						return graph.While(func(s ...T) T { return s[0].Less(1) }, func(s ...T) []T {
							return []T{s[0].Add(0.9), s[2], build(left, depth+1, a, s[1]).Tanh()}
						}, b.Cos().Mul(1.5), a, b)[1]
					},
				}
				values = append(values, choices[r.IntN(len(choices)-2*(depth/2))]())
			}
			return values[len(values)-1]
		}
		return build(seed, 0, x, y)
	}
}

func TestRandomBranchesAndLoopsAgree(t *testing.T) {
	for seed := range fewer[uint64](8, 2) {
		f := func(x, y T) []T {
			var grads []T
			value, second := gradients.ValueAndGrad(func() (value T) {
				value, grads = gradients.ValueAndGrad(func() T { return randomFlow(seed)(x, y) }, x, y)
				return value.Add(grads[0].Mul(grads[1]))
			}, x, y)
			_, tangent := gradients.JVP(func(x T) T { return randomFlow(seed)(x, y) }, x, y)
			return []T{value, grads[0], grads[1], second[0], second[1], tangent}
		}
		loaded := reloaded(t, must(graph.Trace(f, tensor.Of(0.0), tensor.Of(1.0))))
		compiled, both := graph.Compile(f), graph.Compile(loaded.Call)
		tensor.Seed(seed)
		for range 3 {
			x, y := tensor.Randn().As(tensor.Float64), tensor.Randn().As(tensor.Float64)
			want := tensor.Stack(0, f(x, y)...)
			for name, got := range map[string][]T{"compiled": compiled(x, y), "loaded": loaded.Call(x, y), "loaded and compiled": both(x, y)} {
				same(t, fmt.Sprint("seed ", seed, ", ", name), tensor.Stack(0, got...), want, 1e-9)
			}
		}
	}
}
