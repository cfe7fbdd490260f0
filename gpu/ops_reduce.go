package gpu

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	for op, how := range map[string]string{"Sum": "Adding", "Mean": "Adding", "Prod": "Multiplying", "Max": "Maximizing", "Min": "Minimizing"} {
		register(func(j *job) { reduce(j, how) }, op)
	}
	register(func(j *job) { j.perRow(kernelOf("reduce", "ArgBest", j.In[0].DType).with("true")) }, "ArgMax")
	register(func(j *job) { j.perRow(kernelOf("reduce", "ArgBest", j.In[0].DType).with("false")) }, "ArgMin")
	register(func(j *job) { j.perRow(kernelOf("reduce", "CumSum", j.In[0].DType, j.Out[0].DType)) }, "CumSum")
	register(func(j *job) {
		if r := rowsOf(j.In[0].Shape); r.length > 0 {
			j.launch(kernelOf("reduce", "CumProd", j.In[0].DType, j.Out[0].DType), r.count, j.Out[0], j.input(0), r.count, r.length)
		}
	}, "CumProd")
	register(func(j *job) {
		if r := rowsOf(j.In[0].Shape); r.length > 0 {
			j.launch(kernelOf("reduce", "Recurrence", j.In[0].DType), r.count, j.Out[0], j.input(0), j.input(1), r.count, r.length)
		}
	}, "Recurrence")
}

// perRow launches a kernel whose arguments are the output, the input and its rows.
func (j *job) perRow(k kernel) {
	in := j.input(0)
	if r := rowsOf(in.Shape, in); r.length > 0 {
		j.launch(k, r.threads(), j.Out[0], in, r)
	}
}

func reduce(j *job, how string) {
	in, axes := j.In[0], j.Op.Ints("axes")
	end := 0
	if len(axes) > 0 {
		end = axes[len(axes)-1] + 1
	}
	first := end - len(axes)
	if len(axes) > 0 && axes[0] != first { // the reduced axes are gathered where the last of them is
		var order []int
		for axis := range in.Shape {
			if !slices.Contains(axes, axis) {
				order = append(order, axis)
			}
		}
		in = in.Permute(slices.Insert(order, first, axes...))
	}
	in = j.dense(in)
	length, divisor := in.Shape[first:end].Size(), 1
	if j.Op.Name() == "Mean" {
		divisor = length
	}
	j.fold(how, j.Out[0], in, length, in.Shape[end:].Size(), divisor)
}

// fold reduces the middle axis of a dense [outer, length, inner] into out.
func (j *job) fold(how string, out, in backend.View, length, inner, divisor int) {
	const loadsPerThread, coalescedBytes = 32, 128
	if out.Shape.Size() == 0 {
		return
	}
	across, along := 1, 1 // the lengths of packs
	if inner == 1 {
		along = packOf(in.DType)
	} else if in.DType.Is(backend.Floats) {
		across = packAcross(in, inner)
	}
	// Neighbouring threads read neighbouring elements: along the inner axis as far as that goes.
	neighbours := min(32, coalescedBytes/(across*in.DType.Size()), powerOfTwo(inner/across))
	members := min(blockThreads/neighbours, powerOfTwo(length/max(4, along)))
	chunkLength := members * loadsPerThread * along
	chunks := max(1, ceilDiv(length, chunkLength))
	result, by := out, divisor
	if chunks > 1 {
		result, by = j.temporary(laneOf(in.DType), out.Shape.Size()*chunks), 1
	}
	items := result.Shape.Size() / across
	j.launch(kernelOf("reduce", "Reduce", in.DType, result.DType).with(how).inPacksOf(across), items*members,
		result, in, items, length, inner, chunks, chunkLength, members, aligned(in), float64(by))
	if chunks > 1 {
		j.fold(how, out, result, chunks, inner, divisor)
	}
}
