//go:build amd64 || arm64

package abi

import (
	"reflect"
	"runtime"
	"unsafe"
)

// A Callback is a function value, of any type, that is made at run time: a pointer to
// one can be called. It does the job of reflect.MakeFunc, with no allocation.
type Callback struct {
	entry uintptr // first, where Go looks for a function value's code
	// Forward, if set, is a function value that takes the calls in place of the handler.
	Forward   unsafe.Pointer
	arguments *Assignment
	handler   func(*Callback, *Registers)
}

// NewCallback returns a function that gives the registers of its arguments to
// handler, which replaces them by those of its results, and must not keep them.
func NewCallback(arguments *Assignment, handler func(*Callback, *Registers)) Callback {
	return Callback{entry: callbackEntry, arguments: arguments, handler: handler}
}

// IsCallback reports whether a function value, which is not nil, is a *Callback.
func IsCallback(function unsafe.Pointer) bool { return *(*uintptr)(function) == callbackEntry }

var callbackEntry = callbackCode()

// callbackCode returns the address of the assembly that calls receiveValue.
func callbackCode() uintptr

var receiveValue = receive //nolint:unused // the assembly uses it

// receive runs a call of a Callback. It cannot be stopped for a collection before it has
// stored the arguments' pointers as pointers, nor after it has read the results.
//
//go:nosplit
//go:norace
//go:nocheckptr
//nolint:unused // see receiveValue
func receive(i0, i1, i2, i3, i4, i5, i6, i7 uintptr, c *Callback, f0, f1, f2, f3, f4, f5, f6, f7 float64) (
	_, _, _, _, _, _, _, _ uintptr, _, _, _, _, _, _, _, _ float64,
) {
	var r Registers
	i, f := &r.ints, &r.floats
	i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7] = i0, i1, i2, i3, i4, i5, i6, i7
	f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7] = f0, f1, f2, f3, f4, f5, f6, f7
	for n, p := range c.arguments.ints[:c.arguments.intCount] {
		if p.isPointer {
			r.pointers[n] = *(*unsafe.Pointer)(unsafe.Pointer(&i[n]))
		}
	}
	address := uintptr(unsafe.Pointer(&r)) // hidden from escape analysis, so that r stays on the stack
	c.handler(c, *(**Registers)(unsafe.Pointer(&address)))
	runtime.KeepAlive(&r)
	return i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7], f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7]
}

// VerifyCalls passes values of every class through Call to a compiled function, and
// from that to a Callback and back.
func VerifyCalls() error {
	type values struct {
		Small   int8
		Single  float32
		Text    string
		Complex complex128
		Slice   []uint16
		Error   [1]error
		Padding uint64 // is not passed
	}
	return Check("calling convention", func() bool {
		var all Assignment
		for field := range reflect.TypeFor[values]().Fields() {
			if field.Name != "Padding" && !all.Add(field.Type, int32(field.Offset)) {
				return false
			}
		}
		type function func(int8, float32, string, complex128, []uint16, [1]error) (int8, float32, string, complex128, []uint16, [1]error)
		callback := new(NewCallback(&all, func(_ *Callback, r *Registers) {
			v := new(values)
			all.Store(unsafe.Pointer(v), r)
			v.Small, v.Single, v.Text, v.Slice = -v.Small, -v.Single, v.Text+"!", v.Slice[1:]
			all.Load(unsafe.Pointer(v), r)
		}))
		compiled := function(func(a int8, b float32, c string, d complex128, e []uint16, f [1]error) (int8, float32, string, complex128, []uint16, [1]error) {
			return (*(*function)(unsafe.Pointer(&callback)))(a+1, b+1, c+"?", d*2, e[:2], f)
		})
		err := [1]error{new(UnknownGoError)}
		v := &values{Small: 1, Single: 0.5, Text: "a", Complex: 1 + 2i, Slice: []uint16{3, 4, 5}, Error: err}
		onHeap = []any{v, callback, compiled}
		Call(*(*unsafe.Pointer)(unsafe.Pointer(&compiled)), unsafe.Pointer(v), &all, &all)
		return reflect.DeepEqual(*v, values{Small: -2, Single: -1.5, Text: "a?!", Complex: 2 + 4i, Slice: []uint16{4}, Error: err})
	})
}
