package graph

import (
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A NodeDef describes a node.
type NodeDef struct {
	// Name must be new to the graph. If it is empty, one is made from Op.
	Name string
	// Op is a primitive (see package ops), a function of the library, or one of:
	//	Input     is fed; its attribute "spec" is a Spec
	//	Constant  gives its attribute "value", a tensor or a variable
	//	Call      calls its attribute "function", a *Function
	//	Cond      calls "then" or "otherwise", as its first input says, with the other inputs
	//	While     calls "condition" and "body" with its inputs, of which body's results replace the first
	// Reshape takes one length of -1.
	Op     string
	Inputs []Output
	// Attrs holds attributes by name. Those that are left out take their defaults.
	Attrs map[string]any
	// After lists nodes that must run whenever this one does, and before it.
	After []*Node
	// Device is where the node runs. If it is empty, ColocateWith or else the inputs decide.
	Device tensor.Device
	// ColocateWith is a node whose first output is on the device that this one runs on.
	ColocateWith *Node
}

// A Node is one op in a graph.
type Node struct{ node ir.Node }

// Name returns the node's name.
func (n *Node) Name() string { return n.node.Name }

// Def returns a copy of the node's description.
func (n *Node) Def() NodeDef { return viewDef(n.node.Def()) }

// Output returns the node's result i.
func (n *Node) Output(i int) Output { return Output{n, i} }

// Outputs returns all of the node's results.
func (n *Node) Outputs() []Output { return viewOutputs(n.node.Values()) }

// Stateful reports whether running the node may update a variable or other state.
func (n *Node) Stateful() bool { return n.node.Stateful() }

// String returns the node as one line of debug text.
func (n *Node) String() string { return n.node.String() }

// An Output is one result of a node.
type Output struct {
	Node  *Node
	Index int
}

// Spec returns what is known of the output.
func (o Output) Spec() Spec { return viewSpec(o.inner().Spec()) }

// Lengths returns the length of each axis as text: a number, a name that [Open] gave,
// a formula such as "2*time", or "-1" if nothing is known of it.
func (o Output) Lengths() []string { return lists.Map(o.inner().Spec().Shape, dims.String) }

// String returns the node's name, followed by ":1" and so on for any output but the first.
func (o Output) String() string { return o.inner().String() }

// A Spec is what is known of a tensor before a graph runs.
type Spec struct {
	DType tensor.DType
	// Shape has -1 for a length that is not known, or is open.
	Shape tensor.Shape
	// AnyRank means that not even the number of axes is known. Shape is then empty.
	AnyRank bool
}

// String returns the spec as "float32[-1 3]", or as "float32[...]" for any rank.
func (s Spec) String() string { return ir.Spec(s).String() }
