package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Function is a graph of its own, with inputs and outputs. It does not change, though the variables that it holds may.
type Function struct {
	name            string
	body            *Graph
	inputs, outputs []Output
}

func newFunction(name string, inputs []Spec) *Function {
	f := &Function{name: name, body: new(Graph)}
	for _, spec := range inputs {
		f.inputs = append(f.inputs, f.body.add(NodeDef{Op: inputOp, Attrs: map[string]any{"spec": spec}}).Output(0))
	}
	return f
}

// Function copies a part of the graph as a function: what the outputs and the targets
// depend on, back to the inputs, which may be the outputs of any nodes.
func (g *Graph) Function(name string, inputs, outputs []Output, targets ...*Node) (f *Function, err error) {
	const op = "Function"
	defer status.Catch(&err)
	g.needOutputs(op, slices.Concat(inputs, outputs))
	g.needNodes(op, targets)
	return g.extract(name, inputs, outputs, g.needed(inputs, outputs, targets), nil), nil
}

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

// Name returns the function's name.
func (f *Function) Name() string { return f.name }

// Nodes returns the function's nodes in order, its inputs first.
func (f *Function) Nodes() []*Node { return f.body.Nodes() }

// Inputs returns the outputs of the function's Input nodes.
func (f *Function) Inputs() []Output { return slices.Clone(f.inputs) }

// Outputs returns the function's results.
func (f *Function) Outputs() []Output { return slices.Clone(f.outputs) }

// Call runs all of the function's nodes, op by op. For speed, use Compile(f.Call).
func (f *Function) Call(inputs ...*tensor.Tensor) []*tensor.Tensor {
	f.needCount(len(inputs))
	values := map[Output]*tensor.Tensor{}
	for i, o := range f.inputs {
		needFits(f.name, o, inputs[i])
		values[o] = inputs[i]
	}
	return evaluate(f.body.nodes[len(f.inputs):], values, f.outputs)
}

func (f *Function) needCount(inputs int) {
	if inputs != len(f.inputs) {
		failf(f.name, "takes %d inputs, not %d", len(f.inputs), inputs)
	}
}

func (f *Function) needSpecs(specs []Spec) {
	f.needCount(len(specs))
	for i, o := range f.inputs {
		if _, ok := o.Spec().merge(specs[i]); !ok {
			failf(f.name, "%v is %v, but was given %v", o, o.Spec(), specs[i])
		}
	}
}

// Rewrite returns a changed copy of the function. For each node but the inputs, in order, edit is
// given the new graph and the node as it would be added there. It returns nil to keep the
// node, or else the outputs that replace its own, which may be those of nodes that it adds.
func (f *Function) Rewrite(edit func(g *Graph, def NodeDef) ([]Output, error)) (rewritten *Function, err error) {
	defer status.Catch(&err)
	rewritten = f.body.extract(f.name, f.inputs, f.outputs, f.body.nodes[len(f.inputs):], edit)
	if i := slices.IndexFunc(rewritten.body.nodes[len(f.inputs):], func(n *Node) bool { return n.def.Op == inputOp }); i >= 0 {
		failf("Rewrite", "a function cannot gain inputs")
	}
	return rewritten, nil
}

// String returns the function as debug text.
func (f *Function) String() string { return f.text(map[*Function]bool{}) }

// text has the functions of each Cond and While under their node, unless they have been shown.
func (f *Function) text(shown map[*Function]bool) string {
	var text strings.Builder
	var inputs, outputs []string
	for _, o := range f.inputs {
		inputs = append(inputs, fmt.Sprint(o, " ", o.Spec()))
	}
	for _, o := range f.outputs {
		outputs = append(outputs, o.String())
	}
	fmt.Fprintf(&text, "func %s(%s) {\n", f.name, strings.Join(inputs, ", "))
	for _, n := range f.body.nodes[len(f.inputs):] {
		fmt.Fprintf(&text, "\t%v\n", n)
		for _, inner := range n.functions {
			if (n.def.Op == condOp || n.def.Op == whileOp) && !shown[inner] {
				shown[inner] = true
				text.WriteString("\t\t" + strings.ReplaceAll(inner.text(shown), "\n", "\n\t\t") + "\n")
			}
		}
	}
	return text.String() + strings.TrimRight("\treturn "+strings.Join(outputs, ", "), " ") + "\n}"
}

// AddFunction puts a function in the graph's library, where its name is then an op. Adding it again does nothing.
func (g *Graph) AddFunction(f *Function) error {
	switch {
	case f == nil || f.name == "":
		return status.Errorf(status.InvalidArgument, "AddFunction", "the function is nil, or has no name")
	case f.name == inputOp || f.name == constantOp || nestedAttrs[f.name] != nil || backend.Lookup(f.name) != nil || cmp.Or(g.functions[f.name], f) != f:
		return status.Errorf(status.InvalidArgument, "AddFunction", "there is already an op or another function named %q", f.name)
	case g.functions == nil:
		g.functions = map[string]*Function{}
	}
	g.functions[f.name] = f
	return nil
}

// RemoveFunction takes a function that no node calls out of the library.
func (g *Graph) RemoveFunction(name string) error {
	if g.functions[name] == nil || slices.ContainsFunc(g.nodes, func(n *Node) bool { return n.def.Op == name }) {
		return status.Errorf(status.InvalidArgument, "RemoveFunction", "there is no function %q, or a node calls it", name)
	}
	delete(g.functions, name)
	return nil
}

// Functions returns the library, by name.
func (g *Graph) Functions() map[string]*Function { return maps.Clone(g.functions) }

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

// AddGradients adds a node for the gradient of the sum of ys by each x, named under a prefix that no
// node's name may be or begin with. An empty prefix means "gradients", made unique. Each node
// computes again what lies between its x and ys. The program must import package gradients.
func (g *Graph) AddGradients(prefix string, ys, xs []Output) (grads []Output, err error) {
	const op = "AddGradients"
	defer g.undoOnError(len(g.nodes), g.functions, &err)
	defer status.Catch(&err)
	g.needOutputs(op, slices.Concat(ys, xs))
	taken := func(prefix string) bool {
		return slices.ContainsFunc(g.nodes, func(n *Node) bool { return strings.HasPrefix(n.Name()+"/", prefix+"/") })
	}
	if prefix == "" {
		prefix = "gradients"
		for i := 1; taken(prefix); i++ {
			prefix = "gradients_" + strconv.Itoa(i)
		}
	} else if taken(prefix) {
		failf(op, "a node is named %q, or has a name that begins with %q", prefix, prefix+"/")
	}
	for _, o := range slices.Concat(ys, xs) {
		if !o.Spec().DType.Is(backend.Inexact) {
			failf(op, "%v is %v, which has no gradient", o, o.Spec())
		}
	}
	for _, x := range xs {
		inputs, between := g.between(x, ys)
		body := g.extract(gradientOp, inputs, ys, between, nil)
		def := NodeDef{Name: g.freshName(prefix + "/" + gradientOp), Op: gradientOp, Inputs: inputs, Attrs: map[string]any{"function": body}}
		grads = append(grads, g.add(def).Output(0))
	}
	return grads, nil
}

// between returns the nodes on the paths from x to ys, and all that those take from elsewhere, x first.
func (g *Graph) between(x Output, ys []Output) (inputs []Output, nodes []*Node) {
	depends := make([]bool, len(g.nodes))
	fromX := func(o Output) bool { return o == x || depends[o.Node.id] }
	for id, n := range g.nodes {
		depends[id] = slices.ContainsFunc(n.def.Inputs, fromX)
	}
	inputs = []Output{x}
	reached, listed := make([]bool, len(g.nodes)), map[Output]bool{x: true}
	reach := func(outputs []Output) {
		for _, o := range outputs {
			if depends[o.Node.id] {
				reached[o.Node.id] = true
			} else if !listed[o] {
				inputs, listed[o] = append(inputs, o), true
			}
		}
	}
	reach(ys)
	for id, n := range slices.Backward(g.nodes) {
		if !reached[id] {
			continue
		}
		var rule rules.Rule
		if def := n.primitive.Def(); def != nil {
			rule = rules.For(def)
		}
		if n.Stateful() || n.call == nil && rule.Backward == nil && !rule.Constant {
			panic(status.Errorf(status.NotFound, "AddGradients", "node %q, a %s, is stateful or has no gradient rule", n.Name(), n.def.Op))
		}
		nodes = append(nodes, n)
		reach(n.operands())
	}
	slices.Reverse(nodes)
	return inputs, nodes
}
