package gpu

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/internal/core/tf32"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

func init() {
	register(matMul, "MatMul")
	register(fusedMatMul, "FusedMatMul")
}

// fusedMatMul is cuBLAS, and then one kernel.
func fusedMatMul(j *job) {
	whole := j.Launch
	defer func() { j.Launch = whole }()
	s := backend.Signature{Op: backend.NewOp("MatMul"), In: []backend.Spec{j.In[0].Spec, j.In[1].Spec}}
	s.Infer()
	product := j.temporary(s.Out[0].DType, s.Out[0].Shape...)
	j.Launch = &backend.Launch{Op: whole.Op, In: whole.In[:2], Out: []backend.View{product}, Cancel: whole.Cancel}
	matMul(j)
	product.Shape = whole.Out[0].Shape
	j.evaluate(programKernel{plan: planOf(whole.Op)}, whole.Out[0], append([]backend.View{product}, whole.In[2:]...))
}

// productType returns the dtype in which cuBLAS is given values: it multiplies
// bfloat16 only from compute capability 8.0 on.
func (d *device) productType(dtype backend.DType) backend.DType {
	if dtype == backend.BFloat16 && d.gpu.Arch < 80 {
		return backend.Float32
	}
	return dtype
}

func (j *job) multiply(p cuda.Product) {
	if max(p.Rows, p.Columns, p.Depth, p.A.Leading, p.B.Leading, p.C.Leading) > math.MaxInt32 {
		fail(status.Unimplemented, "cuBLAS cannot multiply [%d %d] by [%d %d]", p.Rows, p.Depth, p.Depth, p.Columns)
	}
	if j.builder != nil {
		j.builder.multiply(p)
		return
	}
	p.TF32 = tf32.Allowed.Load()
	multiplier := j.multiplier
	j.queue.compute(func() { multiplier.Multiply(p) })
	j.stats.Launches++
}

// matricesAt describes matrices that start some elements into a view.
func matricesAt(v backend.View, offset, leading, stride int, transposed bool) cuda.Matrices {
	v.Offset += offset
	return cuda.Matrices{Address: addressOf(v), DType: v.DType, Leading: leading, Stride: stride, Transposed: transposed}
}

// denseMatrices describes the last two axes of a view with no gaps.
func denseMatrices(v backend.View) cuda.Matrices {
	last := len(v.Shape) - 1
	return matricesAt(v, 0, v.Shape[last], v.Shape[last-1]*v.Shape[last], false)
}

// operand broadcasts an input over the batch.
func (j *job) operand(i int, dtype backend.DType) cuda.Matrices {
	v, out := j.In[i], j.Out[0].Shape
	whole := v.Shape
	if !whole[:len(whole)-2].Equal(out[:len(out)-2]) {
		whole = slices.Concat(out[:len(out)-2], v.Shape[len(v.Shape)-2:])
	}
	return j.matrices(v, whole, dtype)
}

// matrices describes a view, broadcast to a shape. It is copied only if cuBLAS
// cannot read it in place, which it can do with transposes and slices.
func (j *job) matrices(v backend.View, whole backend.Shape, dtype backend.DType) cuda.Matrices {
	if m, ok := inPlace(v.Broadcast(whole)); ok && v.DType == dtype {
		return m
	}
	if m, ok := inPlace(j.denseAs(v, dtype).Broadcast(whole)); ok {
		return m
	}
	return denseMatrices(j.denseAs(v.Broadcast(whole), dtype))
}

// batchStride returns the one step that goes through all of a view's first axes, if there is one.
func batchStride(v backend.View, axes int) (stride int, ok bool) {
	size := 1
	for axis, length := range slices.Backward(v.Shape[:axes]) {
		if size == 1 && length > 1 {
			stride = v.Strides[axis]
		}
		if length > 1 && v.Strides[axis] != stride*size {
			return 0, false
		}
		size *= length
	}
	return stride, stride >= 0
}

func inPlace(v backend.View) (m cuda.Matrices, ok bool) {
	if v.Strides == nil {
		return denseMatrices(v), true
	}
	split, strides := len(v.Shape)-2, v.Strides
	stride, ok := batchStride(v, split)
	if !ok {
		return m, false
	}
	for _, transposed := range []bool{false, true} {
		across, down := split+1-ints.OneIf(transposed), split+ints.OneIf(transposed)
		leading := strides[down]
		if v.Shape[down] == 1 {
			leading = v.Shape[across]
		}
		if (strides[across] == 1 || v.Shape[across] == 1) && v.Shape[across] <= leading && leading <= math.MaxInt32 {
			return matricesAt(v, 0, leading, stride, transposed), true
		}
	}
	return m, false
}

func matMul(j *job) {
	out, last := j.Out[0], len(j.Out[0].Shape)-1
	p := cuda.Product{Batch: out.Shape[:last-1].Size(), Rows: out.Shape[last-1], Columns: out.Shape[last], Depth: j.In[0].Shape[len(j.In[0].Shape)-1]}
	if out.Shape.Size() == 0 || p.Depth == 0 {
		j.zero(out)
		return
	}
	if out.DType.Is(backend.Integers) || max(p.Rows, p.Columns, p.Depth) > math.MaxInt32 {
		a, b, size := j.operand(0, out.DType), j.operand(1, out.DType), out.Shape.Size()
		j.launch(kernelOf("matmul", "PlainMatMul", out.DType), size, out, plainOperand(a), plainOperand(b), size, p.Rows, p.Columns, p.Depth)
		return
	}
	dtype := j.productType(out.DType)
	p.A, p.B = j.operand(0, dtype), j.operand(1, dtype)
	// A batch that shares B, as a linear layer's does, is one tall product.
	if p.B.Stride == 0 && !p.A.Transposed && p.A.Stride == p.Rows*p.A.Leading && p.Batch*p.Rows <= math.MaxInt32 {
		p.Batch, p.Rows = 1, p.Batch*p.Rows
	}
	j.through(dtype, out, func(c backend.View) {
		p.C = matricesAt(c, 0, p.Columns, p.Rows*p.Columns, false)
		j.multiply(p)
	})
}

// plainOperand returns Operand in matmul.cu.
func plainOperand(m cuda.Matrices) []int {
	if m.Transposed {
		return []int{int(m.Address), m.Stride, 1, m.Leading}
	}
	return []int{int(m.Address), m.Stride, m.Leading, 1}
}
