package gpu

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/runtime/backend"
)

// patchElements bounds the patches that exist at one time.
var patchElements = 1 << 25

func init() {
	register(conv, "Conv")
	register(convTranspose, "ConvTranspose")
	register(convWeightGrad, "ConvWeightGrad")
	register(func(j *job) { j.pool("MaxPool", j.In[0], j.Out[0], j.Out[1]) }, "MaxPool")
	register(func(j *job) { j.pool("AvgPool", j.In[0], j.Out[0]) }, "AvgPool")
	register(func(j *job) { j.pool("Unpool", j.Out[0], j.In[0], j.input(1)) }, "MaxPoolGrad", "AvgPoolGrad")
}

// narrowLimit bounds the indices that kernels may compute in 32 bits. Tests lower it.
var narrowLimit = math.MaxInt32

// lengths are each a Length in window.cu.
type lengths []int

func (l lengths) appendWords(words []uint64) []uint64 {
	for _, n := range l {
		words = append(words, uint64(n), 1<<63/uint64(max(n, 1))+1)
	}
	return words
}

// A window is Window in window.cu, but for the channels.
type window struct {
	lengths
	// index is the type in which its kernels can index.
	index string
}

// windowOf takes the shapes of the forward op's input and output.
func windowOf(op backend.Op, x, y backend.Shape, taps []int) window {
	stride, padding, dilation := op.Ints("stride"), op.Ints("padding"), op.Ints("dilation")
	w, largest := window{index: "i32"}, max(x.Size(), y.Size(), patchElements, taps[0]*taps[1]*x[3])
	for i := range 2 {
		w.lengths = append(w.lengths, x[1+i], y[1+i], taps[i], stride[i], padding[2*i], dilation[i])
		largest = max(largest, x[1+i]+padding[2*i]+padding[2*i+1]+stride[i]+dilation[i])
	}
	if w.lengths = append(w.lengths, taps[0]*taps[1]); largest > narrowLimit {
		w.index = "i64"
	}
	return w
}

func (j *job) pool(name string, x, y backend.View, taps ...any) {
	size, w := j.Out[0].Shape.Size(), windowOf(j.Op, x.Shape, y.Shape, j.Op.Ints("window"))
	args := []any{w.lengths, lengths{x.Shape[3]}, size, j.Out[0], j.input(0)}
	j.launch(kernelOf("window", name, x.DType).with(w.index), size, append(args, taps...)...)
}

// A convolution is computed by im2col. For each group it is a matrix product whose rows are patches: for
// each output pixel, the input under its window.
type convolution struct {
	*job
	window            window
	dtype             backend.DType // of the products' operands
	pixels, positions int           // of the output, and of one of its images
	groups, in, out   int           // in and out count the channels of one group
	patch             int           // the length of one group's patch
	pointwise         bool          // the window is 1×1 and visits each pixel, so the input is its own patches
}

func (j *job) convolution(x, weight, y backend.Shape) convolution {
	groups, pixels := j.Op.Int("groups"), y[:3].Size()
	pointwise := weight[1:3].Size() == 1 && x[:3].Equal(y[:3]) && slices.Max(j.Op.Ints("padding")) == 0 && pixels <= math.MaxInt32
	return convolution{
		j, windowOf(j.Op, x, y, weight[1:3]), j.productType(j.Out[0].DType),
		pixels, y[1:3].Size(), groups, weight[3], weight[0] / groups, weight[1:].Size(), pointwise,
	}
}

// tile returns for how many output pixels the patches exist at one time: whole images, if one fits.
func (c convolution) tile() int {
	if c.pointwise {
		return c.pixels
	}
	most := min(c.pixels, max(1, patchElements/(c.groups*c.patch)))
	if most >= c.positions {
		most -= most % c.positions
	}
	return most
}

// eachTile calls f for ranges of output pixels, with room for their patches.
func (c convolution) eachTile(dtype backend.DType, f func(patches backend.View, from, to int)) {
	tile := c.tile()
	patches := c.temporary(dtype, tile, c.groups, c.patch)
	for from := 0; from < c.pixels; from += tile {
		c.poll()
		f(patches, from, min(c.pixels, from+tile))
	}
}

// sumType returns the dtype for a result, which is widened if several tiles add to it.
func (c convolution) sumType(shared bool) backend.DType {
	if shared {
		return c.dtype.Widened()
	}
	return c.dtype
}

// inPacks returns the lengths that follow a Window's own in GatherPatches and AddPatches.
func (c convolution) inPacks(pack int) lengths {
	return lengths{c.groups * c.in / pack, c.in / pack, c.groups * c.patch / pack}
}

// eachGathered calls f for ranges of output pixels, with their patches of x.
func (c convolution) eachGathered(x backend.View, f func(patches backend.View, from, to int)) {
	if c.pointwise {
		f(x, 0, c.pixels)
		return
	}
	pack := packAcross(x, c.in)
	c.eachTile(c.dtype, func(patches backend.View, from, to int) {
		c.launch(kernelOf("window", "GatherPatches", x.DType).with(c.window.index).inPacksOf(pack), (to-from)*c.groups*c.patch/pack,
			c.window.lengths, c.inPacks(pack), patches, x, from, to)
		f(patches, from, to)
	})
}

func (c convolution) patches(v backend.View) cuda.Matrices {
	return matricesAt(v, 0, c.groups*c.patch, c.patch, false)
}

func (c convolution) weights(v backend.View, transposed bool) cuda.Matrices {
	return matricesAt(v, 0, c.patch, c.out*c.patch, transposed)
}

func (c convolution) outputs(y backend.View, from int, transposed bool) cuda.Matrices {
	return matricesAt(y, from*c.groups*c.out, c.groups*c.out, c.out, transposed)
}

// noTerms clears the output if either factor is empty, and reports whether that settles it.
func (j *job) noTerms() bool {
	empty := j.Out[0].Shape.Size() == 0 || j.In[0].Shape.Size() == 0 || j.In[1].Shape.Size() == 0
	if empty {
		j.zero(j.Out[0])
	}
	return empty
}

func conv(j *job) {
	biased := len(j.In) == 3
	if j.noTerms() {
		if biased {
			j.copy(j.Out[0], j.In[2])
		}
		return
	}
	c := j.convolution(j.In[0].Shape, j.In[1].Shape, j.Out[0].Shape)
	x, weight := j.denseAs(j.In[0], c.dtype), j.denseAs(j.In[1], c.dtype)
	j.through(c.dtype, j.Out[0], func(y backend.View) {
		if biased {
			j.copy(y, j.In[2])
		}
		c.eachGathered(x, func(patches backend.View, from, to int) {
			j.multiply(cuda.Product{
				C: c.outputs(y, from, false), A: c.patches(patches), B: c.weights(weight, true),
				Batch: c.groups, Rows: to - from, Columns: c.out, Depth: c.patch, Accumulate: biased,
			})
		})
	})
}

func convTranspose(j *job) {
	if j.noTerms() {
		return
	}
	c := j.convolution(j.Out[0].Shape, j.In[1].Shape, j.In[0].Shape)
	y, weight := j.denseAs(j.In[0], c.dtype), j.denseAs(j.In[1], c.dtype)
	spread := func(patches backend.View, from, to int) {
		j.multiply(cuda.Product{
			C: c.patches(patches), A: c.outputs(y, from, false), B: c.weights(weight, false),
			Batch: c.groups, Rows: to - from, Columns: c.patch, Depth: c.out,
		})
	}
	j.through(c.sumType(c.tile() < c.positions), j.Out[0], func(x backend.View) {
		if c.pointwise {
			spread(x, 0, c.pixels)
			return
		}
		c.eachTile(c.dtype.Widened(), func(patches backend.View, from, to int) {
			spread(patches, from, to)
			pack := packAcross(patches, c.in)
			image := x.Shape[1:].Size() / pack
			first := from / c.positions * image
			n, resumed := ceilDiv(to, c.positions)*image-first, ints.OneIf(from%c.positions != 0)*image
			j.launch(kernelOf("window", "AddPatches", patches.DType, x.DType).with(c.window.index).inPacksOf(pack), n,
				c.window.lengths, c.inPacks(pack), patches, x, from, to, first, n, resumed)
		})
	})
}

func convWeightGrad(j *job) {
	if j.noTerms() {
		return
	}
	c := j.convolution(j.In[0].Shape, j.Out[0].Shape, j.In[1].Shape)
	x, y := j.denseAs(j.In[0], c.dtype), j.denseAs(j.In[1], c.dtype)
	j.through(c.sumType(c.tile() < c.pixels), j.Out[0], func(weight backend.View) {
		c.eachGathered(x, func(patches backend.View, from, to int) {
			j.multiply(cuda.Product{
				C: c.weights(weight, false), A: c.outputs(y, from, true), B: c.patches(patches),
				Batch: c.groups, Rows: c.out, Columns: c.patch, Depth: to - from, Accumulate: from > 0,
			})
		})
	})
}
