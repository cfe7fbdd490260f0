package cpu

import (
	"math"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("Attention", byLane(attend[float32], attend[float64]))
	register("AttentionGrad", byLane(attendGrad[float32], attendGrad[float64]))
}

// queryBlock is the number of queries whose scores exist at one time.
const queryBlock = 36

// heads is a tensor of shape [batch, heads, rows, columns], read in place.
type heads[T any] struct {
	data       []T
	shape      backend.Shape
	strides    []int
	rows, cols int
}

func newHeads[T any](j *job, v backend.View, dtype backend.DType) heads[T] {
	if v.DType != dtype || runsBackwards(&v) {
		v = j.dense(v, dtype)
	}
	h, extent := heads[T]{shape: v.Shape, strides: v.Steps(), rows: v.Shape[2], cols: v.Shape[3]}, 1
	for i, n := range v.Shape {
		extent += (n - 1) * h.strides[i]
	}
	if v.Shape.Size() > 0 {
		h.data = unsafe.Slice((*T)(address(&v)), extent)
	}
	return h
}

// from returns the data from a row of a head on. Heads are counted through the batch.
func (h *heads[T]) from(head, row int) []T {
	if h.data == nil {
		return nil
	}
	return h.data[head/h.shape[1]*h.strides[0]+head%h.shape[1]*h.strides[1]+row*h.strides[2]:]
}

func rowsOf[T float](h *heads[T], head, from, to int) gemm.Matrix[T] {
	return gemm.Matrix[T]{Data: h.from(head, from), Rows: to - from, Cols: h.cols, RowStride: h.strides[2], ColStride: h.strides[3]}
}

// attention is what the forward and the backward kernels share.
type attention[T float] struct {
	q, k, v heads[T]
	mask    heads[bool]
	count   int // of heads, in the whole batch
	scale   float64
	causal  bool
}

func newAttention[T float](j *job, required int) *attention[T] {
	read := func(i int) heads[T] { return newHeads[T](j, j.In[i], dtypeOf[T]()) }
	a := &attention[T]{q: read(0), k: read(1), v: read(2), scale: j.Op.Float("scale"), causal: j.Op.Bool("causal")}
	if a.count = a.q.shape[:2].Size(); len(j.In) > required {
		a.mask = newHeads[bool](j, j.In[required], backend.Bool)
	}
	return a
}

// reach returns the number of keys up to the last that a query may see.
func (a *attention[T]) reach(query int) int {
	if a.causal {
		return max(0, query+1+a.k.rows-a.q.rows)
	}
	return a.k.rows
}

// scores computes those of a block of queries in buffer, with -Inf where a key
// is not seen. It visits a group of queries at a time, to turn them into weights.
func (a *attention[T]) scores(j *job, buffer []T, head, from, to int, visit func(first, last int, rows []T)) gemm.Matrix[T] {
	keys := a.reach(to - 1)
	scores := gemm.RowMajor(buffer, to-from, keys)
	multiply(j, scores, rowsOf(&a.q, head, from, to), rowsOf(&a.k, head, 0, keys).Transposed(), false)
	for first := from; first < to; first += groupRows(keys) {
		last := min(to, first+groupRows(keys))
		rows := buffer[(first-from)*keys : (last-from)*keys]
		scale(rows, a.scale)
		for query := first; query < last; query++ {
			row := rows[(query-first)*keys:][:keys]
			fill(row[a.reach(query):], T(math.Inf(-1)))
			if mask := a.mask.from(head, query); mask != nil {
				for key := range row {
					if !mask[key*a.mask.strides[3]] {
						row[key] = T(math.Inf(-1))
					}
				}
			}
		}
		visit(first, last, rows)
	}
	return scores
}

func attend[T float](j *job) {
	a, out, logSums := newAttention[T](j, 3), output[T](j, 0), output[float64](j, 1)
	blocks := (a.q.rows + queryBlock - 1) / queryBlock
	parallel(j.Cancel, a.count*blocks, queryBlock*a.k.rows*(1+a.q.cols/8), func(first, last int) {
		w := newWorkspace()
		defer w.release()
		buffer, shifts, totals := room[T](w, min(queryBlock, a.q.rows)*a.k.rows), room[T](w, queryBlock), room[T](w, queryBlock)
		for task := first; task < last; task++ {
			head, from := task/blocks, task%blocks*queryBlock
			to := min(a.q.rows, from+queryBlock)
			weights := a.scores(j, buffer, head, from, to, func(first, last int, rows []T) {
				softmaxOrZeros(rows, shifts[:last-first], totals[:last-first], logSums[head*a.q.rows+first:])
			})
			result := gemm.RowMajor(out[(head*a.q.rows+from)*a.v.cols:], to-from, a.v.cols)
			multiply(j, result, weights, rowsOf(&a.v, head, 0, weights.Cols), false)
		}
	})
}

// softmaxOrZeros turns rows of scores into weights, and gives their log-sum-exps.
func softmaxOrZeros[T float](rows, shifts, totals []T, logSums []float64) {
	n := len(rows) / len(shifts)
	simd.RowMaxes(shifts, rows, n)
	for i, shift := range shifts {
		if math.IsInf(float64(shift), -1) {
			shifts[i] = 0
		}
	}
	expRows(rows, rows, shifts, totals, n)
	for i := range totals {
		if totals[i] == 0 {
			totals[i] = 1
		}
		logSums[i] = float64(totals[i])
	}
	doubles().log(pointer(logSums), pointer(logSums), nil, nil, len(totals))
	for i, shift := range shifts {
		logSums[i] += float64(shift)
	}
	divideRows(rows, totals, n)
}

func attendGrad[T float](j *job) {
	a, g := newAttention[T](j, 6), newHeads[T](j, j.In[3], dtypeOf[T]())
	logSums, deltas := input[float64](j, 4), input[float64](j, 5)
	byQ, byK, byV := output[T](j, 0), output[T](j, 1), output[T](j, 2)
	queries, keys := a.q.rows, a.k.rows
	parallel(j.Cancel, a.count, queries*keys*(1+a.q.cols/4), func(first, last int) {
		w := newWorkspace()
		defer w.release()
		buffer, slopeBuffer := room[T](w, min(queryBlock, queries)*keys), room[T](w, min(queryBlock, queries)*keys)
		perRow := room[T](w, queryBlock)
		for head := first; head < last; head++ {
			byK, byV := byK[head*keys*a.k.cols:][:keys*a.k.cols], byV[head*keys*a.v.cols:][:keys*a.v.cols]
			clear(byK)
			clear(byV)
			for from := 0; from < queries; from += queryBlock {
				to := min(queries, from+queryBlock)
				seen, grad := a.reach(to-1), rowsOf(&g, head, from, to)
				slopes := gemm.RowMajor(slopeBuffer, to-from, seen)
				multiply(j, slopes, grad, rowsOf(&a.v, head, 0, seen).Transposed(), false)
				weights := a.scores(j, buffer, head, from, to, func(first, last int, rows []T) {
					each, slopes := perRow[:last-first], slopeBuffer[(first-from)*seen:][:len(rows)]
					recoverWeights(rows, each, logSums[head*queries+first:])
					for i := range each {
						each[i] = T(deltas[head*queries+first+i])
					}
					simd.SubRows(slopes, slopes, each, seen)
					setProduct(slopes, slopes, rows)
					scale(slopes, a.scale)
					if total := wideSum(slopes); total-total != 0 { // keeps a NaN from the keys that are out of reach
						for i := range each {
							clear(rows[i*seen:][a.reach(first+i):seen])
							clear(slopes[i*seen:][a.reach(first+i):seen])
						}
					}
				})
				multiply(j, gemm.RowMajor(byV, seen, a.v.cols), weights.Transposed(), grad, true)
				multiply(j, gemm.RowMajor(byK, seen, a.k.cols), slopes.Transposed(), rowsOf(&a.q, head, from, to), true)
				multiply(j, gemm.RowMajor(byQ[(head*queries+from)*a.q.cols:], to-from, a.q.cols), slopes, rowsOf(&a.k, head, 0, seen), false)
			}
		}
	})
}

// recoverWeights turns rows of scores into weights, given their log-sum-exps.
func recoverWeights[T float](rows, shifts []T, logSums []float64) {
	n := len(rows) / len(shifts)
	for i := range shifts {
		shifts[i] = T(logSums[i])
	}
	simd.SubRows(rows, rows, shifts, n)
	exponentiate(rows)
	for i, shift := range shifts {
		// A factor corrects for the rounding error of the log-sum-exp.
		if lost := float64(shift) - logSums[i]; math.Abs(lost) > 1e-6 {
			scale(rows[i*n:][:n], math.Exp(lost))
		}
	}
}
