package rtype

import (
	"errors"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

// A method table holds bare code addresses, with no room for a closure. So the
// assembly files have a fixed row of entry points, and the nth of them jumps
// to the function value in entryTargets[n].

const entryCount = 3 << 14

var (
	entryTargets [entryCount]unsafe.Pointer
	entriesUsed  atomic.Int64
)

func firstEntry() unsafe.Pointer

var entriesStart = uintptr(firstEntry())

// entrySize is the bytes of one entry point. Each is the same two instructions.
func entrySize() uintptr {
	if runtime.GOARCH == "amd64" {
		return 10
	}
	return 8
}

var errNoEntries = errors.New("this process has declared too many methods; restart the kernel")

func entryPoint(function unsafe.Pointer) (abi.Offset, error) {
	n := entriesUsed.Add(1) - 1
	if n >= entryCount {
		return 0, errNoEntries
	}
	entryTargets[n] = function
	return abi.AddOffset(unsafe.Add(firstEntry(), uintptr(n)*entrySize())), nil
}

// IsMade reports whether a function value was made at run time, by
// reflect.MakeFunc, as a callback or as a method of a Shell, and not by the compiler.
func IsMade(function unsafe.Pointer) bool {
	code := *(*uintptr)(function)
	return code == measured.madeFunction.code || abi.IsCallback(function) || code-entriesStart < entryCount*entrySize()
}
