package cpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() { register("Unslice", unslice) }

func unslice(j *job) {
	in, out, axis := &j.In[0], &j.Out[0], j.Op.Int("axis")
	start, step := j.Op.Int("start"), j.Op.Int("step")
	count, length, inner := in.Shape[axis], out.Shape[axis], in.Shape[axis+1:].Size()
	j.zero(out)
	if in.Shape.Size() == 0 {
		return
	}
	if step == 1 {
		j.copyBlocks(in, count*inner, func(block int) int { return (block*length + start) * inner })
		return
	}
	j.copyBlocks(in, inner, func(block int) int { return (block/count*length + start + block%count*step) * inner })
}

// zero clears a dense view.
func (j *job) zero(v *backend.View) {
	if v.DType == backend.String {
		clear(elements[string](*v))
		return
	}
	parallel(j.Cancel, v.Shape.Size(), 1, func(from, to int) {
		clear(slice[byte](advance(address(v), from, v.DType), (to-from)*v.DType.Size()))
	})
}

// copyBlocks cuts a view that is not empty into blocks of a size, and copies
// each to the index in the output that place gives.
func (j *job) copyBlocks(in *backend.View, size int, place func(block int) int) {
	dst := address(&j.Out[0])
	parallel(j.Cancel, in.Shape.Size(), 1, func(from, to int) {
		w := newWorkspace()
		defer w.release()
		r := w.reader(in, in.Shape, in.DType, 0)
		for block, skip := from/size, from%size; from < to; block, skip = block+1, 0 {
			n := min(size-skip, to-from)
			r.copyTo(advance(dst, place(block)+skip, in.DType), from, n)
			from += n
		}
	})
}
