package machine

import (
	"math"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// execute runs bytecode in a frame, from an instruction on, until that frame returns.
// Calls of other bytecode change the frame and stay in this loop, so they use no Go stack.
//
// It is one switch because a call for each instruction would double its time.
// Neither f nor in is used after a call here; both are found again from the thread. Otherwise
// Go would save them to its stack before every instruction.
func execute(f *Frame, in *Instruction, task *scope.Task) {
	outermost, t := f, f.thread
	for {
		var distance Register // of a jump
		f.running = uintptr(unsafe.Pointer(in))
		switch in.Op {
		case Move:
			*at[uint64](f, in.A) = *at[uint64](f, in.B)
		case MovePointer:
			*at[unsafe.Pointer](f, in.A) = f.pointer(in.B)
		case DropPointers:
			f.dropPointers(&[4]Register{in.A, in.B, in.C, in.D})

		case Load:
			*at[uint64](f, in.A) = *through[uint64](f, in)
		case LoadPointer:
			*at[unsafe.Pointer](f, in.A) = *through[unsafe.Pointer](f, in)
		case LoadString:
			*at[string](f, in.A) = *through[string](f, in)
		case LoadSlice:
			*at[abi.Slice](f, in.A) = *through[abi.Slice](f, in)
		case LoadTwoPointers:
			*at[rtype.Interface](f, in.A) = *through[rtype.Interface](f, in)
		case LoadTwoWords:
			*at[twoWords](f, in.A) = *through[twoWords](f, in)
		case LoadInt8:
			*at[int64](f, in.A) = int64(*through[int8](f, in))
		case LoadUint8:
			*at[int64](f, in.A) = int64(*through[uint8](f, in))
		case LoadInt16:
			*at[int64](f, in.A) = int64(*through[int16](f, in))
		case LoadUint16:
			*at[int64](f, in.A) = int64(*through[uint16](f, in))
		case LoadInt32:
			*at[int64](f, in.A) = int64(*through[int32](f, in))
		case LoadUint32:
			*at[int64](f, in.A) = int64(*through[uint32](f, in))

		case Store:
			*through[uint64](f, in) = *at[uint64](f, in.A)
		case StorePointer:
			*through[unsafe.Pointer](f, in) = *at[unsafe.Pointer](f, in.A)
		case StoreString:
			*through[string](f, in) = *at[string](f, in.A)
		case StoreSlice:
			*through[abi.Slice](f, in) = *at[abi.Slice](f, in.A)
		case StoreTwoPointers:
			*through[rtype.Interface](f, in) = *at[rtype.Interface](f, in.A)
		case StoreTwoWords:
			*through[twoWords](f, in) = *at[twoWords](f, in.A)
		case Store8:
			*through[uint8](f, in) = *at[uint8](f, in.A)
		case Store16:
			*through[uint16](f, in) = *at[uint16](f, in.A)
		case Store32:
			*through[uint32](f, in) = *at[uint32](f, in.A)

		case FieldAddress:
			*at[*byte](f, in.A) = through[byte](f, in)
		case ArrayAddress:
			array, i := through[byte](f, in), *at[uint](f, in.C)
			if i >= uint(in.F) {
				panic(indexError(int(i), int(in.F), in.Unsigned))
			}
			*at[unsafe.Pointer](f, in.A) = unsafe.Add(unsafe.Pointer(array), i*uint(in.D))
		case ElementAddress:
			*at[*byte](f, in.A) = (*byte)(f.element(in))
		case LoadElement:
			*at[uint64](f, in.A) = *(*uint64)(f.element(in))
		case LoadElementUint8:
			*at[uint64](f, in.A) = uint64(*(*uint8)(f.element(in)))
		case LoadElementUint32:
			*at[uint64](f, in.A) = uint64(*(*uint32)(f.element(in)))
		case LoadElementPointer:
			*at[unsafe.Pointer](f, in.A) = *(*unsafe.Pointer)(f.element(in))
		case LoadElementString:
			*at[string](f, in.A) = *(*string)(f.element(in))
		case LoadElementTwoWords:
			*at[twoWords](f, in.A) = *(*twoWords)(f.element(in))
		case LoadElementSlice:
			*at[abi.Slice](f, in.A) = *(*abi.Slice)(f.element(in))
		case StoreElement:
			*(*uint64)(f.element(in)) = *at[uint64](f, in.A)
		case StoreElement8:
			*(*uint8)(f.element(in)) = *at[uint8](f, in.A)
		case StoreElement32:
			*(*uint32)(f.element(in)) = *at[uint32](f, in.A)
		case StoreElementTwoWords:
			*(*twoWords)(f.element(in)) = *at[twoWords](f, in.A)
		case Grow:
			s := *at[abi.Slice](f, in.B)
			if s.Cap-s.Len < int(in.C) {
				in.Step(f)
				f, in = t.top, t.top.instruction()
				s = *at[abi.Slice](f, in.A)
			}
			*at[unsafe.Pointer](f, in.F) = unsafe.Add(s.Data, s.Len*int(in.D))
			s.Len += int(in.C)
			*at[abi.Slice](f, in.A) = s

		case Add:
			*at[int](f, in.A) = f.integer(in.B) + f.integer(in.C)
		case Subtract:
			*at[int](f, in.A) = f.integer(in.B) - f.integer(in.C)
		case Multiply:
			*at[int](f, in.A) = f.integer(in.B) * f.integer(in.C)
		case Divide:
			*at[int](f, in.A) = divide(f.integer(in.B), f.integer(in.C))
		case DivideUnsigned:
			*at[uint](f, in.A) = divide(*at[uint](f, in.B), *at[uint](f, in.C))
		case Remainder:
			*at[int](f, in.A) = remainder(f.integer(in.B), f.integer(in.C))
		case RemainderUnsigned:
			*at[uint](f, in.A) = remainder(*at[uint](f, in.B), *at[uint](f, in.C))
		case And:
			*at[int](f, in.A) = f.integer(in.B) & f.integer(in.C)
		case Or:
			*at[int](f, in.A) = f.integer(in.B) | f.integer(in.C)
		case Xor:
			*at[int](f, in.A) = f.integer(in.B) ^ f.integer(in.C)
		case AndNot:
			*at[int](f, in.A) = f.integer(in.B) &^ f.integer(in.C)
		case ShiftLeft:
			*at[int](f, in.A) = f.integer(in.B) << in.shiftCount(f)
		case ShiftRight:
			*at[int](f, in.A) = f.integer(in.B) >> in.shiftCount(f)
		case ShiftRightUnsigned:
			*at[uint](f, in.A) = *at[uint](f, in.B) >> in.shiftCount(f)
		case Min:
			*at[int](f, in.A) = min(f.integer(in.B), f.integer(in.C))
		case Max:
			*at[int](f, in.A) = max(f.integer(in.B), f.integer(in.C))
		case IsEqual:
			f.setBool(in.A, f.integer(in.B) == f.integer(in.C) != (in.E != 0))
		case IsLess:
			f.setBool(in.A, f.integer(in.B) < f.integer(in.C) != (in.E != 0))
		case SignExtend:
			*at[int](f, in.A) = f.integer(in.B) << (in.E & 63) >> (in.E & 63)

		case AddFloat64:
			*at[float64](f, in.A) = *at[float64](f, in.B) + *at[float64](f, in.C)
		case SubtractFloat64:
			*at[float64](f, in.A) = *at[float64](f, in.B) - *at[float64](f, in.C)
		case MultiplyFloat64:
			*at[float64](f, in.A) = *at[float64](f, in.B) * *at[float64](f, in.C)
		case DivideFloat64:
			*at[float64](f, in.A) = *at[float64](f, in.B) / *at[float64](f, in.C)
		case SqrtFloat64:
			*at[float64](f, in.A) = math.Sqrt(*at[float64](f, in.B))
		case AddFloat32:
			*at[uint64](f, in.A) = uint64(math.Float32bits(*at[float32](f, in.B) + *at[float32](f, in.C)))
		case SubtractFloat32:
			*at[uint64](f, in.A) = uint64(math.Float32bits(*at[float32](f, in.B) - *at[float32](f, in.C)))
		case MultiplyFloat32:
			*at[uint64](f, in.A) = uint64(math.Float32bits(*at[float32](f, in.B) * *at[float32](f, in.C)))
		case DivideFloat32:
			*at[uint64](f, in.A) = uint64(math.Float32bits(*at[float32](f, in.B) / *at[float32](f, in.C)))
		case IntToFloat64:
			*at[float64](f, in.A) = float64(f.integer(in.B))

		case Jump:
			distance = in.E
			goto jump
		case LoadThenIfEqual:
			*at[uint64](f, in.A) = *through[uint64](f, in)
			in = f.step(in)
			fallthrough
		case IfEqual:
			distance = in.choose(*at[int](f, in.B) == *at[int](f, in.C))
			goto jump
		case AddThenIfLess:
			*at[int](f, in.A) = f.integer(in.B) + f.integer(in.C)
			in = f.step(in)
			fallthrough
		case IfLess:
			distance = in.choose(*at[int](f, in.B) < *at[int](f, in.C))
			goto jump
		case IfLessUnsigned:
			distance = in.choose(*at[uint](f, in.B) < *at[uint](f, in.C))
			goto jump
		case IfEqualFloat64:
			distance = in.choose(*at[float64](f, in.B) == *at[float64](f, in.C))
			goto jump
		case IfLessFloat64:
			distance = in.choose(*at[float64](f, in.B) < *at[float64](f, in.C))
			goto jump
		case IfLessOrEqualFloat64:
			distance = in.choose(*at[float64](f, in.B) <= *at[float64](f, in.C))
			goto jump

		case LoadPointerThenCall:
			*at[unsafe.Pointer](f, in.A) = *through[unsafe.Pointer](f, in)
			in = f.step(in)
			fallthrough
		case CallFunction:
			f, in = in.Call.begin(f, f.pointer(in.B), task)
			continue
		case LoadTwoPointersThenCall:
			*at[rtype.Interface](f, in.A) = *through[rtype.Interface](f, in)
			in = f.step(in)
			fallthrough
		case CallMethod:
			f, in = in.Call.begin(f, rtype.MethodValue(notNil(f.pointer(in.B)), int(in.E)), task)
			continue
		case CallCompiled:
			in.Call.runCompiled(f, f.pointer(in.B), task)
			f, in = t.top, t.top.instruction()
		case StoreThenReturn:
			*through[uint64](f, in) = *at[uint64](f, in.A)
			in = f.step(in)
			fallthrough
		case StoreAndReturn:
			*(*uint64)(unsafe.Add(f.resultsAddress, in.E)) = *at[uint64](f, in.A)
			fallthrough
		case Return:
			if f == outermost {
				return
			}
			t.top = f.caller
			f.release()
			f, in = t.top, t.top.instruction()
		case RunStep:
			in.Step(f)
			f, in = t.top, t.top.instruction()
		}
		in = in.skip(1)
		continue

	jump:
		if in = in.skip(distance); distance <= 0 && isWanted(task) { // every loop jumps back
			f, in = f.checkpointBefore(in)
		}
	}
}

// step goes on from the first instruction of a pair to the second.
func (f *Frame) step(in *Instruction) *Instruction {
	in = in.skip(1)
	f.running = uintptr(unsafe.Pointer(in))
	return in
}

//go:noinline
func (f *Frame) checkpointBefore(next *Instruction) (*Frame, *Instruction) {
	f.checkpoint()
	return f, next
}

// isWanted reports whether a checkpoint would have anything to do.
func isWanted(task *scope.Task) bool { return task.Cancelled() || pause.Load() != nil }

func (in *Instruction) choose(condition bool) Register {
	if condition {
		return in.E
	}
	return in.F
}

func (in *Instruction) shiftCount(f *Frame) uint {
	count := f.integer(in.C)
	if count < 0 && !in.Unsigned {
		_ = 1 << count // Go's own panic
	}
	return uint(count)
}

// divide and remainder use 32 bits where they can, which on many processors takes a third of the time.
func divide[T int | uint](x, y T) T {
	if uint(x|y) <= math.MaxUint32 {
		return T(uint32(x) / uint32(y))
	}
	return x / y
}

func remainder[T int | uint](x, y T) T {
	if uint(x|y) <= math.MaxUint32 {
		return T(uint32(x) % uint32(y))
	}
	return x % y
}
