package cpu

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
	"github.com/gonabla/gonabla/runtime/cpu/internal/pool"
)

func init() {
	byDType := byLane(matMulFloat(gemm.Float32), matMulFloat(gemm.Float64), matMulPlain[int64], matMulPlain[uint64], matMulPlain[complex128])
	register("MatMul", func(j *job) {
		if !multiplyBFloat16(j) {
			byDType(j)
		}
	})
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
	if v.DType != dtypeOf[T]() || runsBackwards(&v) {
		v = j.denseMatrices(v, dtypeOf[T]())
	}
	if len(j.In[0].Shape) == 2 && len(j.In[1].Shape) == 2 { // the usual case, without the garbage of the general one
		s := stack[T]{rows: v.Shape[0], cols: v.Shape[1], rowStride: v.Shape[1], colStride: 1}
		if v.Strides != nil {
			s.rowStride, s.colStride = v.Strides[0], v.Strides[1]
		}
		s.data = slice[T](address(&v), (s.rows-1)*s.rowStride+(s.cols-1)*s.colStride+1)
		return s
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

func runsBackwards(v *backend.View) bool {
	return slices.ContainsFunc(v.Strides, func(stride int) bool { return stride < 0 })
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

// matrixOf returns one of a stack of floats, from a row and a column on.
func matrixOf[T float](s *stack[T], batch, row, col, rows, cols int) gemm.Matrix[T] {
	data := s.at(batch)[row*s.rowStride+col*s.colStride:]
	return gemm.Matrix[T]{Data: data, Rows: rows, Cols: cols, RowStride: s.rowStride, ColStride: s.colStride}
}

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
		if weights, ok := narrowWeights(&j.In[1]); ok {
			multiplyWidening(j, weights, epilogue)
			return
		}
		a, b, out := newStack[T](j, 0), newStack[T](j, 1), output[T](j, 0)
		size := a.rows * b.cols
		if len(out) > size && multiplyTiny(j, out, &a, &b) {
			epilogue.finishAll()
			return
		}
		if len(out) == size && isDeep(&a, &b) {
			multiplyInPieces(j, out, &a, &b, deepTerms, multiply)
			epilogue.finishAll()
			return
		}
		if a.cols > plainTerms {
			multiplyInPieces(j, out, &a, &b, plainTerms, multiply)
			epilogue.finishAll()
			return
		}
		// A small result stays in cache for a pass of its own. That is quicker than going
		// by blocks, where each short row prefetches a part of another thread's.
		byBlock := epilogue != nil && len(out) > 2*taskElements
		kept := keptMatrix(j, &a, &b)
		// Sixteen multiplications cost about what one element of an elementwise op does.
		parallel(j.Cancel, len(out)/size, size*a.cols/16, func(from, to int) {
			for i := from; i < to; i++ {
				options := gemm.Options{Cancelled: j.Cancel.Cancelled}
				if byBlock {
					options.Finish = func(block gemm.Block) { epilogue.finish(i*size, b.cols, block) }
				}
				right := matrixOf(&b, i, 0, 0, a.cols, b.cols)
				if kept != nil {
					right = kept[0]
				}
				multiply(gemm.RowMajor(out[i*size:][:size], a.rows, b.cols), matrixOf(&a, i, 0, 0, a.rows, a.cols), right, options)
			}
		})
		if poll(j.Cancel); !byBlock {
			epilogue.finishAll()
		}
	}
}

// isDeep reports whether a product has few results and many terms, as the gradient of a weight over a batch has.
// Threads that shared out the results would each read all of one operand, so they share out the terms.
func isDeep[T float](a, b *stack[T]) bool {
	return a.colStride != 1 && min(a.rows, b.cols) > 1 && a.rows*b.cols <= 1<<16 && a.cols > max(deepTerms, a.rows, b.cols)
}

// deepTerms is the most terms in one piece of such a product.
const deepTerms = 512

// multiplyInPieces computes a batch of products as sums of pieces with at most so many terms, several pieces at a time.
func multiplyInPieces[T float](j *job, out []T, a, b *stack[T], pieceTerms int, multiply func(c, a, b gemm.Matrix[T], options gemm.Options)) {
	size, pieces := a.rows*b.cols, 2*ceilDiv(a.cols, 2*pieceTerms)
	batch, atOnce := len(out)/size, min(pieces, 64, max(1, 1<<18/len(out)&^1))
	parts := scratch[T](j, atOnce*len(out))
	var errors []T
	if a.cols > plainTerms {
		errors = scratch[T](j, len(out))
		clear(errors)
	}
	for first := 0; first < pieces; first += atOnce {
		count := min(atOnce, pieces-first)
		options := gemm.Options{Serial: size <= 1<<16 && count*batch >= pool.Threads(), Cancelled: j.Cancel.Cancelled}
		parallel(j.Cancel, count*batch, taskElements, func(task, _ int) {
			piece, i := first+task/batch, task%batch
			start, end := piece*a.cols/pieces, (piece+1)*a.cols/pieces
			dst := parts[task*size:]
			if piece == 0 {
				dst = out[i*size:]
			}
			multiply(gemm.RowMajor(dst, a.rows, b.cols), matrixOf(a, i, 0, start, a.rows, end-start), matrixOf(b, i, start, 0, end-start, b.cols), options)
		})
		if first+count == 1 {
			continue
		}
		parallel(j.Cancel, len(out), count, func(from, to int) {
			rest := parts[(count-1)*len(out):][from:to]
			for i := count - 2; i >= 0 && first+i > 0; i-- {
				addTo(rest, parts[i*len(out)+from:])
			}
			if errors == nil {
				addTo(out[from:to], rest)
			} else {
				addCompensated(out[from:to], errors[from:], rest)
			}
		})
	}
}

// keptMatrix returns the packed copy of a right operand that is one matrix, or nil.
func keptMatrix[T float](j *job, a, b *stack[T]) []gemm.Matrix[T] {
	const mostRows = 256 // with more, packing is too small a share to spend memory on
	whole := matrixOf(b, 0, 0, 0, b.rows, b.cols)
	if len(j.In[1].Shape) != 2 || j.In[1].DType != dtypeOf[T]() || a.rows > mostRows || a.colStride != 1 || !gemm.GainsByPacking(a.rows, whole) {
		return nil
	}
	return weightSet[T]{form{kind: "MatMul"}, 1, b.rows, b.cols, func() []gemm.Matrix[T] { return []gemm.Matrix[T]{whole} }}.kept(j)
}

// multiplyTiny computes a batch of products, if they are so small that it pays to plan them all at once.
func multiplyTiny[T float](j *job, out []T, a, b *stack[T]) (done bool) {
	size := a.rows * b.cols
	product := gemm.Tiny(gemm.RowMajor(out, a.rows, b.cols), matrixOf(a, 0, 0, 0, a.rows, a.cols), matrixOf(b, 0, 0, 0, b.rows, b.cols))
	if product == nil {
		return false
	}
	const callCost = 64
	left, right := *a, *b
	parallel(j.Cancel, len(out)/size, callCost+size*a.cols/16, func(from, to int) {
		for i := from; i < to; i++ {
			product(out[i*size:], left.at(i), right.at(i))
		}
	})
	return true
}

// narrowWeights returns a right operand of 16 bits or fewer as gemm reads it in place, if it can.
func narrowWeights(v *backend.View) (w gemm.Weights, ok bool) {
	switch v.DType {
	case backend.BFloat16:
		w.Format = gemm.AsBFloat16
	case backend.Float16:
		w.Format = gemm.AsFloat16
	case backend.Int8:
		w.Format = gemm.AsInt8
	default:
		return w, false
	}
	strides := v.Steps()
	if len(v.Shape) != 2 || v.Shape[1] < 16 || min(strides[0], strides[1]) != 1 {
		return w, false
	}
	w.Rows, w.Cols, w.ByColumns, w.Stride = v.Shape[0], v.Shape[1], strides[0] == 1, max(strides[0], strides[1])
	w.Data = slice[byte](address(v), ((w.Rows-1)*strides[0]+(w.Cols-1)*strides[1]+1)*v.DType.Size())
	return w, w.Rows <= 4*plainTerms
}

func multiplyWidening(j *job, w gemm.Weights, e *epilogue) {
	x, options := input[float32](j, 0), gemm.Options{Cancelled: j.Cancel.Cancelled}
	if e != nil {
		options.Finish = func(block gemm.Block) { e.finish(0, w.Cols, block) }
	}
	rows := len(x) / w.Rows
	gemm.Widening(gemm.RowMajor(output[float32](j, 0), rows, w.Cols), gemm.RowMajor(x, rows, w.Rows), w, options)
	poll(j.Cancel)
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
