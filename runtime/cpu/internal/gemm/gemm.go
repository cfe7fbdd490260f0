// Package gemm multiplies matrices, by cache blocking and packing.
//
// The result is cut into blocks, and each block is one task for the pool. A task
// packs a slab of b into panels one cache line wide, sized to stay in the
// second-level cache, and sweeps it with strips of six rows of a, which stay in
// the first. The kernel takes any strides, so an operand is packed only where
// that pays. Products with very few columns are dot products instead.
//
// Tasks share nothing, and the order in which an element's terms are added
// depends only on the shapes, the strides and simd.Level. Results are therefore
// the same on any number of threads. No term is skipped, so NaN and Inf spread
// as IEEE arithmetic has them.
package gemm

import (
	"fmt"
	"math/bits"

	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// Float is the type of a matrix's elements.
type Float interface{ float32 | float64 }

// A Matrix is a strided view: element (i, j) is Data[i*RowStride+j*ColStride].
// Strides are never negative. Those of an input may be zero.
type Matrix[T Float] struct {
	Data                 []T
	Rows, Cols           int
	RowStride, ColStride int
}

// RowMajor views data as rows that follow each other without gaps.
func RowMajor[T Float](data []T, rows, cols int) Matrix[T] {
	return Matrix[T]{data, rows, cols, cols, 1}
}

// Transposed returns the transpose of m, which shares its data.
func (m Matrix[T]) Transposed() Matrix[T] {
	return Matrix[T]{m.Data, m.Cols, m.Rows, m.ColStride, m.RowStride}
}

// Options adjust a product. The zero value overwrites c, using every thread.
type Options struct {
	// Accumulate adds the product to c. Otherwise c's old values are ignored.
	Accumulate bool
	// Serial keeps the work on the calling goroutine.
	Serial bool
	// Cancelled, if not nil, is polled between blocks of work, possibly from
	// several goroutines at once. When it returns true the product returns
	// early, and c's values mean nothing.
	Cancelled func() bool
	// Finish, if not nil, is given each block of c as soon as its values are
	// final, while they are still in cache, and may change them. The blocks
	// cover c once, and may come from several goroutines at once.
	Finish func(Block)
}

// A Block is the part of a matrix with Rows×Cols elements, from (Row, Col) on.
type Block struct{ Row, Col, Rows, Cols int }

// Float32 sets c to the product of a and b, neither of which may overlap c. It
// panics if the shapes disagree or a view reaches outside its data.
func Float32(c, a, b Matrix[float32], options Options) {
	kernels, _ := native(simd.Level())
	single.multiply(kernels, &c, &a, &b, options)
}

// Float64 is Float32 in double precision.
func Float64(c, a, b Matrix[float64], options Options) {
	_, kernels := native(simd.Level())
	double.multiply(kernels, &c, &a, &b, options)
}

// from returns the data from element (i, j) on.
func (m *Matrix[T]) from(i, j int) []T { return m.Data[i*m.RowStride+j*m.ColStride:] }

// check panics unless the product is well formed. The assembly relies on it.
func check[T Float](c, a, b *Matrix[T]) {
	if a.Rows != c.Rows || a.Cols != b.Rows || b.Cols != c.Cols {
		panic(fmt.Sprintf("gemm: %d×%d times %d×%d does not give %d×%d", a.Rows, a.Cols, b.Rows, b.Cols, c.Rows, c.Cols))
	}
	for _, m := range [...]*Matrix[T]{c, a, b} {
		if !m.inBounds() {
			panic(fmt.Sprintf("gemm: %d×%d with strides %d and %d does not lie within %d elements",
				m.Rows, m.Cols, m.RowStride, m.ColStride, len(m.Data)))
		}
	}
}

func (m *Matrix[T]) inBounds() bool {
	if m.Rows|m.Cols|m.RowStride|m.ColStride < 0 {
		return false
	}
	if m.Rows == 0 || m.Cols == 0 {
		return true
	}
	rowOverflow, down := bits.Mul(uint(m.Rows-1), uint(m.RowStride))
	colOverflow, across := bits.Mul(uint(m.Cols-1), uint(m.ColStride))
	last, carry := bits.Add(down, across, 0)
	return rowOverflow|colOverflow|carry == 0 && last < uint(len(m.Data))
}
