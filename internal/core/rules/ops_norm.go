package rules

func init() {
	define("L2Norm", Inputs|Outputs, func(n *Node, g T) T {
		return n.In[0].DivNoNaN(n.Out[0].Unsqueeze(-1)).Mul(g.Unsqueeze(-1))
	})
}
