package machine

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// This file is how the fast tier reaches memory. It is safe under three rules, which
// package lower keeps when it writes bytecode:
//
//  1. A register, or a place that a pointer leads to, is accessed in its own layout. So a
//     pointer is always written as one, with Go's write barrier, to where the collector looks.
//  2. A pointer is checked for nil, and an index against its length, before an offset is added.
//  3. Frames and all that they point to are on the heap, so nothing moves.

// twoWords is copied a word at a time, since one wide load stalls behind two narrow stores.
type twoWords struct{ First, Second uint64 }

// at returns a register as a T.
func at[T any](f *Frame, r Register) *T { return (*T)(f.address(r)) }

func (f *Frame) address(r Register) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(f), r) }

func (f *Frame) pointer(r Register) unsafe.Pointer { return *at[unsafe.Pointer](f, r) }

func (f *Frame) integer(r Register) int { return *at[int](f, r) }

// value returns a register as a variable of type t.
func (f *Frame) value(t reflect.Type, r Register) reflect.Value { return rtype.At(t, f.address(r)) }

func (f *Frame) setBool(r Register, b bool) {
	var word uint64
	if b {
		word = 1
	}
	*at[uint64](f, r) = word
}

// through returns the T that an instruction's B and E lead to.
func through[T any](f *Frame, in *Instruction) *T {
	p := f.pointer(in.B)
	if p == nil {
		panic(errNil)
	}
	return (*T)(unsafe.Add(p, in.E))
}

// element returns the address in the slice or string B that an instruction's C, D and E lead to.
func (f *Frame) element(in *Instruction) unsafe.Pointer {
	s, i := unsafe.Add(unsafe.Pointer(f), in.B), *(*int)(unsafe.Add(unsafe.Pointer(f), in.C))
	if i < 0 && in.Unsigned {
		_ = (*(*[]struct{})(s))[uint(i)]
	}
	_ = (*(*[]struct{})(s))[i] // Go's own check, and so its own panic
	return unsafe.Add(*(*unsafe.Pointer)(s), i*int(in.D)+int(in.E))
}

// instruction returns the one that a frame of the fast tier is running.
func (f *Frame) instruction() *Instruction { return *(**Instruction)(unsafe.Pointer(&f.running)) }

// skip returns the instruction n after in. Bytecode ends with one that never runs, so there is always a next.
func (in *Instruction) skip(n Register) *Instruction {
	return (*Instruction)(unsafe.Add(unsafe.Pointer(in), int(n)*int(unsafe.Sizeof(*in))))
}

// advance returns p moved on by some bytes, unless nothing of its object is left there.
// A pointer past the end would keep the next object alive, or lead to free memory.
func advance(p unsafe.Pointer, bytes, elementsLeft int) unsafe.Pointer {
	if elementsLeft == 0 {
		return p
	}
	return unsafe.Add(p, bytes)
}

func bytesAt(p unsafe.Pointer, size uintptr) []byte { return unsafe.Slice((*byte)(p), size) }

// clearWords zeroes words that may hold pointers. The runtime finds which do from the object's type.
func clearWords(p unsafe.Pointer, words int) { clear(unsafe.Slice((*unsafe.Pointer)(p), words)) }

// newFrame allocates a frame, with its constants.
func (b *Bytecode) newFrame() *Frame {
	f := (*Frame)(unsafe.Add(abi.New(b.frameType), b.below))
	for _, word := range b.words {
		*at[uint64](f, word.at) = word.value
	}
	return f
}

// dropPointers clears four registers, with one check for the write barrier.
func (f *Frame) dropPointers(r *[4]Register) {
	type pointer = *unsafe.Pointer
	p := unsafe.Pointer(f)
	*pointer(unsafe.Add(p, r[0])), *pointer(unsafe.Add(p, r[1])), *pointer(unsafe.Add(p, r[2])), *pointer(unsafe.Add(p, r[3])) = nil, nil, nil, nil
}

// InFours groups registers for dropPointers. The last group is filled with repeats.
func InFours(registers []Register) (groups [][4]Register) {
	for r := range slices.Chunk(registers, 4) {
		groups = append(groups, [4]Register{r[0], r[1%len(r)], r[2%len(r)], r[3%len(r)]})
	}
	return groups
}

// A mover copies values of one layout.
type mover func(to, from unsafe.Pointer)

func moverOf(layout reflect.Type) mover {
	switch size := layout.Size(); {
	case layout.Kind() == reflect.String:
		return moveAs[string]
	case layout.Kind() == reflect.Slice:
		return moveAs[abi.Slice]
	case size == WordSize && rtype.HasPointers(layout):
		return moveAs[unsafe.Pointer]
	case size == WordSize:
		return moveAs[uint64]
	case size == 0:
		return moveAs[struct{}]
	case size == 1:
		return moveAs[uint8]
	case size == 4:
		return moveAs[[4]byte]
	case size == 2*WordSize && !rtype.HasPointers(layout):
		return moveAs[twoWords]
	case layout == typemap.Interface:
		return moveAs[rtype.Interface]
	}
	t := rtype.Descriptor(layout)
	return func(to, from unsafe.Pointer) { abi.Move(t, to, from) }
}

func moveAs[T any](to, from unsafe.Pointer) { *(*T)(to) = *(*T)(from) }

// clearerOf returns a function that zeroes a value of a layout.
func clearerOf(layout reflect.Type) func(unsafe.Pointer) {
	switch size, hasPointers := layout.Size(), rtype.HasPointers(layout); {
	case layout.Kind() == reflect.String:
		return clearAs[string]
	case size == WordSize && hasPointers:
		return clearAs[unsafe.Pointer]
	case size == WordSize:
		return clearAs[uint64]
	case size == 1:
		return clearAs[uint8]
	case hasPointers:
		return func(p unsafe.Pointer) { clearWords(p, int(size/WordSize)) }
	default:
		return func(p unsafe.Pointer) { clear(bytesAt(p, size)) }
	}
}

func clearAs[T any](p unsafe.Pointer) {
	var zero T
	*(*T)(p) = zero
}

// PointerWords reports, for each word of a small value, whether it is a pointer.
func PointerWords(layout reflect.Type) []bool {
	words := make([]bool, (layout.Size()+WordSize-1)/WordSize)
	var mark func(t reflect.Type, offset uintptr)
	mark = func(t reflect.Type, offset uintptr) {
		switch {
		case !rtype.HasPointers(t):
		case t.Kind() == reflect.Struct:
			for field := range t.Fields() {
				mark(field.Type, offset+field.Offset)
			}
		case t.Kind() == reflect.Array:
			for i := range uintptr(t.Len()) {
				mark(t.Elem(), offset+i*t.Elem().Size())
			}
		case t.Kind() == reflect.Interface:
			words[offset/WordSize], words[offset/WordSize+1] = true, true
		default:
			words[offset/WordSize] = true
		}
	}
	mark(layout, 0)
	return words
}

// SmallValue is the most bytes that are worth moving word by word.
const SmallValue = 8 * WordSize

// A transfer copies registers from one place to another, as a call does with its arguments.
type transfer struct {
	scalars, pointers []route
	large             []largeRoute
}

// A route has where a word goes in its low half and where it is in its high half, so that one load gets both.
type route int64

type largeRoute struct {
	to, from Register
	layout   *abi.Type
}

func (t *transfer) add(layout reflect.Type, to, from Register) {
	if layout.Size() > SmallValue {
		t.large = append(t.large, largeRoute{to, from, rtype.Descriptor(layout)})
		return
	}
	for i, isPointer := range PointerWords(layout) {
		offset := Register(i * WordSize)
		if word := route(from+offset)<<32 | route(uint32(to+offset)); isPointer {
			t.pointers = append(t.pointers, word)
		} else {
			t.scalars = append(t.scalars, word)
		}
	}
}

func (t *transfer) run(to, from unsafe.Pointer) {
	t.runSmall(to, from)
	t.runLarge(to, from)
}

func (t *transfer) runSmall(to, from unsafe.Pointer) {
	for _, r := range t.scalars {
		*(*uint64)(unsafe.Add(to, int32(r))) = *(*uint64)(unsafe.Add(from, r>>32))
	}
	for _, r := range t.pointers {
		*(*unsafe.Pointer)(unsafe.Add(to, int32(r))) = *(*unsafe.Pointer)(unsafe.Add(from, r>>32))
	}
}

func (t *transfer) runLarge(to, from unsafe.Pointer) {
	for _, r := range t.large {
		abi.Move(r.layout, unsafe.Add(to, r.to), unsafe.Add(from, r.from))
	}
}
