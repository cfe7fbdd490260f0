package gemm

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/cpu/internal/pool"
)

const (
	stripRows  = 6  // the rows of a that the kernel takes at once
	panelBytes = 64 // the width of a panel of b: one cache line

	slabDepth  = 256           // the most terms that one sweep adds, unless the kernels say otherwise
	deepSlab   = 2 * slabDepth // for narrow slabs, or a second-level cache of a mebibyte
	slabPanels = 16            // with slabDepth, 256 KiB of packed b
	bandRows   = 8 * stripRows // the rows of a that are packed at once

	// With so few rows of a, packing b costs more than it saves. It is read in
	// place, in slabs shallow enough for the prefetcher to follow every row.
	fewRows      = 2 * stripRows
	shallowDepth = 16
	// An operand that spans no more than this is in cache however it is read.
	compactBytes = 16 << 10
	// One of this size stays in a second-level cache, beside a narrow slab.
	cachedBytes = 512 << 10

	dotCols  = 4    // the most columns for which dot products beat the strip kernel
	dotDepth = 4096 // the most terms in one dot product

	flipRows  = 64      // the most rows for which the transposed product is the quicker
	stageSize = 1 << 15 // the most elements of c that are summed in scratch

	threadWork = 200_000 // the multiply-adds that repay handing work to a thread
)

// An engine multiplies matrices of one element type.
type engine[T Float] struct {
	portable       kernels[T]
	plans, scratch sync.Pool
}

var (
	single = engine[float32]{portable: portableKernels[float32]()}
	double = engine[float64]{portable: portableKernels[float64]()}
)

var products atomic.Uint64

// A plan is a product together with the way in which it will be computed.
type plan[T Float] struct {
	engine  *engine[T]
	kernels *kernels[T]
	c, a, b Matrix[T]
	Options
	// serial is 0, unless its blocks all take one slab of b. Then it tells that from any other product's.
	serial uint64

	dots                 bool // computed as dot products rather than strips
	transposed           bool // c, a and b are the transposes of the caller's c, b and a
	flipped              bool // transposed so as not to pack the caller's b, which leaves c's columns contiguous
	packA, packB         bool
	stageC               bool // blocks are summed in scratch
	depth                int  // the terms in one sweep
	rowBlocks, colBlocks int
	colUnit              int       // blocks are cut at multiples of so many columns
	task                 func(int) // the method block, bound once
}

func (e *engine[T]) multiply(kernels *kernels[T], c, a, b *Matrix[T], options Options) {
	if c.Rows == 0 || c.Cols == 0 {
		return
	}
	if a.Cols == 0 {
		if !options.Accumulate {
			zero(c)
		}
		options.finish(span{0, c.Rows}, span{0, c.Cols})
		return
	}
	if isTiny(c, a, b) { // planning would cost more than the product
		kernels.multiplyTiny(c, a, b, c.Data, a.Data, b.Data, options.Accumulate)
		options.finish(span{0, c.Rows}, span{0, c.Cols})
		return
	}
	p, ok := e.plans.Get().(*plan[T])
	if !ok {
		p = &plan[T]{engine: e}
		p.task = p.block
	}
	p.kernels, p.c, p.a, p.b, p.Options = kernels, *c, *a, *b, options
	p.serial = 0
	p.orient()
	p.chooseBlocking()
	p.each(p.rowBlocks*p.colBlocks, p.task)
	p.c.Data, p.a.Data, p.b.Data, p.Options = nil, nil, nil, Options{}
	e.plans.Put(p)
}

func isTiny[T Float](c, a, b *Matrix[T]) bool {
	return max(c.Rows, c.Cols, a.Cols) <= 32 && (c.ColStride == 1 && b.ColStride == 1 || c.Cols == 1) && b.panel == 0
}

// multiplyTiny takes only the shapes and strides from the matrices.
func (k *kernels[T]) multiplyTiny(c, a, b *Matrix[T], cData, aData, bData []T, add bool) {
	for i := 0; i < c.Rows; i += stripRows {
		k.strip(cData[i*c.RowStride:], aData[i*a.RowStride:], bData, min(stripRows, c.Rows-i), c.Cols, a.Cols,
			c.RowStride, a.RowStride, a.ColStride, b.RowStride, panelCols[T](), add)
	}
}

func zero[T Float](c *Matrix[T]) {
	for i := range c.Rows {
		for j := range c.Cols {
			c.from(i, j)[0] = 0
		}
	}
}

// orient chooses between strips and dot products, and between the product and
// its transpose, so that vectors run along contiguous memory.
func (p *plan[T]) orient() {
	c, a, b := &p.c, &p.a, &p.b
	if p.dots, p.transposed, p.flipped = false, false, false; b.panel != 0 {
		return
	}
	for _, m := range [...]*Matrix[T]{c, a, b} {
		// An axis of length one is contiguous, whatever its stride.
		if m.Rows == 1 {
			m.RowStride = 1
		}
		if m.Cols == 1 {
			m.ColStride = 1
		}
	}
	long := a.Cols >= panelCols[T]()
	dots := long && c.Cols <= dotCols && a.ColStride == 1
	transposedDots := long && c.Rows <= dotCols && b.RowStride == 1
	p.dots = dots || transposedDots
	transpose := !dots
	if !p.dots {
		transpose = c.RowStride == 1 && (c.ColStride != 1 || c.Cols == 1 && a.RowStride == 1)
		p.flipped = !transpose && c.ColStride == 1 && p.mayFlip()
		transpose = transpose || p.flipped
	}
	if p.transposed = transpose; transpose {
		*c, *a, *b = c.Transposed(), b.Transposed(), a.Transposed()
	}
}

// mayFlip reports whether the product is of a few rows and a large transposed matrix.
func (p *plan[T]) mayFlip() bool {
	return p.b.isTransposed() && p.c.Rows > 2*stripRows && p.c.Rows <= flipRows && p.c.Cols >= 4*p.c.Rows && p.a.Cols >= slabDepth
}

// chooseBlocking decides what to pack, and how to cut the work.
func (p *plan[T]) chooseBlocking() {
	m, n, k := p.c.Rows, p.c.Cols, p.a.Cols
	depth := slabDepth
	if min(m, n) > flipRows { // a deeper sweep rounds a little more, and pays only where c is large
		depth = cmp.Or(p.kernels.depth, slabDepth)
	}
	p.packA = p.a.ColStride != 1 && n > 2*panelCols[T]() && !p.a.compact()
	if n <= 4*panelCols[T]() && k <= slabDepth/2 && p.a.ColStride%256 != 0 {
		p.packA = false // it would serve one tile only, and its few cache lines fall in different sets
	}
	p.packB = p.b.ColStride != 1
	switch {
	case p.dots:
		p.packA, p.packB, depth = false, p.b.RowStride != 1, dotDepth
	case p.flipped:
		depth = deepSlab // its slabs are narrow
	case p.b.panel != 0 && p.mayFlip():
		depth = deepSlab // as without packing, so that it rounds alike
	case p.packB || p.b.panel != 0 || p.b.compact() || p.b.RowStride <= panelCols[T]():
	case m <= fewRows:
		depth = shallowDepth
	default:
		p.packB = true
	}
	p.depth = k
	if k > depth {
		p.depth = ceilDiv(k, ceilDiv(k, depth)) // even sweeps, rather than a short last one
	}
	maxPanels := slabPanels
	if !p.dots && p.c.ColStride == 1 {
		// A shallower slab may be wider, in about the same space. The scratch has twice that.
		maxPanels = max(slabPanels, slabPanels*slabDepth/p.depth)
	}
	p.rowBlocks, p.colBlocks = 1, ceilDiv(ceilDiv(n, panelCols[T]()), maxPanels)

	if p.colUnit = panelCols[T](); p.b.panel != 0 && m <= streamRows {
		// No slab has to fit in scratch, so a block is as wide as its part of c allows.
		p.colUnit *= streamPanels
		p.colBlocks = ceilDiv(ceilDiv(n, p.colUnit), max(1, stageSize/m/p.colUnit))
	}
	if p.flipped {
		p.rowBlocks, p.colBlocks = ceilDiv(ceilDiv(m, stripRows), stageSize/n/stripRows), 1
	}

	// Thin products are bound by memory, and cost as much as wider ones.
	work := float64(max(m, stripRows)) * float64(max(n, stripRows)) * float64(k)
	if !p.Serial && work >= 2*threadWork {
		p.share(int(min(float64(pool.Threads()), work/threadWork)))
	}
	// Shallow sweeps rewrite c so often that neighbours would fight over its lines.
	p.stageC = p.flipped || depth == shallowDepth && k > depth && p.colBlocks > 1 && p.c.ColStride == 1
}

// share cuts the blocks further, until the threads can have equal parts.
func (p *plan[T]) share(threads int) {
	strips, panels := ceilDiv(p.c.Rows, stripRows), ceilDiv(p.c.Cols, p.colUnit)
	// Where b is one slab, a thread packs it once for all its blocks. So many short ones cost nothing, and let it help a slowed thread.
	if threads > 1 && p.packB && !p.flipped && !p.dots && p.colBlocks == 1 && p.depth == p.a.Cols && p.c.Rows >= 4*threads*bandRows {
		p.rowBlocks, p.serial = min(8, p.c.Rows/bandRows/threads)*threads, products.Add(1)
		return
	}
	// So do narrow ones, where a is read in place and stays in cache from one to the next.
	tiles, staysInCache := ceilDiv(panels, streamPanels), !p.packA && p.c.Rows*p.a.Cols*sizeOf[T]() <= cachedBytes
	if threads > 1 && p.packB && !p.flipped && !p.dots && staysInCache && tiles >= 4*threads {
		p.colUnit, p.colBlocks = streamPanels*panelCols[T](), max(ceilDiv(tiles, slabPanels/streamPanels), min(tiles, 8*threads))
		return
	}
	for threads > 1 {
		tasks := p.rowBlocks * p.colBlocks
		rows, cols := p.c.Rows/p.rowBlocks, p.c.Cols/p.colBlocks
		// Tall blocks lose little by a cut, and leave less to a slowed thread.
		tall := p.packB && !p.flipped && rows >= 1024
		// A cut between rows has both halves read b, and one between columns has
		// both read a. The latter also has their prefetchers contend for each row of c.
		betweenRows := p.flipped || p.b.ColStride == 1 && cols <= min(rows, slabDepth) || rows*(p.a.Cols+slabDepth) > cols*p.a.Cols
		if p.b.panel != 0 && p.c.Rows <= streamRows && panels >= 2*threads { // b comes from memory, so no two threads should read it
			betweenRows = false
		}
		switch {
		case tasks >= 8*threads, tasks%threads == 0 && !tall:
			return
		case p.rowBlocks < strips && (betweenRows || p.colBlocks == panels):
			p.rowBlocks++
		case p.colBlocks < panels:
			p.colBlocks++
		default:
			return
		}
	}
}

func (m *Matrix[T]) compact() bool {
	return (m.Rows-1)*m.RowStride+(m.Cols-1)*m.ColStride < compactBytes/sizeOf[T]()
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
