package onnxops

import (
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Quantized ops give the integers that ONNX specifies, but compute in floats, so they save no time.
func defineQuantizeOps() {
	layout := attrs{"axis": 1, "block_size": 0, "output_dtype": 0}
	define("QuantizeLinear", 2, 3, func(c *call) T {
		return quantize(c.in(0).As(c.in(1).DType()).Div(c.spreadOver(1)), c.spreadOver(2), c.dtype())
	}).with(layout).with(attrs{"saturate": 1}).gives(named("output_dtype", func(n *Node) onnxpb.Type {
		if n.input(2) == nil {
			return onnxpb.TypeOf(tensor.Uint8)
		}
		return like(2)(n)
	}))
	define("DequantizeLinear", 2, 3, func(c *call) T {
		return centered(c.in(0), c.spreadOver(2), tensor.Float32).Mul(widened(c.spreadOver(1))).As(c.dtype())
	}).with(layout).gives(named("output_dtype", like(1)))
	defineAll("DynamicQuantizeLinear", 1, 1, 3, func(c *call) []T {
		x := c.in(0)
		low := x.Min().Minimum(0)
		extent := x.Max().Maximum(0).Sub(low)
		scale := tensor.Where(extent.Equal(0), 1, extent.Div(255))
		zero := quantize(low.Neg().Div(scale), nil, tensor.Uint8)
		return []T{quantize(x.Div(scale), zero, tensor.Uint8), scale, zero}
	}).gives(always(tensor.Uint8), float32s, always(tensor.Uint8))

	define("MatMulInteger", 2, 4, func(c *call) T { return integerProduct(c.in(0), c.in(2), c.in(1), c.in(3)).As(tensor.Int32) }).
		gives(always(tensor.Int32))
	define("QLinearMatMul", 8, 8, func(c *call) T {
		scale := widened(perRow(c.in(1))).Mul(widened(c.in(4))).Div(widened(perRow(c.in(6))))
		return quantize(integerProduct(c.in(0), c.in(2), c.in(3), c.in(5)).Mul(scale), perRow(c.in(7)), c.dtype())
	}).gives(like(7)).unless(func(n *Node) string {
		// ONNX's specification has such a result saturate, and its reference has it wrap, so neither can be relied on.
		if n.dtype() == tensor.Int8 {
			return "an int8 result"
		}
		return ""
	})
	define("ConvInteger", 2, 4, func(c *call) T { return integerConvolution(c, c.in(2), c.in(1), c.in(3), nil).As(tensor.Int32) }).
		with(windowAttrs).with(convAttrs).gives(always(tensor.Int32))
	define("QLinearConv", 8, 9, func(c *call) T {
		sums := integerConvolution(c, c.in(2), c.in(3), c.in(5), c.in(8))
		return quantize(sums.Mul(onAxis(c.in(1).Mul(c.in(4)).Div(c.in(6)), 1, sums.Rank())), c.in(7), c.dtype())
	}).with(windowAttrs).with(convAttrs).gives(like(7))
}

// spreadOver returns a scale or a zero point, which may be nil, in a shape that broadcasts against the first input.
func (c *call) spreadOver(input int) T {
	x, v := c.in(0), c.in(input)
	switch block := c.Int("block_size"); {
	case v == nil:
		return nil
	case v.Size() == 1:
		return v.Reshape()
	case block > 0:
		return v.Repeat(c.Int("axis"), block).Slice(c.Int("axis"), 0, x.Dim(c.Int("axis")))
	}
	return onAxis(v, axisIn(c.Int("axis"), x.Rank()), x.Rank())
}

// quantize rounds, adds a zero point if there is one, and saturates.
func quantize(x, zero T, dtype tensor.DType) T {
	if x = widened(x).Round(); zero != nil {
		x = x.Add(zero.As(x.DType()))
	}
	limits := integerRange(dtype)
	return x.Clip(limits[0], limits[1]).As(dtype)
}

// centered returns integers as floats, less a zero point if there is one.
func centered(x, zero T, dtype tensor.DType) T {
	if zero == nil {
		return x.As(dtype)
	}
	return x.As(dtype).Sub(zero.As(dtype))
}

// perRow lays a vector, which has a number for each row of a matrix, down those rows.
func perRow(v T) T {
	if v != nil && v.Rank() == 1 && v.Size() > 1 {
		return v.Unsqueeze(1)
	}
	return v
}

// integerProduct works in Float64, which holds any sum of 32 bits exactly.
func integerProduct(a, zeroA, b, zeroB T) T {
	return centered(a, perRow(zeroA), tensor.Float64).MatMul(centered(b, zeroB, tensor.Float64))
}

func integerConvolution(c *call, zero, weight, zeroWeight, bias T) T {
	if zeroWeight != nil {
		zeroWeight = onAxis(zeroWeight, 0, weight.Rank())
	}
	if bias != nil {
		bias = bias.As(tensor.Float64)
	}
	return convolution(c.Node, centered(c.in(0), zero, tensor.Float64), centered(weight, zeroWeight, tensor.Float64), bias)
}
