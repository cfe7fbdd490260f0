// Package quantize stores a matrix of weights as Int8, with a Float32 scale for each row.
package quantize

import (
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Scales returns for each row of a matrix the scale that makes its greatest magnitude 127.
// A row that is not finite gets a scale that is not, so the fault stays in view.
func Scales(matrix *tensor.Tensor) *tensor.Tensor {
	return matrix.As(tensor.Float32).Abs().Max(1).Div(127)
}

// Values returns a matrix in units of its scales.
func Values(matrix, scales *tensor.Tensor) *tensor.Tensor {
	return matrix.As(tensor.Float32).DivNoNaN(scales.Unsqueeze(1)).Round().As(tensor.Int8)
}

// Restore is the inverse of Values, apart from the rounding. With nil scales, it returns the values.
func Restore(values, scales *tensor.Tensor) *tensor.Tensor {
	if scales == nil {
		return values
	}
	return values.Mul(scales.Unsqueeze(-1))
}
