package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// VJP returns f(x) and the gradient by x that starts from seed, which has the
// shape of the result: seed times the Jacobian.
func VJP(f func(*tensor.Tensor) *tensor.Tensor, x, seed *tensor.Tensor) (y, dx *tensor.Tensor) {
	const op = "VJP"
	raw.Need(op, seed)
	tape, x, y := recordCall(op, f, x, false)
	needLike(op, "seed", seed, y)
	return y, tape.pullBack(op, y, valueOf(seed), x)
}

// Jacobian returns the derivative of each element of f(x) by each element of x. Its
// shape is the result's followed by x's. It calls f once, and makes a backward
// pass for each element of the result, which must be real.
func Jacobian(f func(*tensor.Tensor) *tensor.Tensor, x *tensor.Tensor) *tensor.Tensor {
	return jacobian("Jacobian", f, x)
}

// Hessian returns the second derivatives of the sum of f(x). Its shape is x's, twice.
func Hessian(f func(*tensor.Tensor) *tensor.Tensor, x *tensor.Tensor) *tensor.Tensor {
	const op = "Hessian"
	needFunc(op, f != nil)
	return jacobian(op, grad(op, f), x)
}

func jacobian(op string, f func(*tensor.Tensor) *tensor.Tensor, x *tensor.Tensor) *tensor.Tensor {
	tape, x, y := recordCall(op, f, x, true)
	if !y.DType().Is(backend.Floats) {
		raw.Failf(op, "needs real floats to differentiate, not %v; for complex numbers, take Real and Imag in turn", y.DType())
	}
	spec := backend.Spec{DType: x.DType(), Shape: slices.Concat(y.Shape(), x.Shape())}
	raw.CheckSpec(op, spec)
	raw.Inner(x).Device().NeedRoom(op, spec)
	if spec.Shape.Size() == 0 {
		return tensor.ZerosLike(x.BroadcastTo(spec.Shape...))
	}
	positions := tensor.Arange(y.Size()).Reshape(y.Shape()...).To(y.Device())
	rows := make([]*tensor.Tensor, y.Size())
	for i := range rows {
		rows[i] = tape.pullBack(op, y, positions.Equal(i), x)
	}
	defer raw.Release(rows...)
	return tensor.Stack(0, rows...).Reshape(spec.Shape...)
}

// recordCall calls f with an alias of x, and returns the closed tape, the alias and the result.
func recordCall(op string, f func(*tensor.Tensor) *tensor.Tensor, x *tensor.Tensor, persistent bool) (tape *recorder, source, y *tensor.Tensor) {
	source = alias(op, f, x)
	tape = newRecorder(settings{private: true, persistent: persistent})
	defer tape.Close()
	tape.watch(op, []*tensor.Tensor{source})
	return tape, source, result(op, f(source))
}

// pullBack returns the gradient by x that starts from a seed for y, or zeros.
func (t *recorder) pullBack(op string, y, seed, x *tensor.Tensor) *tensor.Tensor {
	return rules.OrZeros(t.gradient(op, []*tensor.Tensor{y}, []*tensor.Tensor{seed}, []*tensor.Tensor{x})[0], x)
}
