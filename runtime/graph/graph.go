package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Graph is named nodes in the order that they were added, which is the order that they run
// in, and a library of functions. The zero Graph is empty. Several goroutines may run one
// while none changes it.
type Graph struct{ graph ir.Graph }

// Add checks a node, infers the specs of its outputs and appends it. After an error the graph is as it was.
func (g *Graph) Add(def NodeDef) (n *Node, err error) {
	defer status.Catch(&err)
	return viewNode(g.graph.Append(def.inner())), nil
}

// Node returns the named node, or nil.
func (g *Graph) Node(name string) *Node { return viewNode(g.graph.Node(name)) }

// Nodes returns the nodes in order.
func (g *Graph) Nodes() []*Node { return viewNodes(g.graph.Nodes) }

// Refine adds to what is known of an output, for the nodes that are added later.
// It is an error to contradict what was known.
func (g *Graph) Refine(o Output, spec Spec) (err error) {
	const op = "Refine"
	defer status.Catch(&err)
	v := o.inner()
	g.graph.NeedValues(op, []ir.Value{v})
	merged, ok := v.Spec().Merge(ir.Spec(spec).Checked(op))
	if !ok {
		raw.Failf(op, "%v is %v, which contradicts %v", v, v.Spec(), spec)
	}
	v.Node.Outputs[v.Index].Spec = merged
	return nil
}

// Run computes the fetches and runs the targets, and only what those need. Any output
// may be fed, in place of computing it. Its ops are ordinary ones, which tapes and traces see.
func (g *Graph) Run(feeds map[Output]*tensor.Tensor, fetches []Output, targets ...*Node) (results []*tensor.Tensor, err error) {
	const op = "Run"
	defer status.Catch(&err)
	g.graph.NeedValues(op, innerValues(slices.AppendSeq(slices.Clip(fetches), maps.Keys(feeds))))
	g.graph.NeedNodes(op, innerNodes(targets))
	fed := map[ir.Value]*eager.Tensor{}
	for o, x := range feeds {
		raw.Need(op, x)
		fed[o.inner()] = raw.Inner(x)
	}
	return raw.Publics(exec.Fetch(&g.graph, fed, innerValues(fetches), innerNodes(targets))), nil
}

// AddGradients adds a node for the gradient of the sum of ys by each x, named under a prefix that no
// node's name may be or begin with. An empty prefix means "gradients", made unique. Each node
// computes again what lies between its x and ys.
func (g *Graph) AddGradients(prefix string, ys, xs []Output) (grads []Output, err error) {
	err = g.graph.Undoable(func() { grads = viewOutputs(g.graph.AddGradients(prefix, innerValues(ys), innerValues(xs))) })
	return grads, err
}

// Function copies a part of the graph as a function: what the outputs and the targets
// depend on, back to the inputs, which may be the outputs of any nodes.
func (g *Graph) Function(name string, inputs, outputs []Output, targets ...*Node) (f *Function, err error) {
	const op = "Function"
	defer status.Catch(&err)
	from, to, nodes := innerValues(inputs), innerValues(outputs), innerNodes(targets)
	g.graph.NeedValues(op, slices.Concat(from, to))
	g.graph.NeedNodes(op, nodes)
	return viewFunction(g.graph.Extract(name, from, to, g.graph.Needed(from, to, nodes), nil)), nil
}

// Import copies another graph's nodes and library into g, with prefix and a slash before each
// name unless prefix is empty. Uses of an output that is a key of inputs go to its value, an output
// of g, instead, and every copy runs after the given nodes. It returns what stands for each output
// of other. After an error, g is as it was.
func (g *Graph) Import(other *Graph, prefix string, inputs map[Output]Output, after ...*Node) (outputs map[Output]Output, err error) {
	if other == nil {
		return nil, status.Errorf(status.InvalidArgument, "Import", "the graph is nil")
	}
	if prefix != "" {
		prefix += "/"
	}
	values := map[ir.Value]ir.Value{}
	for from, to := range inputs {
		values[from.inner()] = to.inner()
	}
	if err := g.graph.Undoable(func() { values = g.graph.Import(&other.graph, prefix, values, innerNodes(after)) }); err != nil {
		return nil, err
	}
	outputs = map[Output]Output{}
	for from, to := range values {
		outputs[viewOutput(from)] = viewOutput(to)
	}
	return outputs, nil
}

// AddFunction puts a function in the graph's library, where its name is then an op. Adding it again does nothing.
func (g *Graph) AddFunction(f *Function) error {
	return raw.Try(func() { g.graph.AddFunction(f.inner()) })
}

// RemoveFunction takes a function that no node calls out of the library.
func (g *Graph) RemoveFunction(name string) error {
	if g.graph.Library[name] == nil || slices.ContainsFunc(g.graph.Nodes, func(n *ir.Node) bool { return n.OpName() == name }) {
		return status.Errorf(status.InvalidArgument, "RemoveFunction", "there is no function %q, or a node calls it", name)
	}
	delete(g.graph.Library, name)
	return nil
}

// Functions returns the library, by name.
func (g *Graph) Functions() map[string]*Function {
	functions := map[string]*Function{}
	for name, f := range g.graph.Library {
		functions[name] = viewFunction(f)
	}
	return functions
}

// String returns the graph as debug text: a line for each node, and then the library.
func (g *Graph) String() string {
	lines := lists.Map(g.graph.Nodes, (*ir.Node).String)
	for _, name := range slices.Sorted(maps.Keys(g.graph.Library)) {
		lines = append(lines, g.graph.Library[name].Listing())
	}
	return strings.Join(lines, "\n")
}
