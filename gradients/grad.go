// Package gradients differentiates code that is written in tensor ops.
//
// [Grad] and [ValueAndGrad] serve most needs. Under them is the [Tape], which
// records the ops of a goroutine, and of the goroutines that it starts, and then
// walks them backwards. Outside a tape nothing is recorded. Tapes nest, and an
// outer one records the backward pass of an inner one, so derivatives of any
// order work. Gradients follow IEEE arithmetic: zero times NaN is NaN.
//
// [JVP] is forward mode, and [Vmap] maps a function over a batch. [Custom] and [Register] take gradient rules of your own,
// and [Recompute] saves memory.
package gradients

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Grad returns the function that gives the gradient of f. A result of f that is
// not a scalar is summed. The gradient is zero where f does not depend on x.
func Grad(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return grad("Grad", f)
}

func grad(op string, f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor {
		tape, x, y := recordCall(op, f, x, false)
		return tape.pullBack(op, y, nil, x)
	}
}

// ValueAndGrad calls f, and returns its result and the gradients of that result's
// sum by the sources. They are zero where f does not depend on a source.
//
// In a list from nn.Params that has trainable parameters, the frozen ones do not train, and get zeros.
// To get their gradients, ask for them with no trainable one. To pick some of each kind is an error.
func ValueAndGrad(f func() *tensor.Tensor, sources ...*tensor.Tensor) (*tensor.Tensor, []*tensor.Tensor) {
	return valueAndGrad("ValueAndGrad", f, sources)
}

func valueAndGrad(op string, f func() *tensor.Tensor, sources []*tensor.Tensor) (*tensor.Tensor, []*tensor.Tensor) {
	needFunc(op, f != nil)
	tape := newRecorder(settings{private: true})
	defer tape.Close()
	tape.watch(op, sources)
	value := result(op, f())
	grads := tape.trainableGradient(op, []*tensor.Tensor{value}, nil, sources)
	for i, grad := range grads {
		grads[i] = rules.OrZeros(grad, sources[i])
	}
	return value, grads
}

// Stop returns the value of x, through which no gradient flows.
func Stop(x *tensor.Tensor) *tensor.Tensor {
	raw.Need("Stop", x)
	return raw.Apply(backend.NewOp("StopGradient"), x)
}
