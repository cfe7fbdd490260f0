package rules

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	defineAll("Attention", Inputs|Outputs, func(n *Node) {
		g := n.outGradOrZeros(0)
		delta := raw.Apply(backend.Lookup("Mul").In(g.DType().Widened()), g, n.Out[0]).Sum(-1).As(tensor.Float64)
		if byLogSum := n.OutGrads[1]; byLogSum != nil { // only in a second derivative
			delta = delta.Sub(byLogSum)
		}
		copy(n.InGrads, raw.ApplyAll(n.withSameAttrs("AttentionGrad"), slices.Concat(n.In[:3], []T{g, n.Out[1], delta}, n.In[3:])...))
	})
	defineAll("AttentionGrad", Inputs, throughAttentionGrad)
}

// throughAttentionGrad is the second derivative of Attention. It goes back through
// the op's formula in ordinary ops, and so it does store the scores.
func throughAttentionGrad(n *Node) {
	q, k, v, g, scale := n.In[0], n.In[1], n.In[2], n.In[3], n.Op.Float("scale")
	exponents := q.MatMul(k.T()).Mul(scale).Sub(n.In[4].Unsqueeze(-1)).As(q.DType())
	if n.Op.Bool("causal") {
		positions := func(x T) T { return x.Len(2).Arange().To(x.Device()).Sub(x.Len(2)) }
		exponents = tensor.Where(positions(k).LessEqual(positions(q).Unsqueeze(1)), exponents, math.Inf(-1))
	}
	if len(n.In) > 6 {
		exponents = tensor.Where(n.In[6], exponents, math.Inf(-1))
	}
	weights, excess := exponents.Exp(), g.MatMul(v.T()).Sub(n.In[5].Unsqueeze(-1)).As(q.DType())
	slopes := weights.Mul(excess)

	byQ, byK, byV := n.outGradOrZeros(0), n.outGradOrZeros(1), n.outGradOrZeros(2)
	bySlopes := byQ.MatMul(k.T()).Add(q.MatMul(byK.T())).Mul(scale)
	byExcess, byExponents := bySlopes.Mul(weights), g.MatMul(byV.T()).Add(bySlopes.Mul(excess)).Mul(weights)
	n.InGrads[0] = byExponents.MatMul(k).Add(slopes.MatMul(byK)).Mul(scale)
	n.InGrads[1] = byExponents.T().MatMul(q).Add(slopes.T().MatMul(byQ)).Mul(scale)
	n.InGrads[2] = byExcess.T().MatMul(g)
	n.InGrads[3] = weights.MatMul(byV).Add(byExcess.MatMul(v))
	n.InGrads[4] = byExponents.Sum(-1).Neg()
	n.InGrads[5] = byExcess.Sum(-1).Neg()
}
