package ir

import (
	"maps"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
)

// Needed returns, in order, the nodes that values and targets depend on, short of the given values.
func (g *Graph) Needed(given, values []Value, targets []*Node) (nodes []*Node) {
	marked, isGiven := make([]bool, len(g.Nodes)), map[Value]bool{}
	for _, v := range given {
		isGiven[v] = true
	}
	mark := func(values []Value, nodes []*Node) {
		for _, v := range values {
			marked[v.Node.ID] = marked[v.Node.ID] || !isGiven[v]
		}
		for _, n := range nodes {
			marked[n.ID] = marked[n.ID] || n.Kind != Parameter
		}
	}
	mark(values, targets)
	for id, n := range slices.Backward(g.Nodes) {
		if !marked[id] {
			continue
		}
		if n.Kind == Parameter {
			raw.Failf(InputOp, "%q is needed, but is not among the inputs that were given", n.Name)
		}
		nodes = append(nodes, n)
		mark(n.Operands(), n.After)
	}
	slices.Reverse(nodes)
	return nodes
}

// An Editor appends nodes to g in place of one, and returns their outputs. It returns nil to keep the node.
type Editor func(g *Graph, def Def) []Value

// Extract copies nodes as a function from inputs to outputs. edit may be nil.
func (g *Graph) Extract(name string, inputs, outputs []Value, nodes []*Node, edit Editor) *Graph {
	f := NewFunction(name)
	f.Library = maps.Clone(g.Library)
	c := newCopier(f, "")
	for _, v := range inputs {
		if c.values[v].Node != nil {
			raw.Failf("Function", "%v is given twice as an input", v)
		}
		def := Def{Name: v.String(), Op: InputOp, Attrs: map[string]any{"spec": v.Spec()}}
		if len(v.Node.Outputs) > 1 { // the node itself may be copied too
			def.Name = g.FreshName(v.Node.Name + "_" + strconv.Itoa(v.Index))
		}
		n := f.Append(def)
		f.Parameters, c.values[v] = append(f.Parameters, n), Value{Node: n}
	}
	for _, n := range nodes {
		c.copy(n, edit)
	}
	f.Results = c.mapped(outputs)
	return f
}

// Import is graph.Graph.Import. The prefix ends with its slash.
func (g *Graph) Import(other *Graph, prefix string, inputs map[Value]Value, after []*Node) map[Value]Value {
	const op = "Import"
	c := newCopier(g, prefix)
	g.NeedNodes(op, after)
	for from, to := range inputs {
		other.NeedValues(op, []Value{from})
		g.NeedValues(op, []Value{to})
		if _, ok := from.Spec().Merge(to.Spec()); !ok {
			raw.Failf(op, "%v is %v, but is mapped to %v", from, from.Spec(), to.Spec())
		}
		c.values[from] = to
	}
	for _, f := range other.Library {
		g.AddFunction(f)
	}
	for _, n := range other.Nodes {
		c.copy(n, nil)
		copied := g.Nodes[len(g.Nodes)-1]
		copied.After = append(copied.After, after...)
	}
	return c.values
}

// A copier appends the nodes of one graph to another.
type copier struct {
	to     *Graph
	prefix string
	values map[Value]Value
	nodes  map[*Node][]*Node // what stands for each node
}

func newCopier(to *Graph, prefix string) *copier {
	return &copier{to, prefix, map[Value]Value{}, map[*Node][]*Node{}}
}

func (c *copier) mapped(values []Value) []Value {
	return lists.Map(values, func(v Value) Value { return c.values[v] })
}

// describe returns a node's Def in terms of the copies of the nodes before it.
func (c *copier) describe(n *Node) Def {
	def := n.Def()
	def.Name, def.Inputs, def.After = c.prefix+def.Name, c.mapped(def.Inputs), nil
	for _, other := range n.After {
		def.After = append(def.After, c.nodes[other]...)
	}
	if other := def.ColocateWith; other != nil {
		def.ColocateWith = c.values[Value{Node: other}].Node
	}
	return def
}

func (c *copier) copy(n *Node, edit Editor) {
	var outputs []Value
	def, before := c.describe(n), len(c.to.Nodes)
	if edit != nil {
		outputs = edit(c.to, c.describe(n))
		def.Name = c.to.FreshName(def.Name) // an added node may have taken the name
	}
	if outputs == nil {
		outputs = c.to.Append(def).Values()
	}
	c.to.NeedValues("Rewrite", outputs)
	if len(outputs) != len(n.Outputs) {
		raw.Failf("Rewrite", "node %q has %d outputs, but is replaced by %d", n.Name, len(n.Outputs), len(outputs))
	}
	c.nodes[n] = slices.Concat(def.After, c.to.Nodes[before:])
	for i, v := range outputs {
		original := Value{n, i}
		merged, ok := v.Spec().Merge(original.Spec())
		if !ok {
			raw.Failf("Rewrite", "%v is %v, but is replaced by %v", original, original.Spec(), v.Spec())
		}
		if v.Node.ID >= before {
			v.Node.Outputs[v.Index].Spec = merged
		}
		if c.values[original].Node == nil {
			c.values[original] = v
		}
	}
}
