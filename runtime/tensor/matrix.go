package tensor

import (
	"math"

	"github.com/gonabla/gonabla/runtime/backend"
)

// Tril keeps the lower triangle of each matrix in the last two axes, and zeroes
// the rest. Diagonal 0 is the main one, and higher ones lie above it.
func (x *Tensor) Tril(diagonal int) *Tensor { return x.triangle("Tril", diagonal, (*Tensor).LessEqual) }

// Triu is Tril for the upper triangle.
func (x *Tensor) Triu(diagonal int) *Tensor {
	return x.triangle("Triu", diagonal, (*Tensor).GreaterEqual)
}

func (x *Tensor) triangle(op string, diagonal int, keeps func(*Tensor, Operand) *Tensor) *Tensor {
	rows, columns := x.matrixSize(op)
	return compose(op, func() *Tensor {
		limits := x.arange(rows).Add(min(max(diagonal, -math.MaxInt/2), math.MaxInt/2)).Unsqueeze(1)
		return Where(keeps(x.arange(columns), limits), x, zeroOf(x.DType()))
	})
}

// Diagonal returns a diagonal of each matrix in the last two axes. Offset 0 is the
// main one, and higher ones lie above it.
func (x *Tensor) Diagonal(offset int) *Tensor {
	x.matrixSize("Diagonal")
	rows, columns := x.dim("Diagonal", -2), x.dim("Diagonal", -1)
	offset = min(max(offset, -rows), columns)
	row, column, last := max(0, -offset), max(0, offset), x.Rank()-2
	return compose("Diagonal", func() *Tensor {
		flat := x.Reshape(append(x.lengths()[:last], rows*columns)...)
		return flat.do("Slice", last, row*columns+column, columns+1, min(rows-row, columns-column))
	})
}

// DiagEmbed is the reverse of Diagonal: it turns the last axis into square matrices
// that have it as a diagonal, among zeros.
func (x *Tensor) DiagEmbed(offset int) *Tensor {
	last := x.axis("DiagEmbed", -1)
	row, column := max(0, -offset), max(0, offset)
	n := lengthOf("DiagEmbed", x.dim("DiagEmbed", last), 1, max(offset, -offset))
	return compose("DiagEmbed", func() *Tensor {
		flat := x.do("Unslice", last, row*n+column, n+1, lengthOf("DiagEmbed", n, n, 0))
		return flat.Reshape(append(x.lengths()[:last], n, n)...)
	})
}

// Trace sums the main diagonal of each matrix in the last two axes.
func (x *Tensor) Trace() *Tensor {
	return compose("Trace", func() *Tensor { return x.Diagonal(0).Sum(-1) })
}

// Dot returns the sum of the products of two vectors of one length. It conjugates neither.
func (x *Tensor) Dot(y *Tensor) *Tensor {
	if a, b := x.shape("Dot"), y.shape("Dot"); len(a) != 1 || !a.Equal(b) {
		failf("Dot", "needs two vectors of one length, not shapes %v and %v; for matrices use MatMul", a, b)
	}
	return compose("Dot", func() *Tensor {
		dtype := backend.CommonDType("Dot", x.inner("Dot").Spec(), y.inner("Dot").Spec())
		return x.As(dtype.Widened()).Mul(y).Sum().As(dtype)
	})
}

// Outer returns the matrix of the products of each element of x with each of y.
func (x *Tensor) Outer(y *Tensor) *Tensor {
	return compose("Outer", func() *Tensor { return x.Flatten().Unsqueeze(1).Mul(y.Flatten()) })
}

// Cross returns the cross product of the vectors of length 3 in the last axis.
func (x *Tensor) Cross(y *Tensor) *Tensor {
	return compose("Cross", func() *Tensor {
		if x.Dim(-1) != 3 || y.Dim(-1) != 3 {
			failf("Cross", "the last axes of shapes %v and %v must have length 3", x.lengths(), y.lengths())
		}
		return x.Mul(y.Roll(-1, -1)).Sub(x.Roll(-1, -1).Mul(y)).Roll(-1, -1)
	})
}

// Kron returns the Kronecker product: a copy of y for each element of x, times that element.
func (x *Tensor) Kron(y *Tensor) *Tensor {
	return compose("Kron", func() *Tensor {
		rank := max(x.Rank(), y.Rank())
		a, b := withRank(x.shape("Kron"), rank), withRank(y.shape("Kron"), rank)
		var outer, inner, joined Shape
		for axis := range rank {
			outer, inner = append(outer, a[axis], 1), append(inner, 1, b[axis])
			joined = append(joined, lengthOf("Kron", a[axis], b[axis], 0))
		}
		return x.Reshape(outer...).Mul(y.Reshape(inner...)).Reshape(joined...)
	})
}
