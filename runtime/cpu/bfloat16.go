package cpu

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
)

// multiplyBFloat16 computes a MatMul of two BFloat16 operands by the processor's own instruction for
// that, and reports false if it has none, or if that would be slower or less accurate than widening them.
func multiplyBFloat16(j *job) (done bool) {
	const leastLength = 32
	a, b := j.In[0], j.In[1]
	if a.DType != backend.BFloat16 || !gemm.HasPairs() {
		return false
	}
	rows, terms, cols := a.Shape[len(a.Shape)-2], a.Shape[len(a.Shape)-1], b.Shape[len(b.Shape)-1]
	if min(rows, terms, cols) < leastLength || terms%2 != 0 || j.Out[0].Shape.Size() == 0 {
		return false
	}
	a, b = j.inPairs(a), j.inPairs(swapLastAxes(b))
	if j.hasTinyPair(a) || j.hasTinyPair(b) {
		return false
	}
	j.Launch = &backend.Launch{Op: j.Op, In: []backend.View{a, swapLastAxes(b)}, Out: j.Out, Cancel: j.Cancel}
	matMulFloat(gemm.Pairs)(j)
	return true
}

// inPairs views each two neighbours along the last axis as the bits of one Float32. The result is dense.
func (j *job) inPairs(v backend.View) backend.View {
	if v.Strides != nil || v.Offset%2 != 0 {
		copied := j.temporary(v.DType, v.Shape)
		copyView(j.Cancel, address(&copied), v.DType, &v)
		v = copied
	}
	v.DType, v.Shape, v.Offset = backend.Float32, slices.Clone(v.Shape), v.Offset/2
	v.Shape[len(v.Shape)-1] /= 2
	return v
}

// hasTinyPair reports whether any value is below 2⁻⁵⁰ in size, but not zero. The instruction
// flushes subnormals to zero, which among the products of larger values is within rounding.
func (j *job) hasTinyPair(v backend.View) bool {
	const each, signs, least = 0x0001_0001, 0x8000_8000, (127 - 50) << 7
	var found atomic.Bool
	pairs := elements[uint32](v)
	parallel(j.Cancel, len(pairs), 1, func(from, to int) {
		var tiny uint32
		for _, pair := range pairs[from:to] {
			sizes := pair | signs // from which a subtraction borrows the sign if the size is less
			tiny |= (sizes - each) &^ (sizes - least*each)
		}
		if tiny&signs != 0 {
			found.Store(true)
		}
	})
	return found.Load()
}
