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

type padded struct {
	a int8
	_ int
	f float64
	v any
}

func main() {
	p, q := padded{a: 1, v: "s"}, padded{a: 1, v: "s"}
	fmt.Println(p == q, [1]padded{p} != [1]padded{q}, any(p) == q, p == padded{})
	fmt.Println(padded{1, 2, 3, 4} == padded{1, 5, 3, 4}, padded{1, 2, 3, 4})
	p.f = math.NaN()
	var s []int
	var m map[int]int
	var f func()
	var e error
	fmt.Println(p == p, s == nil, nil != m, f == nil, e == nil, any(e) == nil, &p == &p, &p == &q, []int{} == nil)
	try(func() { fmt.Println(any(s) == any(s)) })
	try(func() { fmt.Println(padded{v: m} == padded{v: m}) })
}
