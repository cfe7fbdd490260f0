package tensor

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Solve returns the y for which x times y is b, for each square matrix in the last
// two axes of x. The other axes broadcast, and a b of rank 1 is one column. A
// singular matrix is an error.
func (x *Tensor) Solve(b *Tensor) *Tensor {
	return x.withColumns("Solve", b, func(a, b *Tensor) *Tensor {
		n := a.squareSize("Solve")
		if a.DType().Is(backend.Complexes) { // as a real system of twice the size
			re, im := a.Real(), a.Imag()
			y := Concat(-2, Concat(-1, re, im.Neg()), Concat(-1, im, re)).Solve(Concat(-2, b.Real(), b.Imag()))
			return Complex(y.Slice(-2, 0, n), y.Slice(-2, n, dims.Mul(2, n)))
		}
		batch := broadcastShapes("Solve", a.lengths()[:a.Rank()-2], b.lengths()[:b.Rank()-2])
		stretch := func(m *Tensor) *Tensor {
			return m.BroadcastTo(slices.Concat(batch, Shape{n, m.length("Solve", -1)})...)
		}
		return apply(backend.NewOp("Solve"), stretch(a), stretch(b))
	})
}

// LeastSquares returns the y that brings x times y nearest to b, and the shortest
// such y if x is wide. The matrices are real, and must have full rank.
func (x *Tensor) LeastSquares(b *Tensor) *Tensor {
	return x.withColumns("LeastSquares", b, func(a, b *Tensor) *Tensor {
		if a.Dim(-2) < a.Dim(-1) {
			q, r := a.T().QR()
			return q.fullMatMul(r.T().Solve(b))
		}
		q, r := a.QR()
		return r.Solve(q.T().fullMatMul(b))
	})
}

// withColumns composes an op of matrices and right-hand sides, given in one dtype and as columns.
func (x *Tensor) withColumns(op string, b *Tensor, body func(a, b *Tensor) *Tensor) *Tensor {
	rows, _ := x.matrixSize(op)
	if shape := b.shape(op); len(shape) == 0 || shape[max(0, len(shape)-2)] != rows {
		failf(op, "matrices of shape %v need a right-hand side of %d rows, not of shape %v", x.lengths(), rows, shape)
	}
	return compose(op, func() *Tensor {
		both := commonDType(op, x.floating(op), b)
		if b.Rank() == 1 {
			return body(both[0], both[1].Unsqueeze(1)).Squeeze(-1)
		}
		return body(both[0], both[1])
	})
}

// Inverse inverts each matrix in the last two axes. A singular matrix is an error.
func (x *Tensor) Inverse() *Tensor {
	n := x.squareSize("Inverse")
	return compose("Inverse", func() *Tensor {
		return x.Solve(fullShaped("Inverse", x.floating("Inverse"), 1, Shape{n}).DiagEmbed(0))
	})
}

// Det returns the determinant of each real matrix in the last two axes.
func (x *Tensor) Det() *Tensor { return x.factors("Det", "Det")[0] }

// SLogDet returns the sign of Det and the logarithm of its magnitude, which does not overflow.
func (x *Tensor) SLogDet() (sign, logMagnitude *Tensor) {
	parts := x.factors("SLogDet", "Det")
	return parts[1], parts[2]
}

// LogDet returns the logarithm of Det, without overflow. It is NaN where that is negative.
func (x *Tensor) LogDet() *Tensor {
	return compose("LogDet", func() *Tensor {
		sign, logMagnitude := x.SLogDet()
		return logMagnitude.Add(sign.constant().Log())
	})
}

// Cholesky returns the lower triangular l for which l times its transpose is x,
// for each real, symmetric, positive definite matrix in the last two axes. It
// reads the lower triangle, and its gradient is symmetric.
func (x *Tensor) Cholesky() *Tensor {
	return compose("Cholesky", func() *Tensor { return x.symmetric("Cholesky").do("Cholesky") })
}

// Eigh returns the eigenvalues, in rising order, and the eigenvectors, as columns,
// of each real symmetric matrix in the last two axes. It reads the lower triangle,
// and its gradient is symmetric. Each vector's largest element is positive.
func (x *Tensor) Eigh() (values, vectors *Tensor) {
	parts := x.symmetric("Eigh").factors("Eigh", "Eigh")
	return parts[0], parts[1]
}

// QR factorises each real m by n matrix in the last two axes into q, with
// min(m, n) orthonormal columns, times r, which is upper triangular.
func (x *Tensor) QR() (q, r *Tensor) {
	parts := x.factors("QR", "QR")
	return parts[0], parts[1]
}

// SVD factorises each real m by n matrix in the last two axes into u times the
// diagonal s times vt, with min(m, n) singular values in falling order. The
// largest element of each column of u is positive.
func (x *Tensor) SVD() (u, s, vt *Tensor) {
	parts := x.factors("SVD", "SVD")
	return parts[0], parts[1], parts[2]
}

// factors runs a primitive with several outputs, in the name of op.
func (x *Tensor) factors(op, primitive string) (parts []*Tensor) {
	named(op, func() {
		for _, part := range eager.ApplyAll(backend.NewOp(primitive), x.floating(op).inner(op)) {
			parts = append(parts, (*Tensor)(part))
		}
	})
	return parts
}

// symmetric returns the lower triangle, mirrored, with the gradient of x itself.
func (x *Tensor) symmetric(op string) *Tensor {
	x.squareSize(op)
	return compose(op, func() *Tensor {
		a := x.floating(op)
		value := a.constant()
		return value.Tril(0).Add(value.Tril(-1).T()).Add(Where(value.IsFinite(), a.Sub(value), 0))
	})
}

// matrixSize returns the lengths of the last two axes.
func (x *Tensor) matrixSize(op string) (rows, columns int) {
	shape := x.shape(op)
	if len(shape) < 2 {
		failf(op, "needs 2 or more axes, but the shape is %v", shape)
	}
	return shape[len(shape)-2], shape[len(shape)-1]
}

func (x *Tensor) squareSize(op string) int {
	rows, columns := x.matrixSize(op)
	if rows != columns {
		failf(op, "needs square matrices, but the shape is %v", x.lengths())
	}
	return rows
}
