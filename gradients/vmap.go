package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/batching"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const vmapOp = "Vmap"

// Vmap returns f, a function of one example, as a function of a batch of them along the first
// axis. The result is the stack of f's results for each row, but f is called once, and its ops
// run on all the rows together. It nests with [Grad], [JVP], graph.Compile and itself.
//
// Each example draws random numbers of its own. It is an error for f to read the value of a
// tensor that differs between examples, or to change a variable from outside.
func Vmap(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	needFunc(vmapOp, f != nil)
	return single(VmapN(several(f)))
}

// VmapN is [Vmap] for a function of several inputs and results. All the inputs have
// the same number of rows. A tensor that all the examples share is one that f captures.
func VmapN(f func(...*tensor.Tensor) []*tensor.Tensor) func(...*tensor.Tensor) []*tensor.Tensor {
	needFunc(vmapOp, f != nil)
	return func(batches ...*tensor.Tensor) []*tensor.Tensor {
		if raw.Need(vmapOp, batches...); len(batches) == 0 {
			raw.Failf(vmapOp, "there is no batch to map over")
		}
		for _, x := range batches {
			if x.Rank() == 0 {
				raw.Failf(vmapOp, "a scalar has no first axis to map over; let the function capture it instead")
			}
			if raw.Shape(x)[0] != raw.Shape(batches[0])[0] {
				raw.Failf(vmapOp, "shapes %v and %v differ in their number of rows", raw.Shape(batches[0]), raw.Shape(x))
			}
		}
		return batching.Map(func(examples []*tensor.Tensor) []*tensor.Tensor { return callN(vmapOp, f, examples) }, valuesOf(batches))
	}
}

// needSeen rejects the examples of a Vmap that began after a tape or an accumulator, which sees only their batches.
func needSeen(op string, began uint64, xs ...*tensor.Tensor) {
	if slices.ContainsFunc(xs, func(x *tensor.Tensor) bool { return batching.IsLater(x, began) }) {
		panic(status.Errorf(status.FailedPrecondition, op,
			"this tensor is one example of a Vmap that began after the recording did; to differentiate each example, start recording inside the Vmap's function"))
	}
}

// withBatches returns the tensors, and after them the batches that any are examples of.
func withBatches(xs ...*tensor.Tensor) []*tensor.Tensor {
	xs = slices.Clip(xs)
	for i := 0; i < len(xs); i++ {
		if batch := batching.Unwrap(xs[i]); batch != nil {
			xs = append(xs, batch)
		}
	}
	return xs
}

// wholeNode returns a node's inputs and gradients in a form that can be read, with batches in place of examples.
func wholeNode(n *rules.Node) *rules.Node {
	whole := &rules.Node{Op: n.Op, In: slices.Clone(n.In), OutGrads: slices.Clone(n.OutGrads)}
	for _, xs := range [][]*tensor.Tensor{whole.In, whole.OutGrads} {
		for i, x := range xs {
			xs[i] = batching.Whole(x)
		}
	}
	return whole
}
