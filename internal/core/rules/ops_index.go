package rules

func init() {
	constant("it has no inputs", "Arange")
	define("Take", Inputs, func(n *Node, g T) T {
		axis := n.Op.Int("axis")
		return apply("Untake", []T{g, n.In[1]}, axis, n.In[0].Dim(axis))
	})
	define("Untake", Inputs, func(n *Node, g T) T { return g.Take(n.Op.Int("axis"), n.In[1]) })
	defineAll("Concat", shapesOnly, func(n *Node) {
		axis, start := n.Op.Int("axis"), 0
		for i, part := range n.In {
			if n.Wanted[i] {
				n.InGrads[i] = n.OutGrads[0].Slice(axis, start, start+part.Dim(axis))
			}
			start += part.Dim(axis)
		}
	})
}
