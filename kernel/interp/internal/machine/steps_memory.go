package machine

import (
	"reflect"
	"unicode/utf8"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// The steps here allocate, copy and slice.

// NewStep allocates a variable.
func NewStep(result Register, layout reflect.Type) Step {
	t := rtype.Descriptor(layout)
	return func(f *Frame) { *at[unsafe.Pointer](f, result) = abi.New(t) }
}

// ZeroStep clears a register.
func ZeroStep(r Register, layout reflect.Type) Step {
	zero := clearerOf(layout)
	return func(f *Frame) { zero(f.address(r)) }
}

// A Place is an offset from the pointer in a register.
type Place struct{ Base, Offset Register }

func (f *Frame) place(p Place) unsafe.Pointer { return unsafe.Add(notNil(f.pointer(p.Base)), p.Offset) }

// MoveStep copies a value that is too large, or of too odd a size, for loads and stores.
func MoveStep(to, from Place, layout reflect.Type) Step {
	t := rtype.Descriptor(layout)
	return func(f *Frame) { abi.Move(t, f.place(to), f.place(from)) }
}

// MakeSliceStep is make for a slice of elements.
func MakeSliceStep(result, length, capacity Register, element reflect.Type) Step {
	t := rtype.Descriptor(element)
	return func(f *Frame) { *at[abi.Slice](f, result) = makeSlice(t, f.integer(length), f.integer(capacity)) }
}

// withRoomFor returns s, moved if need be so that it has the capacity for more elements.
func withRoomFor(s abi.Slice, added int, element *abi.Type) abi.Slice {
	if s.Cap-s.Len >= added {
		return s
	}
	length := s.Len + added
	if element.Size > 0 && length > LargeAllocation/int(element.Size) {
		ReserveAppend(length, s.Cap, element.Size)
	}
	grown := abi.GrowSlice(s.Data, length, s.Cap, added, element)
	grown.Len = s.Len
	return grown
}

// GrowStep is the Step of a Grow instruction.
func GrowStep(result, slice Register, added int, element reflect.Type) Step {
	t := rtype.Descriptor(element)
	return func(f *Frame) { *at[abi.Slice](f, result) = withRoomFor(*at[abi.Slice](f, slice), added, t) }
}

// elements returns the data and length of a slice or a string.
func (f *Frame) elements(r Register) abi.Slice {
	return abi.Slice{Data: f.pointer(r), Len: f.integer(r + WordSize), Cap: f.integer(r + WordSize)}
}

// AppendStep is result = append(slice, more...).
func AppendStep(result, slice, more Register, element reflect.Type) Step {
	t := rtype.Descriptor(element)
	return func(f *Frame) {
		added := f.elements(more)
		s := withRoomFor(*at[abi.Slice](f, slice), added.Len, t)
		end := advance(s.Data, s.Len*int(t.Size), added.Len)
		s.Len += abi.CopySlice(t, abi.Slice{Data: end, Len: added.Len, Cap: added.Len}, added)
		*at[abi.Slice](f, result) = s
	}
}

// CopyStep is result = copy(to, from).
func CopyStep(result, to, from Register, element reflect.Type) Step {
	t := rtype.Descriptor(element)
	return func(f *Frame) { *at[int](f, result) = abi.CopySlice(t, f.elements(to), f.elements(from)) }
}

// Bounds are the registers of the indices in x[Low:High:Max].
type Bounds struct {
	Low, High, Max Register
	// HasMax and OfArray choose the words of a failure.
	HasMax, OfArray bool
}

// SliceStep slices a slice whose elements have a size.
func SliceStep(result, slice Register, b Bounds, size uintptr) Step {
	return func(f *Frame) {
		s, low, high, end := at[abi.Slice](f, slice), f.integer(b.Low), f.integer(b.High), f.integer(b.Max)
		if low < 0 || low > high || high > end || end > s.Cap {
			switch {
			case b.HasMax:
				FailSlice3(low, high, end, s.Cap)
			case b.OfArray:
				FailSubstring(low, high, s.Cap)
			}
			FailSlice(low, high, s.Cap)
		}
		*at[abi.Slice](f, result) = abi.Slice{Data: advance(s.Data, low*int(size), end-low), Len: high - low, Cap: end - low}
	}
}

// SubstringStep slices a string.
func SubstringStep(result, text, low, high Register) Step {
	return func(f *Frame) { *at[string](f, result) = (*at[string](f, text))[f.integer(low):f.integer(high)] }
}

// ConcatenateStep is result = x + y.
func ConcatenateStep(result, x, y Register) Step {
	return func(f *Frame) {
		a, b := *at[string](f, x), *at[string](f, y)
		if length := len(a) + len(b); length > LargeAllocation {
			Reserve(length, 1)
		}
		*at[string](f, result) = a + b
	}
}

// StringIterator is the layout of the state of a range loop over a string: the string, and then an offset.
var StringIterator = reflect.TypeFor[stringIterator]()

// NextInStringStep advances a StringIterator. Its result is three words, as those of NextInString.
func NextInStringStep(result, iterator Register) Step {
	return func(f *Frame) {
		state := at[stringIterator](f, iterator)
		r, size := utf8.DecodeRuneInString(state.text[state.offset:])
		f.setBool(result, size > 0)
		*at[int](f, result+WordSize), *at[int](f, result+2*WordSize) = state.offset, int(r)
		state.offset += size
	}
}

// CheckReceiverStep is CheckReceiver for bytecode.
func CheckReceiverStep(result, receiver Register, typeName, method string) Step {
	return func(f *Frame) { *at[unsafe.Pointer](f, result) = CheckReceiver(f.pointer(receiver), typeName, method) }
}
