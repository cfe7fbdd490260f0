package abi

import (
	"runtime"
	"unsafe"
)

// Goroutine returns a number that no other live goroutine has. It is 0 on
// processors other than amd64 and arm64.
func Goroutine() uintptr { return uintptr(unsafe.Pointer(goroutine())) }

// StackInUse returns the bytes of the calling goroutine's stack that hold frames.
func StackInUse() uintptr {
	var here byte
	high := goroutine().High // the stack may move during the call
	return high - uintptr(unsafe.Pointer(&here))
}

// VerifyStacks checks Goroutine and StackInUse.
func VerifyStacks() error {
	return Check("goroutine stacks", func() bool {
		own, other := Goroutine(), make(chan uintptr)
		go func() { other <- Goroutine() }()
		shallow, deep := StackInUse(), stackInUseBelowFrame()
		return own != <-other && own == Goroutine() &&
			shallow+frameBytes <= deep && deep < shallow+2*frameBytes && deep < goroutine().High-goroutine().Low
	})
}

const frameBytes = 4 << 10

//go:noinline
func stackInUseBelowFrame() uintptr {
	var frame [frameBytes]byte
	used := StackInUse()
	runtime.KeepAlive(&frame)
	return used
}
