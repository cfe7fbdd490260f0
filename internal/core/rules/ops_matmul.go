package rules

import "github.com/gonabla/gonabla/internal/core/raw"

func init() {
	set("FusedMatMul", Rule{Exemption: "products are fused after they are differentiated"})
	define("MatMul", Inputs,
		func(n *Node, g T) T {
			if isTransposed(n.In[0]) {
				return n.In[1].Conj().MatMul(g.T()).T()
			}
			return g.MatMul(n.In[1].Conj().T())
		},
		func(n *Node, g T) T {
			if isTransposed(n.In[1]) {
				return g.T().MatMul(n.In[0].Conj()).T()
			}
			return n.In[0].Conj().T().MatMul(g)
		})
}

// isTransposed reports whether an operand is a transposed view, as of a weight. Its gradient
// is laid out likewise, so that the weight's is dense, and is never copied.
func isTransposed(operand T) bool {
	strides := raw.Inner(operand).Layout().Strides
	return strides != nil && strides[len(strides)-2] == 1
}
