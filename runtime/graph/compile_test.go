package graph_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// countPlans counts the graphs that are optimised until the test ends.
func countPlans(t *testing.T) *int {
	t.Helper()
	plans := new(int)
	must(0, graph.RegisterPass(graph.Pass{Name: "count", DeviceType: "CPU", Optimize: func(f *graph.Function) (*graph.Function, error) {
		*plans++
		return f, nil
	}}))
	t.Cleanup(func() { graph.UnregisterPass("count") })
	return plans
}

func TestPlansOnceForTheSameOps(t *testing.T) {
	plans := countPlans(t)
	f := graph.Compile(func(x, y T, power int) T { return x.Add(y).Pow(power) })
	a, b := floats(1, 2), floats(3, 4)
	for i, step := range []struct {
		x, y         T
		power, plans int
	}{
		{a, b, 3, 1}, {b, a, 3, 1}, {a, b, 4, 2}, {a, b, 5, 2}, {a, a, 3, 3}, {floats(1), b, 3, 4},
		{a.As(tensor.Float64), b, 3, 5}, {a, b.To("CPU:1"), 3, 6}, {a.Flip(0), b, 3, 6},
	} {
		same(t, fmt.Sprint("call ", i), f(step.x, step.y, step.power), step.x.Add(step.y).Pow(step.power), 0)
		if *plans != step.plans {
			t.Fatalf("call %d: there are %d plans, want %d", i, *plans, step.plans)
		}
	}
}

func TestTreesOfArgumentsAndResults(t *testing.T) {
	type pair struct {
		sum, none T
		count     int
	}
	f := graph.Compile(func(named map[string]T, scale any, rest ...T) (pair, []T) {
		return pair{sum: named["a"].Sub(named["b"]).Mul(scale), count: len(rest)}, append([]T{rest[0].Neg()}, nil)
	})
	for i := range 3 {
		x := floats(float32(i))
		p, list := f(map[string]T{"b": floats(1), "a": x}, floats(2), x.Add(1), nil)
		if p.sum.Item() != float64(2*i-2) || p.none != nil || p.count != 2 || list[0].Item() != float64(-i-1) || list[1] != nil {
			t.Fatalf("call %d gave %v and %v", i, p, list)
		}
	}
	adder := func(n int) func(T) T { return func(x T) T { return x.Add(n) } }
	apply := graph.Compile(func(f func(T) T, x T) T { return f(x) })
	for n := range 3 {
		same(t, "closures of one code", apply(adder(n), floats(0)), floats(float32(n)), 0)
	}
	xs := []T{floats(1)}
	bump := graph.Compile(func(xs []T) { xs[0] = xs[0].Add(1) })
	bump(xs)
	bump(xs)
	same(t, "a changed argument", xs[0], floats(3), 0)
}

func TestVariablesAreLiveAndResultsKeepTheirValues(t *testing.T) {
	f := graph.Compile(func(v, x T) (before, after T) {
		before = v.Reshape(1)
		v.AssignAdd(x)
		return before, v.Reshape(1)
	})
	v, w := tensor.Variable(floats(0)), tensor.Variable(floats(10))
	var results []float64
	var kept []T
	for _, variable := range []T{v, v, w, v} {
		before, after := f(variable, floats(1))
		kept = append(kept, before, after)
	}
	for _, x := range kept {
		results = append(results, x.Item())
	}
	if want := []float64{0, 1, 1, 2, 10, 11, 2, 3}; !slices.Equal(results, want) {
		t.Errorf("got %v, want %v", results, want)
	}
}

// train takes steps with all that can change between them, and returns what can be seen of that.
func train(compile func(func(x, y T) T) func(x, y T) T) (seen []T, steps []string) {
	tensor.Seed(3)
	first, inner := nn.Linear(6, 8), nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.3), nn.GELU())
	rest := nn.Sequential(nn.BatchNorm(8), nn.Dropout(0.2), nn.Linear(8, 3))
	model := []nn.Layer{first, inner, rest}
	opt := optim.AdamW(nn.Params(model), 0.01, optim.ClipNorm(0.5))
	step := compile(func(x, y T) T {
		return opt.Minimize(func() T {
			return nn.CrossEntropy(rest.Forward(gradients.Recompute(inner.Forward)(first.Forward(x))), y)
		})
	})
	for i := range 16 {
		switch i {
		case 2:
			opt.SetRate(0.1)
		case 4:
			private.Of(opt).Observe(optstate.Observer{After: func(s optstate.Step) {
				steps, seen = append(steps, fmt.Sprint(s.Number, s.Rate)), append(seen, s.Loss, s.Grads[2].Sum())
			}})
		case 6, 8:
			nn.SetTraining(model, i == 8)
		case 10, 12:
			first.Weight.SetTrainable(i == 12)
		case 14:
			nn.To(model, "CPU:1")
		}
		seen = append(seen, step(tensor.Randn(5, 6), tensor.RandInt(3, 5)))
	}
	return append(seen, nn.Params(model)...), steps
}

func TestATrainingStepAgreesWithEager(t *testing.T) {
	want, wantSteps := train(func(f func(x, y T) T) func(x, y T) T { return f })
	got, gotSteps := train(graph.Compile)
	if !slices.Equal(gotSteps, wantSteps) || len(gotSteps) != 12 {
		t.Fatalf("observers saw %v, want %v", gotSteps, wantSteps)
	}
	for i := range want {
		same(t, fmt.Sprint("value ", i), got[i], want[i], 0)
	}
}

func TestNestsAndDifferentiates(t *testing.T) {
	cube := graph.Compile(func(x T) T { return x.Mul(x).Mul(x) })
	second := graph.Compile(gradients.Grad(graph.Compile(gradients.Grad(cube))))
	for _, x := range []float32{2, 3} {
		same(t, "value", cube(floats(x)), floats(x*x*x), 0)
		same(t, "second", second(floats(x)), floats(6*x), 0)
		same(t, "third", gradients.Grad(second)(floats(x)), floats(6), 0)
	}
	x := floats(2)
	stopped := graph.Compile(gradients.Stop)(x)
	_, grads := gradients.ValueAndGrad(func() T { return stopped.Mul(x) }, x)
	same(t, "by a result that equals its argument", grads[0], floats(2), 0)
}

func TestSeveralGoroutines(t *testing.T) {
	total := tensor.Variable(floats(0))
	f := graph.Compile(func(x T) T { total.AssignAdd(1); return x.Square().Sum() })
	var group sync.WaitGroup
	for n := range 8 {
		group.Go(func() {
			for range 50 {
				if got := f(tensor.Full(2.0, n%3+1)).Item(); got != float64(4*(n%3+1)) {
					t.Errorf("goroutine %d got %v", n, got)
				}
			}
		})
	}
	group.Wait()
	same(t, "calls", total, floats(400), 0)
}

func TestMisuse(t *testing.T) {
	run := func(f func(T) T) func() { return func() { graph.Compile(f)(floats(1)) } }
	fails(t, status.OutOfRange, "compile_test.go, line", run(func(x T) T { return x.Take(0, x.As(tensor.Int64)) }))
	var leaked T
	late := graph.Compile(func(x T, stores bool) T {
		if y := x.Neg(); stores {
			leaked = y
		}
		return x
	})
	late(floats(1), false)
	late(floats(1), true)
	for _, use := range []func(){
		func() { leaked.Neg() }, func() { leaked.Reshape(1, 1) }, func() { leaked.Item() }, func() { tensor.Variable(leaked) },
		run(func(x T) T { return x.Add(leaked) }),
	} {
		fails(t, status.FailedPrecondition, "no value outside", use)
	}
	if text := leaked.String(); text != "<traced float32[1]>" {
		t.Errorf("a symbol prints as %s", text)
	}
	fails(t, status.InvalidArgument, "not int", func() { graph.Compile(3) })
	fails(t, status.InvalidArgument, "nil", func() { graph.Compile[func()](nil) })
}

func TestATracedFunctionHasNoValues(t *testing.T) {
	v := tensor.Variable(floats(1))
	for text, f := range map[string]func(T) T{
		"compile_test.go, line": func(x T) T { x.Item(); return x },
		"graph.Cond":            func(x T) T { return x.Mul(v.Item()) },
		"graph.While":           func(x T) T { return x.Mul(v.Float32s()[0]) },
		"cannot make variables": tensor.Variable,
	} {
		isError(t, errorOf(graph.Trace(f, floats(1))), status.FailedPrecondition, text)
	}
}

func TestSetEager(t *testing.T) {
	graph.SetEager(true)
	defer graph.SetEager(false)
	var stored T
	plans := countPlans(t)
	graph.Compile(func(x T) { stored = x.Neg() })(floats(3))
	same(t, "value", stored, floats(-3), 0)
	prints(t, *plans, "0")
}

func TestFrequentPlanningWarnsOnceAndTheCacheIsBounded(t *testing.T) {
	plans := countPlans(t)
	var stored T
	f := graph.Compile(func(x T) T { stored = x.Abs(); return x.Neg() })
	text := warnings(t, func() {
		for n := range 100 {
			f(tensor.Ones(n))
			same(t, "stored", stored, tensor.Ones(n), 0)
		}
	})
	if strings.Count(text, "warning") != 1 || !strings.Contains(text, "(float32[9])") || !strings.Contains(text, "compile_test.go, line") {
		t.Errorf("the warning is %q", text)
	}
	f(tensor.Ones(99)) // which replaces a provisional plan
	f(tensor.Ones(99))
	f(tensor.Ones(36))
	if f(tensor.Ones(35)); *plans != 102 {
		t.Errorf("made %d plans, want the last 64 to be kept", *plans)
	}
}
