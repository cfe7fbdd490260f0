package main

import (
	"fmt"
	"math"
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

func mix[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | uintptr](a, b T, n int) {
	fmt.Println(a+b, a-b, a*b, a/b, a%b, a&b, a|b, a^b, a&^b, -a, ^a, a<<n, a>>n, a<<70, a>>70, a < b, a >= b, a == b, 3-a, 100/b)
}

func main() {
	mix[int8](-128, -1, 3)
	mix[int16](30000, 7000, 9)
	mix[int32](math.MinInt32, -1, 31)
	mix[int64](math.MinInt64, -1, 63)
	mix[uint8](200, 100, 1)
	mix[uint16](1, 65535, 15)
	mix[uint32](1<<31, 3, 1)
	mix[uint64](1<<63+5, 1<<62, 2)
	mix[uintptr](7, 9, 62)
	var zero float64
	third, c := float32(1)/3, complex64(complex(1.5, -2))
	fmt.Println(1/zero, -1/zero, zero/zero, -zero, zero/zero == zero/zero, zero/zero != 0, third*third+third, c*c/(c+1), -c, c == c)
	s := "b"
	fmt.Println(s+"c", s < "ab", s >= "b", "a"+s == "ab", !(s == ""), (s == "") != (s == "b"))
	none, minus := 0, -1
	try(func() { fmt.Println(1 / none) })
	try(func() { z := 0; fmt.Println(1 % z) })
	try(func() { fmt.Println(1 << minus) })
}
