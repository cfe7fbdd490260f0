package graph

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/partition"
)

// plan is the lazy.Planner of compiled functions. It optimises a graph as a whole, and
// then places and partitions it if it spans workers.
func plan(g *ir.Graph) (planned *ir.Graph, valid func() bool) {
	passes, copiesSilently := registered.Load(), eager.CopiesSilently()
	g = optimize(g)
	held := holdingsOf(g)
	// Under another policy each op must make its own copies, to warn of them or refuse.
	if copiesSilently && partition.Spans(g) {
		g = partition.Split(partition.Place(g))
	}
	return g, func() bool {
		return registered.Load() == passes && eager.CopiesSilently() == copiesSilently && held.onWorkersSurvive()
	}
}

// holdings describes the tensors that a graph holds, as they were when it was made.
type holdings struct {
	variables []*ir.Node
	// shared has the constants whose memory Go code may write to.
	shared []*eager.Tensor
	// epochs has the workers' devices that those and the constants lie on.
	epochs map[eager.Remote]uint64
}

func holdingsOf(g *ir.Graph) *holdings {
	h := &holdings{epochs: map[eager.Remote]uint64{}}
	h.addGraph(g)
	return h
}

func (h *holdings) addGraph(g *ir.Graph) {
	for _, n := range g.Nodes {
		for _, function := range n.Functions {
			h.addGraph(function)
		}
		if n.Kind == ir.Variable {
			h.variables = append(h.variables, n)
		}
		if n.Tensor != nil && n.Tensor.IsForeign() {
			h.shared = append(h.shared, n.Tensor)
		}
		if n.Tensor != nil && !partition.IsLiteral(n) {
			h.addDevice(n.Tensor.Device())
		}
	}
}

func (h *holdings) addDevice(device *eager.Device) {
	if remote, ok := device.Backend.(eager.Remote); ok {
		h.epochs[remote] = remote.Epoch()
	}
	for _, component := range device.Components() {
		h.addDevice(component)
	}
}

// onWorkersSurvive reports whether no worker has lost its tensors.
func (h *holdings) onWorkersSurvive() bool {
	for remote, epoch := range h.epochs {
		if remote.Epoch() != epoch {
			return false
		}
	}
	return true
}

// haveMoved reports whether a variable is on another device.
func (h *holdings) haveMoved() bool {
	return slices.ContainsFunc(h.variables, func(n *ir.Node) bool { return n.Tensor.Device() != n.Outputs[0].Device })
}
