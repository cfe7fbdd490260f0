package rules

import "github.com/gonabla/gonabla/internal/core/raw"

func init() {
	set("FusedMatMul", Rule{Exemption: "products are fused after they are differentiated"})
	define("MatMul", Inputs,
		func(n *Node, g T) T { return productLike(n.In[0], g, n.In[1].Conj().T()) },
		func(n *Node, g T) T { return productLike(n.In[1], n.In[0].Conj().T(), g) })
}

// productLike returns a times b, laid out like an operand. If that is a transposed
// view of a weight, the weight's gradient is then dense, and is never copied.
func productLike(operand, a, b T) T {
	if strides := raw.Inner(operand).Layout().Strides; strides != nil && strides[len(strides)-2] == 1 {
		return b.T().MatMul(a.T()).T()
	}
	return a.MatMul(b)
}
