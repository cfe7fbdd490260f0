package trace

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Length implements eager.LengthTracer.
func (t *tracer) Length(length int, device *devices.Device) *eager.Tensor {
	n := ir.LengthNode(length)
	n.Outputs[0].Device = device
	return t.symbols(t.add(n, nil))[0]
}

// Scan implements eager.LengthTracer.
func (t *tracer) Scan(x *eager.Tensor, state []*eager.Tensor, step func(now *eager.Tensor, state []*eager.Tensor) []*eager.Tensor) []*eager.Tensor {
	const op = "Scan"
	x, state = Values(op, []*eager.Tensor{x})[0], Values(op, state)
	outputs, count := ir.OutputsOf(state), len(state)
	now := eager.NewSymbol(x.Device(), ir.StepOf(ir.SpecOf(x.Spec())).Dense(), op) // which only describes a parameter
	functions, arguments := recordBranches(ir.Scan, append(state, now), func(parameters []*eager.Tensor) []*eager.Tensor {
		next := Values(op, step(parameters[count], parameters[:count:count]))
		needAlike(op, "the state is", "the step returns", outputs, ir.OutputsOf(next))
		return next
	})
	arguments[count] = x
	stacked := ir.Output{Spec: ir.Stacked(outputs[0].Spec, x.Spec().Shape[1]), Device: outputs[0].Device}
	return addControl(&ir.Node{Label: ir.Scan, Outputs: append(outputs, stacked), Functions: functions}, arguments)
}

// Scan is graph.Scan, with the results of its node: the last state, and then the stacked steps.
// step takes the state and then one position of x.
func Scan(x *eager.Tensor, initial []*eager.Tensor, step Function) []*eager.Tensor {
	const op = "Scan"
	state := Values(op, initial)
	outputs := ir.OutputsOf(state)
	slabs := raw.Scan(raw.Public(x), raw.Publics(state), func(now *tensor.Tensor, state []*tensor.Tensor) {
		next := Values(op, step(append(slices.Clone(raw.Inners(state)), raw.Inner(now))))
		needAlike(op, "the state is", "the step returns", outputs, ir.OutputsOf(next))
		copy(state, raw.Publics(next))
	})
	return append(state, raw.Inner(tensor.Concat(1, slabs...)))
}
