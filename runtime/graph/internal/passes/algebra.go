package passes

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// simplify returns an earlier value that equals a node's, if it knows one. Its rules hold for
// infinities, NaN and both zeros, which x+0, x*0 and x-x do not. It may also shorten the node.
func simplify(n *ir.Node) (v ir.Value, ok bool) {
	if len(n.Inputs) == 0 {
		return v, false
	}
	x := n.Inputs[0]
	switch n.Op.Name() {
	case "Identity", "BroadcastTo":
		v = x
	case "Reshape":
		if x.Node.Is("Reshape") {
			// Reshaping a permuted view may copy it, and the first copy serves both.
			if source := x.Node.Inputs[0]; !source.Node.Is("Permute") || source.Output().Equal(n.Outputs[0]) {
				n.Inputs[0] = source
			}
		}
		v = n.Inputs[0]
	case "Permute":
		order := slices.Clone(n.Op.Ints("order"))
		if x.Node.Is("Permute") {
			for i, axis := range order {
				order[i] = x.Node.Op.Ints("order")[axis]
			}
			n.Op, n.Inputs[0] = backend.NewOp("Permute", order), x.Node.Inputs[0]
		}
		if slices.IsSorted(order) {
			v = n.Inputs[0]
		}
	case "Neg":
		if x.Node.Is("Neg") && x.Output().DType == n.Op.DType() {
			v = x.Node.Inputs[0]
		}
	case "Mul":
		v = withoutNeutral(n, 1, true)
	case "Div":
		v = withoutNeutral(n, 1, false)
	case "Add":
		v = withoutNeutral(n, math.Copysign(0, -1), true)
	case "Sub":
		v = withoutNeutral(n, 0, false)
	}
	return v, v.Node != nil && v.Output().Equal(n.Outputs[0])
}

// withoutNeutral returns the operand of a binary op whose other one is the neutral number.
func withoutNeutral(n *ir.Node, neutral float64, commutes bool) ir.Value {
	isNeutral := func(v ir.Value) bool {
		if v.Node.Kind != ir.Constant || !v.Output().DType.Is(backend.Reals) {
			return false
		}
		_, isLiteral := v.Node.Tensor.Literal()
		return isLiteral && math.Float64bits(raw.Public(v.Node.Tensor).Item()) == math.Float64bits(neutral)
	}
	switch {
	case !n.Op.DType().Is(backend.Reals): // a complex infinity times 1 has a NaN part
	case isNeutral(n.Inputs[1]):
		return n.Inputs[0]
	case commutes && isNeutral(n.Inputs[0]):
		return n.Inputs[1]
	}
	return ir.Value{}
}
