package machine

import (
	"fmt"
	"reflect"
	"unicode/utf8"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// MakeSlice returns the helper for make, where slice is the type to allocate.
func MakeSlice(helper, slice reflect.Type) reflect.Value {
	element, layout := rtype.Descriptor(slice.Elem()), helper.Out(0)
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		made := makeSlice(element, int(operands[0].Int()), int(operands[1].Int()))
		return []reflect.Value{rtype.At(layout, unsafe.Pointer(&made))}
	})
}

func makeSlice(element *abi.Type, length, capacity int) abi.Slice {
	if isSmall := 0 <= length && length <= capacity && capacity < 1024 && element.Size < 1024; !isSmall {
		switch {
		case length < 0 || exceedsMemory(length, element.Size):
			panic(runtimeError("runtime error: makeslice: len out of range"))
		case capacity < length || exceedsMemory(capacity, element.Size):
			panic(runtimeError("runtime error: makeslice: cap out of range"))
		}
		Reserve(capacity, element.Size)
	}
	return abi.Slice{Data: abi.NewArray(element, capacity), Len: length, Cap: capacity}
}

// ClearSlice returns the helper for clear, where slice is the operand's type.
func ClearSlice(helper, slice reflect.Type) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		rtype.As(slice, operands[0]).Clear()
		return nil
	})
}

// Copy returns the helper for copy, where slice is the destination's type.
func Copy(helper, slice reflect.Type) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		source := operands[1]
		if source.Kind() == reflect.Slice {
			source = rtype.As(slice, source)
		}
		return []reflect.Value{reflect.ValueOf(reflect.Copy(rtype.As(slice, operands[0]), source))}
	})
}

// SliceData returns a helper that gives the address of a slice's array, which
// must have at least length elements.
func SliceData(helper reflect.Type, length int) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		if have := operands[0].Len(); have < length {
			panic(runtimeError(fmt.Sprintf(
				"runtime error: cannot convert slice with length %d to array or pointer to array with length %d", have, length)))
		}
		return pointerResult(operands[0].UnsafePointer())
	})
}

// UnsafeSlice returns the helper for unsafe.Slice.
func UnsafeSlice(helper reflect.Type) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		slice := unsafe.Slice((*byte)(operands[0].UnsafePointer()), operands[1].Int())
		return []reflect.Value{rtype.At(helper.Out(0), unsafe.Pointer(&slice))}
	})
}

// RangeString starts a range loop over text.
func RangeString(text string) unsafe.Pointer { return unsafe.Pointer(&stringIterator{text: text}) }

type stringIterator struct {
	text   string
	offset int
}

// NextInString advances what RangeString returned.
func NextInString(state unsafe.Pointer) (ok bool, offset int, r rune) {
	iterator := (*stringIterator)(state)
	offset = iterator.offset
	r, size := utf8.DecodeRuneInString(iterator.text[offset:])
	iterator.offset += size
	return size > 0, offset, r
}

// RuneString is the conversion of an integer to a string.
func RuneString(n int) string {
	if n != int(rune(n)) {
		return string(utf8.RuneError)
	}
	return string(rune(n))
}
