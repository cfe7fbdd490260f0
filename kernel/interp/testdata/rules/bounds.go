package main

import (
	"fmt"
	"runtime"
)

func try(f func()) {
	defer func() {
		r := recover()
		_, isRuntime := r.(runtime.Error)
		fmt.Println(isRuntime, r)
	}()
	f()
}

func main() {
	s, text, array := make([]int, 3, 5), "abc", [3]int{}
	var none *[3]int
	for _, i := range []int{-1, 3, 6} {
		try(func() { _ = s[i] })
		try(func() { s[i] = 1 })
		try(func() { _ = text[i] })
		try(func() { _ = array[i] })
		try(func() { _ = s[i:] })
		try(func() { _ = s[1:i] })
		try(func() { _ = text[:i] })
		try(func() { _ = array[:i] })
		try(func() { _ = s[0:2:i] })
		try(func() { _ = make([]int, i, 3) })
	}
	try(func() { _ = s[uint(len(s))-4] })
	try(func() { _ = none[1] })
	try(func() { _ = none[:] })
	try(func() { _ = [4]int(s) })
	fmt.Println(len(none), s[:5], cap(s[1:2:3]), (*[2]int)(s), s[uint8(1)])
}
