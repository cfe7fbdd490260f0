package rtype

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

// At returns the variable of type t at an address. It is reflect.NewAt and Elem
// without the search for a pointer type.
func At(t reflect.Type, address unsafe.Pointer) reflect.Value {
	h := Descriptor(t)
	v := abi.Value{Type: h, Pointer: address, Flags: uintptr(h.Kind) | measured.valueFlags.indirect | measured.valueFlags.addressable}
	return *(*reflect.Value)(unsafe.Pointer(&v))
}

// Address returns where the bytes of v, or a copy of them, are.
func Address(v reflect.Value) unsafe.Pointer {
	raw := (*abi.Value)(unsafe.Pointer(&v))
	if raw.Flags&measured.valueFlags.indirect != 0 {
		return raw.Pointer
	}
	return unsafe.Pointer(new(raw.Pointer))
}

// As returns the bytes of v as a value of type t, which has the same layout.
func As(t reflect.Type, v reflect.Value) reflect.Value { return At(t, Address(v)) }

// FuncPointer returns the one word that a function value is.
func FuncPointer(function reflect.Value) unsafe.Pointer {
	return *(*unsafe.Pointer)(Address(function))
}

// FuncAt is the inverse of FuncPointer.
func FuncAt(signature reflect.Type, function unsafe.Pointer) reflect.Value {
	return Direct(signature, function)
}

// Direct returns the function, map or channel of type t that is one word.
func Direct(t reflect.Type, word unsafe.Pointer) reflect.Value {
	v := abi.Value{Type: Descriptor(t), Pointer: word, Flags: uintptr(Descriptor(t).Kind)}
	return *(*reflect.Value)(unsafe.Pointer(&v))
}

// MadeFrom returns the body that reflect.MakeFunc was given for function.
// Calling it saves packing the arguments into registers and out again.
func MadeFrom(function reflect.Value) func([]reflect.Value) []reflect.Value {
	return *(*func([]reflect.Value) []reflect.Value)(unsafe.Add(FuncPointer(function), measured.madeFunction.bodyAt))
}

// Interface is the two words of any interface value. Table is a type's Word if
// the interface has no methods, and else a method table.
type Interface struct{ Table, Data unsafe.Pointer }

// Any returns i, which holds a type's Word, as what it is.
func (i Interface) Any() any { return *(*any)(unsafe.Pointer(&i)) }

// Split is the inverse of Any.
func Split(v any) Interface { return *(*Interface)(unsafe.Pointer(&v)) }

// IsDirect reports whether an interface holds a t in its data word, and not
// behind it.
func IsDirect(t reflect.Type) bool { return Descriptor(t).Flags&measured.typeFlags.direct != 0 }

// HasPointers reports whether values of t keep memory alive.
func HasPointers(t reflect.Type) bool { return Descriptor(t).PointerBytes != 0 }

// Table returns the first word of an iface that holds a concrete. If concrete
// lacks a method, it returns nil when canFail is set, and else panics as a
// failed type assertion does.
func Table(iface, concrete reflect.Type, canFail bool) unsafe.Pointer {
	if iface.NumMethod() == 0 {
		return Word(concrete)
	}
	return unsafe.Pointer(abi.GetItab(Descriptor(iface), Descriptor(concrete), canFail))
}

// Concrete returns the type that a method table is for.
func Concrete(table unsafe.Pointer) reflect.Type { return toType((*abi.Itab)(table).Concrete) }

// MethodValue returns the ith method of a method table, as a function value whose first
// parameter is the interface's data word. For a Shell's method, that is the one it was given.
func MethodValue(table unsafe.Pointer, i int) unsafe.Pointer {
	method := unsafe.Add(table, unsafe.Offsetof(abi.Itab{}.Methods)+uintptr(i)*wordSize)
	if n := (*(*uintptr)(method) - entriesStart) / entrySize(); n < entryCount {
		return entryTargets[n]
	}
	return method
}

// AssertionError returns the runtime's own error for an iface that was asserted
// to hold a wanted, and held a found or, if that is nil, nothing.
func AssertionError(iface, found, wanted reflect.Type) error {
	fields := abi.AssertionError{Interface: Descriptor(iface), Concrete: Descriptor(found), Asserted: Descriptor(wanted)}
	return (*runtime.TypeAssertionError)(unsafe.Pointer(&fields))
}
