package machine

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// Bytecode is a function in the form that the fast tier runs. Its values are in
// registers, each of which is a field of the call's frame:
//
//	scalars and constants | Frame | parameters, results | captured variables | registers with pointers
//
// The frame is one object whose type says where its pointers are, so the collector
// treats it like any struct. A value has its compiled layout, and an integer that is
// narrower than a word is also kept sign- or zero-extended.
type Bytecode struct {
	Instructions []Instruction
	// Epilogue is where a function that defers goes on, once its deferred calls have run.
	// It is 0 for other functions.
	Epilogue int
	// Prologue is how many instructions at the start only extend narrow parameters.
	// A caller that is bytecode has done that.
	Prologue int

	signature *Signature
	// below is the bytes before the Frame, and words the constants among them that are not zero.
	below Register
	words []constantWord
	// constants keeps alive what those point to, which the collector does not see.
	constants          []reflect.Value
	above              []reflect.Type
	firstCaptured, end Register

	// These are set by prepare.
	code        *Code
	id          uint32
	frameType   *abi.Type
	frameSize   uintptr
	directEntry *Instruction
	// As a call returns, its few pointers are cleared by name, or else dirtyWords all at once.
	pointers   [][4]Register
	dirtyWords int
}

type constantWord struct {
	at    Register
	value uint64
}

// A Register is a place in a frame, as an offset from its Frame.
type Register int32

// WordSize is the bytes of the smallest register.
const WordSize = 8

// These registers are in every frame.
const (
	// Self holds the address of the Frame, so that loads and stores can reach parts of registers.
	Self = Register(unsafe.Offsetof(Frame{}.self))
	// ResultsAddress holds where the function is to store its results, as a [Tuple].
	ResultsAddress = Register(unsafe.Offsetof(Frame{}.resultsAddress))
	// firstParameter starts the block that a Signature describes.
	firstParameter = Register(unsafe.Sizeof(Frame{}))
)

// MaxFrame bounds the bytes of a frame, and of any value that bytecode reaches into,
// so that offsets fit in a Register.
const MaxFrame = 1 << 28

// NewBytecode returns a function that has no instructions yet, and the registers of
// its parameters and of the pointers to its captured variables.
func NewBytecode(signature *Signature, captures int) (b *Bytecode, parameters, captured []Register) {
	b = &Bytecode{signature: signature, firstCaptured: firstParameter + signature.size, end: firstParameter + signature.size}
	for _, offset := range signature.arguments {
		parameters = append(parameters, firstParameter+offset)
	}
	for range captures {
		captured = append(captured, b.NewRegister(reflect.TypeFor[unsafe.Pointer]()))
	}
	return b, parameters, captured
}

// Size returns the bytes of a frame.
func (b *Bytecode) Size() int { return int(b.below + b.end) }

// NewRegister adds a register for values of a layout.
func (b *Bytecode) NewRegister(layout reflect.Type) Register {
	if !rtype.HasPointers(layout) {
		return b.newScalars(layout)
	}
	r := b.end
	b.above, b.end = append(b.above, layout), r+Register(layout.Size())
	return r
}

func (b *Bytecode) newScalars(layout reflect.Type) Register {
	b.below += Register(wordsIn(layout) * WordSize)
	return -b.below
}

// NewZero adds a register that always holds the zero of a layout.
func (b *Bytecode) NewZero(layout reflect.Type) Register { return b.newScalars(layout) }

// NewConstant adds a register that always holds a value.
func (b *Bytecode) NewConstant(value reflect.Value) Register {
	r, size := b.newScalars(value.Type()), value.Type().Size()
	words := make([]uint64, wordsIn(value.Type()))
	if value.CanInt() {
		words[0] = uint64(value.Int())
	} else {
		copy(bytesAt(unsafe.Pointer(&words[0]), size), bytesAt(rtype.Address(value), size))
	}
	for i, word := range words {
		if word != 0 {
			b.words = append(b.words, constantWord{r + Register(i*WordSize), word})
		}
	}
	if rtype.HasPointers(value.Type()) {
		b.constants = append(b.constants, value)
	}
	return r
}

func wordsIn(layout reflect.Type) int { return max(1, int(layout.Size()+WordSize-1)/WordSize) }

// Tuple returns the layout of a register that holds several values, each in whole words.
func Tuple(layouts []reflect.Type) reflect.Type {
	fields := make([]reflect.StructField, len(layouts))
	for i, layout := range layouts {
		if !rtype.HasPointers(layout) {
			layout = reflect.ArrayOf(wordsIn(layout), reflect.TypeFor[uint64]())
		}
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: layout}
	}
	return reflect.StructOf(fields)
}

var bytecodeIDs atomic.Uint32

// prepare makes the type of the frames, which cold functions never need.
func (b *Bytecode) prepare(code *Code) {
	b.code = code
	if b.frameType != nil {
		return
	}
	b.below += WordSize // Tuple would pad a field of no size
	layouts := []reflect.Type{reflect.ArrayOf(int(b.below/WordSize), reflect.TypeFor[uint64]()), reflect.TypeFor[Frame](), b.signature.block}
	// The last word keeps the address of an empty value, and a word read at a narrow one, inside the frame.
	layouts = append(append(layouts, b.above...), reflect.TypeFor[uint64]())
	frame := Tuple(layouts)
	b.id, b.frameType, b.frameSize = bytecodeIDs.Add(1), rtype.Descriptor(frame), frame.Size()
	b.Instructions = append(b.Instructions, Instruction{Op: Return}) // see skip
	fusePairs(b.Instructions)
	b.directEntry = &b.Instructions[b.Prologue]

	const fewWords = 32
	above := Tuple(layouts[2:])
	if words := int(rtype.Descriptor(above).PointerBytes) / WordSize; words > fewWords || words == 0 {
		b.dirtyWords = words
		return
	}
	var pointers []Register
	for i, isPointer := range PointerWords(above) {
		if isPointer {
			pointers = append(pointers, firstParameter+Register(i*WordSize))
		}
	}
	b.pointers = InFours(pointers)
}
