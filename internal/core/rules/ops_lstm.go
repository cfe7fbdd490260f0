package rules

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	defineAll("LSTMCell", Inputs, func(n *Node) {
		copy(n.InGrads, raw.ApplyAll(backend.NewOp("LSTMCellGrad"), n.In[0], n.In[1], n.outGradOrZeros(0), n.outGradOrZeros(1)))
	})
	defineAll("LSTMCellGrad", Inputs, throughLSTMCellGrad)
}

// A curve is an activation's value with its first two derivatives.
type curve struct{ value, slope, bend T }

func sigmoidCurve(x T) curve {
	y := x.Sigmoid()
	slope := y.Mul(oneMinus(y))
	return curve{y, slope, slope.Mul(oneMinus(y.Mul(2)))}
}

func tanhCurve(x T) curve {
	y := x.Tanh()
	slope := oneMinus(y.Square())
	return curve{y, slope, slope.Mul(y).Mul(-2)}
}

// throughLSTMCellGrad is the second derivative of LSTMCell. If gates and c move along the gradients of
// the op's outputs, the next states move by dH and dC. The rule is the gradient of byH·dH + byC·dC.
func throughLSTMCellGrad(n *Node) {
	c, byH, byC, move, moveC := n.In[1], n.In[2], n.In[3], n.outGradOrZeros(0), n.outGradOrZeros(1)
	gate := func(all T, i int) T { return all.Slice(-1, i*c.Dim(-1), (i+1)*c.Dim(-1)) }
	i, f, g, o := sigmoidCurve(gate(n.In[0], 0)), sigmoidCurve(gate(n.In[0], 1)), tanhCurve(gate(n.In[0], 2)), sigmoidCurve(gate(n.In[0], 3))
	moveI, moveF, moveG, moveO := gate(move, 0), gate(move, 1), gate(move, 2), gate(move, 3)
	dI, dF, dG, dO := i.slope.Mul(moveI), f.slope.Mul(moveF), g.slope.Mul(moveG), o.slope.Mul(moveO)
	t := tanhCurve(f.value.Mul(c).Add(i.value.Mul(g.value)))
	dC := dF.Mul(c).Add(f.value.Mul(moveC)).Add(dI.Mul(g.value)).Add(i.value.Mul(dG))
	dT := t.slope.Mul(dC)

	// These are the derivatives by dC, and by the next cell state where it enters t.
	byDC := byC.Add(byH.Mul(o.value).Mul(t.slope))
	byNext := byH.Mul(dO.Mul(t.slope).Add(o.value.Mul(t.bend).Mul(dC)))
	// The next cell state is a sum of two products. This is the gradient by one factor's gate.
	byFactor := func(own curve, move, other, dOther T) T {
		return byDC.Mul(own.bend.Mul(move).Mul(other).Add(own.slope.Mul(dOther))).Add(byNext.Mul(own.slope).Mul(other))
	}
	n.InGrads[0] = tensor.Concat(-1, byFactor(i, moveI, g.value, dG), byFactor(f, moveF, c, moveC), byFactor(g, moveG, i.value, dI),
		byH.Mul(o.bend.Mul(moveO).Mul(t.value).Add(o.slope.Mul(dT))))
	n.InGrads[1] = byDC.Mul(dF).Add(byNext.Mul(f.value))
	n.InGrads[2], n.InGrads[3] = dO.Mul(t.value).Add(o.value.Mul(dT)), dC
}
