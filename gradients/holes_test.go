package gradients_test

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const incomplete = "the derivative would be incomplete"

// startPool returns a function that runs its argument on a goroutine that starts now.
func startPool(t *testing.T) func(func() T) T {
	jobs, results := make(chan func() T), make(chan T)
	t.Cleanup(func() { close(jobs) })
	go func() {
		for job := range jobs {
			results <- job()
		}
	}()
	return func(job func() T) T {
		jobs <- job
		return <-results
	}
}

func TestWorkOnAnOlderGoroutineIsAnError(t *testing.T) {
	onPool, w := startPool(t), tensor.Variable(floats(3))
	for name, f := range map[string]func(x T) T{
		"of the source":       func(x T) T { return onPool(x.Square).Add(x) },
		"of a result":         func(x T) T { return onPool(x.Exp().Square).Add(x) },
		"the target itself":   func(x T) T { return onPool(x.Square) },
		"through many ops":    func(x T) T { return onPool(func() T { return x.Reshape(1, 1).MatMul(w).Tanh().Sum().Mul(2) }).Add(x) },
		"there and back":      func(x T) T { return onPool(onPool(x.Square).Add(1).Sin).Add(x) },
		"under another tape":  func(x T) T { return onPool(func() T { return gradients.Grad(T.Sin)(x) }).Add(x) },
		"in forward mode":     func(x T) T { return onPool(func() T { return slope(T.Exp)(x) }).Add(x) },
		"inside Recompute":    gradients.Recompute(func(x T) T { return onPool(x.Exp().Square).Add(x) }),
		"captured, Recompute": func(x T) T { return gradients.Recompute(func(y T) T { return onPool(x.Square).Add(y) })(x) },
		"under pprof.Do": func(x T) (y T) {
			pprof.Do(context.Background(), pprof.Labels("part", "square"), func(context.Context) { y = x.Square() })
			return y.Add(x)
		},
	} {
		t.Run(name, func(t *testing.T) {
			needReport(t, func() { gradients.Grad(f)(floats(1)) }, incomplete)
			needReport(t, func() { gradients.Grad(gradients.Grad(f))(floats(1)) }, incomplete)
			needReport(t, func() { gradients.JVP(f, floats(1), floats(1)) }, incomplete)
			needReport(t, func() { gradients.ValueAndGrad(func() T { return f(w) }, w) }, incomplete)
			needReport(t, func() { optim.SGD([]T{w}, 1).Minimize(func() T { return f(w) }) }, incomplete)
			expect(t, w, "[3]")
		})
	}
}

func TestACompiledFunctionOnAnOlderGoroutineIsAnError(t *testing.T) {
	onPool, w := startPool(t), tensor.Variable(floats(3))
	scaled := graph.Compile(func(x T) T { return x.Mul(w) })
	scaled(floats(1))
	needReport(t, func() {
		gradients.ValueAndGrad(func() T { return onPool(func() T { return scaled(floats(1)) }).Add(w) }, w)
	}, incomplete)
	needReport(t, func() {
		gradients.Grad(func(x T) T { return onPool(func() T { return scaled(x) }).Add(x) })(floats(1))
	}, incomplete)
}

func TestATensorKeptFromASegmentIsNoSilentConstant(t *testing.T) { bothWays(t, testKeptTensor) }

func testKeptTensor(t *testing.T, way way) {
	var kept T
	for _, keep := range []func(x, y T) T{func(x, _ T) T { return x.Add(1) }, func(_, y T) T { return y }} {
		exp := func(x T) T {
			y := x.Exp()
			kept = keep(x, y) // 1 at 0, either way
			return y
		}
		custom := gradients.Custom(exp, func(_, _, grad T) T { return grad.Mul(kept) })
		stopped := gradients.Custom(exp, func(_, _, grad T) T { return grad.Mul(gradients.Stop(kept)) })
		for _, first := range []func(func(T) T) func(T) T{gradients.Grad, slope} {
			expect(t, in(way, first(custom))(floats(0)), "[1]")
			for _, second := range []func(func(T) T) func(T) T{gradients.Grad, slope} {
				needReport(t, func() { in(way, second(first(custom)))(floats(0)) }, incomplete, "kept from inside Custom")
				expect(t, in(way, second(first(stopped)))(floats(0)), "[0]")
			}
		}
		withSideLoss := func(x T) T { return gradients.Recompute(exp)(x).Add(kept) }
		needReport(t, func() { in(way, gradients.Grad(withSideLoss))(floats(0)) }, incomplete, "RecomputeN")
	}
}

func TestAnOlderGoroutineMayDoWhatNeedsNoGradient(t *testing.T) {
	onPool := startPool(t)
	w, teacher := tensor.Variable(floats(3)), tensor.Variable(floats(2))
	var earlier T
	gradients.ValueAndGrad(func() T {
		earlier = onPool(func() T { return w.Sub(1) })
		return w
	}, w)
	pass := func(_, _, grad T) T { return grad }
	for name, two := range map[string]func() T{
		"data":             func() T { return onPool(func() T { return floats(1).Add(1) }) },
		"another model":    func() T { return onPool(func() T { return teacher.Mul(1) }) },
		"its result":       func() T { return onPool(teacher.Neg().Abs) },
		"Stop there":       func() T { return onPool(func() T { return gradients.Stop(w).Sub(1) }) },
		"Stop here":        func() T { return gradients.Stop(onPool(func() T { return w.Sub(1) })) },
		"a comparison":     func() T { return onPool(func() T { return w.Greater(0).As(tensor.Float32).Mul(2) }) },
		"evaluation":       func() T { onPool(w.Square).Add(w); return floats(2) },
		"from before":      func() T { return earlier },
		"used again there": func() T { return onPool(func() T { return earlier.Mul(teacher).Div(2) }) },
		"inside Custom":    func() T { return gradients.Custom(func(x T) T { return onPool(x.Abs) }, pass)(teacher) },
		"inside Recompute": func() T { return gradients.Recompute(func(x T) T { return onPool(teacher.Abs).Mul(x) })(floats(1)) },
	} {
		t.Run(name, func(t *testing.T) {
			_, grads := gradients.ValueAndGrad(func() T { return w.Mul(two()) }, w)
			expect(t, grads, "[[2]]")
			a := gradients.NewAccumulator()
			defer a.Close()
			a.Watch(w, floats(1))
			expect(t, a.Tangent(w.Mul(two())), "[2]")
		})
	}
}

func TestGoroutinesTrainAtOnce(t *testing.T) {
	tensor.Seed(1)
	x, encoder := tensor.Randn(8, 4), nn.Linear(4, 4)
	round := gradients.Custom(T.Round, func(_, _, grad T) T { return grad })
	start := nn.State(nn.Linear(4, 4))
	train := func() T {
		layer := nn.Linear(4, 4)
		if err := nn.SetState(layer, start); err != nil {
			t.Error(err)
		}
		opt := optim.Adam(nn.Params(layer), 0.01)
		for range 30 {
			opt.Minimize(func() T {
				runtime.Gosched()
				h := round(gradients.Recompute(layer.Forward)(encoder.Forward(x)))
				return h.Add(gradients.Grad(layer.Forward)(x)).Add(slope(layer.Forward)(x)).Square().Mean()
			})
		}
		return gradients.Stop(layer.Weight)
	}
	want := train()
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			if err := tensor.Try(func() { torchtest.Near(t, "the weights", train(), want, 0) }); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestAForgottenTapeEnds(t *testing.T) {
	w := tensor.Variable(floats(1))
	kept := gradients.NewTape()
	gradients.NewTape()
	gradients.NewAccumulator().Watch(w, floats(1))
	handlers := scope.Current().Handlers
	square := w.Square()
	for deadline := time.Now().Add(time.Minute); !handlers[1].Closed() || !handlers[2].Closed(); runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("what nothing refers to is still open")
		}
	}
	expect(t, kept.Gradient(square.Mul(w), w), "[[3]]")
	later := weak.Make(w.Exp())
	if runtime.GC(); later.Value() != nil {
		t.Error("a later result is still held")
	}
}

func TestATapeMustBeStarted(t *testing.T) {
	needReport(t, func() { new(gradients.Tape).Watch(floats(1)) }, "gradients.NewTape")
	needReport(t, func() { new(gradients.Accumulator).Tangent(floats(1)) }, "gradients.NewAccumulator")
}
