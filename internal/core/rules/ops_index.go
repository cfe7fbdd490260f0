package rules

import (
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
)

func init() {
	constant("it has no inputs", "Arange")
	define("Take", Inputs, func(n *Node, g T) T {
		axis := n.Op.Int("axis")
		return apply("Untake", []T{g, n.In[1]}, axis, raw.Shape(n.In[0])[axis])
	})
	define("Untake", Inputs, func(n *Node, g T) T { return g.Take(n.Op.Int("axis"), n.In[1]) })
	defineAll("Concat", shapesOnly, func(n *Node) {
		axis, start := n.Op.Int("axis"), 0
		for i, part := range n.In {
			end := dims.Add(start, raw.Shape(part)[axis])
			if n.Wanted[i] {
				n.InGrads[i] = n.OutGrads[0].Slice(axis, start, end)
			}
			start = end
		}
	})
}
