package main

import (
	"fmt"
	"runtime"
	"weak"
)

type block [1 << 16]byte

var latest weak.Pointer[block]

//go:noinline
func fresh() *block {
	b := new(block)
	latest = weak.Make(b)
	return b
}

//go:noinline
func same(b *block) *block { return b }

func collected() bool {
	runtime.GC()
	return latest.Value() == nil
}

var kept *block

func main() {
	same(same(fresh()))
	fmt.Println(collected())
	for i := range 3 {
		b := fresh()
		if i > 0 {
			kept = same(b)
		}
		fmt.Println(collected())
		kept = nil
		fmt.Println(collected())
	}
}
