//go:build neon

package main

import (
	"strings"

	"github.com/gonabla/gonabla/runtime/cpu/internal/neon"
)

const (
	vectorBytes = neon.VectorBytes
	suffix      = "NEON" // of the routines' names
)

// function emits the routine that serves as the named field of simd's kernels.
func function(name, signature string, body func()) {
	neon.Function(name+suffix, strings.ReplaceAll(signature, "[]T", either("[]float32", "[]float64")), func() {
		poolBase = neon.Word("$pool<>(SB)")
		body()
	})
}

// scalar returns a parameter of four bytes in every lane.
func scalar(name string) value {
	v := neon.Vector()
	neon.Emit("FMOVS %s, F%d", neon.Param(name), v)
	return unary("dup")(value{v})
}

func returnFirstLane(v value) { neon.Emit("FMOV%s F%d, %s", either("S", "D"), v[0], neon.Result()) }

// A cursor is the place of a step in one slice.
type cursor struct {
	name    string
	address register
	size    int // of an element, as the step's loads and stores have shown it
}

func cursors(names []string, load func(string) register) (all []*cursor) {
	for _, name := range names {
		all = append(all, &cursor{name: name, address: load(name)})
	}
	return all
}

// A step is the place of one iteration in the slices.
type step struct {
	slices []*cursor
	width  int  // in vectors
	single bool // whether it has only one element, in its first lane
}

// loop sweeps the parameters that are named, for the length of the first.
func loop(width int, slices []string, body func(step)) {
	sweep(width, cursors(slices, neon.Base), neon.Len(slices[0]), true, body)
}

// sweepPointers sweeps n elements of the parameters that are named.
func sweepPointers(width int, names []string, partial bool, body func(step)) {
	sweep(width, cursors(names, neon.Int), neon.Int("n"), partial, body)
}

// sweep emits body for several vectors at once, for one, and, if partial, for one
// element, since NEON has no masks. So every element meets the same arithmetic.
// It leaves the cursors after the last element.
func sweep(width int, slices []*cursor, left register, partial bool, body func(step)) {
	steps := []step{{slices, max(width, 4), false}, {slices, 1, false}}
	if partial {
		steps = append(steps, step{slices, 1, true})
	}
	for _, s := range steps {
		neon.Repeat(left, s.width*s.lanes(), func() {
			body(s)
			for _, c := range slices {
				neon.Advance(c.address, s.width*s.lanes()*c.size)
			}
		})
	}
}

func (s step) lanes() int {
	if s.single {
		return 1
	}
	return lanes()
}

func (s step) address(name string, size int) register {
	for _, c := range s.slices {
		if c.name == name {
			c.size = size
			return c.address
		}
	}
	panic("no slice is named " + name)
}

// load reads from a slice. Lanes past the step's elements are zero.
func (s step) load(name string) value     { return s.loadSized(name, laneBytes()) }
func (s step) store(name string, v value) { s.storeSized(name, laneBytes(), v) }

// loadSized reads a vector's worth of elements of any size, to the start of each vector.
func (s step) loadSized(name string, size int) value {
	bytes := size * s.lanes()
	return apply(s.width, func(i int) register { return neon.Load(s.address(name, size), i*bytes, bytes) })
}

func (s step) storeSized(name string, size int, v value) {
	for i := range s.width {
		neon.Store(v.vector(i), s.address(name, size), i*size*s.lanes(), size*s.lanes())
	}
}

// padded returns v with padding in the lanes past the step's elements.
func (s step) padded(v, padding value) value {
	if !s.single {
		return v
	}
	result := padding.own(0)
	neon.Into("mov lane", laneBytes(), result, v.vector(0))
	return value{result}
}

// An element is the place of one number in memory.
type element struct{ address register }

func (e element) load() value   { return unary("dup")(value{neon.Load(e.address, 0, laneBytes())}) }
func (e element) store(v value) { neon.Store(v.vector(0), e.address, 0, laneBytes()) }

// eachRow emits body for each element of the slice perRow. The other slices have a row of n for each.
func eachRow(perRow string, slices []string, width int, body func(own element, sweep func(func(step)))) {
	rows, own, n := cursors(slices, neon.Base), neon.Base(perRow), neon.Int("n")
	neon.Repeat(neon.Len(perRow), 1, func() {
		body(element{own}, func(step func(step)) { sweep(width, rows, neon.Clone(n), true, step) })
		neon.Advance(own, laneBytes())
	})
}

// prefetch emits nothing, and leaves that to the processor.
func (step) prefetch(int, ...string) {}
