package rules

import (
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	defineAll("Normalize", Inputs, func(n *Node) {
		g := n.OutGrads[0]
		if n.Wanted[0] || n.Wanted[1] {
			copy(n.InGrads, raw.ApplyAll(n.withSameAttrs("NormalizeGrad"), n.In[0], n.In[1], g))
		}
		if len(n.In) == 3 {
			n.InGrads[2] = g
		}
	})
	defineAll("NormalizeGrad", Inputs, throughNormalizeGrad)
}

// withSameAttrs returns an op with the same attributes as the node's.
func (n *Node) withSameAttrs(op string) backend.Op { return backend.NewOp(op, n.attrs()...) }

func (n *Node) attrs() []any {
	return lists.Map(n.Op.Def().Attrs, func(attr backend.Attr) any { return n.Op.Attr(attr.Name) })
}

// outGradOrZeros returns the gradient of an output, which is zeros if there is none.
func (n *Node) outGradOrZeros(i int) T {
	if n.OutGrads[i] == nil {
		return tensor.ZerosLike(n.Out[i])
	}
	return n.OutGrads[i]
}

// throughNormalizeGrad is the second derivative of Normalize. With s the standardised
// rows and J their Jacobian, which is symmetric, the op gives J(g·weight) and Σ g·s.
func throughNormalizeGrad(n *Node) {
	x, weight, g := n.In[0], n.In[1], n.In[2]
	byX, byWeight, ones := n.outGradOrZeros(0), n.outGradOrZeros(1), tensor.OnesLike(weight)
	jacobian := func(a T) T { return raw.ApplyAll(n.Op, x, ones, a)[0] }
	along := func(a, b T) T { return a.Mul(b).MeanKeep(-1) }
	square := along(x, x)
	if n.Op.Bool("center") {
		square = x.VarKeep(-1)
	}
	factor := square.Add(n.Op.Float("epsilon")).Rsqrt()
	s, weighted := raw.Apply(n.withSameAttrs("Normalize"), x, ones), g.Mul(weight)
	first, second := jacobian(weighted), jacobian(byX)
	bend := s.Mul(along(byX, first)).Add(second.Mul(along(weighted, s))).Add(first.Mul(along(byX, s)))
	n.InGrads[0] = jacobian(g.Mul(byWeight)).Sub(bend.Mul(factor))
	n.InGrads[1] = g.Mul(second)
	n.InGrads[2] = weight.Mul(second).Add(byWeight.Mul(s))
}
