package graph

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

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
