package passes

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// poolFirst moves a ReLU, and its gradient, from before a max pool to after it, where there
// are fewer values. The greatest value is the same either way. Which tap wins may differ where
// none is positive, and there the gradient is zero.
func poolFirst(g *ir.Graph) {
	uses := countUses(g)
	gated := map[*ir.Node][]*ir.Node{} // for each pool, the gradients that are zero unless its value is positive
	for _, n := range g.Nodes {
		if !n.Is("ReLUGrad") || !n.Inputs[0].Node.Is("MaxPoolGrad") || uses[n.Inputs[0]] > 1 {
			continue
		}
		spread, gate := n.Inputs[0].Node, n.Inputs[1]
		grad, taps, pool := spread.Inputs[0], spread.Inputs[1], spread.Inputs[1].Node
		if !pool.Is("MaxPool") || !sameWindow(pool, spread) || !n.Outputs[0].Equal(spread.Outputs[0]) || !n.Outputs[0].Equal(gate.Output()) ||
			!grad.Output().Equal(pool.Outputs[0]) || gate != pool.Inputs[0] && gate != beforeReLU(pool.Inputs[0]) {
			continue
		}
		pooled := ir.Value{Node: pool}
		exchange(spread, n)
		spread.Inputs, spread.Outputs, n.Inputs = []ir.Value{grad, pooled}, []ir.Output{grad.Output()}, []ir.Value{{Node: spread}, taps}
		uses[gate]--
		gated[pool] = append(gated[pool], n)
	}
	for _, pool := range g.Nodes {
		if !pool.Is("MaxPool") {
			continue
		}
		rectified := pool.Inputs[0]
		if beforeReLU(rectified) == rectified || uses[rectified] > 1 || slices.Max(pool.Op.Ints("padding")) > 0 ||
			uses[ir.Value{Node: pool, Index: 1}] > len(gated[pool]) || rectified.Output().Device != pool.Outputs[0].Device {
			continue
		}
		first := rectified.Node
		exchange(first, pool)
		first.Outputs, pool.Outputs = pool.Outputs, pool.Outputs[:1]
		for _, n := range gated[pool] {
			n.Inputs[1].Node = first
		}
	}
}

// countUses counts how often each value is an input or a result.
func countUses(g *ir.Graph) map[ir.Value]int {
	uses := make(map[ir.Value]int, len(g.Nodes))
	for _, v := range g.Results {
		uses[v]++
	}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			uses[v]++
		}
	}
	return uses
}

// beforeReLU returns the input of a ReLU that converts nothing, and any other value itself.
func beforeReLU(v ir.Value) ir.Value {
	if v.Node.Is("ReLU") && v.Node.Inputs[0].Output().Equal(v.Output()) {
		return v.Node.Inputs[0]
	}
	return v
}

func sameWindow(a, b *ir.Node) bool {
	return !slices.ContainsFunc([]string{"window", "stride", "padding", "dilation"}, func(attr string) bool {
		return !slices.Equal(a.Op.Ints(attr), b.Op.Ints(attr))
	})
}

// exchange swaps the ops of two nodes.
func exchange(a, b *ir.Node) { a.Op, a.Position, b.Op, b.Position = b.Op, b.Position, a.Op, a.Position }
