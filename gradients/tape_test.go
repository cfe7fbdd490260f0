package gradients_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	os.Exit(m.Run())
}

func floats(values ...float32) T { return tensor.Of(values) }

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.HasPrefix(text, want) {
		t.Errorf("got %s, want %s", text, want)
	}
}

func TestSources(t *testing.T) { bothWays(t, testSources) }

func testSources(t *testing.T, way way) {
	w, unused, unwatched := tensor.Variable(tensor.Full(3.0)), tensor.Variable(tensor.Ones()), tensor.Full(2.0)
	expect(t, way.run(func() []T {
		tape := gradients.NewTape()
		inner := w.Mul(w).Mul(unwatched)
		y := inner.Mul(5)
		grads := tape.Gradient(y, w, unused, unwatched, inner, y, w)
		expect(t, tensor.Try(func() { tape.Gradient(y, w) }), "Gradient: the tape has already given")
		return grads
	}), "[60 <nil> <nil> 5 1 60]")
	expect(t, way.run(func() []T { return gradients.NewTape().Gradient(w, w) }), "[1]")
	expect(t, in(way, gradients.Grad(func(T) T { return w }))(floats(1, 2)), "[0 0]")
	expect(t, tensor.Try(func() { in(way, gradients.Grad(T.Exp))(tensor.Arange(2)) }), "Grad: int64 values have no gradient")
	expect(t, len(scope.Current().Handlers), "0")
}

func TestPersistentTape(t *testing.T) { bothWays(t, testPersistentTape) }

func testPersistentTape(t *testing.T, way way) {
	w := tensor.Variable(tensor.Full(3.0))
	expect(t, way.run(func() []T {
		tape := gradients.NewTape(gradients.Persistent())
		y := w.Pow(3)
		slope := tape.Gradient(y, w)[0]
		tape.Close()
		w.Assign(100) // the tape has the value that was used
		return slices.Concat(tape.Gradient(y, w), tape.Gradient(slope, w), tape.Gradient(w.Exp(), w))
	}), "[27 18 <nil>]")
}

func TestNestedGradsKeepTheirVariablesApart(t *testing.T) {
	bothWays(t, testNestedGradsKeepTheirVariablesApart)
}

func testNestedGradsKeepTheirVariablesApart(t *testing.T, way way) {
	f := func(x T) T { return x.Mul(gradients.Grad(func(y T) T { return x.Add(y) })(x)) }
	expect(t, in(way, gradients.Grad(f))(floats(5)), "[1]")
	expect(t, in(way, gradients.Grad(gradients.Grad(gradients.Grad(T.Sin))))(floats(0)), "[-1]")
}

func TestGoroutinesAreRecorded(t *testing.T) { bothWays(t, testGoroutinesAreRecorded) }

func testGoroutinesAreRecorded(t *testing.T, way way) {
	f := func(x T) T {
		parts := make([]T, 4)
		var group sync.WaitGroup
		for i := range parts {
			group.Go(func() { parts[i] = x.Mul(i).Square() })
		}
		group.Wait()
		return tensor.Concat(0, parts...)
	}
	expect(t, in(way, gradients.Grad(f))(floats(1)), "[28]")
}

func TestUserTensorsOutliveTheBackwardPass(t *testing.T) {
	var seen T
	grad := gradients.Grad(func(x T) T {
		seen = x.Add(1).Square()
		return seen.T().Mul(seen)
	})(tensor.Ones(100, 100))
	expect(t, []T{seen.Mean(), grad.Mean()}, "[4 32]")
}

func TestMissingRuleIsAnError(t *testing.T) { bothWays(t, testMissingRuleIsAnError) }

func testMissingRuleIsAnError(t *testing.T, way way) {
	negate := backend.NewOp("Fused", backend.Program{Inputs: 1, Steps: []backend.Step{{Op: "Neg", DType: tensor.Float32, Args: []int{0}}}})
	grad := gradients.Grad(func(x T) T { return raw.Apply(negate, x) })
	expect(t, tensor.Try(func() { in(way, grad)(floats(1)) }), "Fused: this op has no gradient rule")
	expect(t, len(scope.Current().Handlers), "0")
}

func TestCheckInFloat32(t *testing.T) {
	a, b := tensor.Variable(floats(1, 2, 0.001, 4).Reshape(2, 2)), tensor.Variable(floats(0.5, -1, 1, 1).Reshape(2, 2))
	expect(t, gradients.Check(func() T { return a.Log().MatMul(b).Tanh() }, a, b), "<nil>")
	expect(t, gradients.Check(func() T { return a.Add(gradients.Stop(a).Mul(0.05)) }, a), "Check: the gradient by element 0")
	expect(t, a.Flatten(), "[1 2 0.001 4]")
}

// The pass writes over the gradients that only it holds.
func TestAGradientThatIsKeptIsNotWrittenOver(t *testing.T) {
	x, seed := tensor.Variable(tensor.Full(0.5, 5000)), tensor.Full(3.0, 5000)
	tape := gradients.NewTape()
	between := x.Tanh()
	y := between.Exp().Add(x).Add(x).Neg()
	grads := tape.Gradients([]*tensor.Tensor{y}, []*tensor.Tensor{seed}, []*tensor.Tensor{x, between})
	tanh := math.Tanh(0.5)
	for i, want := range []float64{-3 * (math.Exp(tanh)*(1-tanh*tanh) + 2), -3 * math.Exp(tanh), 3} {
		if got := append(grads, seed)[i].At(-1).Item(); math.Abs(got-want) > 1e-5 {
			t.Errorf("value %d is %v, want %v", i, got, want)
		}
	}
}
