// Package ir is the form of a graph, and the machine that runs one.
//
// A graph lists its nodes in the order in which they run. Each comes after its
// inputs, and the nodes that touch variables or Go state keep their order.
package ir

import (
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Graph is a function from its parameters to its results.
type Graph struct {
	// Nodes includes the parameters. A node's ID is its index here.
	Nodes      []*Node
	Parameters []*Node
	Results    []Value
}

// A Kind says what a node does.
type Kind uint8

// The kinds of node.
const (
	Parameter   Kind = iota
	Constant         // gives its Tensor
	Variable         // gives its Tensor, a variable that outlives the run
	Primitive        // runs its Op
	NewVariable      // makes a variable for one run
	Effect           // changes Go state, through Call
	Control          // runs its Functions, through Call
	Inline           // stands for its one function, until a plan puts that in its place
)

// A Node is one step of a graph.
type Node struct {
	ID   int
	Kind Kind
	// Op is a Primitive's, and Label names a node of any other kind.
	Op      backend.Op
	Label   string
	Inputs  []Value
	Outputs []Output
	// Device is where a Primitive must run. If it is nil, the inputs decide.
	Device *eager.Device
	// KeepsOverwritten means that the last outputs are the old values of the variables that Op writes.
	KeepsOverwritten bool
	Tensor           *eager.Tensor
	// Call returns the outputs, which the caller then holds.
	Call func(inputs []*eager.Tensor) []*eager.Tensor
	// Bound, if an Effect has it, is the place from 1 of its function among those that Run is given.
	Bound int
	// Gradient is the rule of the IdentityN that ends a gradients.Custom.
	Gradient *rules.Rule
	// Wanted, if an Effect has it, reports whether Call would do anything now.
	Wanted func() bool
	// Functions are the graphs that a Control node runs. Visibly is its Call in ops that handlers see.
	Functions []*Graph
	Flow      *Flow
	Visibly   func(inputs []*eager.Tensor) []*eager.Tensor
	// Position is the user's line that made the node.
	Position scope.Position
	// Backward marks an op of a gradient rule. Its Position is the forward op's.
	Backward bool
}

// An Output is what is known of a value before it is computed.
type Output struct {
	backend.Spec
	Device *eager.Device
	// IsVariable matters only for a Parameter.
	IsVariable bool
}

// OutputOf describes a tensor.
func OutputOf(t *eager.Tensor) Output { return Output{t.Spec(), t.Device(), t.Variable() != nil} }

// Equal reports whether two values have the same dtype, shape and device.
func (o Output) Equal(other Output) bool {
	return o.DType == other.DType && o.Shape.Equal(other.Shape) && o.Device == other.Device
}

// A Value is one output of a node.
type Value struct {
	Node  *Node
	Index int
}

// Output describes the value.
func (v Value) Output() Output { return v.Node.Outputs[v.Index] }

// Add appends a node, and returns it.
func (g *Graph) Add(n *Node) *Node {
	n.ID = len(g.Nodes)
	g.Nodes = append(g.Nodes, n)
	return n
}

// Keep drops the nodes that are not marked, by ID. No other may use them.
func (g *Graph) Keep(marked []bool) {
	all := g.Nodes
	g.Nodes = nil
	for id, n := range all {
		if marked[id] {
			g.Add(n)
		}
	}
}

// Clone returns a copy whose nodes can be changed.
func (g *Graph) Clone() *Graph {
	c, nodes := &Graph{Nodes: make([]*Node, 0, len(g.Nodes))}, make([]Node, len(g.Nodes))
	moved := func(values []Value) []Value {
		copies := make([]Value, len(values))
		for i, v := range values {
			copies[i] = Value{&nodes[v.Node.ID], v.Index}
		}
		return copies
	}
	for i, n := range g.Nodes {
		nodes[i] = *n
		nodes[i].Inputs = moved(n.Inputs)
		c.Add(&nodes[i])
	}
	for _, n := range g.Parameters {
		c.Parameters = append(c.Parameters, &nodes[n.ID])
	}
	c.Results = moved(g.Results)
	return c
}

// Name returns the name of the node's op, or else its label.
func (n *Node) Name() string {
	if n.Kind == Primitive {
		return n.Op.Name()
	}
	return n.Label
}

// Is reports whether the node runs the named op.
func (n *Node) Is(op string) bool { return n.Kind == Primitive && n.Op.Name() == op }

// HasEffects reports whether the node may do more than give its outputs, so that
// it must run exactly once. A kernel that a user wrote may do anything.
func (n *Node) HasEffects() bool {
	switch n.Kind {
	case Primitive:
		return n.Op.Def().Writes != nil || n.Op.Def().Kernel != nil
	case Control:
		for _, function := range n.Functions {
			for _, inner := range function.Nodes {
				if inner.HasEffects() {
					return true
				}
			}
		}
	}
	return n.Kind == Effect
}
