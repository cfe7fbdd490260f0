package main

import (
	"fmt"
	"runtime"
	"unsafe"
	"weak"
)

var last weak.Pointer[[64]int]

func fresh() unsafe.Pointer {
	numbers := &[64]int{1, 2, 3}
	last = weak.Make(numbers)
	return unsafe.Pointer(numbers)
}

// As a system call would, this uses memory that it has only the address of.
//
//go:uintptrescapes
func isAlive(uintptr) bool {
	runtime.GC()
	return last.Value() != nil
}

func main() {
	for range 2 {
		fmt.Println(isAlive(uintptr(fresh())), *(*int)(unsafe.Pointer(uintptr(fresh()) + 16)))
	}
}
