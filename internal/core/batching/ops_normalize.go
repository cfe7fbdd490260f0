package batching

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	// standardised is Normalize with a weight of ones.
	standardised := func(c *call, x T) T {
		ones := raw.Apply(backend.NewOp("BroadcastTo", []int(c.shape(1))), tensor.Ones().As(x.DType()).To(x.Device()))
		return raw.Apply(backend.NewOp("Normalize", c.op.Float("epsilon"), c.op.Bool("center")), x, ones)
	}
	define(func(c *call) []T {
		if c.onlyFirst() {
			return raw.ApplyAll(c.op, c.in...)
		}
		y := standardised(c, c.aligned(0)).Mul(c.aligned(1))
		if len(c.in) == 3 {
			y = y.Add(c.aligned(2))
		}
		return []T{y}
	}, "Normalize")
	// The op's own gradient of the weight is that of all the examples together.
	define(func(c *call) []T {
		if c.batched[1] {
			return nil
		}
		rows := make([]int, len(c.shape(0))-1)
		for axis := range rows {
			rows[axis] = axis + 1
		}
		byWeight := raw.Apply(backend.NewOp("Sum", rows), standardised(c, c.in[0]).Mul(c.in[2]))
		return []T{raw.ApplyAll(c.op, c.whole(0), c.in[1], c.whole(2))[0], byWeight}
	}, "NormalizeGrad")
}
