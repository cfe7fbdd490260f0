// Package tensormat converts between tensors and gonum's matrices:
//
//	m := tensormat.Dense(x)  // for gonum's mat, stat and optimize
//	y := tensormat.Tensor(m) // and back
//
// Each conversion copies, so no gradient flows through it. It stands apart from
// package tensor so that programs which have no use for gonum do not link it.
package tensormat

import (
	"gonum.org/v1/gonum/mat"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Dense returns the values of a tensor with two axes, of any real dtype and on any device.
func Dense(x *tensor.Tensor) *mat.Dense {
	shape := lengths("tensormat.Dense", x, 2)
	return mat.NewDense(shape[0], shape[1], x.Float64s())
}

// VecDense is Dense for a tensor with one axis.
func VecDense(x *tensor.Tensor) *mat.VecDense {
	return mat.NewVecDense(lengths("tensormat.VecDense", x, 1)[0], x.Float64s())
}

func lengths(function string, x *tensor.Tensor, rank int) []int {
	switch {
	case x == nil:
		panic(status.Errorf(status.InvalidArgument, function, "the tensor is nil"))
	case x.Rank() != rank:
		panic(status.Errorf(status.InvalidArgument, function, "the shape %v must have rank %d; use Reshape", x.Shape(), rank))
	case x.Size() == 0:
		panic(status.Errorf(status.InvalidArgument, function, "the shape %v is empty, and gonum has no such matrix", x.Shape()))
	case x.DType() == tensor.Complex64 || x.DType() == tensor.Complex128:
		panic(status.Errorf(status.InvalidArgument, function, "the dtype %v is not real; use Real, Imag or Abs", x.DType()))
	}
	return x.Shape()
}

// Tensor returns the values of any matrix, as Float64 with the shape [rows, columns].
// A mat.Vector has one axis.
func Tensor(m mat.Matrix) *tensor.Tensor {
	if m == nil {
		panic(status.Errorf(status.InvalidArgument, "tensormat.Tensor", "the matrix is nil"))
	}
	rows, columns := m.Dims()
	values := make([]float64, rows*columns)
	if len(values) > 0 {
		mat.NewDense(rows, columns, values).Copy(m)
	}
	if _, ok := m.(mat.Vector); ok {
		return tensor.Of(values)
	}
	return tensor.Of(values).Reshape(rows, columns)
}
