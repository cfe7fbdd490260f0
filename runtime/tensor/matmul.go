package tensor

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// MatMul multiplies the matrices in the last two axes; the other axes broadcast.
// A vector counts as a row on the left and as a column on the right, and that
// axis is dropped from the result.
func (x *Tensor) MatMul(y *Tensor) *Tensor {
	if x != nil && y != nil && (x.uneven() || y.uneven()) {
		return eachPair(x, y, (*Tensor).MatMul)
	}
	a, b := x.shape("MatMul"), y.shape("MatMul")
	if len(a) == 0 || len(b) == 0 {
		failf("MatMul", "shapes %v and %v must each have an axis; for a scalar use Mul", a, b)
	}
	if columns, rows := a[len(a)-1], b[max(0, len(b)-2)]; columns != rows {
		failf("MatMul", "shapes %v and %v do not match: %s columns against %s rows", a, b, dims.String(columns), dims.String(rows))
	}
	// Mixed precision converts the operands itself.
	if x.DType() != y.DType() && !x.widens(y) && (!autocast.Enabled() || !autocast.Converts(x.DType()) || !autocast.Converts(y.DType())) {
		both := commonDType("MatMul", x, y)
		x, y = both[0], both[1]
	}
	switch {
	case len(b) == 1:
		return compose("MatMul", func() *Tensor { return x.MatMul(y.Unsqueeze(1)).Squeeze(-1) })
	case len(a) == 1:
		return compose("MatMul", func() *Tensor { return x.Unsqueeze(0).MatMul(y).Squeeze(-2) })
	case len(a) > 2 && len(b) == 2:
		// One tall product is faster than many, and y's gradient needs no sum over the batch.
		return compose("MatMul", func() *Tensor {
			rows := a[:len(a)-1]
			return x.Reshape(rows.Size(), b[0]).MatMul(y).Reshape(slices.Concat(rows, b[1:])...)
		})
	}
	return apply(backend.NewOp("MatMul"), x, y)
}

// widens reports whether a product with x reads the weights y as they are stored, with no Float32 copy.
func (x *Tensor) widens(y *Tensor) bool {
	narrow := y.DType() == BFloat16 || y.DType() == Float16 || y.DType() == Int8
	return narrow && x.DType() == Float32 && !autocast.Enabled() && eager.StaysOnCPU(x.inner("MatMul"), y.inner("MatMul"))
}
