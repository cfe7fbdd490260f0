package rules_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

// TestEveryRule demands a gradient rule or an exemption of every op, and compares
// the rule's first and, unless the run is short, second derivatives with finite differences.
func TestEveryRule(t *testing.T) {
	defer alloc.Poison.Store(alloc.Poison.Swap(true))
	for _, def := range backend.Defs() {
		t.Run(def.Name, func(t *testing.T) {
			rule := rules.Find(def)
			if (rule.Backward == nil) == (rule.Exemption == "") {
				t.Fatal("needs either a gradient rule or an exemption, in internal/core/rules")
			}
			if rule.Backward == nil {
				return
			}
			if len(opsample.For(def)) == 0 {
				t.Fatal("no sample: add one in internal/testkit/opsample")
			}
			for i, sample := range opsample.For(def) {
				checked := false
				for _, dtype := range []backend.DType{backend.Float64, backend.Complex128} {
					if call, ok := sample.With(dtype); ok {
						checked = true
						checkDerivatives(t, call)
					}
				}
				if !checked {
					t.Errorf("the shape rule accepts sample %d in neither Float64 nor Complex128", i)
				}
			}
		})
	}
}

func TestConformUndoesBroadcastingPromotionAndPlacement(t *testing.T) {
	grad := rules.Conform(tensor.Ones(4, 2, 3).As(tensor.Float64), tensor.Zeros(2, 1).To("CPU:1"))
	if got := fmt.Sprintf("%v %v %v %v", grad.Shape(), grad.Float64s(), grad.DType(), grad.Device()); got != "[2 1] [12 12] float32 CPU:1" {
		t.Error("got", got)
	}
	// A running sum in BFloat16 would stop at 256.
	if got := rules.Conform(tensor.Ones(1024, 2).As(tensor.BFloat16), tensor.Zeros(2)); got.DType() != tensor.Float32 || got.Float32s()[0] != 1024 {
		t.Error("got", got)
	}
	// The sum is beyond the range of Float16.
	if got := rules.Conform(tensor.Ones(100).Mul(1000).As(tensor.Float16), tensor.Zeros(1)).Item(); got != 100_000 {
		t.Error("got", got)
	}
}

// loss reduces tensors to a real number. Its weights differ, since the plain sum of
// a softmax, say, is constant. It is not linear, so that the gradient which a rule is
// given depends on the inputs.
func loss(xs []T) T {
	total := tensor.Of(0.0)
	for _, x := range xs {
		if x.DType().Is(backend.Inexact) {
			weights := tensor.Arange(x.Size()).As(tensor.Float64).Add(1).Sin().Reshape(x.Shape()...)
			mixed := x.Real().Add(x.Imag().Mul(0.7)).Mul(weights)
			total = total.Add(mixed.Add(mixed.Square().Add(1).Sqrt().Mul(0.5)).Sum())
		}
	}
	return total
}

func checkDerivatives(t *testing.T, call opsample.Call) {
	var inputs, sources []T
	for i, spec := range call.In {
		x := tensor.Variable(raw.Public(eager.FromHost("test", devices.Host, spec, call.Data[i])))
		if inputs = append(inputs, x); x.Trainable() {
			sources = append(sources, x)
		}
	}
	// Scratch frees the values that the rule does not declare in Uses, and Poison fills them with NaN.
	f := func() T {
		return raw.Scratch(func() T {
			copies := inputs
			if call.Op.Name() != "ReadVariable" {
				copies = nil
				for _, x := range inputs {
					copies = append(copies, raw.Elementwise("Cast", x))
				}
			}
			return loss(raw.ApplyAll(call.Op, copies...))
		})
	}
	if err := gradients.Check(f, sources...); err != nil {
		t.Errorf("%v of %v: first derivative: %v", call.Op, call.In, err)
	}
	if testing.Short() {
		return
	}
	slope := func() T {
		_, grads := gradients.ValueAndGrad(f, sources...)
		return loss(grads)
	}
	if err := gradients.Check(slope, sources...); err != nil {
		t.Errorf("%v of %v: second derivative: %v", call.Op, call.In, err)
	}
}
