package cpu_test

import (
	"os"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/backend/conformance"
	"github.com/gonabla/gonabla/runtime/cpu"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) { conformance.Run(t, cpu.New("CPU:1"), cpu.New("CPU:0")) }

// TestOpTable makes its demands of every op. The calls come from package opsample.
func TestOpTable(t *testing.T) {
	for _, def := range backend.Defs() {
		t.Run(def.Name, func(t *testing.T) {
			rule := rules.For(def)
			if def.Rule == nil {
				t.Fatal("no shape rule")
			}
			if (rule.Backward == nil) == (rule.Exemption == "") {
				t.Error("needs either a gradient rule or a stated exemption")
			}
			if len(opsample.For(def)) == 0 {
				t.Fatal("no sample in package opsample")
			}
			for i, sample := range opsample.For(def) {
				accepted, differentiated := false, false
				for dtype := backend.Bool; dtype <= backend.String; dtype++ {
					call, ok := sample.With(dtype)
					if !ok {
						continue
					}
					accepted = true
					checkEncoding(t, call.Op)
					checkPortable(t, call)
					if rule.Backward != nil && dtype.Real() == backend.Float64 {
						differentiated = true
						checkDerivatives(t, call)
					}
				}
				if !accepted || rule.Backward != nil && !differentiated {
					t.Errorf("sample %d is not accepted in the dtypes that test it", i)
				}
			}
		})
	}
}

func variables(call opsample.Call) []T {
	var inputs []T
	for i, spec := range call.In {
		inputs = append(inputs, tensor.Variable(raw.Public(eager.FromHost("test", eager.Host, spec, call.Data[i]))))
	}
	return inputs
}

func checkEncoding(t *testing.T, op backend.Op) {
	var decoded backend.Op
	data, err := op.MarshalBinary()
	if err == nil {
		err = decoded.UnmarshalBinary(data)
	}
	if err != nil || decoded.String() != op.String() {
		t.Errorf("%v does not survive encoding: %v", op, err)
	}
}

func checkPortable(t *testing.T, call opsample.Call) {
	results := func() []T {
		inputs := variables(call)
		outputs := raw.ApplyAll(call.Op, inputs...)
		return append(outputs, inputs...)
	}
	vectorised := results()
	if call.Op.Def().Elementwise() != 0 { // values, unlike variables, can take the shortcut for small ops
		var values []T
		for _, x := range variables(call) {
			values = append(values, raw.Elementwise("Cast", x))
		}
		vectorised[0] = raw.Apply(call.Op, values...)
	}
	defer simd.ForcePortable()()
	for i, want := range results() {
		dtype := want.DType()
		got, want := raw.Inner(vectorised[i]).Read("test", nil), raw.Inner(want).Read("test", nil)
		if diff := opsample.Diff(dtype, got, want, call.Tolerance(dtype)); diff != "" {
			t.Errorf("%v of %v: SIMD against portable: %s", call.Op, call.In, diff)
		}
	}
}

// scramble reduces tensors to a real number that no symmetry makes constant. It
// is not linear, so that the gradient which a rule is given depends on the inputs.
func scramble(xs []T) T {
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
	inputs := variables(call)
	var sources []T
	for _, x := range inputs {
		if x.Trainable() {
			sources = append(sources, x)
		}
	}
	// Under Scratch, what the rule does not declare that it uses is poisoned before it runs.
	f := func() T {
		return raw.Scratch(func() T {
			copies := inputs
			if call.Op.Name() != "ReadVariable" {
				copies = nil
				for _, x := range inputs {
					copies = append(copies, raw.Elementwise("Cast", x))
				}
			}
			return scramble(raw.ApplyAll(call.Op, copies...))
		})
	}
	if err := gradients.Check(f, sources...); err != nil {
		t.Errorf("%v of %v: first derivative: %v", call.Op, call.In, err)
	}
	slope := func() T {
		_, grads := gradients.ValueAndGrad(f, sources...)
		return scramble(grads)
	}
	if err := gradients.Check(slope, sources...); err != nil {
		t.Errorf("%v of %v: second derivative: %v", call.Op, call.In, err)
	}
}
