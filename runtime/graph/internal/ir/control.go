package ir

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
)

// The labels of Control nodes.
const (
	Cond     = "Cond"     // its functions are the two branches, and its first input chooses
	While    = "While"    // its functions are the condition and the body, and its first inputs the state
	PullBack = "PullBack" // the gradient of another Control node
)

// A Flow says what a Control node does.
type Flow struct {
	// Takes lists, for each function of a Cond or a While, the inputs that are its parameters.
	Takes [][]int

	// A PullBack takes Forward's inputs, a gradient for each Seeded output, and then the presence
	// of each of those. It gives a gradient for each Wanted input, and then their presences.
	Forward        *Node
	Wanted, Seeded []int
}

// Connected marks the inputs of a Control node that a gradient of the marked outputs can reach.
func (n *Node) Connected(outputs []bool, inputs int) []bool {
	if n.Label == PullBack {
		return slices.Repeat([]bool{true}, inputs)
	}
	connected := make([]bool, inputs)
	follow := func(function int, results []bool) (grew bool) {
		for i, reached := range n.Functions[function].connected(results) {
			if input := n.Flow.Takes[function][i]; reached && !connected[input] {
				connected[input], grew = true, true
			}
		}
		return grew
	}
	if n.Label == Cond {
		follow(0, outputs)
		follow(1, outputs)
		return connected
	}
	copy(connected, outputs)
	for grew := true; grew; {
		grew = follow(1, connected[:len(outputs)])
	}
	return connected
}

// connected marks the parameters that a gradient of the marked results can reach.
func (g *Graph) connected(results []bool) (parameters []bool) {
	reached := map[Value]bool{}
	reach := func(values []Value, marked []bool) {
		for i, v := range values {
			if marked[i] && v.Output().DType.Is(backend.Inexact) {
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
			reach(n.Inputs, n.Connected(outputs, len(n.Inputs)))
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

// onlyUpdates reports whether a node does no more than an optimiser's update does.
func (n *Node) onlyUpdates() bool {
	computes := func(g *Graph) bool {
		return slices.ContainsFunc(g.Nodes, func(n *Node) bool {
			return n.Kind != Parameter && n.Tensor == nil && !n.Is("ReadVariable") && !n.onlyUpdates()
		})
	}
	return len(n.Outputs) == 0 && !slices.ContainsFunc(n.Functions, computes)
}
