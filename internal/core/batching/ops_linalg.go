package batching

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	define(leading, "Det", "Cofactors", "Cholesky", "Eigh", "QR", "SVD")
	define(func(c *call) []T {
		if c.batched[0] {
			return leading(c)
		}
		// The examples become more columns, so that the matrix is factored once.
		shape := c.shape(1)
		last := len(shape) - 1
		solved := raw.Apply(c.op, c.in[0], mergeAxes(c.in[1].MoveAxis(0, last), last))
		return []T{reshape(solved, slices.Concat(shape[:last], tensor.Shape{c.size}, shape[last:])).MoveAxis(last, 0)}
	}, "Solve")
}
