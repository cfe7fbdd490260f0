// Package ir is the one representation of a graph. Traces, compiled plans, loaded files and graphs
// that users build are all a [Graph], and the public graph.Graph and graph.Function are views of it.
//
// A graph lists its nodes in the order in which they run. Each comes after its inputs, and the
// nodes that touch variables or Go state keep their order.
//
// A graph is concrete if every output has a device and a full shape. Only such a graph can be optimised.
// A traced one may have open lengths (see package dims), in its shapes and its ops' attributes, which each
// call gives values: see [Lengths]. One that was built by [Graph.Append] may have lengths that are
// just [Unknown]. Either is made concrete by tracing a call of it.
package ir

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Graph is a list of nodes. One from [NewFunction] also has parameters and results, and does not change once it is in use.
type Graph struct {
	Name string
	// Nodes includes the parameters. A node's ID is its index here.
	Nodes      []*Node
	Parameters []*Node
	Results    []Value
	// Library has the functions whose names Append takes as ops.
	Library map[string]*Graph
	// Stateful is set if any node is, and Differentiates if a Gradient node lies anywhere within.
	Stateful, Differentiates bool
	// Imports is set if an Imported node lies anywhere within.
	Imports bool
	// Traced is set for a function as a trace recorded it: all its lengths are known or open, and it has no Call.
	Traced bool

	nesting  int // how deep functions lie within this one
	byName   map[string]*Node
	suffixes map[string]int // the next one to try for each name
	memos    *sync.Map
}

// NewFunction returns a function with no nodes yet.
func NewFunction(name string) *Graph { return &Graph{Name: name, memos: new(sync.Map)} }

// Memo returns the function's one T, in which another package caches what it has worked out from it.
func Memo[T any](f *Graph) *T {
	memo, ok := f.memos.Load((*T)(nil))
	if !ok {
		memo, _ = f.memos.LoadOrStore((*T)(nil), new(T))
	}
	return memo.(*T)
}

// A Kind says what a node does.
type Kind uint8

// The kinds of node.
const (
	Parameter   Kind = iota
	Constant         // gives its Tensor
	Variable         // gives its Tensor, a variable that outlives the run
	Primitive        // runs its Op
	NewVariable      // makes a variable for one run, through Go
	Effect           // changes Go state, through Go
	Call             // calls its one function
	Control          // runs its Functions as its Label says: see [Cond]
	Imported         // is an op of another format, which Go issues through dispatch as ordinary ops
	Length           // gives its Length as an Int64 scalar
)

// A Node is one step of a graph.
type Node struct {
	ID int
	// Name is unique in a graph that users see, and means nothing in any other.
	Name string
	Kind Kind
	// Op is a Primitive's, and Label stands in for its name in a node of any other kind.
	Op      backend.Op
	Label   string
	Inputs  []Value
	Outputs []Output
	Tensor  *eager.Tensor
	Length  int
	// Device is where a Primitive must run. If it is nil, the inputs decide.
	Device *devices.Device
	// KeepsOverwritten means that the last outputs are the old values of the variables that Op writes.
	KeepsOverwritten bool
	// Gradient is the rule of the IdentityN that ends a gradients.Custom.
	Gradient *rules.Rule

	// Go returns the outputs, which the caller then holds.
	Go func(inputs []*eager.Tensor) []*eager.Tensor
	// Bound, if an Effect has it in place of Go, is the place from 1 of its function among those that a run is given.
	Bound int
	// Active, if an Effect has it, reports whether the effect would do anything now.
	Active func() bool

	Functions []*Graph
	// Wanted and Seeded are a [PullBack]'s.
	Wanted, Seeded []int

	// Position is the user's line that made the node.
	Position scope.Position
	// Backward marks an op of a gradient rule. Its Position is the forward op's.
	Backward bool

	Constraints
	defaulted uint64 // a bit for each attribute of Op that its Def left out
}

// Constraints order and place a node that a user has built, as graph.NodeDef describes. A concrete graph has none.
type Constraints struct {
	After        []*Node
	DeviceName   string // which is opened only when the node runs
	ColocateWith *Node
}

// An Output is what is known of a value before it is computed.
type Output struct {
	Spec
	Device *devices.Device
	// IsVariable matters only for a Parameter.
	IsVariable bool
}

// OutputOf describes a tensor.
func OutputOf(t *eager.Tensor) Output {
	return Output{SpecOf(t.Spec()), t.Device(), t.Variable() != nil}
}

// OutputsOf describes tensors.
func OutputsOf(tensors []*eager.Tensor) []Output { return lists.Map(tensors, OutputOf) }

// Equal reports whether two values of concrete graphs have the same dtype, shape and device.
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

// Spec returns the value's dtype and shape, which must not be modified.
func (v Value) Spec() Spec { return v.Node.Outputs[v.Index].Spec }

// Values returns the first outputs of nodes.
func Values(nodes []*Node) []Value {
	values := make([]Value, len(nodes))
	for i, n := range nodes {
		values[i].Node = n
	}
	return values
}

// Values returns all of the node's outputs.
func (n *Node) Values() []Value {
	values := make([]Value, len(n.Outputs))
	for i := range values {
		values[i] = Value{n, i}
	}
	return values
}

// mostNesting bounds how deep functions lie within functions.
const mostNesting = 100

// Add appends a node whose outputs are filled in, and returns it.
func (g *Graph) Add(n *Node) *Node {
	for _, f := range n.Functions {
		if f.nesting >= mostNesting {
			raw.Failf(n.Label, "functions are nested more than %d deep", mostNesting)
		}
		g.nesting = max(g.nesting, f.nesting+1)
		g.Differentiates = g.Differentiates || f.Differentiates || n.Label == Gradient
		g.Imports = g.Imports || f.Imports
	}
	g.Imports = g.Imports || n.Kind == Imported
	n.ID, g.Nodes, g.Stateful = len(g.Nodes), append(g.Nodes, n), g.Stateful || n.Stateful()
	return n
}

// AddParameter appends a parameter.
func (g *Graph) AddParameter(output Output) *Node {
	n := g.Add(&Node{Kind: Parameter, Label: InputOp, Outputs: []Output{output}})
	g.Parameters = append(g.Parameters, n)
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

// Clone returns a copy of a concrete function, whose nodes can be changed.
func (g *Graph) Clone() *Graph {
	c, nodes := NewFunction(g.Name), make([]Node, len(g.Nodes))
	moved := func(values []Value) []Value {
		copies := make([]Value, len(values))
		for i, v := range values {
			copies[i] = Value{&nodes[v.Node.ID], v.Index}
		}
		return copies
	}
	c.Nodes = make([]*Node, 0, len(nodes))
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

// OpName returns the name of the node's op, or else its label.
func (n *Node) OpName() string {
	if n.Kind == Primitive {
		return n.Op.Name()
	}
	return n.Label
}

// Is reports whether the node runs the named primitive.
func (n *Node) Is(op string) bool { return n.Kind == Primitive && n.Op.Name() == op }

// IsLiteral reports whether the node is a number that travels by value, and so takes no device's memory.
func (n *Node) IsLiteral() bool {
	if n.Kind != Constant {
		return false
	}
	_, ok := n.Tensor.Literal()
	return ok
}

// IsOpaque reports whether only a trace or a reader can make such a node, so that no Def describes it and no file holds it.
func (n *Node) IsOpaque() bool {
	return n.Kind == Effect || n.Kind == NewVariable || n.Kind == Imported || n.KeepsOverwritten
}

// Written returns the inputs that are variables that a Primitive updates.
func (n *Node) Written() []Value {
	if n.Kind != Primitive || n.Op.Def().Writes == nil {
		return nil
	}
	return n.Inputs[:n.Op.Def().Writes(len(n.Inputs))]
}

// Stateful reports whether the node may update a variable or Go state.
func (n *Node) Stateful() bool {
	return n.Kind == Effect || n.Kind == Primitive && n.Op.Def().Writes != nil ||
		slices.ContainsFunc(n.Functions, func(f *Graph) bool { return f.Stateful })
}

// HasEffects reports whether the node must run exactly once: it is stateful,
// or runs a kernel that a user wrote, which may do anything.
func (n *Node) HasEffects() bool {
	return n.Stateful() || n.Kind == Primitive && n.Op.Def().Kernel != nil ||
		slices.ContainsFunc(n.Functions, func(f *Graph) bool { return slices.ContainsFunc(f.Nodes, (*Node).HasEffects) })
}

// Operands returns the values that must be known before the node runs: its inputs, and last any that it is colocated with.
func (n *Node) Operands() []Value {
	if n.ColocateWith != nil {
		return append(slices.Clip(n.Inputs), Value{Node: n.ColocateWith})
	}
	return n.Inputs
}
