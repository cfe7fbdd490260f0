package graph

import (
	"maps"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/runtime/status"
)

// An editor adds nodes to g in place of one, and returns their outputs, or else nil.
type editor = func(g *Graph, def NodeDef) ([]Output, error)

func (g *Graph) extract(name string, inputs, outputs []Output, nodes []*Node, edit editor) *Function {
	f := &Function{name: name, body: &Graph{functions: maps.Clone(g.functions)}}
	c := newCopier(f.body, "")
	for _, o := range inputs {
		if c.outputs[o].Node != nil {
			failf("Function", "%v is given twice as an input", o)
		}
		def := NodeDef{Name: o.String(), Op: inputOp, Attrs: map[string]any{"spec": o.Spec()}}
		if len(o.Node.outputs) > 1 { // the node itself may be copied too
			def.Name = g.freshName(o.Node.Name() + "_" + strconv.Itoa(o.Index))
		}
		c.outputs[o] = f.body.add(def).Output(0)
	}
	for _, n := range nodes {
		c.copy(n, edit)
	}
	f.inputs, f.outputs = c.mapped(inputs), c.mapped(outputs)
	return f
}

// A copier adds the nodes of one graph to another.
type copier struct {
	to      *Graph
	prefix  string
	outputs map[Output]Output
	nodes   map[*Node][]*Node // what stands for each node
}

func newCopier(to *Graph, prefix string) *copier {
	return &copier{to, prefix, map[Output]Output{}, map[*Node][]*Node{}}
}

func (c *copier) mapped(outputs []Output) []Output {
	result := make([]Output, len(outputs))
	for i, o := range outputs {
		result[i] = c.outputs[o]
	}
	return result
}

func (c *copier) copy(n *Node, edit editor) {
	def := n.Def()
	def.Name, def.Inputs, def.After = c.prefix+def.Name, c.mapped(def.Inputs), nil
	for _, other := range n.def.After {
		def.After = append(def.After, c.nodes[other]...)
	}
	if other := def.ColocateWith; other != nil {
		def.ColocateWith = c.outputs[other.Output(0)].Node
	}
	var outputs []Output
	before := len(c.to.nodes)
	if edit != nil {
		var err error
		if outputs, err = edit(c.to, def.clone()); err != nil {
			panic(status.Errorf(status.CodeOf(err), "Rewrite", "at node %q: %w", n.Name(), err))
		}
	}
	if outputs == nil {
		if c.prefix == "" && edit != nil { // an added node may have taken the name
			def.Name = c.to.freshName(def.Name)
		}
		outputs = c.to.add(def).Outputs()
	}
	c.to.needOutputs("Rewrite", outputs)
	if len(outputs) != len(n.outputs) {
		failf("Rewrite", "node %q has %d outputs, but is replaced by %d", n.Name(), len(n.outputs), len(outputs))
	}
	c.nodes[n] = slices.Concat(def.After, c.to.nodes[before:])
	for i, o := range outputs {
		merged, ok := o.Spec().merge(n.outputs[i])
		if !ok {
			failf("Rewrite", "%v is %v, but is replaced by %v", n.Output(i), n.outputs[i], o.Spec())
		}
		if o.Node.id >= before {
			o.Node.outputs[o.Index] = merged
		}
		if c.outputs[n.Output(i)].Node == nil {
			c.outputs[n.Output(i)] = o
		}
	}
}

// Import copies another graph's nodes and library into g, with prefix and a slash before each
// name unless prefix is empty. Uses of an output that is a key of inputs go to its value, an output
// of g, instead, and every copy runs after the given nodes. It returns what stands for each output
// of other. After an error, g is as it was.
func (g *Graph) Import(other *Graph, prefix string, inputs map[Output]Output, after ...*Node) (outputs map[Output]Output, err error) {
	const op = "Import"
	defer g.undoOnError(len(g.nodes), maps.Clone(g.functions), &err)
	defer status.Catch(&err)
	if other == nil {
		failf(op, "the graph is nil")
	}
	if prefix != "" {
		prefix += "/"
	}
	c := newCopier(g, prefix)
	g.needNodes(op, after)
	for from, to := range inputs {
		other.needOutputs(op, []Output{from})
		g.needOutputs(op, []Output{to})
		if _, ok := from.Spec().merge(to.Spec()); !ok {
			failf(op, "%v is %v, but is mapped to %v", from, from.Spec(), to.Spec())
		}
		c.outputs[from] = to
	}
	for _, f := range other.functions {
		if err := g.AddFunction(f); err != nil {
			return nil, err
		}
	}
	for _, n := range other.Nodes() {
		c.copy(n, nil)
		copied := &g.nodes[len(g.nodes)-1].def
		copied.After = append(copied.After, after...)
	}
	return c.outputs, nil
}

func (g *Graph) undoOnError(count int, functions map[string]*Function, err *error) {
	if *err != nil {
		for _, n := range g.nodes[count:] {
			delete(g.byName, n.Name())
		}
		g.nodes, g.functions = g.nodes[:count], functions
	}
}
