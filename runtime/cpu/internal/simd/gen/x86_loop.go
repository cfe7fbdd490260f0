//go:build !neon

package main

import (
	"fmt"
	"strings"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var (
	vectorBytes = 32
	suffix      = "AVX2" // of the routines' names
)

// masks is a vector of ones, followed by a vector of zeros.
var masks operand.Mem

func defineMasks() {
	masks = asm.GLOBL("masks", asm.RODATA|asm.NOPTR)
	for offset := 0; offset < vectorBytes; offset += 8 {
		asm.DATA(offset, ^operand.U64(0))
	}
	for offset := vectorBytes; offset < 2*vectorBytes; offset += 8 {
		asm.DATA(offset, operand.U64(0))
	}
}

// function emits the routine that serves as the named field of simd's kernels.
func function(name, signature string, body func()) {
	asm.TEXT(name+suffix, asm.NOSPLIT, "func"+strings.ReplaceAll(signature, "[]T", either("[]float32", "[]float64")))
	asm.Pragma("noescape")
	body()
	asm.VZEROUPPER()
	asm.RET()
}

// scalar returns a float32 parameter in every lane.
func scalar(name string) value { return broadcast(value{address(asm.Param(name))}) }

var broadcast = unary(pick(asm.VBROADCASTSS, asm.VBROADCASTSD))

var labels int

func newLabel(name string) string {
	labels++
	return fmt.Sprint(name, labels)
}

// repeat emits body, to run while count is at least step, which it takes from count.
func repeat(count reg.Register, step int, body func()) {
	top, test := newLabel("top"), newLabel("test")
	asm.JMP(operand.LabelRef(test))
	asm.Label(top)
	body()
	asm.Label(test)
	asm.SUBQ(operand.U8(step), count)
	asm.JGE(operand.LabelRef(top))
	asm.ADDQ(operand.U8(step), count)
}

func bases(slices []string) map[string]reg.Register {
	registers := map[string]reg.Register{}
	for _, name := range slices {
		registers[name] = asm.Load(asm.Param(name).Base(), asm.GP64())
	}
	return registers
}

// address locates a parameter or a result. avo's own Load and Store move floats
// with SSE instructions, which stall for long when they follow AVX ones.
func address(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// A step is the place of one iteration in the slices.
type step struct {
	slices map[string]reg.Register
	index  reg.Register
	width  int   // in vectors
	mask   value // the lanes within the slices, or nil if all are
}

// loop sweeps the parameters that are named, for the length of the first.
func loop(width int, slices []string, body func(step)) {
	sweep(width, bases(slices), asm.Load(asm.Param(slices[0]).Len(), asm.GP64()), true, body)
}

// sweep emits body three times: for width vectors at once, for single vectors,
// and, if partial, for the last few elements. So every element meets the same arithmetic.
func sweep(width int, slices map[string]reg.Register, left reg.Register, partial bool, body func(step)) {
	s := step{slices: slices, index: asm.GP64()}
	asm.XORQ(s.index, s.index)
	for s.width = width; ; s.width = 1 {
		repeat(left, s.width*lanes(), func() {
			body(s)
			asm.ADDQ(operand.U8(s.width*lanes()), s.index)
		})
		if s.width == 1 {
			break
		}
	}
	if !partial {
		return
	}
	done, zeros := newLabel("done"), asm.GP64()
	asm.JZ(operand.LabelRef(done))
	asm.LEAQ(masks.Offset(vectorBytes), zeros)
	asm.NEGQ(left)
	s.mask = copied(value{operand.Mem{Base: zeros, Index: left, Scale: uint8(laneBytes())}})
	body(s)
	asm.Label(done)
}

func (s step) element(name string, vector int) operand.Mem { return s.sized(name, vector, laneBytes()) }

// sized locates a vector's worth of elements that have another size than a lane.
func (s step) sized(name string, vector, size int) operand.Mem {
	return operand.Mem{Base: s.slices[name], Index: s.index, Scale: uint8(size), Disp: vector * lanes() * size}
}

// load reads from a slice. Lanes past its end are zero.
func (s step) load(name string) value {
	s.prefetchNear(name, laneBytes())
	return apply(s.width, func(i int, result operand.Op) { s.move(s.element(name, i), result) })
}

// store also asks for the lines that it will write next. Stores leave the core in order, so one that
// misses the cache holds up all that follow, even those of the Go code between two tiles.
func (s step) store(name string, v value) {
	s.prefetchNear(name, laneBytes())
	for i := range s.width {
		s.move(v.at(i), s.element(name, i))
	}
}

// prefetchNear asks for the lines that a later step will use, of a slice whose elements have a size.
func (s step) prefetchNear(name string, size int) {
	const lineBytes, ahead = 64, 1 << 10
	for offset := 0; s.width > 1 && offset < s.width*lanes()*size; offset += lineBytes {
		asm.PREFETCHT0(s.sized(name, 0, size).Offset(ahead + offset))
	}
}

func (s step) move(from, to operand.Op) {
	switch {
	case s.mask == nil:
		asm.VMOVUPS(from, to)
	case !*wide:
		asm.VMASKMOVPS(from, s.mask[0], to)
	case operand.IsMem(from):
		either(asm.VMOVUPS_Z, asm.VMOVUPD_Z)(from, signs(s.mask[0]), to)
	default:
		either(asm.VMOVUPS, asm.VMOVUPD)(from, signs(s.mask[0]), to)
	}
}

// prefetch asks for what lies so many bytes beyond the step in some slices.
func (s step) prefetch(ahead int, names ...string) {
	const lineBytes = 64
	for _, name := range names {
		for offset := 0; offset < s.width*vectorBytes; offset += lineBytes {
			asm.PREFETCHT1(s.element(name, 0).Offset(ahead + offset))
		}
	}
}

// padded returns v with padding in the lanes past the end of the slices.
func (s step) padded(v, padding value) value {
	if s.mask == nil {
		return v
	}
	return choose(s.mask, v, padding)
}

// sweepPointers sweeps n elements of the parameters that are named.
func sweepPointers(width int, names []string, partial bool, body func(step)) {
	operands := map[string]reg.Register{}
	for _, name := range names {
		operands[name] = asm.Load(asm.Param(name), asm.GP64())
	}
	sweep(width, operands, asm.Load(asm.Param("n"), asm.GP64()), partial, body)
}
