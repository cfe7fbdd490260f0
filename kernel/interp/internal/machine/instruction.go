package machine

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
)

//go:generate go run golang.org/x/tools/cmd/stringer -type Op

// An Instruction is one operation of [Bytecode]. A is where its result goes, and
// each Op says what the other operands are.
type Instruction struct {
	Op Op
	// Unsigned is set if an index or a shift count is of an unsigned type.
	Unsigned         bool
	Line             int32
	A, B, C, D, E, F Register
	Step             Step
	Call             *Call
}

// A Step is an operation that has no Op of its own, bound to its registers.
type Step func(*Frame)

// An Op is what an instruction does. Only what inner loops need is an Op.
type Op uint8

// A = B, for a word that is not a pointer and for one that is.
const (
	Move Op = iota
	MovePointer
	// DropPointers sets the pointers A, B, C and D to nil.
	DropPointers

	// A = *(B + E), where the pointer B is checked for nil. Narrow integers are extended.
	Load
	LoadPointer
	LoadString
	LoadSlice
	LoadTwoPointers
	LoadTwoWords
	LoadInt8
	LoadUint8
	LoadInt16
	LoadUint16
	LoadInt32
	LoadUint32

	// *(B + E) = A, likewise.
	Store
	StorePointer
	StoreString
	StoreSlice
	StoreTwoPointers
	StoreTwoWords
	Store8
	Store16
	Store32

	// FieldAddress is A = B + E, where B is checked for nil.
	FieldAddress
	// ArrayAddress is A = B + C*D + E, for an index C into an array of F elements of D bytes.
	ArrayAddress
	// ElementAddress is the same for the slice or string B. Those after it go on to load or store A there.
	ElementAddress
	LoadElement
	LoadElementUint8
	LoadElementUint32
	LoadElementPointer
	LoadElementString
	LoadElementSlice
	LoadElementTwoWords
	StoreElement
	StoreElement8
	StoreElement32
	StoreElementTwoWords
	// Grow is A = B[:len(B)+C], and sets F to the address of the first new element, of D bytes.
	// If B lacks the capacity, Step first sets A to a copy of B that has it.
	Grow

	// A = B op C, on 64-bit integers.
	Add
	Subtract
	Multiply
	Divide
	DivideUnsigned
	Remainder
	RemainderUnsigned
	And
	Or
	Xor
	AndNot
	ShiftLeft
	ShiftRight
	ShiftRightUnsigned
	Min
	Max
	// IsEqual and IsLess give the opposite if E is 1.
	IsEqual
	IsLess
	// SignExtend is A = B << E >> E.
	SignExtend

	// A = B op C, or op B, on floats.
	AddFloat64
	SubtractFloat64
	MultiplyFloat64
	DivideFloat64
	SqrtFloat64
	AddFloat32
	SubtractFloat32
	MultiplyFloat32
	DivideFloat32
	IntToFloat64

	// Jump goes on E instructions further. The others do so if B compares so with C,
	// and else go on F further.
	Jump
	IfEqual
	IfLess
	IfLessUnsigned
	IfEqualFloat64
	IfLessFloat64
	IfLessOrEqualFloat64

	// CallFunction makes Call to the function value B, and CallMethod to method E of the interface B.
	// CallCompiled is CallFunction for a B that is known not to be interpreted.
	CallFunction
	CallMethod
	CallCompiled
	// Return ends a function, which has stored its results, or its body, if it has an epilogue.
	Return
	// StoreAndReturn stores the word A at offset E of the results, and is then Return.
	StoreAndReturn
	// RunStep runs Step.
	RunStep

	// Each of these does the first Op in its name and then the next instruction, which has the second.
	AddThenIfLess
	LoadThenIfEqual
	StoreThenReturn
	LoadPointerThenCall
	LoadTwoPointersThenCall
)

// pairs has the commonest sequences: a loop's step and test, a test of a field, a store that
// ends a function, and calls of a function and a method that are in a field or captured.
var pairs = map[[2]Op]Op{
	{Add, IfLess}:                 AddThenIfLess,
	{Load, IfEqual}:               LoadThenIfEqual,
	{Store, StoreAndReturn}:       StoreThenReturn,
	{LoadPointer, CallFunction}:   LoadPointerThenCall,
	{LoadTwoPointers, CallMethod}: LoadTwoPointersThenCall,
}

// fusePairs saves the dispatch of the second instruction of each pair. That stays in place, so jumps can still reach it.
func fusePairs(instructions []Instruction) {
	for i := range len(instructions) - 1 {
		if fused, ok := pairs[[2]Op{instructions[i].Op, instructions[i+1].Op}]; ok {
			instructions[i].Op = fused
		}
	}
}

// IsBranch reports whether op has two targets.
func (op Op) IsBranch() bool { return IfEqual <= op && op <= IfLessOrEqualFloat64 }

// String lists the instructions with their lines and operands. A step is named by the function that made it.
func (b *Bytecode) String() string {
	var text strings.Builder
	for i, in := range b.Instructions {
		name := in.Op.String()
		if in.Op == RunStep {
			name = path.Base(runtime.FuncForPC(reflect.ValueOf(in.Step).Pointer()).Name())
		}
		fmt.Fprintf(&text, "%4d  line %-4d %-20s %d\n", i, in.Line, name, []Register{in.A, in.B, in.C, in.D, in.E, in.F})
	}
	return text.String()
}
