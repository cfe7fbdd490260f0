package cpu

import (
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("Conv", byLane(conv[float32], conv[float64]))
	register("ConvTranspose", byLane(convTranspose[float32], convTranspose[float64]))
	register("ConvWeightGrad", byLane(convWeightGrad[float32], convWeightGrad[float64]))
}

// A convolution is, by im2col, a matrix product with a row for each output pixel: the patch
// of the input under its window. Patches exist only for one tile of pixels at a
// time, which stays in the second-level cache.
type convolution[T float] struct {
	window
	groups, in, out int // in and out count the channels of one group
	patch           int // the length of a patch
	tile            int // in pixels
	// offsets locates each element of a patch in the image, if its stretches are too short to copy.
	offsets []int
}

func newConvolution[T float](op backend.Op, x, weight, y backend.Shape) *convolution[T] {
	const tileElements, stripRows, shortRun = 1 << 15, 6, 10
	c := &convolution[T]{window: newWindow(op, x, y, weight[1:3]), groups: op.Int("groups"), in: weight[3]}
	c.out, c.patch = weight[0]/c.groups, c.taps()*c.in
	// With fewer rows, reading the weights again for each tile would take too large a share.
	c.tile = max(12, tileElements/(c.patch+c.out+1)/stripRows) * stripRows
	if c.isDepthwise() {
		c.tile = ceilDiv(tileElements, 2*c.groups)
	}
	if pixels := c.batch * c.positions(); pixels > c.tile { // an even number of equal tiles
		c.tile = ceilDiv(pixels, 2*stripRows*ceilDiv(pixels, 2*c.tile)) * stripRows
	}
	whole := placement{bottom: c.down.taps, right: c.across.taps}
	if length, _ := c.runs(whole); length < shortRun && c.patch <= tileElements {
		c.eachTap(whole, func(_, element int) {
			for channel := range c.in {
				c.offsets = append(c.offsets, element+channel)
			}
		})
	}
	return c
}

// isPointwise reports whether the patches are just the input's pixels.
func (c *convolution[T]) isPointwise() bool {
	same := func(s sweep) bool { return s.taps == 1 && s.stride == 1 && s.in == s.out }
	return same(c.down) && same(c.across)
}

// runs returns the length of the stretches in which a row of taps is adjacent in
// the image, and how many such stretches there are.
func (c *convolution[T]) runs(p placement) (length, count int) {
	if c.groups == 1 && c.across.dilation == 1 {
		return (p.right - p.left) * c.in, min(1, p.right-p.left)
	}
	return c.in, p.right - p.left
}

// patches returns one group's patches for a range of pixels, in buffer if they must be gathered.
func (c *convolution[T]) patches(buffer, x []T, group, from, to int) gemm.Matrix[T] {
	if c.isPointwise() {
		return spaced(x[from*c.channels+group*c.in:], to-from, c.in, c.channels)
	}
	down, across := c.steps()
	c.each(from, to, func(pixel int, p placement) {
		patch := buffer[(pixel-from)*c.patch:][:c.patch]
		if !c.isWhole(p) {
			clear(patch)
		} else if c.offsets != nil {
			copyByOffsets(patch, x[p.origin+group*c.in:], c.offsets)
			return
		}
		length, count := c.runs(p)
		dst, src := (p.top*c.across.taps+p.left)*c.in, p.origin+group*c.in+p.top*down+p.left*across
		for range p.bottom - p.top {
			for i := range count {
				copy(patch[dst+i*length:][:length], x[src+i*across:])
			}
			dst, src = dst+c.across.taps*c.in, src+down
		}
	})
	return gemm.RowMajor(buffer, to-from, c.patch)
}

func copyByOffsets[T float](dst, src []T, offsets []int) {
	for i, offset := range offsets[:len(dst)] {
		dst[i] = src[offset]
	}
}

// scatter is col2im, the adjoint of patches: it adds them into the images.
func (c *convolution[T]) scatter(x, patches []T, group, from, to int) {
	down, across := c.steps()
	c.each(from, to, func(pixel int, p placement) {
		if c.offsets != nil && c.isWhole(p) {
			patch, image := patches[(pixel-from)*c.patch:][:len(c.offsets)], x[p.origin+group*c.in:]
			for i, offset := range c.offsets {
				image[offset] += patch[i]
			}
			return
		}
		length, count := c.runs(p)
		src, dst := (pixel-from)*c.patch+(p.top*c.across.taps+p.left)*c.in, p.origin+group*c.in+p.top*down+p.left*across
		for range p.bottom - p.top {
			for i := range count {
				addTo(x[dst+i*across:][:length], patches[src+i*length:])
			}
			src, dst = src+c.across.taps*c.in, dst+down
		}
	})
}

// outputs returns one group's channels of a range of output pixels.
func (c *convolution[T]) outputs(y []T, group, from, to int) gemm.Matrix[T] {
	return spaced(y[(from*c.groups+group)*c.out:], to-from, c.out, c.groups*c.out)
}

// eachTile calls f for each tile of a range of pixels and each group, with room for its patches.
func (c *convolution[T]) eachTile(from, to int, f func(buffer []T, group, from, to int)) {
	w := newWorkspace()
	defer w.release()
	buffer := room[T](w, min(c.tile, to-from)*c.patch)
	for ; from < to; from += c.tile {
		for group := range c.groups {
			f(buffer, group, from, min(to, from+c.tile))
		}
	}
}

// transposedWeight returns input 1 with its output channels last, which is how a depthwise convolution reads it.
func transposedWeight[T float](j *job) []T {
	return elements[T](j.dense(j.In[1].Permute([]int{1, 2, 3, 0}), dtypeOf[T]()))
}

// filters returns one group's weights, with a row for each output channel.
func (c *convolution[T]) filters(weight []T, group int) gemm.Matrix[T] {
	return gemm.RowMajor(weight[group*c.out*c.patch:], c.out, c.patch)
}

// eachGroup returns a matrix of weights for each group.
func (c *convolution[T]) eachGroup(j *job, of func(filters gemm.Matrix[T]) gemm.Matrix[T]) []gemm.Matrix[T] {
	weight, all := input[T](j, 1), make([]gemm.Matrix[T], c.groups)
	for group := range all {
		all[group] = of(c.filters(weight, group))
	}
	return all
}

// startAt sets rows to copies of a bias, or to zero if that is nil.
func startAt[T float](rows, bias []T) {
	if bias == nil {
		clear(rows)
	}
	for done := copy(rows, bias); 0 < done && done < len(rows); done *= 2 {
		copy(rows[done:], rows[:done])
	}
}

func conv[T float](j *job) {
	if j.Out[0].Shape.Size() == 0 {
		return
	}
	c := newConvolution[T](j.Op, j.In[0].Shape, j.In[1].Shape, j.Out[0].Shape)
	x, y, pixels, width := input[T](j, 0), output[T](j, 0), c.batch*c.positions(), c.groups*c.out
	var bias []T
	if len(j.In) == 3 {
		bias = input[T](j, 2)
	}
	eachRange := func(f func(from, to int)) {
		parallel(j.Cancel, ceilDiv(pixels, c.tile), taskElements, func(i, _ int) { f(i*c.tile, min(pixels, (i+1)*c.tile)) })
	}
	switch {
	case len(x) == 0:
		startAt(y, bias)
	case c.isDepthwise():
		weight := transposedWeight[T](j)
		eachRange(func(from, to int) {
			startAt(y[from*width:to*width], bias)
			c.depthwise(j, convOutput, x, weight, y, from, to)
		})
	case c.byWinograd(j, x, bias, y):
	case pixels <= c.out:
		c.convolveFew(j, x, bias, y)
	default:
		filters := weightSet[T]{form{kind: "Conv"}, c.groups, c.patch, c.out, func() []gemm.Matrix[T] {
			return c.eachGroup(j, gemm.Matrix[T].Transposed)
		}}.packed(j)
		eachRange(func(from, to int) {
			if bias != nil {
				startAt(y[from*width:to*width], bias)
			}
			c.eachTile(from, to, func(buffer []T, group, from, to int) {
				multiply(j, c.outputs(y, group, from, to), c.patches(buffer, x, group, from, to), filters[group], bias != nil)
			})
		})
	}
}

// convolveFew is for so few pixels that their patches are smaller than the weights, as in the late
// layers of a network at a small batch. All go in one product, whose threads share the weights.
func (c *convolution[T]) convolveFew(j *job, x, bias, y []T) {
	pixels := c.batch * c.positions()
	var buffer []T
	if !c.isPointwise() {
		buffer = scratch[T](j, pixels*c.patch)
	}
	startAt(y, bias)
	// On a tiny image, some taps are always in the padding. Their weights are not even read.
	top, bottom := c.down.reached()
	left, right := c.across.reached()
	rows, length := bottom-top, (right-left)*c.in
	if right-left == c.across.taps {
		rows, length = min(rows, 1), rows*length
	}
	if rows == 0 || length == 0 {
		return
	}
	first := func(row int) int { return ((top+row)*c.across.taps + left) * c.in }
	live := func(weight []T, row int) gemm.Matrix[T] {
		return spaced(weight[min(first(row), len(weight)):], c.out, length, c.patch).Transposed()
	}
	filters := weightSet[T]{form{"Conv", [3]int{top, left}}, c.groups * rows, length, c.out, func() (all []gemm.Matrix[T]) {
		weight := input[T](j, 1)
		for i := range c.groups * rows {
			all = append(all, live(c.filters(weight, i/rows).Data, i%rows))
		}
		return all
	}}.keptOrUnpacked(j, pixels, live(nil, 0))
	for group := range c.groups {
		patches := gemm.RowMajor(buffer, pixels, c.patch)
		if buffer == nil {
			patches = c.patches(nil, x, group, 0, pixels)
		} else {
			parallel(j.Cancel, pixels, c.patch, func(from, to int) { c.patches(buffer[from*c.patch:], x, group, from, to) })
		}
		for row := range rows {
			multiply(j, c.outputs(y, group, 0, pixels), spaced(patches.Data[first(row):], pixels, length, patches.RowStride), filters[group*rows+row], true)
		}
	}
}

func convTranspose[T float](j *job) {
	if j.Out[0].Shape.Size() == 0 || j.emptyProduct() {
		return
	}
	c := newConvolution[T](j.Op, j.Out[0].Shape, j.In[1].Shape, j.In[0].Shape)
	y, x := input[T](j, 0), output[T](j, 0)
	var weight []T
	var filters []gemm.Matrix[T]
	if c.isDepthwise() {
		weight = transposedWeight[T](j)
	} else {
		filters = weightSet[T]{form{kind: "ConvTranspose"}, c.groups, c.out, c.patch, func() []gemm.Matrix[T] {
			return c.eachGroup(j, func(filters gemm.Matrix[T]) gemm.Matrix[T] { return filters })
		}}.packed(j)
	}
	// Windows overlap, so an image is never shared between tasks.
	parallel(j.Cancel, c.batch, c.positions()*taskElements/c.tile, func(first, last int) {
		if c.isPointwise() && filters != nil { // there is nothing to scatter
			from, to := first*c.positions(), last*c.positions()
			for group, filters := range filters {
				multiply(j, c.patches(nil, x, group, from, to), c.outputs(y, group, from, to), filters, false)
			}
			return
		}
		clear(x[first*c.imageSize() : last*c.imageSize()])
		if c.isDepthwise() {
			c.depthwise(j, convInput, x, weight, y, first*c.positions(), last*c.positions())
			return
		}
		c.eachTile(first*c.positions(), last*c.positions(), func(buffer []T, group, from, to int) {
			multiply(j, gemm.RowMajor(buffer, to-from, c.patch), c.outputs(y, group, from, to), filters[group], false)
			c.scatter(x, buffer, group, from, to)
		})
	})
}

func convWeightGrad[T float](j *job) {
	if j.Out[0].Shape.Size() == 0 || j.emptyProduct() {
		return
	}
	c := newConvolution[T](j.Op, j.In[0].Shape, j.Out[0].Shape, j.In[1].Shape)
	x, y, weight, pixels, width := input[T](j, 0), input[T](j, 1), output[T](j, 0), c.batch*c.positions(), c.groups*c.out
	// The pixels are cut into shares, each with a transposed sum of its own. Large
	// weights get few shares, since their products keep the threads busy anyway.
	shares := max(1, min(pixels/c.tile, 64, 1<<18/len(weight)))
	sums := scratch[T](j, shares*len(weight))
	parallel(j.Cancel, shares, taskElements, func(share, _ int) {
		start, end, sum := share*pixels/shares, (share+1)*pixels/shares, sums[share*len(weight):][:len(weight)]
		if c.isDepthwise() {
			clear(sum)
			w := newWorkspace()
			defer w.release()
			// Each tile is summed by itself, so that a long sum does not drift.
			for part := room[T](w, len(sum)); start < end; start += c.tile {
				clear(part)
				c.depthwise(j, convWeight, x, part, y, start, min(end, start+c.tile))
				addTo(sum, part)
			}
			return
		}
		c.eachTile(start, end, func(buffer []T, group, from, to int) {
			multiply(j, spaced(sum[group*c.out:], c.patch, c.out, width), c.patches(buffer, x, group, from, to).Transposed(), c.outputs(y, group, from, to), from > start)
		})
	})
	parallel(j.Cancel, c.patch, width*shares, func(from, to int) {
		for share := 1; share < shares; share++ {
			addTo(sums[from*width:to*width], sums[share*len(weight)+from*width:])
		}
		simd.Transpose(weight[from:], sums[from*width:], to-from, width, c.patch, width)
	})
}
