// Package torchtest compares values and gradients with those of real PyTorch. A
// case is one line of any test:
//
//	torchtest.Compare(t, "a.softmax(0)", func(a T) T { return a.Softmax(0) }, tensor.Randn(3, 4))
//
// In the Python code the inputs are a, b, c and so on, and also the list inputs;
// torch, nn and F are imported. It may have statements before its last expression.
package torchtest

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// T is short for a tensor.
type T = *tensor.Tensor

// Compare demands that f, a function of one tensor for each input, give the dtype,
// shape and values that the code does, and the same gradient by each float or
// complex input. Method expressions, such as T.Add, serve as f.
func Compare(t testing.TB, code string, f any, inputs ...T) {
	t.Helper()
	var aliases, sources []T
	for _, x := range inputs {
		alias := gradients.Stop(x) // one tensor may be passed twice
		if aliases = append(aliases, alias); x.DType().Is(backend.Inexact) {
			sources = append(sources, alias)
		}
	}
	var got, weights T
	_, grads := gradients.ValueAndGrad(func() T {
		if got = call(f, aliases); !got.DType().Is(backend.Inexact) {
			return got
		}
		phases := tensor.Arange(got.Size()).Add(1).Reshape(got.Shape()...)
		weights = tensor.Complex(phases.Sin(), phases.Cos()).As(got.DType())
		return got.Mul(weights.Conj())
	}, sources...)
	want := ask(t, code, inputs, weights)
	tolerance := opsample.Tolerance(got.DType())
	Near(t, code, got, want[0], tolerance)
	for _, source := range sources {
		tolerance = max(tolerance, opsample.Tolerance(source.DType()))
	}
	for i, grad := range want[1:] {
		Near(t, fmt.Sprintf("%s: gradient %d", code, i), grads[i], grad, 2*tolerance)
	}
}

// CompareValues is Compare without the gradients.
func CompareValues(t testing.TB, code string, f any, inputs ...T) {
	t.Helper()
	got := call(f, inputs)
	Near(t, code, got, Eval(t, code, inputs...)[0], opsample.Tolerance(got.DType()))
}

// Eval returns the value of the code, which is a tensor or a sequence of them.
func Eval(t testing.TB, code string, inputs ...T) []T {
	t.Helper()
	return ask(t, code, inputs, nil)
}

// Near demands the same dtype and shape, and floats that are equal within a
// tolerance, relative to their size or to 1. It needs no Python.
func Near(t testing.TB, what string, got, want T, tolerance float64) {
	t.Helper()
	a, b := raw.Inner(got), raw.Inner(want)
	if a.Spec().String() != b.Spec().String() {
		t.Errorf("%s: got %v, want %v", what, a.Spec(), b.Spec())
	} else if diff := opsample.Diff(got.DType(), a.Read(what, nil), b.Read(what, nil), tolerance); diff != "" {
		t.Errorf("%s: %v: %s", what, a.Spec(), diff)
	}
}

func call(f any, inputs []T) T {
	var args []reflect.Value
	for _, x := range inputs {
		args = append(args, reflect.ValueOf(x))
	}
	return reflect.ValueOf(f).Call(args)[0].Interface().(T)
}
