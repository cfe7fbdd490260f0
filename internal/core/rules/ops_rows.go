package rules

import "github.com/gonabla/gonabla/runtime/tensor"

func init() {
	define("L2Norm", Inputs|Outputs, func(n *Node, g T) T {
		return n.In[0].DivNoNaN(n.Out[0].Unsqueeze(-1)).Mul(g.Unsqueeze(-1))
	})
	// The slope is the softmax, and 0 in a row of nothing but -Inf. Any finite shift gives the same one.
	define("LogSumExp", Inputs|Outputs, func(n *Node, g T) T {
		y := apply("StopGradient", n.Out).Unsqueeze(-1)
		terms := n.In[0].Sub(tensor.Where(y.IsFinite(), y, 0)).Exp()
		return terms.DivNoNaN(terms.SumKeep(-1)).Mul(g.Unsqueeze(-1))
	})
	define("Gather", Inputs, func(n *Node, g T) T { return tensor.ZerosLike(n.In[0]).ScatterAdd(-1, n.In[1], g) })
}
