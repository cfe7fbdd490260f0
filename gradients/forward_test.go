package gradients_test

import (
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func slope(f func(T) T) func(T) T {
	return func(x T) T {
		_, dy := gradients.JVP(f, x, tensor.OnesLike(x))
		return dy
	}
}

// bothProducts returns u·(Jv) and (uJ)·v for an op's Jacobian J, and random u and v.
func bothProducts(op backend.Op, inputs []T) (forwards, backwards T) {
	random := func(x T) T {
		r := tensor.Randn(x.Shape()...).As(x.DType())
		if x.DType().Is(backend.Complexes) {
			return r.Add(tensor.Randn(x.Shape()...).As(x.DType()).Mul(1i))
		}
		return r
	}
	dot := func(a, b T) T { return a.Conj().Mul(b).Real().Sum().As(tensor.Float64) }
	tape, forward := gradients.NewTape(), gradients.NewAccumulator()
	var sources, tangents, targets, seeds []T
	for _, x := range inputs {
		if x.Trainable() {
			sources, tangents = append(sources, x), append(tangents, random(x))
			forward.Watch(x, tangents[len(tangents)-1])
		}
	}
	outputs := raw.ApplyAll(op, inputs...)
	forward.Close()
	forwards, backwards = tensor.Of(0.0), tensor.Of(0.0)
	for _, y := range outputs {
		if y.DType().Is(backend.Inexact) {
			targets, seeds = append(targets, y), append(seeds, random(y))
			if dy := forward.Tangent(y); dy != nil {
				forwards = forwards.Add(dot(seeds[len(seeds)-1], dy))
			}
		}
	}
	for i, grad := range tape.Gradients(targets, seeds, sources) {
		if grad != nil {
			backwards = backwards.Add(dot(grad, tangents[i]))
		}
	}
	return forwards, backwards
}

// For any u and v, u·(Jv) by forward mode must equal (uJ)·v by reverse mode.
func TestForwardModeOfEveryOp(t *testing.T) { bothWays(t, testForwardModeOfEveryOp) }

func testForwardModeOfEveryOp(t *testing.T, way way) {
	tensor.Seed(1)
	for _, def := range backend.Defs() {
		for i, sample := range opsample.For(def) {
			if testing.Short() && (i > 0 || way.traced) {
				break
			}
			for _, dtype := range []tensor.DType{tensor.Float64, tensor.Complex128} {
				call, ok := sample.With(dtype)
				if !ok || rules.Find(def).Backward == nil {
					continue
				}
				var inputs []T
				for i, spec := range call.In {
					inputs = append(inputs, tensor.Variable(raw.Public(eager.FromHost("test", devices.Host, spec, call.Data[i]))))
				}
				got, want := in(way, func() (T, T) { return bothProducts(call.Op, inputs) })()
				torchtest.Near(t, call.Op.String(), got, want, 1e-6)
			}
		}
	}
}

func TestModesNest(t *testing.T) { bothWays(t, testModesNest) }

func testModesNest(t *testing.T, way way) {
	x := tensor.Of([]float64{0.5, 2})
	// Softmax and CumProd have no forward rule. The function is x⁴ for each element.
	f := func(x T) T {
		return x.Unsqueeze(1).BroadcastTo(2, 4).CumProd(1).T().At(3).Mul(x.Unsqueeze(1).Softmax(1).Sum(1))
	}
	modes := []func(func(T) T) func(T) T{gradients.Grad, slope}
	for order := range 8 {
		torchtest.Near(t, "third derivative", in(way, modes[order&1](modes[order>>1&1](modes[order>>2](f))))(x), x.Mul(24), 1e-12)
	}
	confusing := func(x T) T { return x.Mul(slope(func(y T) T { return x.Add(y) })(x)) }
	expect(t, in(way, slope(confusing))(floats(5)), "[1]")
}

func TestAccumulator(t *testing.T) { bothWays(t, testAccumulator) }

func testAccumulator(t *testing.T, way way) {
	w := tensor.Variable(floats(5))
	expect(t, in(way, func(x T) []T {
		a := gradients.NewAccumulator()
		defer a.Close()
		a.Watch(x, floats(1))
		a.Watch(x, floats(1))
		expect(t, tensor.Try(func() { a.Watch(x, floats(1, 2)) }), "Watch: the tangent is float32[2]")
		expect(t, tensor.Try(func() { gradients.JVP(nil, x, x) }), "JVP: a function is nil")
		return []T{a.Tangent(x.Mul(w)), a.Tangent(w.Exp()), a.Tangent(gradients.Stop(x))}
	})(floats(3)), "[[10] <nil> <nil>]")
}

func TestAnAccumulatorKeepsNoDeadTangent(t *testing.T) {
	x, a := floats(3), gradients.NewAccumulator()
	defer a.Close()
	a.Watch(x, floats(1))
	tangent := weak.Make(a.Tangent(x.Exp()))
	for start := time.Now(); tangent.Value() != nil; runtime.GC() {
		if time.Since(start) > time.Minute {
			t.Fatal("the tangent of a dead tensor is kept")
		}
	}
}

func TestJacobianAndHessian(t *testing.T) { bothWays(t, testJacobianAndHessian) }

func testJacobianAndHessian(t *testing.T, way way) {
	jacobian, hessian := in(way, gradients.Jacobian), in(way, gradients.Hessian)
	x, m := floats(1, 2), floats(1, 2, 3, 4, 5, 6).Reshape(3, 2)
	torchtest.Near(t, "linear", jacobian(func(x T) T { return m.Mul(x).Sum(1) }, x), m, 0)
	f := func(x T) T { return x.At(0).Square().Mul(x.At(1).Pow(3)) }
	torchtest.Near(t, "Hessian", hessian(f, x), floats(16, 24, 24, 12).Reshape(2, 2), 1e-6)
	torchtest.Near(t, "of a Jacobian", jacobian(func(x T) T { return gradients.Jacobian(f, x) }, x), hessian(f, x), 1e-6)
	torchtest.Near(t, "flat", hessian(func(x T) T { return x.Sum() }, x), tensor.Zeros(2, 2), 0)
	for _, shape := range []tensor.Shape{{}, {0}, {2, 0}, {2, 1}} {
		if got := jacobian(T.Exp, tensor.Ones(shape...)).Shape(); !got.Equal(slices.Concat(shape, shape)) {
			t.Errorf("for shape %v, got %v", shape, got)
		}
	}
	y, dx := in(way, gradients.VJP)(T.Square, x, floats(1, 10))
	expect(t, []T{y, dx}, "[[1 4] [2 40]]")
	expect(t, tensor.Try(func() { jacobian(T.Exp, tensor.Ones(1<<20)) }), "Jacobian: no room for")
	expect(t, tensor.Try(func() { jacobian(T.Exp, tensor.Of(1i)) }), "Jacobian: needs real floats")
}
