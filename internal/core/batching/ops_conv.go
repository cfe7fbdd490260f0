package batching

import "github.com/gonabla/gonabla/internal/core/raw"

// These ops take a batch as it is, so the examples' batches are joined. A convolution
// with a weight for each example has enough work in each to be left to the loop.
func init() {
	define(func(c *call) []T { return raw.ApplyAll(c.op, c.all(c.merged)...) },
		"MaxPool", "MaxPoolGrad", "AvgPool", "AvgPoolGrad", "Attention", "AttentionGrad")
	define(func(c *call) []T {
		if !c.onlyFirst() {
			return nil
		}
		return raw.ApplyAll(c.op, append([]T{c.merged(0)}, c.in[1:]...)...)
	}, "Conv", "ConvTranspose")
}
