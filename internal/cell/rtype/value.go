package rtype

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"
)

// value has the layout of reflect.Value.
type value struct {
	typ     *header
	pointer unsafe.Pointer
	flags   uintptr
}

const (
	valueIndirect    = 1 << 7
	valueAddressable = 1 << 8
)

// At returns the variable of type t at an address. It is reflect.NewAt and Elem
// without the search for a pointer type.
func At(t reflect.Type, address unsafe.Pointer) reflect.Value {
	h := headerOf(t)
	v := value{h, address, uintptr(h.kind) | valueIndirect | valueAddressable}
	return *(*reflect.Value)(unsafe.Pointer(&v))
}

// Address returns where the bytes of v, or a copy of them, are.
func Address(v reflect.Value) unsafe.Pointer {
	raw := (*value)(unsafe.Pointer(&v))
	if raw.flags&valueIndirect != 0 {
		return raw.pointer
	}
	return unsafe.Pointer(new(raw.pointer))
}

// As returns the bytes of v as a value of type t, which has the same layout.
func As(t reflect.Type, v reflect.Value) reflect.Value { return At(t, Address(v)) }

// FuncPointer returns the one word that a function value is.
func FuncPointer(function reflect.Value) unsafe.Pointer {
	return *(*unsafe.Pointer)(Address(function))
}

// FuncAt is the inverse of FuncPointer.
func FuncAt(signature reflect.Type, function unsafe.Pointer) reflect.Value {
	v := value{headerOf(signature), function, uintptr(reflect.Func)}
	return *(*reflect.Value)(unsafe.Pointer(&v))
}

// madeFunction has the layout of what reflect.MakeFunc returns.
type madeFunction struct {
	code      uintptr
	_         unsafe.Pointer
	_         uintptr
	_         [2]uint8
	signature *header
	body      func([]reflect.Value) []reflect.Value
}

var madeFunctionCode = sync.OnceValue(func() uintptr {
	return (*madeFunction)(FuncPointer(reflect.MakeFunc(reflect.TypeFor[func()](), nil))).code
})

// MadeFrom returns the body that reflect.MakeFunc was given for function.
// Calling it saves packing the arguments into registers and out again.
func MadeFrom(function reflect.Value) func([]reflect.Value) []reflect.Value {
	return (*madeFunction)(FuncPointer(function)).body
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
func IsDirect(t reflect.Type) bool { return headerOf(t).flags&flagDirect != 0 }

// HasPointers reports whether values of t keep memory alive.
func HasPointers(t reflect.Type) bool { return headerOf(t).pointerBytes != 0 }

// Table returns the first word of an iface that holds a concrete. If concrete
// lacks a method, it returns nil when canFail is set, and else panics as a
// failed type assertion does.
func Table(iface, concrete reflect.Type, canFail bool) unsafe.Pointer {
	if iface.NumMethod() == 0 {
		return Word(concrete)
	}
	return getItab(headerOf(iface), headerOf(concrete), canFail)
}

// Concrete returns the type that a method table is for.
func Concrete(table unsafe.Pointer) reflect.Type { return toType((*itab)(table).concrete) }

// TableMethod returns the ith method of a method table, as a function value
// whose first parameter is the interface's data word.
func TableMethod(table unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(table, unsafe.Offsetof(itab{}.methods)+uintptr(i)*wordSize)
}

// AssertionError returns the runtime's own error for an iface that was asserted
// to hold a wanted, and held a found or, if that is nil, nothing.
func AssertionError(iface, found, wanted reflect.Type) error {
	fields := struct {
		iface, found, wanted *header
		missingMethod        string
	}{iface: headerOf(iface), found: headerOf(found), wanted: headerOf(wanted)}
	return (*runtime.TypeAssertionError)(unsafe.Pointer(&fields))
}
