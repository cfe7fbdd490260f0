package batching

import "github.com/gonabla/gonabla/internal/core/raw"

func init() {
	define(func(c *call) []T {
		a, b := c.shape(0), c.shape(1)
		switch {
		case a[len(a)-1] == 1: // an outer product, such as one example's gradient of a weight
			return []T{raw.Elementwise("Mul", c.aligned(0), c.aligned(1))}
		case !c.batched[1] && len(b) == 2: // one tall product is faster than many
			return []T{c.in[0].MatMul(c.in[1])}
		case !c.batched[0] && len(a) == 2:
			return []T{c.in[1].T().MatMul(c.in[0].T()).T()}
		}
		return raw.ApplyAll(c.op, c.all(c.aligned)...)
	}, "MatMul")
}
