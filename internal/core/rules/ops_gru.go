package rules

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	defineAll("GRUCell", Inputs, func(n *Node) {
		copy(n.InGrads, raw.ApplyAll(backend.NewOp("GRUCellGrad"), n.In[0], n.In[1], n.In[2], n.OutGrads[0]))
	})
	defineAll("GRUCellGrad", Inputs, throughGRUCellGrad)
}

// throughGRUCellGrad is the second derivative of GRUCell. If its inputs move along the gradients of
// the op's outputs, the next state moves by dNext. The rule is the gradient of g·dNext.
func throughGRUCellGrad(n *Node) {
	input, hidden, h, g := n.In[0], n.In[1], n.In[2], n.In[3]
	moveInput, moveHidden, moveH := n.outGradOrZeros(0), n.outGradOrZeros(1), n.outGradOrZeros(2)
	gate := func(all T, i int) T { return all.Slice(-1, i*h.Dim(-1), (i+1)*h.Dim(-1)) }
	both, moveBoth, scaled, moveScaled := input.Add(hidden), moveInput.Add(moveHidden), gate(hidden, 2), gate(moveHidden, 2)
	reset, update, moveReset, moveUpdate := sigmoidCurve(gate(both, 0)), sigmoidCurve(gate(both, 1)), gate(moveBoth, 0), gate(moveBoth, 1)
	fresh := tanhCurve(gate(input, 2).Add(reset.value.Mul(scaled)))
	gap, rest := h.Sub(fresh.value), oneMinus(update.value)
	dReset, dUpdate := reset.slope.Mul(moveReset), update.slope.Mul(moveUpdate)
	dSum := gate(moveInput, 2).Add(dReset.Mul(scaled)).Add(reset.value.Mul(moveScaled))
	dFresh := fresh.slope.Mul(dSum)

	// These are the derivatives by dSum, and by the sum under the new gate's tanh.
	byDSum := g.Mul(rest).Mul(fresh.slope)
	bySum := g.Mul(rest.Mul(fresh.bend).Mul(dSum).Sub(dUpdate.Mul(fresh.slope)))
	byReset := byDSum.Mul(reset.bend.Mul(moveReset).Mul(scaled).Add(reset.slope.Mul(moveScaled))).Add(bySum.Mul(reset.slope).Mul(scaled))
	byUpdate := g.Mul(update.slope.Mul(moveH.Sub(dFresh)).Add(update.bend.Mul(moveUpdate).Mul(gap)))
	n.InGrads[0] = tensor.Concat(-1, byReset, byUpdate, bySum)
	n.InGrads[1] = tensor.Concat(-1, byReset, byUpdate, byDSum.Mul(dReset).Add(bySum.Mul(reset.value)))
	n.InGrads[2], n.InGrads[3] = g.Mul(dUpdate), dFresh.Mul(rest).Add(dUpdate.Mul(gap)).Add(update.value.Mul(moveH))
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
