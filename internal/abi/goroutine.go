package abi

import (
	"runtime"
	"unsafe"
)

// Goroutine returns a number that no other live goroutine has. It is 0 on
// processors other than amd64 and arm64.
func Goroutine() uintptr { return uintptr(unsafe.Pointer(goroutine())) }

// CurrentStack returns the bounds of the calling goroutine's stack, which follow it as it moves.
func CurrentStack() *Stack { return goroutine() }

// InUse returns the bytes of the stack that hold frames. Only its own goroutine may call it.
func (s *Stack) InUse() uintptr {
	var here byte
	return s.High - uintptr(unsafe.Pointer(&here))
}

// VerifyStacks checks Goroutine and CurrentStack.
func VerifyStacks() error {
	return Check("goroutine stacks", func() bool {
		own, other := Goroutine(), make(chan uintptr)
		go func() { other <- Goroutine() }()
		shallow, deep := stackInUse(), stackInUseBelowFrame()
		return own != <-other && own == Goroutine() &&
			shallow+frameBytes <= deep && deep < shallow+2*frameBytes && deep < goroutine().High-goroutine().Low
	})
}

const frameBytes = 4 << 10

//go:noinline
func stackInUse() uintptr { return CurrentStack().InUse() }

//go:noinline
func stackInUseBelowFrame() uintptr {
	var frame [frameBytes]byte
	used := stackInUse()
	runtime.KeepAlive(&frame)
	return used
}
