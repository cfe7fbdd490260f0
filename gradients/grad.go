// Package gradients differentiates code that is written in tensor ops.
//
// [Grad] and [ValueAndGrad] serve most needs. Under them is the [Tape], which
// records the ops of a goroutine, and of the goroutines that it starts, and then
// walks them backwards. Outside a tape nothing is recorded. Tapes nest, and an
// outer one records the backward pass of an inner one, so derivatives of any
// order work. Gradients follow IEEE arithmetic: zero times NaN is NaN.
package gradients

import (
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Grad returns the function that gives the gradient of f. A result of f that is
// not a scalar is summed. The gradient is zero where f does not depend on x.
func Grad(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor {
		raw.Need("Grad", x)
		// With an alias, a use of x that f has captured counts as a constant.
		alias := raw.Apply(backend.NewOp("Identity"), x)
		_, grads := valueAndGrad("Grad", func() *tensor.Tensor { return f(alias) }, []*tensor.Tensor{alias})
		return grads[0]
	}
}

// ValueAndGrad calls f, and returns its result and the gradients of that result's
// sum by the sources. They are zero where f does not depend on a source.
func ValueAndGrad(f func() *tensor.Tensor, sources ...*tensor.Tensor) (*tensor.Tensor, []*tensor.Tensor) {
	return valueAndGrad("ValueAndGrad", f, sources)
}

func valueAndGrad(op string, f func() *tensor.Tensor, sources []*tensor.Tensor) (*tensor.Tensor, []*tensor.Tensor) {
	tape := NewTape()
	defer tape.Close()
	tape.watch(op, sources)
	value := f()
	if value == nil {
		failf(op, "the function returned a nil tensor")
	}
	value = value.As(value.DType()) // the value of a variable, not the variable
	grads := tape.gradient(op, []*tensor.Tensor{value}, nil, sources)
	for i, grad := range grads {
		if grad == nil {
			grads[i] = tensor.ZerosLike(sources[i])
		}
	}
	return value, grads
}

// Stop returns the value of x, through which no gradient flows.
func Stop(x *tensor.Tensor) *tensor.Tensor {
	raw.Need("Stop", x)
	return raw.Apply(backend.NewOp("StopGradient"), x)
}

func failf(op, format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, op, format, args...))
}
