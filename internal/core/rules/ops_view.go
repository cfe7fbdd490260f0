package rules

import "github.com/gonabla/gonabla/internal/core/raw"

func init() {
	constant("that is its purpose", "StopGradient")
	define("Identity", shapesOnly, pass)
	define("BroadcastTo", shapesOnly, pass)
	define("Reshape", shapesOnly, func(n *Node, g T) T { return g.Reshape(raw.Shape(n.In[0])...) })
	define("Permute", shapesOnly, func(n *Node, g T) T { return g.Permute(inverse(n.Op.Ints("order"))...) })
	adjoint := func(op string) func(*Node, T) T {
		return func(n *Node, g T) T {
			axis := n.Op.Int("axis")
			return apply(op, []T{g}, axis, n.Op.Int("start"), n.Op.Int("step"), raw.Shape(n.In[0])[axis])
		}
	}
	define("Slice", shapesOnly, adjoint("Unslice"))
	define("Unslice", shapesOnly, adjoint("Slice"))
}

func inverse(order []int) []int {
	undo := make([]int, len(order))
	for i, axis := range order {
		undo[axis] = i
	}
	return undo
}
