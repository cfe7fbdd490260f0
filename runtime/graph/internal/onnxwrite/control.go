package onnxwrite

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// control writes a branch as If, and a loop as Loop. Their graphs use the captured values by name.
func (n *node) control() []value {
	outputs := make([]value, len(n.Outputs))
	for i, output := range n.Outputs {
		outputs[i] = value{n.fresh(n.Label), carrier(output.DType)}
	}
	switch n.Label {
	case ir.Cond:
		branch := func(f *ir.Graph) *onnxpb.Graph {
			g := n.subgraph(f.Name)
			for i, y := range g.inline(f, n.in[1:]) {
				g.output(y, n.Outputs[i].Shape)
			}
			return g.message
		}
		if branches := (attrs{"then_branch": branch(n.Functions[0]), "else_branch": branch(n.Functions[1])}); len(outputs) > 0 {
			n.emit("If", branches, n.in[:1], outputs...)
		}
	case ir.While:
		n.while(outputs)
	case ir.Scan:
		n.scan(outputs)
	default:
		unsupportedf("the gradient of a branch or a loop has no counterpart")
	}
	return outputs
}

func (g *graph) subgraph(name string) *graph {
	return &graph{g.model, &onnxpb.Graph{Name: g.fresh(name)}}
}

func (g *graph) input(name string, dtype tensor.DType, shape []int) value {
	x := value{g.fresh(name), dtype}
	g.message.Inputs = append(g.message.Inputs, declare(x, shape))
	return x
}

// output copies x, since a graph's output must be made within it.
func (g *graph) output(x value, shape []int) {
	g.message.Outputs = append(g.message.Outputs, declare(g.do("Identity", x), shape))
}

// loopBody begins the graph of a Loop, whose state is the node's first count inputs.
func (n *node) loopBody(count int) (body *graph, turn, goesOn value, state []value) {
	body = n.subgraph("body")
	turn, goesOn = body.input("turn", tensor.Int64, nil), body.input("condition", tensor.Bool, nil)
	for i, x := range n.in[:count] {
		state = append(state, body.input("state", x.dtype, n.shapeIn(i)))
	}
	return body, turn, goesOn, state
}

func (n *node) while(outputs []value) {
	count := len(outputs)
	initial, captured := n.in[:count], n.in[count:]
	condition := func(g *graph, state []value) value {
		return g.reshape(g.inline(n.Functions[0], slices.Concat(state, captured))[0])
	}
	body, _, _, state := n.loopBody(count)
	state = body.inline(n.Functions[1], slices.Concat(state, captured))
	body.output(condition(body, state), nil)
	for i, x := range state {
		body.output(x, n.shapeIn(i))
	}
	n.emit("Loop", attrs{"body": body.message}, append([]value{{}, condition(n.graph, initial)}, initial...), outputs...)
}

func (n *node) scan(outputs []value) {
	count := len(outputs) - 1
	steps, first := n.shapeIn(count)[1], n.shapeIn(0)
	body, turn, goesOn, state := n.loopBody(count)
	now := body.add("Gather", attrs{"axis": 1}, n.in[count], turn)
	state = body.inline(n.Functions[0], slices.Concat(state, []value{now}, n.in[count+1:]))
	body.output(goesOn, nil)
	for i, x := range state {
		body.output(x, n.shapeIn(i))
	}
	body.output(state[0], first)
	n.emit("Loop", attrs{"body": body.message}, append([]value{n.scalar(steps), n.number(1, tensor.Bool)}, n.in[:count]...), outputs...)
	// Loop stacks along axis 0, and cannot know the other lengths if it never turned.
	stacked := n.reshape(outputs[count], slices.Concat([]int{steps}, first)...)
	order := lists.Span(0, len(first)+1)
	order[0], order[1] = 1, 0
	outputs[count] = n.transpose(stacked, order...)
}
