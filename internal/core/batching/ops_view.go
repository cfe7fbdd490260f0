package batching

import "github.com/gonabla/gonabla/internal/core/raw"

func init() {
	define(leading, "Identity", "StopGradient", "Transfer")
	define(nextAxis, "Slice", "Unslice")
	define(func(c *call) []T {
		return raw.ApplyAll(with(c.op, "shape", prepend(c.size, c.out[0].Shape)), c.in[0])
	}, "Reshape")
	define(func(c *call) []T {
		return raw.ApplyAll(with(c.op, "shape", prepend(c.size, c.out[0].Shape)), c.aligned(0))
	}, "BroadcastTo")
	define(func(c *call) []T {
		return raw.ApplyAll(with(c.op, "order", prepend(0, shifted(c.op.Ints("order")))), c.in[0])
	}, "Permute")
}
