package gpu

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	for op, how := range map[string]string{"Sum": "Adding", "Mean": "Adding", "Prod": "Multiplying", "Max": "Maximizing", "Min": "Minimizing"} {
		register(func(j *job) { reduce(j, how) }, op)
	}
	register(func(j *job) { argBest(j, true) }, "ArgMax")
	register(func(j *job) { argBest(j, false) }, "ArgMin")
	register(cumSum, "CumSum")
	register(func(j *job) {
		if r := rowsOf(j.In[0].DType, j.In[0].Shape); r.length > 0 {
			j.launch(kernelOf("reduce", "CumProd", j.In[0].DType, j.Out[0].DType), r.count, j.Out[0], j.input(0), r.count, r.length)
		}
	}, "CumProd")
	register(func(j *job) {
		if r := rowsOf(j.In[0].DType, j.In[0].Shape); r.length > 0 {
			j.launch(kernelOf("reduce", "Recurrence", j.In[0].DType), r.count, j.Out[0], j.input(0), j.input(1), r.count, r.length)
		}
	}, "Recurrence")
}

func argBest(j *job, greatest bool) {
	in := j.input(0)
	r := j.split(rowsOf(in.DType, in.Shape, in))
	j.launch(kernelOf("reduce", "ArgBest", in.DType).when(greatest), r.threads(), j.Out[0], in, j.byChunk(r, backend.Int64, 2), j.arrivals, r)
}

func cumSum(j *job) {
	in := j.input(0)
	r := j.split(rowsOf(in.DType, in.Shape, in))
	totals := j.byChunk(r, backend.Complex128, 1) // the widest kind of total
	if r.chunks > 1 {
		j.launch(kernelOf("reduce", "SumChunks", in.DType), r.threads(), totals, in, r)
	}
	if r.length > 0 {
		j.launch(kernelOf("reduce", "CumSum", in.DType, j.Out[0].DType), r.threads(), j.Out[0], in, totals, r)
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
	items := out.Shape.Size() / across
	tiles := ceilDiv(items, blockThreads/members)
	// A thread's running total has as many terms in its chunk as among the chunks, so both stay short.
	loads := max(loadsPerThread, int(math.Sqrt(float64(length/along)))/members)
	chunkLength := members * loads * along
	if tiles > arrivalCounters {
		chunkLength = max(1, length)
	}
	chunks := max(1, ceilDiv(length, chunkLength))
	var byChunk backend.View
	if chunks > 1 {
		byChunk = j.temporary(laneOf(in.DType), chunks, out.Shape.Size())
	}
	j.launch(kernelOf("reduce", "Reduce", in.DType, out.DType).with(how).inPacksOf(across), tiles*chunks*blockThreads,
		out, in, byChunk, j.arrivals, items, tiles, length, inner, chunks, chunkLength, members, aligned(in), float64(divisor))
}
