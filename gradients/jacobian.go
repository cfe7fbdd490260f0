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
// shape is the result's followed by x's. It calls f once, and takes the gradients
// of the result's elements, which must be real, together under [Vmap].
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
	count, step := y.Size(), tape.rowsAtOnce(x)
	indices := tensor.Arange(count).To(y.Device())
	positions := indices.Reshape(y.Shape()...)
	row := func(i *tensor.Tensor) *tensor.Tensor { return tape.pullBack(op, y, positions.Equal(i), x) }
	var blocks []*tensor.Tensor
	defer func() { raw.Release(blocks...) }()
	for start := 0; start < count; start += step {
		if step > 1 {
			blocks = append(blocks, Vmap(row)(indices.Slice(0, start, min(count, start+step))))
		} else {
			alone := row(indices.At(start))
			blocks = append(blocks, alone.Unsqueeze(0))
			raw.Release(alone)
		}
	}
	return tensor.Concat(0, blocks...).Reshape(spec.Shape...)
}

// jacobianElements bounds the tensors of a backward pass that computes many rows of a Jacobian.
const jacobianElements = 1 << 21

// rowsAtOnce returns how many gradients by x one backward pass may compute. That is one if a rule
// is the user's, which may read its gradient's value, or if components may differ in shape.
func (t *recorder) rowsAtOnce(x *tensor.Tensor) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &pass{record: t.record, sources: []int{t.slotOf(raw.Inner(x))}}
	p.prepare()
	largest := max(1, x.Size())
	for _, n := range p.nodes {
		if !slices.ContainsFunc(p.slots[n.start:n.split], p.wants) {
			continue
		}
		for i := n.start; i < n.end; i++ {
			if n.rule.User || raw.Inner(p.tensors[i]).Device().IsParallel() {
				return 1
			}
			if p.wants(p.slots[i]) || n.op.Name() != "MatMul" { // whose weight all the rows share
				largest = max(largest, raw.Shape(p.tensors[i]).Size())
			}
		}
	}
	return max(1, jacobianElements/largest)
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
