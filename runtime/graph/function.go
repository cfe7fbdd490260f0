package graph

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Function is a graph of its own, with inputs and outputs. It does not change, though the variables that it holds may.
type Function struct{ graph ir.Graph }

// Name returns the function's name.
func (f *Function) Name() string { return f.graph.Name }

// Nodes returns the function's nodes in order, its inputs first.
func (f *Function) Nodes() []*Node { return viewNodes(f.graph.Nodes) }

// Inputs returns the outputs of the function's Input nodes.
func (f *Function) Inputs() []Output { return viewOutputs(ir.Values(f.graph.Parameters)) }

// Outputs returns the function's results.
func (f *Function) Outputs() []Output { return viewOutputs(f.graph.Results) }

// String returns the function as debug text.
func (f *Function) String() string { return f.graph.Listing() }

// Call runs all of the function's nodes, op by op. For speed, use Compile(f.Call),
// which runs them as one optimised plan.
func (f *Function) Call(inputs ...*tensor.Tensor) (outputs []*tensor.Tensor) {
	return raw.Publics(exec.Call(&f.graph, raw.Inners(inputs)))
}

// Rewrite returns a changed copy of the function. For each node but the inputs, in order, edit is
// given the new graph and the node as it would be added there. It returns nil to keep the
// node, or else the outputs that replace its own, which may be those of nodes that it adds.
func (f *Function) Rewrite(edit func(g *Graph, def NodeDef) ([]Output, error)) (rewritten *Function, err error) {
	defer status.Catch(&err)
	var editor ir.Editor
	if edit != nil {
		editor = func(g *ir.Graph, def ir.Def) []ir.Value {
			outputs, err := edit(viewGraph(g), viewDef(def))
			if err != nil {
				panic(status.Errorf(status.CodeOf(err), "Rewrite", "at node %q: %w", def.Name, err))
			}
			return innerValues(outputs)
		}
	}
	g, inputs := &f.graph, len(f.graph.Parameters)
	g = g.Extract(g.Name, ir.Values(g.Parameters), g.Results, g.Nodes[inputs:], editor)
	if slices.ContainsFunc(g.Nodes[inputs:], func(n *ir.Node) bool { return n.Kind == ir.Parameter }) {
		raw.Failf("Rewrite", "a function cannot gain inputs")
	}
	return viewFunction(g), nil
}

// Optimized returns the function as Compile would run it on the default device. The shapes
// of its inputs must be fully known. The result is for running and looking at, not for gradients.
func (f *Function) Optimized() (optimized *Function, err error) {
	defer status.Catch(&err)
	var parameters []ir.Output
	for _, v := range ir.Values(f.graph.Parameters) {
		if v.Spec().IsPartial() {
			raw.Failf("Optimized", "input %v is %v; trace the function's Call for one shape first", v, v.Spec())
		}
		parameters = append(parameters, ir.Output{Spec: v.Spec(), Device: devices.Default()})
	}
	return viewFunction(optimize(f.concrete(parameters)).Named(f.Name())), nil
}

// concrete returns the function's graph for parameters that are fully known, by tracing a call.
func (f *Function) concrete(parameters []ir.Output) (g *ir.Graph) {
	autocast.With(false, func() { g, _ = trace.Record(exec.Caller(&f.graph), parameters) }) // it has its casts already
	return g
}
