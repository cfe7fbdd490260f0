package onnxops

import (
	"runtime"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Graph is one of a file, checked, and with its names resolved.
type Graph struct {
	Inputs, Outputs []*Value
	// Constants has the initializers and the outputs of Constant nodes.
	Constants []*Value
	Nodes     []*Node
	// captured has the values that it uses of the graphs around it.
	captured []*Value
}

// A Value is an input of a graph, a constant, or an output of a node.
type Value struct {
	Name string
	Type onnxpb.Type
	// Stored is a constant as the file has it. The caller of Check must then set Tensor.
	Stored *onnxpb.Tensor
	Tensor T
	// Folded means that the value is part of the computation of a shape or the like, and belongs on the host.
	Folded bool

	// static means that it depends on nothing but constants and shapes, and fromShape that there is a shape among those.
	static, fromShape bool
}

// A Node is one use of an op.
type Node struct {
	// Label is the name that the file gives it, if any. Name is for messages, and is that of its outputs otherwise.
	Label, Name, Op string
	Attrs           map[string]any
	// Inputs and Outputs have nil for one that is left out. The last inputs are what the node's graphs capture.
	Inputs, Outputs []*Value

	def      *op
	opset    int
	explicit int // how many inputs are not captured
	bodies   map[string]*Graph
	folded   bool
}

func (n *Node) input(i int) *Value {
	if i >= n.explicit {
		return nil
	}
	return n.Inputs[i]
}

// Run computes the outputs that are not left out, from the inputs that are not.
func (n *Node) Run(inputs []T) (outputs []T) {
	c := &call{Node: n, inputs: make([]T, len(n.Inputs))}
	for i, v := range n.Inputs {
		if v != nil {
			c.inputs[i], inputs = inputs[0], inputs[1:]
		}
	}
	defer n.blame()
	results := c.results()
	for i, v := range n.Outputs {
		if v != nil {
			outputs = append(outputs, results[i])
		}
	}
	return outputs
}

func (c *call) results() (results []T) {
	isSymbol := func(x T) bool { return x != nil && raw.Inner(x).Symbol() != nil }
	if c.folded && (c.takesOnlyShape() || !slices.ContainsFunc(c.inputs, isSymbol)) {
		run := c.def.run
		if c.takesOpenLengths() {
			run = c.def.onLengths
		}
		if run != nil {
			raw.Unhandled(func() { devices.On(devices.Host, func() { results = run(c) }) })
		}
		if results != nil {
			return results
		}
	}
	for i, v := range c.Inputs[:c.explicit] {
		if v != nil && !slices.Contains(c.def.read, i) {
			c.inputs[i] = v.AsData(c.inputs[i])
		}
	}
	if c.def.outputs > 1 {
		return c.def.run(c)
	}
	return []T{raw.Scratch(func() T { return c.def.run(c)[0] })}
}

func (n *Node) takesOnlyShape() bool { return n.Op == "Shape" || n.Op == "Size" }

// blame names the node in a failure. An index out of range means that a list in the
// file has the wrong length for the tensors that it meets, which no op checks for itself.
func (n *Node) blame() {
	switch failure := recover().(type) {
	case nil:
	case runtime.Error:
		panic(status.Errorf(status.InvalidArgument, n.Op, "the inputs and attributes of node %q do not fit each other (%v)", n.Name, failure))
	case *status.Error:
		panic(status.Errorf(failure.Code, n.Op, "node %q: %w", n.Name, failure))
	default:
		panic(failure)
	}
}

// run runs a graph that is an attribute of the call's node.
func (c *call) run(g *Graph, inputs ...T) (outputs []T) {
	known := make(map[*Value]T, len(g.Nodes))
	for i, v := range c.Inputs[c.explicit:] {
		known[v] = c.inputs[c.explicit+i]
	}
	for i, v := range g.Inputs {
		known[v] = inputs[i]
	}
	for _, v := range g.Constants {
		known[v] = v.Tensor
	}
	for _, n := range g.Nodes {
		var operands []T
		for _, v := range Present(n.Inputs) {
			operands = append(operands, known[v])
		}
		results := n.Run(operands)
		for i, v := range Present(n.Outputs) {
			known[v] = results[i]
		}
	}
	for _, v := range g.Outputs {
		outputs = append(outputs, v.AsData(known[v]))
	}
	return outputs
}

// Present returns the values that are not left out.
func Present(values []*Value) []*Value {
	if !slices.Contains(values, nil) {
		return values
	}
	return slices.DeleteFunc(slices.Clone(values), func(v *Value) bool { return v == nil })
}

// fold marks the nodes that compute, from constants and shapes alone, the values that ops read.
func (g *Graph) fold() {
	read := func(v *Value) {
		if v != nil && v.static {
			v.Folded = true
		}
	}
	for _, n := range slices.Backward(g.Nodes) {
		n.folded = slices.ContainsFunc(n.Outputs, func(v *Value) bool { return v != nil && v.Folded })
		for i, v := range n.Inputs {
			if n.folded && !n.takesOnlyShape() || i < n.explicit && slices.Contains(n.def.read, i) {
				read(v)
			}
		}
		for _, body := range n.bodies {
			if n.Op == "Loop" {
				read(body.Outputs[0]) // the condition
			}
			body.fold()
		}
	}
}
