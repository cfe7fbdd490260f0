package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Function is a graph of its own, with inputs and outputs. It does not change, though the variables that it holds may.
type Function struct {
	name            string
	body            *Graph
	inputs, outputs []Output
	instances       instances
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

// Name returns the function's name.
func (f *Function) Name() string { return f.name }

// Nodes returns the function's nodes in order, its inputs first.
func (f *Function) Nodes() []*Node { return f.body.Nodes() }

// Inputs returns the outputs of the function's Input nodes.
func (f *Function) Inputs() []Output { return slices.Clone(f.inputs) }

// Outputs returns the function's results.
func (f *Function) Outputs() []Output { return slices.Clone(f.outputs) }

// Call runs all of the function's nodes, op by op. For speed, use Compile(f.Call),
// which runs them as one optimised plan.
func (f *Function) Call(inputs ...*tensor.Tensor) (outputs []*tensor.Tensor) {
	f.needCount(len(inputs))
	for i, o := range f.inputs {
		needFits(f.name, o, inputs[i])
	}
	if outputs, ok := f.inline(inputs); ok {
		return outputs
	}
	values := map[Output]*tensor.Tensor{}
	for i, o := range f.inputs {
		values[o] = inputs[i]
	}
	var written []*eager.Tensor
	if f.body.stateful {
		written = f.variables(slices.Clip(raw.Inners(inputs)), map[*Function]bool{})
	}
	eager.Step(written, func() { outputs = evaluate(f.body.nodes[len(f.inputs):], values, f.outputs) })
	return outputs
}

// variables appends those that the function holds, and the functions within it that have not been seen.
func (f *Function) variables(list []*eager.Tensor, seen map[*Function]bool) []*eager.Tensor {
	seen[f] = true
	for _, n := range f.body.nodes {
		if x, _ := n.def.Attrs["value"].(*tensor.Tensor); x != nil && x.IsVariable() {
			list = append(list, raw.Inner(x))
		}
		for _, inner := range n.functions {
			if !seen[inner] {
				list = inner.variables(list, seen)
			}
		}
	}
	return list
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
