package onnxwrite

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	for _, op := range []string{"Softmax", "LogSoftmax"} {
		define(op, func(n *node) value { return n.add(op, attrs{"axis": -1}, n.in[0]) })
	}
	rules["CrossEntropy"] = crossEntropy
	define("Normalize", normalize)
	define("Attention", attention)

	// ONNX puts the channels before the height and the width, in images and in filters.
	// Runtimes fold the transposes of weights, and cancel those between layers.
	define("Conv", func(n *node) value {
		in := append([]value{n.channelsFirst(n.in[0]), n.channelsFirst(n.in[1])}, n.in[2:]...)
		return n.channelsLast(n.add("Conv", n.filterAttrs(), in...))
	})
	define("ConvTranspose", convTranspose)
	define("MaxPool", func(n *node) value { return n.pool("MaxPool", math.Inf(-1)) })
	define("AvgPool", func(n *node) value { return n.pool("AveragePool", 0) })
}

func crossEntropy(n *node) []value {
	shape := n.shapeIn(0)
	logs, labels := n.add("LogSoftmax", attrs{"axis": -1}, n.in[0]), n.do("Unsqueeze", n.indices(1), n.ints(-1))
	losses := n.do("Neg", n.reshape(n.add("GatherElements", attrs{"axis": -1}, logs, labels), n.shapeOut()...))
	chosen := n.cast(n.test("Equal", labels, n.arange(shape[len(shape)-1])), logs.dtype)
	return []value{losses, n.do("Sub", n.do("Exp", logs), chosen)}
}

func normalize(n *node) value {
	x, epsilon := n.in[0], n.Op.Float("epsilon")
	mean := func(x value) value { return n.do("ReduceMean", x, n.ints(len(n.shapeOut())-1)) }
	if n.Op.Bool("center") {
		// A runtime may take the variance from the mean square, which a large mean spoils. So that is removed first.
		if x = n.do("Sub", x, mean(x)); x.dtype == tensor.Float32 { // the op computes in no wider a dtype
			return n.add("LayerNormalization", attrs{"axis": -1, "epsilon": epsilon}, append([]value{x}, n.in[1:]...)...)
		}
		x = n.do("Sub", x, mean(x))
	}
	deviation := n.do("Sqrt", n.do("Add", mean(n.do("Mul", x, x)), n.number(epsilon, x.dtype)))
	y := n.do("Mul", n.do("Div", x, deviation), n.in[1])
	if len(n.in) == 3 {
		y = n.do("Add", y, n.in[2])
	}
	return y
}

func attention(n *node) value {
	q, k, v, masks := n.in[0], n.in[1], n.in[2], slices.Clone(n.in[3:])
	queries, keys := n.shapeIn(0)[2], n.shapeIn(1)[2]
	scores := n.do("Mul", n.do("MatMul", q, n.transpose(k, 0, 1, 3, 2)), n.number(n.Op.Float("scale"), q.dtype))
	if n.Op.Bool("causal") {
		last := n.do("Add", n.reshape(n.arange(queries), queries, 1), n.scalar(dims.Sub(keys, queries)))
		masks = append(masks, n.test("LessOrEqual", n.arange(keys), last))
	}
	if len(masks) == 0 {
		return n.do("MatMul", n.add("Softmax", attrs{"axis": -1}, scores), v)
	}
	visible := masks[0]
	if len(masks) > 1 {
		visible = n.do("And", masks...)
	}
	weights := n.add("Softmax", attrs{"axis": -1}, n.where(visible, scores, n.number(math.Inf(-1), q.dtype)))
	if len(n.in) > 3 || queries != keys { // a query that sees no key gives zeros, and not NaN
		weights = n.where(visible, weights, n.number(0, q.dtype))
	}
	return n.do("MatMul", weights, v)
}

func (g *graph) channelsFirst(x value) value { return g.transpose(x, 0, 3, 1, 2) }
func (g *graph) channelsLast(x value) value  { return g.transpose(x, 0, 2, 3, 1) }

func (n *node) windowAttrs(taps []int) attrs {
	p := n.Op.Ints("padding")
	return attrs{"kernel_shape": taps, "strides": n.Op.Ints("stride"), "dilations": n.Op.Ints("dilation"), "pads": []int{p[0], p[2], p[1], p[3]}}
}

func (n *node) filterAttrs() attrs {
	a := n.windowAttrs(n.shapeIn(1)[1:3])
	a["group"] = n.Op.Int("groups")
	return a
}

func convTranspose(n *node) value {
	stride, padding, dilation, size := n.Op.Ints("stride"), n.Op.Ints("padding"), n.Op.Ints("dilation"), n.Op.Ints("size")
	a, extra, cuts := n.filterAttrs(), make([]int, 2), false
	for i := range extra {
		span := (n.shapeIn(1)[1+i]-1)*dilation[i] + 1
		extra[i] = dims.Sub(size[i], dims.Add(dims.Mul(dims.Sub(n.shapeIn(0)[1+i], 1), stride[i]), span-padding[2*i]-padding[2*i+1]))
		if dims.IsOpen(extra[i]) { // as in the gradient of a strided convolution; it is less than the stride
			extra[i], cuts = stride[i]-1, true
		}
	}
	a["output_padding"] = extra
	y := n.add("ConvTranspose", a, n.channelsFirst(n.in[0]), n.channelsFirst(n.in[1]))
	if cuts {
		y = n.do("Slice", y, n.ints(0, 0), n.ints(size...), n.ints(2, 3))
	}
	return n.channelsLast(y)
}

// pool writes a pooling in which padding counts as the given value.
func (n *node) pool(op string, padding float64) value {
	x, taps := n.channelsFirst(n.in[0]), n.Op.Ints("window")
	a := n.windowAttrs(taps)
	if op == "AveragePool" {
		a["count_include_pad"] = 1
	}
	// ONNX Runtime takes only padding that is shorter than the window would be without its dilation.
	if p := a["pads"].([]int); max(p[0], p[2]) >= taps[0] || max(p[1], p[3]) >= taps[1] {
		x = n.channelsFirst(n.do("Pad", n.in[0], n.ints(0, p[0], p[1], 0, 0, p[2], p[3], 0), n.number(padding, x.dtype)))
		delete(a, "pads")
	}
	return n.channelsLast(n.add(op, a, x))
}
