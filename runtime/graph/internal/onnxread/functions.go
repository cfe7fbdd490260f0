package onnxread

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
)

// A few functions that call each other twice could expand without practical end.
const mostDepth, mostExpanded = 64, 1 << 19

// expandFunctions replaces each call of a function that the file defines by that function's nodes.
func expandFunctions(model *onnxpb.Model) {
	if len(model.Functions) == 0 {
		return
	}
	e := expander{functions: map[[2]string]*onnxpb.Function{}}
	for _, f := range model.Functions {
		e.functions[[2]string{f.Domain, f.Name}] = f
	}
	model.Graph, model.Functions = e.graph(model.Graph, frame{}), nil
}

type expander struct {
	functions map[[2]string]*onnxpb.Function
	expanded  int // nodes so far
}

// A frame is one call of a function. The zero frame is the main graph's, and renames nothing.
type frame struct {
	prefix string
	names  map[string]string // of the function's inputs and outputs
	attrs  map[string]any
	depth  int
}

func (f frame) name(name string) string {
	if outer, ok := f.names[name]; ok || name == "" {
		return outer
	}
	return f.prefix + name
}

func (f frame) all(names []string) []string { return lists.Map(names, f.name) }

func (e *expander) graph(g *onnxpb.Graph, f frame) *onnxpb.Graph {
	copied := *g
	copied.Inputs, copied.Outputs, copied.Initializers = slices.Clone(g.Inputs), slices.Clone(g.Outputs), nil
	for _, values := range [][]onnxpb.Value{copied.Inputs, copied.Outputs} {
		for i := range values {
			values[i].Name = f.name(values[i].Name)
		}
	}
	for _, t := range g.Initializers {
		renamed := *t
		renamed.Name = f.name(t.Name)
		copied.Initializers = append(copied.Initializers, &renamed)
	}
	copied.Nodes = e.nodes(g.Nodes, f)
	return &copied
}

func (e *expander) nodes(nodes []*onnxpb.Node, f frame) (expanded []*onnxpb.Node) {
	for _, source := range nodes {
		if e.expanded++; e.expanded > mostExpanded || f.depth > mostDepth {
			panic(status.Errorf(status.ResourceExhausted, "", "the model's functions nest more than %d deep, or expand to more than %d nodes", mostDepth, mostExpanded))
		}
		n := &onnxpb.Node{Op: source.Op, Domain: source.Domain, Inputs: f.all(source.Inputs), Outputs: f.all(source.Outputs), Attrs: map[string]any{}}
		if source.Name != "" {
			n.Name = f.prefix + source.Name
		}
		for name, value := range source.Attrs {
			switch known := value.(type) {
			case onnxpb.Reference:
				value = f.attrs[string(known)]
			case *onnxpb.Graph:
				value = e.graph(known, f)
			}
			if t, ok := value.(*onnxpb.Tensor); ok { // each use is loaded by itself
				value = new(*t)
			}
			if value != nil {
				n.Attrs[name] = value
			}
		}
		if function := e.functions[[2]string{n.Domain, n.Op}]; function != nil {
			expanded = append(expanded, e.call(function, n, f.depth+1)...)
		} else {
			expanded = append(expanded, n)
		}
	}
	return expanded
}

func (e *expander) call(function *onnxpb.Function, n *onnxpb.Node, depth int) []*onnxpb.Node {
	f := frame{fmt.Sprintf("%s#%d/", function.Name, e.expanded), map[string]string{}, maps.Clone(function.Defaults), depth}
	maps.Copy(f.attrs, n.Attrs)
	given := append(n.Inputs, make([]string, len(function.Inputs))...) // those left out have no name
	for i, name := range function.Inputs {
		f.names[name] = given[i]
	}
	nodes := e.nodes(function.Nodes, f)
	for i, name := range n.Outputs[:min(len(n.Outputs), len(function.Outputs))] {
		if name != "" {
			nodes = append(nodes, &onnxpb.Node{Name: cmp.Or(n.Name, name), Op: "Identity", Inputs: f.all(function.Outputs[i : i+1]), Outputs: []string{name}})
		}
	}
	return nodes
}
