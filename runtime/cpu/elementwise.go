package cpu

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
	"github.com/gonabla/gonabla/runtime/status"
)

// A plan is an elementwise program, ready to run a tile at a time.
type plan []instruction

type instruction struct {
	loop  loop             // nil for a conversion or a constant
	args  []int            // nil for a constant
	lanes [3]backend.DType // what the loop wants of each argument
	// The loop gives the dtype computed, which is then rounded to result.
	computed, result backend.DType
	constant         float64
	isWholeOp        bool // see Loop
	// These are quicker than loop where the operands suit them, and may be nil.
	withScalars scalarLoop
	onBFloat16  loop
	// takesAnyScalar is set if withScalars takes one number, and never declines it.
	takesAnyScalar bool
}

// A value is one tile of an input or of a step's result.
type value struct {
	data  unsafe.Pointer
	dtype backend.DType
}

// plans holds the plan of each elementwise op, by its index and dtype, once it has run.
var plans = sync.OnceValue(func() [][dtypeCount]atomic.Pointer[plan] {
	alloc.PaceCollector()
	return make([][dtypeCount]atomic.Pointer[plan], len(backend.Defs()))
})

func planOf(op backend.Op) plan {
	slot := &plans()[op.Def().Index()][op.DType()]
	if slot.Load() == nil {
		program, _ := op.Program()
		compiled := compile(program)
		first, dtype := &compiled[0], op.DType()
		inOrder := slices.Equal(first.args, []int{0, 1, 2}[:op.Def().Inputs]) // a formula may repeat or swap them
		first.isWholeOp = len(compiled) == 1 && inOrder && first.lanes[0] == dtype && first.computed == dtype && first.result == dtype
		slot.Store(&compiled)
	}
	return *slot.Load()
}

// Loop returns the one loop that is all of an elementwise op on operands of its
// own dtype, or nil. With Start, it lets the dispatcher run small ops directly.
func (*device) Loop(op backend.Op) func(dst, a, b, c unsafe.Pointer, n int) {
	if p := planOf(op); p[0].isWholeOp {
		return p[0].loop
	}
	return nil
}

// Start returns the address of a buffer.
func (*device) Start(b backend.Buffer) unsafe.Pointer { return start(b) }

func compile(program backend.Program) plan {
	program = program.Expand(func(op string, dtype backend.DType) bool { return loopOf(op, laneOf(dtype)) != nil })
	var p plan
	for _, step := range program.Steps {
		in := instruction{result: step.Result(), constant: step.Value}
		if step.Op != "" {
			in.args = step.Args
		}
		if step.Op != "" && step.Op != "Cast" {
			lane := laneOf(step.DType)
			if backend.Lookup(step.Op).Elementwise() == backend.Bools {
				lane = backend.Bool
			}
			in.lanes = [3]backend.DType{lane, lane, lane}
			if step.Op == "Where" {
				in.lanes[0] = backend.Bool
			}
			in.computed = backend.Step{Op: step.Op, DType: lane}.Result()
			if step.Op == "Complex" {
				in.computed = backend.Complex128
			}
			if lane == backend.Float32 {
				in.withScalars, in.takesAnyScalar = scalarLoops[step.Op], step.Op == "Add" || step.Op == "Sub" || step.Op == "Mul"
			}
			if step.DType == backend.BFloat16 {
				in.onBFloat16 = bfloat16Loops()[step.Op]
			}
			if in.loop = loopOf(step.Op, lane); in.loop == nil {
				fail(status.Unimplemented, "the CPU has no %s for %v", step.Op, step.DType)
			}
		}
		p = append(p, in)
	}
	return p
}

func (p plan) run(l *backend.Launch) {
	switch size := l.Out[0].Shape.Size(); {
	case size == 0:
	case size <= taskElements:
		p.runRange(l, size, 0, size)
	default:
		eachSpan(l.Cancel, l.Out[0].Shape, l.In, func(from, to int) { p.runRange(l, size, from, to) })
	}
}

func (p plan) runRange(l *backend.Launch, size, from, to int) {
	out := &l.Out[0]
	dst := advance(address(out), from, out.DType)
	if len(p) == 1 && p[0].runDirectly(l, dst, size, from, to) {
		return
	}
	w := newWorkspace()
	w.addReaders(l, min(tile, to-from))
	if len(p) == 1 && p[0].loop == nil && p[0].args != nil && out.DType == l.In[p[0].args[0]].DType {
		w.readers[p[0].args[0]].copyTo(dst, from, to-from)
	} else {
		for i := range w.readers {
			w.readAhead(&w.readers[i], from, to)
		}
		p.runTiles(w, dst, from, to, 1, 0)
	}
	w.release()
}

// addReaders prepares to read a launch's inputs in runs of at most n elements.
func (w *workspace) addReaders(l *backend.Launch, n int) {
	for i := range l.In {
		in := &l.In[i]
		w.readers = append(w.readers, w.reader(in, l.Out[0].Shape, in.DType, n))
		w.values = append(w.values, value{dtype: in.DType})
	}
}

// runDirectly runs a loop on the buffers themselves, if they are as it wants them.
func (in *instruction) runDirectly(l *backend.Launch, dst unsafe.Pointer, size, from, to int) bool {
	loop, lanes := in.loop, in.lanes
	if in.onBFloat16 != nil {
		loop, lanes = in.onBFloat16, [3]backend.DType{backend.BFloat16, backend.BFloat16}
	} else if loop == nil || in.computed != in.result {
		return false
	}
	var args [3]unsafe.Pointer
	for i, arg := range in.args {
		v := &l.In[arg]
		if v.Strides != nil || v.DType != lanes[i] || v.Shape.Size() != size {
			return i == 1 && in.withScalars != nil && in.onBFloat16 == nil && in.runWithScalars(l, slice[float32](dst, to-from), slice[float32](args[0], to-from), from)
		}
		args[i] = advance(address(v), from, v.DType)
	}
	loop(dst, args[0], args[1], args[2], to-from)
	return true
}

// runWithScalars is for a dense first operand. The others must be one number each, or the only other a column beside long rows.
func (in *instruction) runWithScalars(l *backend.Launch, dst, x []float32, from int) bool {
	second, last := &l.In[in.args[1]], &l.In[in.args[len(in.args)-1]]
	if second.DType != backend.Float32 || last.DType != backend.Float32 {
		return false
	}
	if second.Shape.Size() == 1 && last.Shape.Size() == 1 {
		return in.withScalars(dst, x, *(*float32)(address(second)), *(*float32)(address(last)))
	}
	shape := l.Out[0].Shape
	n := shape[len(shape)-1]
	if !in.takesAnyScalar || second.Strides != nil || n < tile/8 || second.Shape.Size()*n != shape.Size() || second.Shape[len(second.Shape)-1] != 1 {
		return false
	}
	column := elements[float32](*second)
	for row, count := from/n, n-from%n; len(dst) > 0; row, count = row+1, n {
		count = min(count, len(dst))
		in.withScalars(dst[:count], x, column[row], 0)
		dst, x = dst[count:], x[count:]
	}
	return true
}

// runTiles computes rows of elements that lie a stride apart, the first of them at dst.
func (p plan) runTiles(w *workspace, dst unsafe.Pointer, from, to, rows, stride int) {
	room := min(tile, to-from)
	for i := range p {
		in := &p[i]
		v := value{w.take(in.result, room), in.result}
		if in.args == nil {
			constants := w.take(backend.Float64, room)
			fill(slice[float64](constants, room), in.constant)
			convert(v.data, v.dtype, constants, backend.Float64, room)
		}
		w.values = append(w.values, v)
	}
	var spare [4]unsafe.Pointer // for the converted arguments, and the result before rounding
	for i := range spare {
		spare[i] = w.take(backend.Complex128, room)
	}
	results := w.values[len(w.readers):]
	last := &results[len(p)-1]
	for start, end := from, to; rows > 0; {
		n := min(tile, end-start)
		for i := 0; len(p) == 1 && i < len(w.readers); i++ {
			n = min(n, w.readers[i].adjacent(start))
		}
		for i := range w.readers {
			w.values[i].data = w.readers[i].read(start, n)
		}
		place := advance(dst, start-from, last.dtype)
		if start += n; start == end {
			start, end, rows = end+stride-(to-from), end+stride, rows-1
		}
		if p[len(p)-1].args == nil {
			copyElements(place, last.data, n, last.dtype)
			continue
		}
		last.data = place
		for i := range p {
			// Left alone, memory would stand idle during all but the first and the last step.
			if len(p) > 1 && n == tile && end-start >= tile && stride == 0 {
				first := start + i*tile/len(p)
				count := start + (i+1)*tile/len(p) - first
				w.prefetchInputs(first, count)
				simd.Prefetch(advance(dst, first-from, last.dtype), count*last.dtype.Size())
			}
			p[i].runTile(results[i].data, w.values, &spare, n)
		}
	}
}

// prefetchInputs hints that n elements of each dense input will soon be read.
func (w *workspace) prefetchInputs(start, n int) {
	for i := range w.readers {
		if r := &w.readers[i]; len(r.axes) == 0 {
			simd.Prefetch(advance(r.base, start-r.origin, r.from), n*r.from.Size())
		}
	}
}

func (in *instruction) runTile(dst unsafe.Pointer, values []value, spare *[4]unsafe.Pointer, n int) {
	if in.loop == nil {
		if in.args != nil {
			convert(dst, in.result, values[in.args[0]].data, values[in.args[0]].dtype, n)
		}
		return
	}
	var args [3]unsafe.Pointer
	for i, arg := range in.args {
		v := values[arg]
		if args[i] = v.data; v.dtype != in.lanes[i] {
			args[i] = spare[i]
			convert(args[i], in.lanes[i], v.data, v.dtype, n)
		}
	}
	if in.computed == in.result {
		in.loop(dst, args[0], args[1], args[2], n)
		return
	}
	in.loop(spare[3], args[0], args[1], args[2], n)
	convert(dst, in.result, spare[3], in.computed, n)
}
