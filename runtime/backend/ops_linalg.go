package backend

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
)

// These ops work on each matrix in the last two axes. Cholesky and Eigh read the
// symmetric part of theirs, the mean of it and its transpose.
func init() {
	// Solve(a, b) gives x such that a times x is b. A singular a is an error.
	define(Def{Name: "Solve", Inputs: 2, Rule: func(s *Signature) {
		a, b := s.In[0], s.In[1]
		last := len(a.Shape) - 1
		s.squareMatrices()
		if a.DType != b.DType || len(b.Shape) != len(a.Shape) || !b.Shape[:last].Equal(a.Shape[:last]) {
			s.Failf("%v and %v may differ only in their columns", a, b)
		}
		s.Output(b.DType, b.Shape)
	}})
	// Det gives the determinant, its sign, and the logarithm of its magnitude.
	define(Def{Name: "Det", Inputs: 1, Rule: func(s *Signature) {
		s.squareMatrices()
		s.perMatrix(nil, nil, nil)
	}})
	// Cofactors is the gradient of the determinant, which singular matrices have too.
	for _, name := range []string{"Cofactors", "Cholesky"} {
		define(Def{Name: name, Inputs: 1, Rule: func(s *Signature) {
			s.squareMatrices()
			sameAsInput(s)
		}})
	}
	// Eigh gives the eigenvalues in rising order, and the eigenvectors as columns.
	define(Def{Name: "Eigh", Inputs: 1, Rule: func(s *Signature) {
		n := s.squareMatrices()
		s.perMatrix(Shape{n}, Shape{n, n})
	}})
	// QR and SVD are the reduced forms. In Eigh and SVD, the largest element of each
	// eigenvector or left singular vector is positive.
	define(Def{Name: "QR", Inputs: 1, Rule: func(s *Signature) {
		m, n := s.matrices()
		s.perMatrix(Shape{m, dims.Min(m, n)}, Shape{dims.Min(m, n), n})
	}})
	define(Def{Name: "SVD", Inputs: 1, Rule: func(s *Signature) {
		m, n := s.matrices()
		s.perMatrix(Shape{m, dims.Min(m, n)}, Shape{dims.Min(m, n)}, Shape{dims.Min(m, n), n})
	}})
}

// matrices checks that the first input holds real matrices, and returns their size.
func (s *Signature) matrices() (rows, columns int) {
	in := s.In[0]
	s.needKind(in.DType, Floats)
	s.needRank(in.Shape, 2)
	return in.Shape[len(in.Shape)-2], in.Shape[len(in.Shape)-1]
}

func (s *Signature) squareMatrices() int {
	rows, columns := s.matrices()
	if rows != columns {
		s.Failf("needs square matrices, but the shape is %v", s.In[0].Shape)
	}
	return rows
}

// perMatrix declares outputs that have the given shapes for each matrix of the first input.
func (s *Signature) perMatrix(shapes ...Shape) {
	in := s.In[0]
	for _, shape := range shapes {
		s.Output(in.DType, slices.Concat(in.Shape[:len(in.Shape)-2], shape))
	}
}
