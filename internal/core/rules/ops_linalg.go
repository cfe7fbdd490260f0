package rules

import "github.com/gonabla/gonabla/runtime/tensor"

func init() {
	defineAll("Solve", Inputs|Outputs, func(n *Node) {
		n.InGrads[1] = n.In[0].T().Solve(n.OutGrads[0])
		if n.Wanted[0] {
			n.InGrads[0] = n.InGrads[1].MatMul(n.Out[0].T()).Neg()
		}
	})
	define("Det", Inputs, func(n *Node, byDet T) T {
		grad := tensor.ZerosLike(n.In[0])
		if byDet != nil {
			grad = grad.Add(apply("Cofactors", n.In).Mul(overMatrix(byDet)))
		}
		if byLogarithm := n.OutGrads[2]; byLogarithm != nil {
			grad = grad.Add(n.In[0].Inverse().T().Mul(overMatrix(byLogarithm)))
		}
		return grad
	})
	define("Cofactors", Inputs|Outputs, func(n *Node, g T) T {
		c, inverted := n.Out[0], n.In[0].Inverse().T()
		return inverted.Mul(g.Mul(c).SumKeep(-2, -1)).Sub(c.MatMul(g.T()).MatMul(inverted))
	})
	define("Cholesky", Outputs, func(n *Node, g T) T {
		upper := n.Out[0].T()
		return upper.Solve(upper.Solve(mirrorLower(upper.MatMul(g))).T()).Mul(0.5)
	})
	define("Eigh", Outputs, eigenGradient)
	define("QR", Inputs|Outputs, qrGradient)
	define("SVD", Outputs, svdGradient)
}

func overMatrix(x T) T  { return x.Unsqueeze(-1).Unsqueeze(-1) }
func mirrorLower(x T) T { return x.Tril(0).Add(x.Tril(-1).T()) }

// rotation is the term that the gradient g of eigenvectors or singular vectors V adds:
// element (i, j) of VᵀG - GᵀV, over values[j] - values[i]. Vectors that share a value
// have no derivative, and give NaN.
func rotation(vectors, g, values T) T {
	overlap := vectors.T().MatMul(g)
	gaps := values.Unsqueeze(-2).Sub(values.Unsqueeze(-1)).Add(tensor.OnesLike(values).DiagEmbed(0))
	return overlap.Sub(overlap.T()).Div(gaps)
}

func eigenGradient(n *Node, _ T) T {
	values, vectors, core := n.Out[0], n.Out[1], n.outGradOrZeros(0).DiagEmbed(0)
	if g := n.OutGrads[1]; g != nil {
		core = core.Add(rotation(vectors, g, values).Mul(0.5))
	}
	return vectors.MatMul(core).MatMul(vectors.T())
}

func svdGradient(n *Node, _ T) T {
	u, values, v := n.Out[0], n.Out[1], n.Out[2].T()
	row := values.Unsqueeze(-2)
	// through gives the gradient that passes through the vectors of one side, times the other side.
	through := func(vectors, g T) T {
		// The difference of squares is taken in factors, which neither cancel nor overflow.
		sums := row.Add(row.T()).Add(tensor.OnesLike(values).DiagEmbed(0))
		grad := vectors.MatMul(rotation(vectors, g, values).Mul(row.Div(sums)))
		if vectors.Dim(-2) > vectors.Dim(-1) {
			grad = grad.Add(g.Sub(vectors.MatMul(vectors.T().MatMul(g))).Div(row))
		}
		return grad
	}
	left := u.Mul(n.outGradOrZeros(1).Unsqueeze(-2))
	if g := n.OutGrads[0]; g != nil {
		left = left.Add(through(u, g))
	}
	grad := left.MatMul(v.T())
	if g := n.OutGrads[2]; g != nil {
		grad = grad.Add(u.MatMul(through(v, g.T()).T()))
	}
	return grad
}

func qrGradient(n *Node, _ T) T {
	q, byQ, byR := n.Out[0], n.outGradOrZeros(0), n.outGradOrZeros(1)
	// The columns of a wide matrix beyond its square part are only turned by Q.
	k, columns := q.Dim(-1), byR.Dim(-1)
	square, byRest := n.Out[1].Slice(-1, 0, k), byR.Slice(-1, k, columns)
	byQ = byQ.Add(n.In[0].Slice(-1, k, columns).MatMul(byRest.T()))
	core := mirrorLower(square.MatMul(byR.Slice(-1, 0, k).T()).Sub(byQ.T().MatMul(q)))
	return tensor.Concat(-1, square.Solve(byQ.Add(q.MatMul(core)).T()).T(), q.MatMul(byRest))
}
