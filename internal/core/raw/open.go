package raw

import (
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// LengthTensor returns a length, which may be open, as an Int64 scalar.
func LengthTensor(n int) *tensor.Tensor {
	if !dims.IsOpen(n) {
		return tensor.Full(n)
	}
	return Public(eager.LengthTracerFor("Len", n).Length(n, devices.Default()))
}

// Scan calls step for each position of axis 1 of x, without that axis, to update the state in place. It returns
// the first tensor of the state after each step, as slabs to be joined along axis 1. If the axis has an open
// length, step is traced once, and there is one slab.
func Scan(x *tensor.Tensor, state []*tensor.Tensor, step func(now *tensor.Tensor, state []*tensor.Tensor)) (slabs []*tensor.Tensor) {
	switch steps := Shape(x)[1]; {
	case steps == 0:
		return []*tensor.Tensor{state[0].Unsqueeze(1).Slice(1, 0, 0)}
	case dims.IsOpen(steps):
		results := Publics(eager.LengthTracerFor("Scan", steps).Scan(Inner(x), Inners(state), func(now *eager.Tensor, state []*eager.Tensor) []*eager.Tensor {
			step(Public(now), Publics(state))
			return state
		}))
		return results[copy(state, results):]
	}
	eachStep(x, func(now *tensor.Tensor) {
		step(now, state)
		slabs = append(slabs, state[0].Unsqueeze(1))
	})
	return slabs
}

// eachStep visits the steps of a sequence. It cuts a long one in stages: where a tape cannot join
// the gradients of slices, each is as large as what it was cut from, and n of them would cost n².
func eachStep(x *tensor.Tensor, visit func(*tensor.Tensor)) {
	const mostParts = 32
	n := x.Dim(1)
	if n == 1 {
		visit(x.Squeeze(1))
		return
	}
	for parts, k := min(n, mostParts), 0; k < parts; k++ {
		eachStep(x.Slice(1, k*n/parts, (k+1)*n/parts), visit)
	}
}
