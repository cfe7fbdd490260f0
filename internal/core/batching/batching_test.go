package batching_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

// TestEveryOpAgreesWithALoop runs each sample with each of its inputs batched alone, and with all of them batched.
func TestEveryOpAgreesWithALoop(t *testing.T) {
	defer alloc.Poison.Store(alloc.Poison.Swap(true))
	for _, def := range backend.Defs() {
		for _, sample := range opsample.For(def) {
			for _, dtype := range []backend.DType{backend.Float64, backend.Float32, backend.Complex128, backend.Int64, backend.Bool} {
				if call, ok := sample.With(dtype); ok {
					if err := tensor.Try(func() { check(t, call) }); err != nil {
						t.Errorf("%v of %v: %v", call.Op, call.In, err)
					}
					if testing.Short() {
						break
					}
				}
			}
		}
	}
}

func check(t *testing.T, call opsample.Call) {
	var inputs []T
	for i, spec := range call.In {
		inputs = append(inputs, raw.FromHost("test", devices.Host, spec, call.Data[i]))
	}
	if def := call.Op.Def(); def.Writes != nil {
		checkWrite(t, call, inputs)
		return
	} else if def.Name == "ReadVariable" || len(inputs) == 0 { // which are never given an example
		return
	}
	for alone := -1; alone < len(inputs); alone++ {
		var batches []T
		for i, x := range inputs {
			if alone < 0 || i == alone {
				batches = append(batches, variants(x))
			}
		}
		f := func(examples ...T) []T {
			if alone < 0 {
				return raw.ApplyAll(call.Op, examples...)
			}
			own := append([]T{}, inputs...)
			own[alone] = examples[0]
			return raw.ApplyAll(call.Op, own...)
		}
		got := gradients.VmapN(f)(batches...)
		for row := range batches[0].Dim(0) {
			var examples []T
			for _, batch := range batches {
				examples = append(examples, batch.At(row))
			}
			for i, want := range f(examples...) {
				if diff := difference(got[i].At(row), want, call.Tolerance(want.DType())); diff != "" {
					t.Errorf("%v of %v, with input %d batched: output %d of row %d: %s", call.Op, call.In, alone, i, row, diff)
				}
			}
		}
		for i, batch := range batches {
			batches[i] = batch.Slice(0, 0, 0)
		}
		for i, y := range gradients.VmapN(f)(batches...) {
			if y.Dim(0) != 0 || !y.Shape()[1:].Equal(got[i].Shape()[1:]) {
				t.Errorf("%v of %v, with input %d an empty batch: output %d has the shape %v", call.Op, call.In, alone, i, y.Shape())
			}
		}
	}
}

// variants returns a batch of three tensors that differ, and are each as fit for an op as x is.
func variants(x T) T {
	if x.DType().Is(backend.Inexact) {
		return tensor.Stack(0, x, x.Mul(0.97), x.Mul(0.93))
	}
	flat := x.Reshape(x.Size())
	return tensor.Stack(0, flat, flat.Flip(0), flat).Reshape(append([]int{3}, x.Shape()...)...)
}

func difference(got, want T, tolerance float64) string {
	if got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) || got.Device() != want.Device() {
		return fmt.Sprintf("got %v, want %v", raw.Inner(got).Spec(), raw.Inner(want).Spec())
	}
	return opsample.Diff(want.DType(), raw.Inner(got).Read("test", nil), raw.Inner(want).Read("test", nil), tolerance)
}

// checkWrite demands that an op that writes variables either is refused, or draws other random numbers for each example.
func checkWrite(t *testing.T, call opsample.Call, inputs []T) {
	for i := range call.Op.Def().Writes(len(inputs)) {
		inputs[i] = tensor.Variable(inputs[i])
	}
	var drawn []T
	err := tensor.Try(func() {
		drawn = gradients.VmapN(func(...T) []T { return raw.ApplyAll(call.Op, inputs...) })(tensor.Zeros(2))
	})
	if err != nil || len(drawn) == 0 {
		if status.CodeOf(err) != status.FailedPrecondition {
			t.Errorf("%v gave the error %v, want a refusal", call.Op, err)
		}
	} else if y := drawn[0]; !y.Shape()[1:].Equal(call.Out[0].Shape) || y.DType() != call.Out[0].DType || difference(y.At(0), y.At(1), 0) == "" {
		t.Errorf("%v drew %v for two examples", call.Op, y)
	}
}
