package machine

import (
	"strings"
	"unsafe"
)

// The functions here raise run-time errors by making the faulty operation
// happen in compiled code, so that the panic's type and words are Go's own.

// A runtimeError is a run-time panic that cannot be raised that way.
type runtimeError string

func (e runtimeError) Error() string { return string(e) }
func (runtimeError) RuntimeError()   {}

var nowhere *byte

func notNil(p unsafe.Pointer) unsafe.Pointer {
	if p == nil {
		*nowhere = 0
	}
	return p
}

// errNil is the runtime's panic for a nil pointer.
var errNil = func() (cause any) {
	defer func() { cause = recover() }()
	return notNil(nil)
}()

// CheckReceiver returns the pointer through which a value method is called.
func CheckReceiver(p unsafe.Pointer, typeName, method string) unsafe.Pointer {
	if p == nil {
		_, bare, _ := strings.Cut(typeName, ".")
		panic(runtimeError("value method " + typeName + "." + method + " called using nil *" + bare + " pointer"))
	}
	return p
}

// FailIndex panics for an index that is out of range.
func FailIndex(i, length int) { _ = make([]struct{}, length)[i] }

// FailUnsignedIndex is FailIndex for an index that was converted from an unsigned type.
func FailUnsignedIndex(i, length int) { _ = make([]struct{}, length)[uint(i)] }

// indexError returns the panic of FailIndex or FailUnsignedIndex.
func indexError(i, length int, unsigned bool) (cause any) {
	defer func() { cause = recover() }()
	if unsigned {
		FailUnsignedIndex(i, length)
	}
	FailIndex(i, length)
	return nil
}

// FailIterator panics for a function that broke the rules of range loops.
func FailIterator(how string) { panic(runtimeError("runtime error: range function " + how)) }

// FailSlice panics for the bounds of a slice of a slice.
func FailSlice(low, high, capacity int) { _ = make([]struct{}, capacity)[low:high] }

// FailSlice3 is FailSlice with three bounds.
func FailSlice3(low, high, limit, capacity int) { _ = make([]struct{}, capacity)[low:high:limit] }

// FailSubstring is FailSlice for a string or an array, whose message speaks of length.
func FailSubstring(low, high, length int) { _ = string(make([]byte, length))[low:high] }

// FailShift panics for a negative shift count.
func FailShift(count int) { _ = 1 << count }
