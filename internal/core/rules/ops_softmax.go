package rules

func init() {
	define("Softmax", Outputs, func(n *Node, g T) T { return throughSoftmax(g, n.Out[0]) })
	define("LogSoftmax", Outputs, func(n *Node, g T) T { return g.Sub(n.Out[0].Exp().Mul(g.SumKeep(-1))) })
	define("CrossEntropy", Inputs|Outputs, func(n *Node, byLoss T) T {
		var grad T
		if byLoss != nil {
			grad = n.Out[1].Mul(byLoss.Unsqueeze(-1))
		}
		if bySlope := n.OutGrads[1]; bySlope != nil { // only in a second derivative
			grad = Sum(grad, throughSoftmax(bySlope, n.In[0].Softmax(-1)))
		}
		return grad
	})
}

func throughSoftmax(g, y T) T { return y.Mul(g.Sub(g.Mul(y).SumKeep(-1))) }
