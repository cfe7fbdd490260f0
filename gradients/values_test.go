package gradients_test

import (
	"fmt"
	"math/cmplx"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display/tapegraph"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// These values are those of the tests of TensorFlow's C gradients.
func TestKnownGradients(t *testing.T) { bothWays(t, testKnownGradients) }

func testKnownGradients(t *testing.T, way way) {
	two, m := floats(2), floats(1, 2, 3, 4).Reshape(2, 2)
	a := tensor.Arange(9).Add(1).As(tensor.Float32).Reshape(3, 3)
	b := a.Neg().Add(10)
	rows := func(values ...float32) T { return floats(values...).BroadcastTo(3, 3) }
	unary := func(f func(T) T) func(T, T) T { return func(x, _ T) T { return f(x) } }
	binary := func(f func(T, tensor.Operand) T) func(T, T) T { return func(x, y T) T { return f(x, y) } }
	crossEntropy := func(x T) T { return nn.CrossEntropy(x.Reshape(3, 3), tensor.Of([]int32{1, 0, 1})).Mul(3) }
	for name, c := range map[string]struct {
		f            func(x, y T) T
		x, y, dx, dy T
	}{
		"Add":           {binary(T.Add), two, floats(2), floats(1), floats(1)},
		"Sub":           {binary(T.Sub), two, floats(2), floats(1), floats(-1)},
		"Mul":           {binary(T.Mul), two, floats(7), floats(7), two},
		"DivNoNaN":      {binary(T.DivNoNaN), two, floats(2), floats(0.5), floats(-0.5)},
		"DivNoNaN by 0": {binary(T.DivNoNaN), two, floats(0), floats(0), floats(0)},
		"ReLU at 0":     {unary(T.ReLU), floats(0), floats(), floats(0), floats()},
		"Exp":           {unary(T.Exp), two, floats(), floats(7.3891), floats()},
		"Sqrt":          {unary(T.Sqrt), two, floats(), floats(0.35355), floats()},
		"Neg":           {unary(T.Neg), two, floats(), floats(-1), floats()},
		"Log1p":         {unary(T.Log1p), two, floats(), floats(0.33333), floats()},
		"ReLU":          {unary(T.ReLU), floats(1, 2, 3, -5, -4, -3, 2, 10, -1), floats(), floats(1, 1, 1, 0, 0, 0, 1, 1, 0), floats()},
		"bias":          {binary(T.Add), m, floats(2, 3), tensor.Ones(2, 2), floats(2, 2)},
		"MatMul":        {T.MatMul, m, floats(0.5, -1, 1, 1).Reshape(2, 2), floats(-0.5, 2, -0.5, 2).Reshape(2, 2), floats(4, 4, 6, 6).Reshape(2, 2)},
		"A B":           {T.MatMul, a, b, rows(24, 15, 6), rows(12, 15, 18).T()},
		"A B'":          {func(x, y T) T { return x.MatMul(y.T()) }, a, b, rows(18, 15, 12), rows(12, 15, 18)},
		"A' B":          {func(x, y T) T { return x.T().MatMul(y) }, a, b, rows(24, 15, 6).T(), rows(6, 15, 24).T()},
		"A' B'":         {func(x, y T) T { return x.T().MatMul(y.T()) }, a, b, rows(18, 15, 12).T(), rows(6, 15, 24)},
		"cross-entropy": {
			unary(crossEntropy), floats(1, 2, 3, -5, -4, -3, 2, 0, -1), floats(),
			floats(0.09003, -0.75527, 0.66524, -0.90997, 0.24473, 0.66524, 0.84379, -0.88580, 0.04201), floats(),
		},
	} {
		_, grads := in(way, func(x, y T) (T, []T) {
			return gradients.ValueAndGrad(func() T { return c.f(x, y) }, x, y)
		})(c.x, c.y)
		torchtest.Near(t, name+": dx", grads[0], c.dx, 1e-4)
		torchtest.Near(t, name+": dy", grads[1], c.dy, 1e-4)
	}
}

func TestSeveralTargets(t *testing.T) { bothWays(t, testSeveralTargets) }

func testSeveralTargets(t *testing.T, way way) {
	weight := tensor.Variable(tensor.Of([]int{10}))
	grads := in(way, func(x, y T) [][]T {
		tape := gradients.NewTape(gradients.Persistent())
		defer tape.Close()
		tape.Watch(x, y)
		targets := []T{x.Mul(2), x.Mul(y), x}
		expect(t, tensor.Try(func() { tape.Gradients(targets, []T{x}, nil) }), "Gradients: there are 1 seeds for 3 targets")
		expect(t, tensor.Try(func() { tape.Gradients([]T{x}, []T{floats(1, 2)}, nil) }), "Gradients: the seed is float32[2]")
		return [][]T{tape.Gradient(gradients.IdentityN(x, y)[1], x, y), tape.Gradients(targets, []T{floats(100), weight, nil}, []T{x, y})}
	})(floats(1), floats(1))
	expect(t, grads, "[[<nil> [1]] [[211] [10]]]")
}

func TestDescription(t *testing.T) {
	for name, options := range map[string][]gradients.Option{"plain": nil, "sizes": {gradients.KeepSizes()}, "persistent": {gradients.Persistent()}} {
		w := tensor.Variable(floats(3, 4))
		w.SetName("w")
		tape := gradients.NewTape(options...)
		hidden := gradients.Recompute(T.Neg)(w.Mul(2))
		tape.Gradient(hidden.Square().Sum(), w)
		if name != "persistent" {
			gone := weak.Make(raw.Inner(hidden))
			if runtime.GC(); gone.Value() != nil {
				t.Errorf("%s: a consumed tape holds a tensor", name)
			}
		}
		tape.Close()
		g := tapegraph.Of(tape)
		var labels []string
		for _, n := range g.Nodes[:5] {
			labels = append(labels, n.Label)
		}
		expect(t, labels, "[ReadVariable Mul Recompute Square Sum]")
		source, product := g.Values[g.Nodes[0].Inputs[0]], g.Nodes[1]
		expect(t, []any{source.Name, source.Spec, product.Inputs[0] == g.Nodes[0].Outputs[0], g.Values[product.Inputs[1]].Constant}, "[w float32[2] true true]")
		if name == "sizes" && !strings.HasSuffix(product.Position.File, "values_test.go") {
			t.Errorf("the product was made at %v", product.Position)
		}
		want := "true 40 20"
		if name == "plain" {
			want = "false 0 0"
		}
		expect(t, fmt.Sprintf("%v %.4g %.4g", source.Measured, source.Norm, g.Values[product.Outputs[0]].Norm), want)
	}
}

func TestComplexGradientsAreConjugated(t *testing.T) {
	bothWays(t, func(t *testing.T, way way) {
		z, other := tensor.Of([][]complex128{{1i}}), tensor.Of([][]complex128{{2 + 3i}})
		for want, f := range map[complex128]func(T) T{cmplx.Exp(-1i): T.Exp, 1 / (1 - 1i): T.Log1p, 2 - 3i: other.MatMul} {
			torchtest.Near(t, fmt.Sprint(want), in(way, gradients.Grad(f))(z), tensor.Of([][]complex128{{want}}), 1e-12)
		}
	})
}
