package gpu

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	register(take, "Take")
	register(untake, "Untake")
	register(func(j *job) {
		n := j.Out[0].Shape.Size()
		j.launch(kernelOf("index", "Arange"), n, j.Out[0], n)
	}, "Arange")
	register(concat, "Concat")
	register(unslice, "Unslice")
}

// partsAtMost is as in elementwise.cu.
const partsAtMost = 64

// concat takes one launch for neighbouring parts that have one shape and layout, as those of Stack mostly do.
func concat(j *job) {
	axis, start := j.Op.Int("axis"), 0
	for parts := j.In; len(parts) > 0; {
		first, alike := parts[0], 1
		for alike < min(len(parts), partsAtMost) && len(first.Shape) <= walkAxes &&
			parts[alike].Shape.Equal(first.Shape) && slices.Equal(parts[alike].Strides, first.Strides) {
			alike++
		}
		if out := slice(j.Out[0], axis, start, 1, first.Shape); alike == 1 {
			j.copy(out, first)
		} else if first.Shape.Size() > 0 {
			j.copyParts(out, parts[:alike], first.Shape[axis]*j.Out[0].Shape[axis+1:].Size())
		}
		parts, start = parts[alike:], start+alike*first.Shape[axis]
	}
}

// copyParts copies the first part to out, and each of the others a step further.
func (j *job) copyParts(out backend.View, parts []backend.View, step int) {
	w, pack := &j.walk, 1
	w.views = append(w.views[:0], out, parts[0])
	defer clear(w.views) // or the buffers could not be collected
	w.cover(out.Shape)
	if full := packOf(out.DType); out.Shape.Size() >= packedSize && w.along(0)[1] == 1 && w.lengths[0]%full == 0 && step%full == 0 && aligned(parts...) {
		pack = w.pack()
	}
	words := append(w.appendWords(j.words[:0], len(w.lengths)), addressOf(out), uint64(step), uint64(len(parts)))
	for _, part := range parts {
		words = append(words, addressOf(part))
	}
	words = append(words, make([]uint64, partsAtMost-len(parts))...)
	blocks := ceilDiv(backend.Shape(w.lengths).Size(), blockThreads) * len(parts)
	j.launchWords(kernelOf("elementwise", "Concat", out.DType).inPacksOf(pack), blocks*blockThreads, words)
}

// unslice writes each element once, unless most of them are zeros, which a fill makes faster.
func unslice(j *job) {
	const mostlyZeros = 8
	in, out, axis, start, step := j.In[0], j.Out[0], j.Op.Int("axis"), j.Op.Int("start"), j.Op.Int("step")
	if in.Strides != nil || step != 1 || out.Shape.Size() >= mostlyZeros*in.Shape.Size() {
		j.zero(out)
		j.copy(slice(out, axis, start, step, in.Shape), in)
		return
	}
	inner := in.Shape[axis+1:].Size()
	pack := packAcross(in, inner)
	size, inner := out.Shape.Size()/pack, inner/pack
	j.launch(kernelOf("index", "Unslice", in.DType).inPacksOf(pack), size, out, in, size, out.Shape[axis]*inner, start*inner, in.Shape[axis]*inner)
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
	in, axis := j.input(0), j.Op.Int("axis")
	positions, inner := j.positions(in.Shape[axis]), in.Shape[axis+1:].Size()
	pack := packAcross(in, inner)
	size := j.Out[0].Shape.Size() / pack
	j.launch(kernelOf("index", "Take", in.DType).inPacksOf(pack), size, j.Out[0], in, positions, size, positions.Shape[0], in.Shape[axis], inner/pack)
}

func untake(j *job) {
	out, axis := j.Out[0], j.Op.Int("axis")
	positions, size := j.positions(out.Shape[axis]), out.Shape.Size()
	keys, order := j.sort(positions, false, positions.Shape[0])
	j.launch(kernelOf("index", "Untake", out.DType), size,
		out, j.input(0), keys, order, size, positions.Shape[0], out.Shape[axis], out.Shape[axis+1:].Size())
}
