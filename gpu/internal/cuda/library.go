// Package cuda calls NVIDIA's driver, NVRTC and cuBLAS without cgo.
//
// Loading returns errors. Once a library is loaded, a call that fails panics with
// a *status.Error, for the backend's methods to catch.
package cuda

import (
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/status"
)

// A function is an entry point that returns a status, 0 being success. It is
// declared as a struct field with the tag c:"symbol,number of arguments". All
// arguments are integers or pointers.
type function struct {
	symbol  string
	arity   int
	address uintptr
	library *Library
}

// A Library is a loaded shared library.
type Library struct {
	// Path is what it was opened by, and Major and Minor its version.
	Path         string
	Major, Minor int

	handle  uintptr
	explain func(result int32) (status.Code, string)
}

// declare fills in the symbols and arities of a struct of functions.
func declare(table any) (functions []*function) {
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		f := (*function)(unsafe.Pointer(value.UnsafeAddr()))
		symbol, arity, _ := strings.Cut(field.Tag.Get("c"), ",")
		f.symbol = symbol
		f.arity, _ = strconv.Atoi(arity)
		functions = append(functions, f)
	}
	return functions
}

// bind opens the library at path, and finds a struct of functions in it.
func (l *Library) bind(path string, table any) {
	handle, err := openLibrary(path)
	if err != nil {
		panic(status.Errorf(status.NotFound, "", "%w", err))
	}
	l.Path, l.handle = path, handle
	for _, f := range declare(table) {
		if f.address, err = findSymbol(handle, f.symbol); err != nil {
			panic(status.Errorf(status.FailedPrecondition, "", "it lacks %s", f.symbol))
		}
		f.library = l
	}
}

// raw returns the whole register. The directive keeps what the arguments point to
// alive and off the stack, provided that they are converted in the call itself.
//
//go:uintptrescapes
func (f *function) raw(args ...uintptr) uintptr {
	if len(args) != f.arity {
		panic("cuda: wrong number of arguments for " + f.symbol)
	}
	return callFunction(f.address, args...)
}

//go:uintptrescapes
func (f *function) call(args ...uintptr) { f.check(int32(f.raw(args...))) }

func (f *function) check(result int32) {
	if result != 0 {
		code, text := f.library.explain(result)
		panic(status.Errorf(code, "", "%s failed: %s (%d)", f.symbol, text, result))
	}
}

// goString copies a C string.
func goString(address uintptr) string {
	start, n := *(*unsafe.Pointer)(unsafe.Pointer(&address)), 0
	for start != nil && *(*byte)(unsafe.Add(start, n)) != 0 {
		n++
	}
	return string(unsafe.Slice((*byte)(start), n))
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }
