package onnxops

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
)

// ONNX has an image's channels first, and our kernels have them last. So a Conv moves the axis,
// convolves and moves it back, which gives a view. To keep that from being copied, the ops between
// convolutions work in the order in which their inputs lie in memory, as PyTorch's channels_last does.

func channelsLast(x T) T  { return x.MoveAxis(1, -1) }
func channelsFirst(x T) T { return x.MoveAxis(-1, 1) }

// liesChannelsLast reports whether x is a view of images whose channels are adjacent in memory.
func liesChannelsLast(x T) bool {
	layout := raw.Inner(x).Layout()
	return len(layout.Strides) > 2 && layout.Strides[1] == 1 && layout.Shape[1] != 1
}

// inMemoryOrder calls f with operands that broadcast, whose channels it has moved last if that is where they lie.
// f is also given a function that says where an axis has gone.
func inMemoryOrder(operands []T, f func(operands []T, moved func(axis int) int) T) T {
	rank := 0
	for _, x := range operands {
		if x != nil {
			rank = max(rank, x.Rank())
		}
	}
	if !slices.ContainsFunc(operands, func(x T) bool { return x != nil && x.Rank() == rank && liesChannelsLast(x) }) {
		return f(operands, func(axis int) int { return axis })
	}
	operands = slices.Clone(operands)
	for i, x := range operands {
		if x != nil && x.Rank() > 0 {
			operands[i] = channelsLast(withRank(x, rank))
		}
	}
	return channelsFirst(f(operands, func(axis int) int {
		return slices.Concat([]int{0, rank - 1}, lists.Span(1, rank-1))[axisIn(axis, rank)]
	}))
}

// elementwise defines an op whose inputs broadcast.
func elementwise(name string, least, most int, f func(c *call) T) *op {
	return define(name, least, most, func(c *call) T {
		return inMemoryOrder(c.inputs, func(operands []T, _ func(int) int) T { return f(&call{c.Node, operands}) })
	})
}
