package graph

import (
	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/partition"
)

// distribute places and partitions the version's graph, which has been optimised as a whole, if it spans workers.
func (v *version) distribute(g *ir.Graph) *ir.Graph {
	v.guardWorkers(g, map[*eager.Device]bool{})
	// Under another policy each op must make its own copies, to warn of them or refuse.
	if !partition.Spans(g) || !eager.CopiesSilently() {
		return g
	}
	v.guards = append(v.guards, scope.Guard{What: "the copy policy", Holds: eager.CopiesSilently})
	return partition.Split(partition.Place(g))
}

// guardWorkers has the function traced again when a worker loses tensors that the graph holds.
func (v *version) guardWorkers(g *ir.Graph, seen map[*eager.Device]bool) {
	var guard func(*eager.Device)
	guard = func(device *eager.Device) {
		if remote, ok := device.Backend.(eager.Remote); ok && !seen[device] {
			epoch := remote.Epoch()
			v.guards = append(v.guards, scope.Guard{What: "the worker of " + device.Name(), Holds: func() bool { return remote.Epoch() == epoch }})
		}
		seen[device] = true
		for _, component := range device.Components() {
			guard(component)
		}
	}
	for _, n := range g.Nodes {
		for _, function := range n.Functions {
			v.guardWorkers(function, seen)
		}
		if n.Tensor != nil && !partition.IsLiteral(n) {
			guard(n.Tensor.Device())
		}
	}
}
