// Package quantize stores a matrix of weights as Int8, with a Float32 scale for each row.
package quantize

import (
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Rows returns the values and the scales of a matrix. A row's greatest magnitude becomes 127.
// A row that is not finite gets a scale that is not, so the fault stays in view.
func Rows(matrix *tensor.Tensor) (values, scales *tensor.Tensor) {
	matrix = matrix.As(tensor.Float32)
	scales = matrix.Abs().Max(1).Div(127)
	return matrix.DivNoNaN(scales.Unsqueeze(1)).Round().As(tensor.Int8), scales
}

// Restore is the inverse of Rows, apart from the rounding. With nil scales, it returns the values.
func Restore(values, scales *tensor.Tensor) *tensor.Tensor {
	if scales == nil {
		return values
	}
	return values.Mul(scales.Unsqueeze(-1))
}
