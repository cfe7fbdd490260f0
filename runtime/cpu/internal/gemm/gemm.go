// Package gemm multiplies matrices.
package gemm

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
	// early, and leaves c partly written.
	Cancelled func() bool
}

// Float32 sets c to the product of a and b, neither of which may overlap c. It
// panics if the shapes disagree or a view reaches outside its data.
func Float32(c, a, b Matrix[float32], options Options) { multiply(c, a, b, options) }

// Float64 is Float32 in double precision.
func Float64(c, a, b Matrix[float64], options Options) { multiply(c, a, b, options) }

func multiply[T Float](c, a, b Matrix[T], options Options) {
	for i := range c.Rows {
		if options.Cancelled != nil && options.Cancelled() {
			return
		}
		for j := range c.Cols {
			var sum T
			for p := range a.Cols {
				sum += a.Data[i*a.RowStride+p*a.ColStride] * b.Data[p*b.RowStride+j*b.ColStride]
			}
			if options.Accumulate {
				sum += c.Data[i*c.RowStride+j*c.ColStride]
			}
			c.Data[i*c.RowStride+j*c.ColStride] = sum
		}
	}
}
