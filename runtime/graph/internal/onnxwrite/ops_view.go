package onnxwrite

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The ops here move elements about.
func init() {
	for _, op := range []string{"Identity", "IdentityN", "StopGradient", "ReadVariable", "Transfer"} {
		rules[op] = func(n *node) []value { return slices.Clone(n.in) }
	}
	define("Reshape", func(n *node) value { return n.reshape(n.in[0], n.shapeOut()...) })
	define("BroadcastTo", func(n *node) value { return n.expand(n.in[0], n.shapeOut()...) })
	define("Permute", func(n *node) value {
		if order := n.Op.Ints("order"); !slices.IsSorted(order) {
			return n.transpose(n.in[0], order...)
		}
		return n.in[0]
	})
	define("Slice", func(n *node) value {
		axis, start, step := n.Op.Int("axis"), n.Op.Int("start"), n.Op.Int("step")
		end := dims.Add(start, dims.Mul(n.Op.Int("count"), step))
		if step < 0 { // counted from the end, since it may lie before the first position
			end = dims.Sub(end, n.shapeIn(0)[axis])
		}
		y := n.do("Slice", n.in[0], n.ints(start), n.ints(end), n.ints(axis), n.ints(step))
		if dims.IsOpen(n.shapeIn(0)[axis]) || ir.HasOpenAttrs(n.Op) { // ONNX would cut short a slice that does not fit
			y = n.reshape(y, n.shapeOut()...)
		}
		return y
	})
	define("Unslice", func(n *node) value {
		count := n.shapeIn(0)[n.Op.Int("axis")]
		return n.scatter(n.do("Add", n.do("Mul", n.arange(count), n.scalar(n.Op.Int("step"))), n.scalar(n.Op.Int("start"))), count)
	})
	define("Take", func(n *node) value { return n.add("Gather", attrs{"axis": n.Op.Int("axis")}, n.in[0], n.indices(1)) })
	define("Untake", func(n *node) value { return n.scatter(n.indices(1), backend.Shape(n.shapeIn(1)).Size()) })
	define("Concat", func(n *node) value { return n.add("Concat", attrs{"axis": n.Op.Int("axis")}, n.in...) })
	define("Arange", func(n *node) value { return n.arange(n.Op.Int("count")) })
}

func (n *node) indices(i int) value { return n.cast(n.in[i], tensor.Int64) }

// scatter adds the slices of the first input into zeros, at count positions of the node's axis.
func (n *node) scatter(positions value, count int) value {
	axis, shape := n.Op.Int("axis"), backend.Shape(n.shapeOut())
	before, after := shape[:axis].Size(), shape[axis+1:].Size()
	terms := n.reshape(n.numeric(n.in[0]), before, count, after)
	zeros := n.expand(n.number(0, terms.dtype), before, shape[axis], after)
	positions = n.expand(n.reshape(positions, 1, count, 1), before, count, after)
	return n.reshape(n.add("ScatterElements", attrs{"axis": 1, "reduction": "add"}, zeros, positions, terms), shape...)
}
