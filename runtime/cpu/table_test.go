package cpu_test

import (
	"os"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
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

// TestEveryOp runs each op's samples, from package opsample, in every dtype that it accepts.
func TestEveryOp(t *testing.T) {
	for _, def := range backend.Defs() {
		t.Run(def.Name, func(t *testing.T) {
			if def.Rule == nil {
				t.Fatal("no shape rule")
			}
			if len(opsample.For(def)) == 0 {
				t.Fatal("no sample: add one in internal/testkit/opsample")
			}
			for i, sample := range opsample.For(def) {
				accepted := false
				for dtype := backend.Bool; dtype <= backend.String; dtype++ {
					if call, ok := sample.With(dtype); ok {
						accepted = true
						checkEncoding(t, call.Op)
						checkPortable(t, call)
					}
				}
				if !accepted {
					t.Errorf("the shape rule accepts sample %d in no dtype", i)
				}
			}
		})
	}
}

func variables(call opsample.Call) []T {
	var inputs []T
	for i, spec := range call.In {
		inputs = append(inputs, tensor.Variable(raw.Public(eager.FromHost("test", devices.Host, spec, call.Data[i]))))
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
