package rules

import (
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
)

func init() {
	defineAll("Pack", shapesOnly, func(n *Node) { copy(n.InGrads, raw.Publics(paralleldevice.Unpack(raw.Inner(n.OutGrads[0])))) })
	defineAll("Unpack", shapesOnly, func(n *Node) {
		grads := make([]T, len(n.Out))
		for i := range grads {
			grads[i] = n.outGradOrZeros(i).To(n.Out[i].Device()) // a device scope may have put it elsewhere
		}
		n.InGrads[0] = raw.Public(paralleldevice.Pack(raw.Inner(n.In[0]).Device(), raw.Inners(grads)))
	})
}

// transferBack is the rule of Transfer. The copies on a parallel device add their
// gradients, and equal components that were read as one value share its gradient.
func transferBack(n *Node, g T) T {
	from, to := raw.Inner(n.In[0]).Device(), raw.Inner(n.Out[0]).Device()
	if to.IsParallel() {
		g = raw.Public(paralleldevice.Combine(raw.Inner(g), "Add"))
	}
	if from.IsParallel() {
		g = g.Div(from.LeafCount())
	}
	return g
}
