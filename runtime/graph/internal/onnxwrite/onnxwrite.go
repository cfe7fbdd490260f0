// Package onnxwrite translates a traced function into an ONNX model. Each primitive has a rule in a
// file for its family, which adds ONNX nodes for it:
//
//	define("Take", func(n *node) value { return n.add("Gather", attrs{"axis": n.Op.Int("axis")}, n.in[0], n.indices(1)) })
//
// An op with no rule is refused by name. The functions panic with a *status.Error.
package onnxwrite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
)

// The versions are those of ONNX 1.15, the first with Gelu.
const opset, irVersion = 20, 9

// Write saves a function that is Traced, with the names input_0 and output_0 onwards.
func Write(f *ir.Graph, uri string) error {
	m, used, bytes := translate(f), map[string]bool{}, 0
	m.root.Prune(used)
	m.constants = slices.DeleteFunc(m.constants, func(c constant) bool { return !used[c.name] })
	for _, c := range m.constants {
		bytes += c.x.Size() * c.x.DType().Size()
	}
	return onnxpb.Save(uri, bytes, func(store onnxpb.Store) *onnxpb.Model {
		for _, c := range m.constants {
			t, err := store(c.name, c.x)
			if err != nil {
				panic(err)
			}
			m.root.Initializers = append(m.root.Initializers, t)
		}
		return &onnxpb.Model{IRVersion: irVersion, Producer: "gonabla", Opsets: map[string]int{"": opset}, Graph: m.root}
	})
}

func translate(f *ir.Graph) *model {
	m := &model{root: &onnxpb.Graph{Name: f.Name}, taken: map[string]int{}, known: map[any]value{}, axes: map[string]inputAxis{}}
	g := &graph{m, m.root}
	inputs := make([]value, len(f.Parameters))
	for i, n := range f.Parameters {
		spec := n.Outputs[0].Spec
		input := value{m.fresh("input_" + strconv.Itoa(i)), spec.DType}
		m.root.Inputs, inputs[i] = append(m.root.Inputs, declare(input, spec.Shape)), g.carried(input)
		for axis, length := range spec.Shape {
			if _, seen := m.axes[dims.NameOf(length)]; !seen {
				m.axes[dims.NameOf(length)] = inputAxis{input, axis}
			}
		}
	}
	for i := range f.Results { // so that no variable takes one of the names
		m.fresh("output_" + strconv.Itoa(i))
	}
	results := g.inline(f, inputs)
	if len(m.refusals) > 0 {
		unsupportedf("these cannot be written as ONNX: %s", strings.Join(m.refusals, "; "))
	}
	if len(results) == 0 {
		unsupportedf("an ONNX model needs an output")
	}
	for i, y := range results {
		spec := f.Results[i].Spec()
		output := value{"output_" + strconv.Itoa(i), spec.DType}
		g.emit("Identity", nil, []value{g.cast(y, spec.DType)}, output)
		m.root.Outputs = append(m.root.Outputs, declare(output, spec.Shape))
	}
	return m
}

// inline adds a function's nodes to the graph, and returns its results.
func (g *graph) inline(f *ir.Graph, arguments []value) []value {
	outputs, needed := make([][]value, len(f.Nodes)), neededNodes(f)
	valuesOf := func(values []ir.Value) (list []value) {
		for _, v := range values {
			if v.Index >= len(outputs[v.Node.ID]) {
				g.refuse(v.Node, fmt.Sprintf("its output %d has no counterpart", v.Index))
				outputs[v.Node.ID] = make([]value, len(v.Node.Outputs))
			}
			x := outputs[v.Node.ID][v.Index]
			if x.name == "" { // its node was refused; going on finds the other refusals
				x = value{"refused", carrier(v.Spec().DType)}
			}
			list = append(list, x)
		}
		return list
	}
	for i, n := range f.Parameters {
		outputs[n.ID] = arguments[i : i+1]
	}
	for _, n := range f.Nodes {
		if !needed[n.ID] || n.Kind == ir.Parameter {
			continue
		}
		in := valuesOf(n.Inputs)
		if err := raw.Try(func() { outputs[n.ID] = (&node{g, n, in}).translate() }); status.CodeOf(err) == status.Unimplemented {
			g.refuse(n, err.(*status.Error).Message)
			outputs[n.ID] = make([]value, len(n.Outputs))
		} else if err != nil {
			panic(err)
		}
	}
	return valuesOf(f.Results)
}

// neededNodes marks what the results depend on, and the updates. Effects only report to Go values, which no file holds.
func neededNodes(f *ir.Graph) []bool {
	needed := make([]bool, len(f.Nodes))
	for _, v := range f.Results {
		needed[v.Node.ID] = true
	}
	for id, n := range slices.Backward(f.Nodes) {
		if needed[id] = needed[id] || n.Stateful() && n.Kind != ir.Effect; needed[id] {
			for _, v := range n.Inputs {
				needed[v.Node.ID] = true
			}
		}
	}
	return needed
}

// refuse notes the first node of each op that cannot be written.
func (m *model) refuse(n *ir.Node, reason string) {
	if slices.ContainsFunc(m.refusals, func(text string) bool { return strings.HasPrefix(text, n.OpName()+" (") }) {
		return
	}
	if n.Position.Line > 0 {
		reason += ", at " + n.Position.String()
	}
	m.refusals = append(m.refusals, n.OpName()+" ("+reason+")")
}

func unsupportedf(format string, args ...any) {
	panic(status.Errorf(status.Unimplemented, "Save", format, args...))
}

// A node is one of ours, as its rule sees it: with the graph to add to, and its inputs there.
type node struct {
	*graph
	*ir.Node
	in []value
}

// A rule returns a node's outputs. It may leave out the last ones, which are then refused if they are used.
type rule func(n *node) []value

var rules = map[string]rule{}

// define gives an op a rule for its first output.
func define(op string, first func(n *node) value) {
	rules[op] = func(n *node) []value { return []value{first(n)} }
}

func (n *node) translate() (outputs []value) {
	switch {
	case n.Tensor != nil:
		return []value{n.carried(n.tensor(raw.Public(n.Tensor)))}
	case n.Kind == ir.Length:
		return []value{n.scalar(n.Length)}
	case n.Kind == ir.Control:
		return n.control()
	case n.Kind != ir.Primitive || n.Stateful():
		unsupportedf("it updates a variable or draws random numbers, as training does; call nn.SetTraining(model, false) before tracing")
	}
	if rule := rules[n.OpName()]; rule != nil {
		outputs = rule(n)
	} else if program, ok := n.Op.Program(); ok && (n.Is("Fused") || n.Op.Def().Elementwise() != 0) {
		return []value{n.program(program, n.in)}
	} else {
		unsupportedf("it has no counterpart")
	}
	for i, y := range outputs {
		if n.Op.Def().View == nil && !slices.Contains(n.in, y) {
			outputs[i] = n.rounded(y, n.Outputs[i].DType)
		}
	}
	return outputs
}

// shapeIn returns the shape of an input, and shapeOut that of the first output.
func (n *node) shapeIn(i int) []int { return n.Inputs[i].Spec().Shape }
func (n *node) shapeOut() []int     { return n.Outputs[0].Shape }
