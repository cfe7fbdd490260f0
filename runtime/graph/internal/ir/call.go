package ir

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// This file has what a handler needs to turn calls into nodes, and to answer them with symbols.

// NodeFor returns a node that gives a constant or a variable.
func NodeFor(x *eager.Tensor) *Node {
	if x.Variable() != nil {
		return &Node{Kind: Variable, Label: ConstantOp, Tensor: x, Outputs: []Output{OutputOf(x)}}
	}
	return &Node{Kind: Constant, Label: ConstantOp, Tensor: x, Outputs: []Output{OutputOf(x)}}
}

// DeviceOf returns the Device of a call's node.
func DeviceOf(c *eager.Call) *devices.Device {
	if len(c.Inputs) == 0 && c.Device == nil {
		return devices.Default()
	}
	return c.Device
}

// InferCall checks a call by its op's shape rule, and returns the Outputs of its node.
func InferCall(c *eager.Call) []Output { return outputsOfCall(c, c.Infer()) }

// InferOpenCall is InferCall for a call that may have open lengths.
func InferOpenCall(c *eager.Call) []Output { return outputsOfCall(c, c.InferOpen()) }

func outputsOfCall(c *eager.Call, specs []backend.Spec) (outputs []Output) {
	for i, spec := range specs {
		outputs = append(outputs, Output{Spec: SpecOf(spec), Device: c.Placement(i)})
	}
	if c.KeepOverwritten {
		for _, variable := range c.Inputs[:c.Writes()] {
			outputs = append(outputs, Output{Spec: SpecOf(variable.Spec()), Device: variable.Device()})
		}
	}
	return outputs
}

// LayoutOf returns the layout that a call would give an output. Gradient rules choose theirs by it.
func LayoutOf(c *eager.Call, output Output) backend.View {
	if view := c.Op.Def().View; view != nil && !dims.AnyOpen(c.Inputs[0].Spec().Shape...) && !HasOpenAttrs(c.Op) {
		if layout, ok := view(c.Op, c.Inputs[0].Layout(), output.Shape); ok {
			return layout
		}
	}
	return output.Dense()
}

// SplitOverwritten finishes the answer to a call whose Outputs are those of its node.
func SplitOverwritten(c *eager.Call) {
	if c.KeepOverwritten {
		count := len(c.Outputs) - c.Writes()
		c.Overwritten = slices.Clone(c.Outputs[count:])
		c.Outputs = slices.Delete(c.Outputs, count, len(c.Outputs))
	}
}

// WithoutNils returns the inputs of an effect that are not nil, and f as a function of their values.
func WithoutNils(inputs []*eager.Tensor, f func([]*eager.Tensor)) (present []*eager.Tensor, call func([]*eager.Tensor)) {
	var places []int
	for i, x := range inputs {
		if x != nil {
			present, places = append(present, x), append(places, i)
		}
	}
	count := len(inputs)
	return present, func(values []*eager.Tensor) {
		all := make([]*eager.Tensor, count)
		for i, place := range places {
			all[place] = values[i]
		}
		f(all)
	}
}
