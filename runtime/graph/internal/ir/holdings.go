package ir

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
)

// Holdings describes the tensors that a function holds, and the functions within it.
type Holdings struct {
	// Mutable has those whose values may change: variables, and constants that share memory with Go code.
	Mutable []*eager.Tensor
	// UsersKernel is set if an op runs a user's Go code, whose variables may change too.
	UsersKernel bool

	variables []*Node
	// epochs counts the restarts of each worker that has any of the tensors.
	epochs map[devices.Remote]uint64
}

// Holdings returns what the function holds, as that is now.
func (g *Graph) Holdings() *Holdings {
	h := &Holdings{epochs: map[devices.Remote]uint64{}}
	h.addGraph(g, map[*Graph]bool{})
	return h
}

func (h *Holdings) addGraph(g *Graph, seen map[*Graph]bool) {
	seen[g] = true
	for _, n := range g.Nodes {
		for _, f := range n.Functions {
			if !seen[f] {
				h.addGraph(f, seen)
			}
		}
		h.UsersKernel = h.UsersKernel || n.Kind == Primitive && eager.HasUsersKernel(n.Op)
		if n.Tensor == nil || n.IsLiteral() {
			continue
		}
		if n.Kind == Variable {
			h.variables = append(h.variables, n)
		}
		if n.Kind == Variable || n.Tensor.IsForeign() {
			h.Mutable = append(h.Mutable, n.Tensor)
		}
		h.addDevice(n.Tensor.Device())
	}
}

func (h *Holdings) addDevice(device *devices.Device) {
	if remote, ok := device.Backend.(devices.Remote); ok {
		h.epochs[remote] = remote.Epoch()
	}
	for _, component := range device.Components() {
		h.addDevice(component)
	}
}

// Lost reports whether a worker has since lost its tensors.
func (h *Holdings) Lost() bool {
	for remote, epoch := range h.epochs {
		if remote.Epoch() != epoch {
			return true
		}
	}
	return false
}

// Moved reports whether a variable of a concrete graph has since gone to another device.
func (h *Holdings) Moved() bool {
	return slices.ContainsFunc(h.variables, func(n *Node) bool { return n.Tensor.Device() != n.Outputs[0].Device })
}
