package rules

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	constant("its result is an index", "ArgMax", "ArgMin")
	define("Sum", shapesOnly, func(n *Node, g T) T { return n.broadcastToInput(g) })
	define("Mean", shapesOnly, func(n *Node, g T) T {
		count := tensor.Length{}.Add(1)
		for _, axis := range n.Op.Ints("axes") {
			count = count.Mul(n.In[0].Len(axis))
		}
		return n.broadcastToInput(g.Div(count))
	})
	define("Prod", Inputs, func(n *Node, g T) T { return times(n.broadcastToInput(g), productOfOthers(n.In[0], n.Op.Ints("axes"))) })
	for _, op := range []string{"Max", "Min"} {
		define(op, Inputs|Outputs, func(n *Node, g T) T {
			chosen := n.In[0].Equal(n.broadcastToInput(n.Out[0])).Or(n.In[0].IsNaN())
			ties := apply("Sum", []T{chosen}, n.Op.Ints("axes"), n.Op.Bool("keep"))
			return tensor.Where(chosen, n.broadcastToInput(g.Div(ties)), 0)
		})
	}
	define("CumSum", shapesOnly, func(_ *Node, g T) T { return g.Flip(-1).CumSum(-1).Flip(-1) })
	define("CumProd", Inputs|Outputs, func(n *Node, g T) T { return times(reverseRecurrence(n.In[0], g), shiftRight(n.Out[0], 1)) })
	defineAll("Recurrence", Inputs|Outputs, func(n *Node) {
		n.InGrads[1] = reverseRecurrence(n.In[0], n.OutGrads[0])
		if n.Wanted[0] {
			n.InGrads[0] = times(n.InGrads[1], shiftRight(n.Out[0], 0))
		}
	})
}

// broadcastToInput broadcasts a tensor from the shape of a reduction's result to that of its input.
func (n *Node) broadcastToInput(reduced T) T {
	if axes := n.Op.Ints("axes"); !n.Op.Bool("keep") && reduced.Rank() > 0 {
		kept := slices.Clone(raw.Shape(n.In[0]))
		for _, axis := range axes {
			kept[axis] = 1
		}
		reduced = reduced.Reshape(kept...)
	}
	return reduced.BroadcastTo(raw.Shape(n.In[0])...)
}

// shiftRight moves x one place along its last axis, and puts first at the start.
func shiftRight(x T, first float64) T {
	if raw.Shape(x)[x.Rank()-1] == 0 {
		return x
	}
	return tensor.Concat(-1, tensor.ZerosLike(x.Slice(-1, 0, 1)).Add(first), x.Slice(-1, 0, -1))
}

// reverseRecurrence solves r[i] = g[i] + conj(a[i+1])*r[i+1] along the last axis.
func reverseRecurrence(a, g T) T {
	return apply("Recurrence", []T{shiftRight(a.Conj().Flip(-1), 0), g.Flip(-1)}).Flip(-1)
}

// productOfOthers gives each element the product of the others along the axes:
// those before it times those after, since dividing by it would fail at 0.
func productOfOthers(x T, axes []int) T {
	var order, rows []int
	length := 1
	for axis, n := range raw.Shape(x) {
		if slices.Contains(axes, axis) {
			length = dims.Mul(length, n)
		} else {
			order, rows = append(order, axis), append(rows, n)
		}
	}
	order = append(order, axes...)
	moved := x.Permute(order...)
	flat := moved.Reshape(append(rows, length)...)
	before, after := shiftRight(flat, 1).CumProd(-1), shiftRight(flat.Flip(-1), 1).CumProd(-1).Flip(-1)
	return before.Mul(after).Reshape(raw.Shape(moved)...).Permute(inverse(order)...)
}
