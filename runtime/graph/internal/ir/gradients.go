package ir

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// AddGradients is graph.Graph.AddGradients.
func (g *Graph) AddGradients(prefix string, ys, xs []Value) (grads []Value) {
	const op = "AddGradients"
	g.NeedValues(op, slices.Concat(ys, xs))
	taken := func(prefix string) bool {
		return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return strings.HasPrefix(n.Name+"/", prefix+"/") })
	}
	if prefix == "" {
		prefix = "gradients"
		for i := 1; taken(prefix); i++ {
			prefix = "gradients_" + strconv.Itoa(i)
		}
	} else if taken(prefix) {
		raw.Failf(op, "a node is named %q, or has a name that begins with %q", prefix, prefix+"/")
	}
	for _, v := range slices.Concat(ys, xs) {
		if !v.Spec().DType.Is(backend.Inexact) {
			raw.Failf(op, "%v is %v, which has no gradient", v, v.Spec())
		}
	}
	for _, x := range xs {
		inputs, between := g.between(x, ys)
		body := g.Extract(Gradient, inputs, ys, between, nil)
		def := Def{Name: g.FreshName(prefix + "/" + Gradient), Op: Gradient, Inputs: inputs, Attrs: map[string]any{"function": body}}
		grads = append(grads, Value{Node: g.Append(def)})
	}
	return grads
}

// between returns the nodes on the paths from x to ys, and all that those take from elsewhere, x first.
func (g *Graph) between(x Value, ys []Value) (inputs []Value, nodes []*Node) {
	depends := make([]bool, len(g.Nodes))
	fromX := func(v Value) bool { return v == x || depends[v.Node.ID] }
	for id, n := range g.Nodes {
		depends[id] = slices.ContainsFunc(n.Inputs, fromX)
	}
	inputs = []Value{x}
	reached, listed := make([]bool, len(g.Nodes)), map[Value]bool{x: true}
	reach := func(values []Value) {
		for _, v := range values {
			if depends[v.Node.ID] {
				reached[v.Node.ID] = true
			} else if !listed[v] {
				inputs, listed[v] = append(inputs, v), true
			}
		}
	}
	reach(ys)
	for id, n := range slices.Backward(g.Nodes) {
		if !reached[id] {
			continue
		}
		var rule rules.Rule
		if n.Kind == Primitive {
			rule = *rules.Find(n.Op.Def())
		}
		if n.Stateful() || n.Functions == nil && rule.Backward == nil && !rule.Constant {
			panic(status.Errorf(status.NotFound, "AddGradients", "node %q, a %s, is stateful or has no gradient rule", n.Name, n.OpName()))
		}
		nodes = append(nodes, n)
		reach(n.Operands())
	}
	slices.Reverse(nodes)
	return inputs, nodes
}

// Connected marks the inputs of a traced Control node that a gradient of the marked outputs can reach.
func (n *Node) Connected(outputs []bool) []bool {
	if n.Label == PullBack {
		return slices.Repeat([]bool{true}, len(n.Inputs))
	}
	connected := make([]bool, len(n.Inputs))
	arguments := Arguments(n, connected)
	follow := func(f *Graph, results []bool) (grew bool) {
		for i, reached := range f.connected(results) {
			if reached && !arguments[i] {
				arguments[i], grew = true, true
			}
		}
		return grew
	}
	if n.Label == Cond {
		follow(n.Functions[0], outputs)
		follow(n.Functions[1], outputs)
		return connected
	}
	body := n.Functions[len(n.Functions)-1]
	state := connected[:len(body.Results)]
	if copy(state, outputs); n.Label == Scan {
		state[0] = state[0] || outputs[len(state)]
	}
	for grew := true; grew; {
		grew = follow(body, state)
	}
	return connected
}

// connected marks the parameters that a gradient of the marked results can reach.
func (g *Graph) connected(results []bool) (parameters []bool) {
	reached := map[Value]bool{}
	reach := func(values []Value, marked []bool) {
		for i, v := range values {
			if marked[i] && v.Spec().DType.Is(backend.Inexact) {
				reached[v] = true
			}
		}
	}
	reach(g.Results, results)
	for _, n := range slices.Backward(g.Nodes) {
		outputs := make([]bool, len(n.Outputs))
		for i := range outputs {
			outputs[i] = reached[Value{n, i}]
		}
		switch {
		case !slices.Contains(outputs, true):
		case n.Kind == Control:
			reach(n.Inputs, n.Connected(outputs))
		case n.Is("IdentityN"):
			reach(n.Inputs, outputs)
		case n.Kind != Primitive || !rules.Find(n.Op.Def()).Constant:
			reach(n.Inputs, slices.Repeat([]bool{true}, len(n.Inputs)))
		}
	}
	for _, n := range g.Parameters {
		parameters = append(parameters, reached[Value{Node: n}])
	}
	return parameters
}
