package gpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	register(take, "Take")
	register(untake, "Untake")
	register(func(j *job) {
		n := j.Out[0].Shape.Size()
		j.launch(kernelOf("index", "Arange"), n, j.Out[0], n)
	}, "Arange")
	register(func(j *job) {
		axis, start := j.Op.Int("axis"), 0
		for _, in := range j.In {
			j.copy(slice(j.Out[0], axis, start, 1, in.Shape), in)
			start += in.Shape[axis]
		}
	}, "Concat")
	register(func(j *job) {
		j.zero(j.Out[0])
		j.copy(slice(j.Out[0], j.Op.Int("axis"), j.Op.Int("start"), j.Op.Int("step"), j.In[0].Shape), j.In[0])
	}, "Unslice")
}

// slice returns the part of a dense view, of the given shape, that starts and steps so along an axis.
func slice(dense backend.View, axis, start, step int, shape backend.Shape) backend.View {
	strides := dense.Steps()
	dense.Offset += start * strides[axis]
	strides[axis] *= step
	return dense.Restride(shape, strides)
}

// positions checks the indices, which are input 1, and counts them from the start of an axis.
func (j *job) positions(length int) backend.View {
	n := j.In[1].Shape.Size()
	out := j.temporary(backend.Int64, n)
	j.launch(kernelOf("index", "Positions", j.In[1].DType), n, j.guard(), out, j.input(1), n, length)
	return out
}

func take(j *job) {
	in, axis, size := j.In[0], j.Op.Int("axis"), j.Out[0].Shape.Size()
	positions := j.positions(in.Shape[axis])
	j.launch(kernelOf("index", "Take", in.DType), size,
		j.Out[0], j.input(0), positions, size, positions.Shape[0], in.Shape[axis], in.Shape[axis+1:].Size())
}

func untake(j *job) {
	out, axis := j.Out[0], j.Op.Int("axis")
	positions, size := j.positions(out.Shape[axis]), out.Shape.Size()
	keys, order := j.sort(positions, false)
	j.launch(kernelOf("index", "Untake", out.DType), size,
		out, j.input(0), keys, order, size, positions.Shape[0], out.Shape[axis], out.Shape[axis+1:].Size())
}
