package raw

// This file runs the steps of a recurrent layer, for nn's layers and for ONNX's.

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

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

// HasRecurrentKernel reports whether these inputs suit a recurrent primitive, which only the CPU has.
func HasRecurrentKernel(inputs ...*tensor.Tensor) bool {
	dtype := inputs[0].DType()
	return dtype.Is(backend.Floats) && !slices.ContainsFunc(inputs, func(x *tensor.Tensor) bool { return x.DType() != dtype }) &&
		eager.StaysOnCPU(Inners(inputs)...)
}

// ScanLSTM is [Scan] for a plain LSTM, in one op. It returns all the hidden states, and replaces
// the hidden and the cell state. The inputs must have a kernel, and at least one step.
func ScanLSTM(fromInput, weight *tensor.Tensor, state []*tensor.Tensor) *tensor.Tensor {
	results := ApplyAll(backend.NewOp("LSTM"), fromInput, weight, state[0], state[1])
	state[0], state[1] = results[0].Narrow(1, -1, 1).Squeeze(1), results[1].Narrow(1, -1, 1).Squeeze(1)
	return results[0]
}
