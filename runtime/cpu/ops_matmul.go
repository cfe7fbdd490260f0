package cpu

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
)

func init() {
	register("MatMul", byLane(matMulFloat(gemm.Float32), matMulFloat(gemm.Float64),
		matMulPlain[int64], matMulPlain[uint64], matMulPlain[complex128]))
	register("FusedMatMul", byLane(matMulFloat(gemm.Float32), matMulFloat(gemm.Float64)))
}

// A stack is the matrices of one operand of MatMul, broadcast over the batch.
type stack[T number] struct {
	data                             []T
	batch                            reader // only its offsets are used
	rows, cols, rowStride, colStride int
}

// newStack keeps the operand's strides, so that a transposed view is not copied.
func newStack[T number](j *job, i int) stack[T] {
	v := j.In[i]
	if v.DType != dtypeOf[T]() || slices.ContainsFunc(v.Strides, func(stride int) bool { return stride < 0 }) {
		v = j.denseMatrices(v, dtypeOf[T]())
	}
	batch := j.batchShape()
	last := len(batch)
	v = v.Broadcast(append(batch, v.Shape[len(v.Shape)-2:]...))
	strides, extent := v.Steps(), 1
	s := stack[T]{rows: v.Shape[last], cols: v.Shape[last+1], rowStride: strides[last], colStride: strides[last+1]}
	for i, n := range slices.Backward(v.Shape) {
		extent += (n - 1) * strides[i]
		if i < last {
			s.batch.axes = append(s.batch.axes, axis{n, strides[i]})
		}
	}
	s.data = slice[T](address(&v), extent)
	return s
}

// batchShape broadcasts the axes before the operands' matrices, none of which is empty.
func (j *job) batchShape() []int {
	a, b := j.In[0].Shape, j.In[1].Shape
	if len(a) < len(b) {
		a, b = b, a
	}
	batch := append(make([]int, 0, len(a)), a[:len(a)-2]...)
	for i, n := range b[:len(b)-2] {
		own := &batch[len(a)-len(b)+i]
		*own = max(*own, n)
	}
	return batch
}

func (s *stack[T]) at(batch int) []T { return s.data[s.batch.offset(batch):] }

// emptyProduct settles a product that has no terms, and reports whether it did.
func (j *job) emptyProduct() bool {
	if j.In[0].Shape.Size() > 0 && j.In[1].Shape.Size() > 0 {
		return false
	}
	j.zero(&j.Out[0])
	return true
}

// plainTerms is the most terms that a product adds up in one go. A longer one
// goes in pieces, so that its rounding error does not grow with its length.
const plainTerms = 1 << 14

func matMulFloat[T float](multiply func(c, a, b gemm.Matrix[T], options gemm.Options)) kernel {
	return func(j *job) {
		epilogue := newEpilogue(j)
		if j.emptyProduct() {
			epilogue.finishAll()
			return
		}
		a, b, out := newStack[T](j, 0), newStack[T](j, 1), output[T](j, 0)
		size := a.rows * b.cols
		var parts, errors []T
		if a.cols > plainTerms {
			parts, errors = scratch[T](j, len(out)), scratch[T](j, len(out))
			clear(errors)
		}
		// Sixteen multiplications cost about what one element of an elementwise op does.
		parallel(j.Cancel, len(out)/size, size*a.cols/16, func(from, to int) {
			for i := from; i < to; i++ {
				options := gemm.Options{Cancelled: j.Cancel.Cancelled}
				if epilogue != nil && parts == nil {
					options.Finish = func(block gemm.Block) { epilogue.finish(i*size, b.cols, block) }
				}
				sumTerms := func(dst []T, start int) {
					count := min(plainTerms, a.cols-start)
					multiply(gemm.RowMajor(dst, a.rows, b.cols),
						gemm.Matrix[T]{Data: a.at(i)[start*a.colStride:], Rows: a.rows, Cols: count, RowStride: a.rowStride, ColStride: a.colStride},
						gemm.Matrix[T]{Data: b.at(i)[start*b.rowStride:], Rows: count, Cols: b.cols, RowStride: b.rowStride, ColStride: b.colStride},
						options)
				}
				sums := out[i*size:][:size]
				sumTerms(sums, 0)
				for start := plainTerms; start < a.cols; start += plainTerms {
					poll(j.Cancel)
					sumTerms(parts[i*size:][:size], start)
					addCompensated(sums, errors[i*size:], parts[i*size:])
				}
			}
		})
		if poll(j.Cancel); parts != nil {
			epilogue.finishAll()
		}
	}
}

func matMulPlain[T number](j *job) {
	if j.emptyProduct() {
		return
	}
	a, b, out := newStack[T](j, 0), newStack[T](j, 1), output[T](j, 0)
	parallel(j.Cancel, len(out)/b.cols, a.cols*b.cols, func(from, to int) {
		for row := from; row < to; row++ {
			left, right, dst := a.at(row / a.rows)[row%a.rows*a.rowStride:], b.at(row/a.rows), out[row*b.cols:][:b.cols]
			clear(dst)
			for k := range a.cols {
				for col := range dst {
					dst[col] += left[k*a.colStride] * right[k*b.rowStride+col*b.colStride]
				}
			}
		}
	})
}
