package rules

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	set("LSTMGrad", Rule{Exemption: "a gradient that may be differentiated is made of ordinary ops"})
	defineAll("LSTM", Inputs|Outputs, func(n *Node) {
		var grads []T
		if n.OutGrads[2] != nil || slices.ContainsFunc(scope.Current().Handlers, scope.Is[eager.Differentiator]) {
			grads = lstmGradByStep(n)
		} else {
			grads = raw.ApplyAll(backend.NewOp("LSTMGrad"), n.Out[2], n.In[1], n.In[3], n.Out[1], n.outGradOrZeros(0), n.outGradOrZeros(1))
		}
		if n.InGrads[0], n.InGrads[2], n.InGrads[3] = grads[0], grads[1], grads[2]; n.Wanted[1] {
			rows := func(x T) T { return x.Reshape(raw.Shape(x)[:x.Rank()-1].Size(), x.Dim(-1)) }
			n.InGrads[1] = rows(grads[0]).T().MatMul(rows(statesBefore(n.In[2], n.Out[0])))
		}
	})
}

// statesBefore returns the state with which each step begins, given those with which each ends.
func statesBefore(first, after T) T {
	return tensor.Concat(-2, first.Unsqueeze(-2), after.Slice(-2, 0, after.Dim(-2)-1))
}

// lstmGradByStep gives what LSTMGrad does, and takes the gradient of the activations too.
func lstmGradByStep(n *Node) []T {
	width, activations := n.In[2].Dim(-1), n.Out[2]
	gate := func(i int) T { return activations.Slice(-1, i*width, (i+1)*width) }
	sigmoidSlope := func(y T) T { return y.Mul(oneMinus(y)) }
	slopes := tensor.Concat(-1, sigmoidSlope(gate(0)), sigmoidSlope(gate(1)), oneMinus(gate(2).Square()), sigmoidSlope(gate(3)))
	squashed := n.Out[1].Tanh()
	// Each gate's activation is a factor of one product. partners has the other.
	partners := tensor.Concat(-1, gate(2), statesBefore(n.In[3], n.Out[1]), gate(0), squashed)
	hByC, forget := gate(3).Mul(oneMinus(squashed.Square())), gate(1)
	byHs, byCs, byActivations := n.outGradOrZeros(0), n.outGradOrZeros(1), n.outGradOrZeros(2)

	byH, byC, bySums := tensor.ZerosLike(n.In[2]), tensor.ZerosLike(n.In[3]), make([]T, activations.Dim(-2))
	for step := range slices.Backward(bySums) {
		now := func(x T) T { return x.Slice(-2, step, step+1).Squeeze(-2) }
		byH = byH.Add(now(byHs))
		byC = byC.Add(now(byCs)).Add(byH.Mul(now(hByC)))
		bySums[step] = tensor.Concat(-1, byC, byC, byC, byH).Mul(now(partners)).Add(now(byActivations)).Mul(now(slopes))
		byH, byC = bySums[step].MatMul(n.In[1]), byC.Mul(now(forget))
	}
	return []T{tensor.Stack(-2, bySums...), byH, byC}
}
